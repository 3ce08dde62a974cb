"""Which inputs of a wide table bear on the target, by iterated sure independence screening.

Each input offers two terms, its value and its square. A round takes the terms that correlate best
with the residual, and the residual is then found again by least squares on all the terms so far.
So a weak input shows once the strong ones are explained. Last come inputs that interact with the
strongest. Inputs that act only jointly with each other are missed.
"""

import numpy as np

from wmelm_core.rows import subsample
from wmelm_core.stored import Floats, Ints

MAX_CELLS = 10_000_000  # to screen on
MAX_TERMS, ROWS_PER_TERM = 300, 4
RUNNERS_UP = 4  # terms that may be chance, for the learners to judge
PARTNERS = 8  # the strongest terms, with which interactions are sought
GROWTH = 0.25  # a round adds one term, and this share of those taken so far


def screened(x: Floats, targets: Floats, w: Floats, rows: Ints) -> Ints:
    """The columns of `x` that predict the `targets`, (n, k), on these rows."""
    rows = subsample(rows, MAX_CELLS // x.shape[1])
    root = np.sqrt(w[rows] / w[rows].sum())[:, None]

    def centred(values: Floats) -> Floats:
        return values - root[:, 0] ** 2 @ values

    plain = centred(x[rows])
    terms, y = np.hstack([plain, centred(plain**2)]), centred(targets[rows]) * root
    terms *= root
    terms /= np.sqrt(np.einsum("ij,ij->j", terms, terms)) + 1e-9
    chance = 2 * np.log(terms.shape[1]) / len(rows)  # the best r² among useless terms, roughly
    taken, residual = np.empty(0, np.int64), y
    while True:
        strength = _explained(terms, residual)
        strength[taken] = -1
        best = np.argsort(-strength, kind="stable")
        new = best[: 1 + int(GROWTH * len(taken))]
        new = new[strength[new] > chance]
        if not len(new) or len(taken) >= min(MAX_TERMS, len(rows) / ROWS_PER_TERM):
            break
        taken = np.r_[taken, new]
        residual = y - terms[:, taken] @ np.linalg.lstsq(terms[:, taken], y, rcond=1e-8)[0]
    taken = np.r_[taken, best[:RUNNERS_UP]]
    products = (terms[:, taken[:PARTNERS]] / root)[:, :, None] * residual[:, None]
    joint = _explained(terms, products.reshape(len(rows), -1))
    best = np.argsort(-joint, kind="stable")[:PARTNERS]
    return np.unique(np.r_[taken, best[joint[best] > chance]] % x.shape[1])


def _explained(terms: Floats, residuals: Floats) -> Floats:
    """The largest r² of each term, of length 1, with any column of the residuals."""
    return ((residuals.T @ terms).T ** 2 / ((residuals**2).sum(axis=0) + 1e-12)).max(axis=1)
