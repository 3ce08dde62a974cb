"""Boosted trees whose leaves are in order along each constrained input.

A split on such an input must step the right way. The middle of that step then bounds every later
leaf on either side of it, so no deeper split can undo the order. Nor can a later tree take back
an overshoot, so after each round all the trees are weighed afresh, with no weight below zero.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from wmelm_core.learners.trees.boosting import GRADIENT_STEP, BinnedInputs
from wmelm_core.learners.trees.layer import UNUSED, Shorts, Trees
from wmelm_core.numerics.compiled import kernel
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints

MAX_TREES, PER_ROUND, LEAVES, RATE, MIN_LEAF = 320, 16, 16, 0.3, 8
MAX_CHOSEN = 24  # inputs that one tree may split on


def fit(
    x: Floats, y: Floats, smooth: Floats, directions: Ints, effects: Floats, enough: float, run: Run
) -> tuple[Trees, float]:
    """Trees, and the share of the values `smooth`, that together fit `y` but for a constant.

    `effects` say how much each input matters. A gain in squared error below `enough` is none.
    """
    binned, odds = BinnedInputs.of(x), effects + 0.2 * effects.mean() + 1e-30
    splits, weights = np.zeros((MAX_TREES, 3, LEAVES), np.uint16), np.zeros((MAX_TREES, LEAVES))
    splits[:, 0] = UNUSED
    columns, y = np.empty((1 + MAX_TREES, len(y))), y - y.mean()
    columns[0], residuals, error = smooth - smooth.mean(), y.copy(), np.inf
    for end in range(PER_ROUND, MAX_TREES + 1, PER_ROUND):
        run.progress(end / MAX_TREES)
        for tree in range(end - PER_ROUND, end):
            chosen = np.argsort(run.rng.exponential(size=len(odds)) / odds)[:MAX_CHOSEN]
            before = residuals.copy()
            _grow(
                binned.ranks,
                binned.n_ranks,
                chosen,
                directions,
                residuals,
                splits[tree],
                weights[tree],
            )
            columns[1 + tree] = before - residuals - np.mean(before - residuals)
        shares = _nonnegative_shares(columns[: 1 + end], y)
        residuals = y - shares @ columns[: 1 + end]
        if run.expired or error - np.mean(residuals**2) <= enough:
            break
        error = np.mean(residuals**2)
    kept = np.union1d(0, np.flatnonzero(shares[1:]))
    parents, inputs, cuts = splits[kept].transpose(1, 0, 2).copy()
    weights = weights[kept] * shares[1 + kept, None]
    layer = Trees(binned.edges, parents, inputs, cuts, weights[..., None], 1.0, GRADIENT_STEP)
    return layer.without_unused_edges(), float(shares[0])


def _nonnegative_shares(columns: Floats, y: Floats) -> Floats:
    gram = columns @ columns.T
    lower = np.linalg.cholesky(gram + np.diag(1e-6 * gram.diagonal() + 1e-20))
    return nnls(lower.T, solve_triangular(lower, columns @ y, lower=True), maxiter=50 * len(gram))[
        0
    ]


@kernel
def _best_split(
    ranks: Shorts, n_ranks: Shorts, chosen: Ints, directions: Ints, residuals: Floats, rows: Ints,
    leaf: Floats,
) -> None:  # fmt: skip
    """`leaf` holds its weight and two bounds; then the best gain, input, cut and two weights."""
    own, low, high = leaf[0], leaf[1], leaf[2]
    values, leaf[3] = residuals[rows], 0.0
    total, size = values.sum(), len(rows)
    for axis in chosen:
        sums, counts = np.zeros(n_ranks[axis]), np.zeros(n_ranks[axis], np.int64)
        for i in range(size):
            sums[ranks[axis, rows[i]]] += values[i]
            counts[ranks[axis, rows[i]]] += 1
        below, count = 0.0, 0
        for cut in range(len(sums) - 1):
            below, count = below + sums[cut], count + counts[cut]
            if not counts[cut] or min(count, size - count) < MIN_LEAF:
                continue
            left = min(max(below / count, low), high)
            right = min(max((total - below) / (size - count), low), high)
            gain = left * (2 * below - count * left) - own * (2 * total - size * own)
            gain += right * (2 * (total - below) - (size - count) * right)
            if gain > leaf[3] and directions[axis] * (right - left) >= 0:
                leaf[3], leaf[4], leaf[5], leaf[6], leaf[7] = gain, axis, cut, left, right


@kernel
def _grow(
    ranks: Shorts, n_ranks: Shorts, chosen: Ints, directions: Ints, residuals: Floats,
    splits: Shorts, weights: Floats,
) -> None:  # fmt: skip
    """Fill in one tree's `splits` and `weights`, and take it from the `residuals`."""
    leaves, members = np.zeros((len(weights), 8)), [np.arange(len(residuals))]
    leaves[0, 0], leaves[0, 1], leaves[0, 2] = residuals.mean(), -np.inf, np.inf
    _best_split(ranks, n_ranks, chosen, directions, residuals, members[0], leaves[0])
    for new in range(1, len(weights)):
        old = leaves[:, 3].argmax()
        if leaves[old, 3] <= 0:
            break
        axis, cut, rows = int(leaves[old, 4]), int(leaves[old, 5]), members[old]
        splits[0, new], splits[1, new], splits[2, new] = old, axis, cut
        above = ranks[axis][rows] > cut
        members[old] = rows[~above]
        members.append(rows[above])
        leaves[new, 1], leaves[new, 2] = leaves[old, 1], leaves[old, 2]
        leaves[old, 0], leaves[new, 0] = leaves[old, 6], leaves[old, 7]
        if directions[axis]:
            lower, upper = (old, new) if directions[axis] > 0 else (new, old)
            leaves[lower, 2] = leaves[upper, 1] = (leaves[old, 0] + leaves[new, 0]) / 2
        for leaf in (old, new):
            _best_split(ranks, n_ranks, chosen, directions, residuals, members[leaf], leaves[leaf])
    for leaf in range(len(members)):
        weights[leaf] = RATE * leaves[leaf, 0]
        for row in members[leaf]:
            residuals[row] -= weights[leaf]
