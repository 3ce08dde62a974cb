"""Bells on every row, solved exactly at a cost of rows³."""

from dataclasses import replace

import numpy as np

from wmelm_core.layers.warp import Warp
from wmelm_core.learners.gaussian_process.ard.evidence import BLOCK, noise_of
from wmelm_core.learners.gaussian_process.ard.layer import ARDProcess
from wmelm_core.learners.gaussian_process.ard.view import CENTRES, NEARLY, View, leading
from wmelm_core.numerics.cholesky import inverse_root
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.cross_validation import CrossValidation

STEPS, FOLD_BLOCK = 50, 160  # at most, for each fold's shape; smaller tables take less
COPIES = 0.25  # the spread of the weights when about one row in fifteen has a copy


def fit(cv: CrossValidation, view: View, run: Run) -> tuple[Warp, ARDProcess, list[Floats]]:
    """Each member learns its own shape, so that the rows it leaves out have no say in it.

    The last one starts from the others' mean. Every output is a leave-one-out one, since bells may
    pass through their rows; those for a member's own rows leave out its fold as well.
    """
    y, n, evidence = cv.centred, len(cv.x), view.evidence
    steps, block = min(STEPS, 10 + n // 7), min(FOLD_BLOCK, 32 * (1 + n // 120))
    rngs, order = run.rng.spawn(len(cv.folds)), run.rng.permutation(n)

    def climb(job: tuple[Ints, np.random.Generator]) -> Floats:
        rows, quiet = np.delete(np.arange(n), job[0]), replace(run.stage(0, 0), rng=job[1])
        return evidence.climb(evidence.usual, rows, block, steps, quiet)

    thetas = in_threads(climb, zip(cv.folds, rngs, strict=True))

    def member(job: tuple[Ints, Floats]) -> tuple[Warp, ARDProcess, Floats]:
        fold, theta = job
        rows, seen = np.r_[order[~np.isin(order, fold)], fold], n - len(fold)
        if not len(fold):
            theta = evidence.climb(
                theta, rows, min(2 * block, BLOCK), steps // 2, run.stage(0.5, 1)
            )
        warp, bells = view.nodes(theta, rows)
        gram = bells.nodes(bells.centres.T.copy())
        gram[np.diag_indices(n)] += noise_of(cv.w[rows], bells.heights)
        root, outputs = inverse_root(gram), np.empty(y.shape)
        for size in sorted({n, seen}, reverse=True):
            some, part = rows[:size], root[:size, :size]
            weights = part @ (part.T @ y[some])
            missed = weights / np.einsum("ij,ij->i", part, part)[:, None]
            outputs[some] = y[some] - missed
        # Uneven weights are mostly merged copies; rows that may come again keep their own centres.
        if not len(fold) and len(rows) > 2 * CENTRES[0] and cv.w.std() < COPIES:
            weights = _fewer(bells, y[rows], cv.w[rows], missed, weights)
        return warp, leading(bells, weights), outputs

    jobs = list(zip(cv.left_out, [*thetas, np.mean(thetas, axis=0)], strict=True))
    fits = in_threads(member, jobs[::-1])[::-1]  # the longest first
    return *fits[-1][:2], [outputs for _, _, outputs in fits]


def _fewer(bells: ARDProcess, y: Floats, w: Floats, missed: Floats, weights: Floats) -> Floats:
    """The weights of a few leading centres if they miss nearly as little; else `weights`."""
    sizes, root = [size for size in CENTRES if 2 * size < len(y)], np.sqrt(w)[:, None]
    whitener = bells.whitener(sizes[-1])
    hidden = bells.nodes(bells.centres.T.copy(), sizes[-1]) @ whitener * root
    solver = inverse_root(hidden.T @ hidden + np.eye(sizes[-1]))
    turned = hidden @ solver
    moment = turned.T @ (y * root)
    for size in sizes:
        free = 1 - (turned[:, :size] ** 2).sum(axis=1, keepdims=True)
        left_out = (y * root - turned[:, :size] @ moment[:size]) / np.maximum(free, 1e-12)
        if (left_out**2).sum() <= NEARLY * ((missed * root) ** 2).sum():
            return whitener[:size, :size] @ (solver[:size, :size] @ moment[:size])
    return weights
