"""Fit the ARD Gaussian process as a candidate for the ensemble."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import cho_solve

from wmelm_core.learners.gaussian_process.ard.kernel import ARDKernel
from wmelm_core.learners.gaussian_process.ard.likelihood import BLOCK, Likelihood
from wmelm_core.learners.gaussian_process.solvers import Basis, Exact, LowRank
from wmelm_core.numerics import cholesky
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.rows import subsample
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

MAX_INPUTS = 1000  # beyond this there are far more scales than a block of rows can determine
EXACT_ROWS = 2000  # up to here an exact solve takes about as long as the other learners
SOLVE_SECONDS = 1.5  # for that many rows or more, on one slow core
RANKS = (128, 256, 512)  # the numbers of centres to try, where not every row is a centre
RANK_TOLERANCE = 1.015  # fewer centres will do if they multiply the loss by no more than this
# The deviation of the rows' weights when about one row in fifteen is a merged duplicate.
DUPLICATED = 0.25
LOW_RANK_ROWS = 50_000  # besides the folds; enough to determine a few hundred weights
PENALTIES = (1e-3, 0.03, 1.0)  # what few centres miss is not all noise, so under 1 may be better
GROUP_PENALTIES = (0.03, 1.0, 10.0, 100.0, 1000.0)  # a group's own effect is noise too

# The final model's kernel, centres and weights, and each fold model's predictions of all the rows.
Fitted = tuple[ARDKernel, Ints, Floats, list[Floats]]


def affordable(cv: CrossValidation, run: Run) -> bool:
    """A solve cannot stop halfway, so it is not begun unless it fits in the time that is left."""
    seconds = SOLVE_SECONDS * min(len(cv.x) / EXACT_ROWS, 1) ** 2
    return cv.x.shape[1] <= MAX_INPUTS and time.monotonic() + seconds < run.deadline


def fit(cv: CrossValidation, run: Run) -> Candidate:
    method = _fit_exact if len(cv.x) <= EXACT_ROWS else _fit_low_rank
    kernel, centres, weights, outputs = method(cv, Likelihood.of(cv), run)
    if cv.has_classes:  # the same mean, but what an update adds to a logit has prior variance 1
        total = kernel.variances.sum()
        kernel, weights = replace(kernel, variances=kernel.variances / total), weights * total
    return cv.candidate("gaussian process", kernel.layers(cv.x[centres], weights), outputs)


def _fit_exact(cv: CrossValidation, likelihood: Likelihood, run: Run) -> Fitted:
    """Each fold model has hyperparameters of its own, so that its fold has no say in them.

    The final model starts from their mean. All predictions are leave-one-out, since the mean may
    pass through the training rows. A fold model's predictions of its own rows omit its fold too.
    """
    n = len(cv.x)
    steps, block = min(50, 10 + n // 7), min(160, 32 * (1 + n // 120))  # less for small tables
    rngs, order = run.rng.spawn(len(cv.folds)), run.rng.permutation(n)

    def optimised(job: tuple[Ints, np.random.Generator]) -> Floats:
        rows, own = np.delete(np.arange(n), job[0]), replace(run.stage(0, 0), rng=job[1])
        return likelihood.optimised(likelihood.prior_mean, rows, block, steps, own)

    thetas = in_threads(optimised, zip(cv.folds, rngs, strict=True))

    def final_theta() -> Floats:
        start, larger = np.mean(thetas, axis=0), min(2 * block, BLOCK)
        return likelihood.optimised(start, order, larger, steps // 2, run.stage(0.5, 1))

    if cv.rows.groups is not None:
        return _with_random_effect(cv, likelihood, [*thetas, final_theta()], order)

    def fold_model(fold: Ints, theta: Floats) -> Floats:
        training = order[~np.isin(order, fold)]
        rows, outputs = np.r_[training, fold], cv.centred.copy()
        solver = Exact.of(likelihood.kernel(theta), cv.x[rows], cv.w[rows])
        outputs[fold] -= solver.residuals(cv.centred[rows])[len(training) :]
        outputs[training] -= solver.first_rows(len(training)).residuals(cv.centred[training])
        return outputs

    def final_model() -> tuple[ARDKernel, Ints, Floats, Floats]:
        kernel, y = likelihood.kernel(final_theta()), cv.centred[order]
        solver = Exact.of(kernel, cv.x[order], cv.w[order])
        residuals = solver.residuals(y)
        centres, weights = _compact_mean(solver, y, residuals, run)
        return kernel, order[centres], weights, (y - residuals)[np.argsort(order)]

    jobs: list[Callable[[], Any]] = [final_model]  # the longest first
    jobs += [partial(fold_model, *each) for each in zip(cv.folds, thetas, strict=True)]
    (kernel, centres, weights, final), *outputs = in_threads(lambda job: job(), jobs)
    return kernel, centres, weights, [*outputs, final]


def _with_random_effect(
    cv: CrossValidation, likelihood: Likelihood, thetas: list[Floats], order: Ints
) -> Fitted:
    """The groups' own effects count as noise, so the mean is that of a new group."""

    def fold_model(job: tuple[Ints, Floats]) -> tuple[ARDKernel, Floats, Floats]:
        rows, kernel = order[~np.isin(order, job[0])], likelihood.kernel(job[1])
        points = kernel.points(cv.x)
        signal = kernel.matrix(points, points[:, rows].copy())
        total = signal[rows] + likelihood.random_effect(job[1], rows)
        lower = cholesky.factor(total, kernel.noise_variances(points[:, rows], cv.w[rows]))
        weights = cho_solve((lower, True), cv.centred[rows], check_finite=False)
        return kernel, weights, signal @ weights

    kernels, weights, outputs = zip(
        *in_threads(fold_model, zip(cv.left_out, thetas, strict=True)), strict=True
    )
    return kernels[-1], order, weights[-1], list(outputs)


def _compact_mean(exact: Exact, y: Floats, residuals: Floats, run: Run) -> tuple[Ints, Floats]:
    """The mean on as few centres as are nearly as accurate as all the rows.

    If the table had duplicates, its rows may well come again, so each stays a centre.
    """
    kernel, x, w = exact.kernel, exact.x, exact.w
    ranks = [rank for rank in RANKS if 2 * rank < len(y)]
    if ranks and w.std() < DUPLICATED:
        low_rank = LowRank(kernel, x, w, Basis.on(kernel, x, np.arange(ranks[-1])))
        allowed = RANK_TOLERANCE * np.sum(w @ residuals**2)
        for rank in ranks:
            if np.sum(w @ low_rank.residuals(y, rank) ** 2) <= allowed:
                return low_rank.solve(y, run, rank)
    return exact.solve(y, run)


def _fit_low_rank(cv: CrossValidation, likelihood: Likelihood, run: Run) -> Fitted:
    """The centres are random rows. The held-out rows choose how many, and the penalty.

    The fold models share their hyperparameters, which are too few to overfit so many rows.
    """
    y, rows, held_out = cv.centred, np.arange(len(cv.x)), cv.held_out
    theta = likelihood.optimised(likelihood.prior_mean, rows, BLOCK, 80, run.stage(0, 0.4))
    kernel, centres = likelihood.kernel(theta), run.rng.choice(rows, RANKS[-1], replace=False)
    solver, run = LowRank(kernel, cv.x, cv.w, Basis.on(kernel, cv.x, centres)), run.stage(0.4, 0.4)

    others = np.array_split(subsample(np.delete(rows, held_out), LOW_RANK_ROWS), 2)  # two threads
    statistics = in_threads(lambda part: solver.statistics(y, part, run), [*cv.folds, *others])
    total = np.sum(statistics, axis=0)
    by_model = [*(total - own for own in statistics[: len(cv.folds)]), total]
    penalties = PENALTIES if cv.rows.groups is None else GROUP_PENALTIES
    paths = in_threads(lambda each: solver.path(each, RANKS, penalties), by_model)

    def means(x: Floats, weights: Floats) -> Floats:
        """For weights of shape (m, ..., k), the means at `x`, (n, ..., k)."""
        flat = solver.mean(x, centres[: len(weights)], weights.reshape(len(weights), -1), run)
        return flat.reshape(len(x), *weights.shape[1:])

    predicted = np.vstack([means(cv.x[f], path) for f, path in zip(cv.folds, paths, strict=False)])
    squares = ((predicted - y[held_out, None, None]) ** 2).sum(axis=-1)
    losses = np.tensordot(cv.w[held_out], squares, 1)  # (ranks, penalties)
    choice = np.flatnonzero(losses.min(axis=1) <= RANK_TOLERANCE * losses.min())[0]
    rank, penalty = RANKS[choice], losses[choice].argmin()
    weights = np.stack([path[:rank, choice, penalty] for path in paths], axis=1)
    return kernel, centres[:rank], weights[:, -1], list(means(cv.x, weights).swapaxes(0, 1))
