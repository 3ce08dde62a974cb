"""Bells on a sample of the rows, solved on them all at a cost of rows·centres²."""

import numpy as np

from wmelm_core.layers.warp import Warp
from wmelm_core.learners.gaussian_process.ard.evidence import BLOCK
from wmelm_core.learners.gaussian_process.ard.layer import ARDProcess
from wmelm_core.learners.gaussian_process.ard.view import CENTRES, NEARLY, View, leading
from wmelm_core.numerics.cholesky import inverse_root
from wmelm_core.numerics.compiled import in_blocks, in_threads
from wmelm_core.rows import subsample
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.cross_validation import CrossValidation

STEPS = 80  # for the shape
SOLVED_ROWS = 50_000  # enough to settle a few hundred weights
RIDGES = (1e-3, 0.03, 1.0)  # what the centres miss is not all noise, so less than 1 may be better


def fit(cv: CrossValidation, view: View, run: Run) -> tuple[Warp, ARDProcess, list[Floats]]:
    """The members share one shape: among so many rows, a few scales cannot flatter it."""
    y, every, most = cv.centred, np.arange(len(cv.x)), CENTRES[-1]
    theta = view.evidence.climb(view.evidence.usual, every, BLOCK, STEPS, run.stage(0, 0.4))
    warp, bells = view.nodes(theta, run.rng.choice(every, most, replace=False))
    whitener, u = bells.whitener(most), warp(cv.x)

    def sums(rows: Ints) -> Floats:
        total = np.zeros((most, most + y.shape[1]))
        for some in np.array_split(rows, 1 + len(rows) // 1000):
            run.progress(0.4)
            root = np.sqrt(cv.w[some])[:, None]
            hidden = bells.nodes(u[some], most) @ whitener * root
            total += np.hstack([hidden.T @ hidden, hidden.T @ (y[some] * root)])
        return total

    def solved(total: Floats) -> Floats:
        """Weights for each count of centres and each penalty, (most, candidates, k)."""
        found = np.zeros((most, len(CENTRES), len(RIDGES), y.shape[1]))
        for index, ridge in enumerate(RIDGES):
            root = inverse_root(total[:, :most] + max(ridge, 1e-14 * total.trace()) * np.eye(most))
            moment = root.T @ total[:, most:]
            for place, size in enumerate(CENTRES):
                found[:size, place, index] = root[:size, :size] @ moment[:size]
        return (whitener @ found.reshape(most, -1)).reshape(most, -1, y.shape[1])

    def values(weights: Floats, x: Floats) -> Floats:
        blocks = in_blocks(
            lambda rows: bells.nodes(x[rows], len(weights)) @ weights.reshape(len(weights), -1),
            len(x),
            1000,
        )
        return np.vstack(blocks).reshape(len(x), *weights.shape[1:]).transpose(1, 0, 2)

    others = np.array_split(subsample(np.delete(every, cv.held_out), SOLVED_ROWS), 2)
    by_fold = in_threads(sums, [*cv.folds, *others])
    whole = sum(by_fold[1:], by_fold[0])
    members = in_threads(solved, [*(whole - fold for fold in by_fold[:-2]), whole])
    held = np.hstack([values(w, u[fold]) for w, fold in zip(members, cv.folds, strict=False)])
    losses = ((held - y[cv.held_out]) ** 2).sum(axis=2) @ cv.w[cv.held_out]
    losses = losses.reshape(len(CENTRES), -1)
    place = np.flatnonzero(losses.min(axis=1) <= NEARLY * losses.min())[0]
    chosen = np.stack(members)[:, : CENTRES[place], place * len(RIDGES) + losses[place].argmin()]
    return warp, leading(bells, chosen[-1]), list(values(chosen.transpose(1, 0, 2), u))
