"""Fit the ARD Gaussian process as a candidate for the ensemble."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import cho_solve
from scipy.special import softmax

from wmelm_core.layers.base import Layer
from wmelm_core.learners.gaussian_process.ard.covariance import covariance
from wmelm_core.learners.gaussian_process.ard.kernel import ARDKernel
from wmelm_core.learners.gaussian_process.ard.likelihood import BLOCK, Likelihood
from wmelm_core.learners.gaussian_process.solvers import Basis, Exact, LowRank
from wmelm_core.numerics import cholesky
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.numerics.subsets import fewest
from wmelm_core.rows import subsample
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

MAX_INPUTS = 1000  # beyond this there are far more scales than a block of rows can determine
EXACT_ROWS = 2000  # up to here an exact solve takes about as long as the other learners
# The search for hyperparameters: the rows in a block, and the steps. Each fold's, or one for all.
FOLD_SEARCH, SHARED_SEARCH = (128, 44), (192, 60)
SOLVE_SECONDS = 1.5  # for that many rows or more, on one slow core
# A larger table gets the first number of centres; or the second, if half as many would multiply
# the blend's loss by more than this.
RANKS, RANK_TOLERANCE = (128, 512), 1.01
LOW_RANK_ROWS = 50_000  # besides the folds; enough to determine a few hundred weights
PENALTIES = (1e-3, 0.03, 1.0)  # what few centres miss is not all noise, so under 1 may be better
GROUP_PENALTIES = (0.03, 1.0, 10.0, 100.0, 1000.0)  # a group's own effect is noise too

# The final model's kernel, centres and weights, and each fold model's predictions of all the rows.
Fitted = tuple[ARDKernel, Ints, Floats, list[Floats]]
Loss = Callable[[Floats], float]  # of predictions for the held-out rows


def affordable(cv: CrossValidation, run: Run) -> bool:
    """A solve cannot stop halfway, so it is not begun unless it fits in the time that is left."""
    seconds = SOLVE_SECONDS * min(len(cv.x) / EXACT_ROWS, 1) ** 2
    return cv.x.shape[1] <= MAX_INPUTS and time.monotonic() + seconds < run.deadline


def fit(cv: CrossValidation, others: Floats, run: Run) -> Candidate:
    """`others` has the ensemble's out-of-fold outputs so far. Centres must add to those."""
    likelihood = Likelihood.of(cv)
    kernel, centres, weights, outputs = (
        _fit_exact(cv, likelihood, run)
        if len(cv.x) <= EXACT_ROWS
        else _fit_low_rank(cv, likelihood, _loss_beside(cv, others), run)
    )
    if cv.has_classes:  # the same mean, but what an update adds to a logit has prior variance 1
        total = kernel.variances.sum()
        kernel, weights = replace(kernel, variances=kernel.variances / total), weights * total
    found = cv.candidate("gaussian process", kernel.layers(cv.x[centres], weights), outputs)
    return replace(found, thinned=partial(_thinned, found.layers[0]))


def _thinned(warped: Any, x: Floats, allowed: float) -> list[Layer]:
    """The mean on as few of its centres as will do. Their kernel is the prior of the change."""
    (layer,) = warped.layers
    at_x, among = (
        covariance(points, layer.centres, layer.scales, layer.heights)
        for points in (warped.warp(x), layer.centres.T)
    )
    kept, weights = fewest(at_x, layer.weights, among, allowed)
    fewer = replace(layer, centres=layer.centres.take(kept, axis=1), weights=weights)
    return [replace(warped, layers=(fewer,))]


def _loss_beside(cv: CrossValidation, others: Floats) -> Loss:
    """The squared error of the best weighted mean of some predictions and the `others`."""
    y, root = cv.centred[cv.held_out], np.sqrt(cv.w[cv.held_out])[:, None]
    missed = y - others
    if cv.has_classes:
        missed = cv.targets[cv.held_out] - softmax(others + cv.intercept, axis=1)

    def loss(predicted: Floats) -> float:
        own = root * (y - predicted)
        step = root * missed - own
        share = np.clip(-np.vdot(own, step) / (np.vdot(step, step) + 1e-300), 0, 1)
        return float(np.sum((own + share * step) ** 2))

    return loss


def _fit_exact(cv: CrossValidation, likelihood: Likelihood, run: Run) -> Fitted:
    """Each fold model has hyperparameters of its own, so that its fold has no say in them.

    The final model starts from their mean. All predictions are leave-one-out, since the mean may
    pass through the training rows. A fold model's predictions of its own rows omit its fold too.
    """
    n = len(cv.x)
    block, steps = map(min, FOLD_SEARCH, (32 * (1 + n // 120), 10 + n // 7))  # less on few rows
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

    def final_model() -> tuple[ARDKernel, Floats, Floats]:
        kernel, y = likelihood.kernel(final_theta()), cv.centred[order]
        solver = Exact.of(kernel, cv.x[order], cv.w[order])
        return kernel, solver.solve(y, run)[1], (y - solver.residuals(y))[np.argsort(order)]

    jobs: list[Callable[[], Any]] = [final_model]  # the longest first
    jobs += [partial(fold_model, *each) for each in zip(cv.folds, thetas, strict=True)]
    (kernel, weights, final), *outputs = in_threads(lambda job: job(), jobs)
    return kernel, order, weights, [*outputs, final]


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


def _fit_low_rank(cv: CrossValidation, likelihood: Likelihood, loss: Loss, run: Run) -> Fitted:
    """The centres are random rows. The held-out rows choose how many, and the penalty.

    The fold models share their hyperparameters, which are too few to overfit so many rows.
    """
    rows = np.arange(len(cv.x))
    theta = likelihood.optimised(likelihood.prior_mean, rows, *SHARED_SEARCH, run.stage(0, 0.4))
    kernel, centres = likelihood.kernel(theta), run.rng.choice(rows, RANKS[-1], replace=False)
    run = run.stage(0.4, 0.4)
    for rank in RANKS:
        solver = LowRank(kernel, cv.x, cv.w, Basis.on(kernel, cv.x, centres[:rank]))
        weights, enough = _best_weights(cv, solver, loss, run)
        if enough or run.expired:
            break
    outputs = _means(solver, cv.x, weights, run).swapaxes(0, 1)
    return kernel, centres[: len(weights)], weights[:, -1], list(outputs)


def _best_weights(
    cv: CrossValidation, solver: LowRank, loss: Loss, run: Run
) -> tuple[Floats, bool]:
    """Each fold model's weights, (rank, models, k), and whether half the centres would do."""
    rest = subsample(np.delete(np.arange(len(cv.x)), cv.held_out), LOW_RANK_ROWS)
    parts = [*cv.folds, *np.array_split(rest, 2)]  # for two threads
    statistics = in_threads(lambda part: solver.statistics(cv.centred, part, run), parts)
    total = np.sum(statistics, axis=0)
    by_model = [*(total - own for own in statistics[: len(cv.folds)]), total]
    ranks = len(total) // 2, len(total)
    penalties = PENALTIES if cv.rows.groups is None else GROUP_PENALTIES
    paths = in_threads(lambda each: solver.path(each, ranks, penalties), by_model)
    jobs = zip(cv.folds, paths, strict=False)
    predicted = np.vstack([_means(solver, cv.x[fold], path, run) for fold, path in jobs])
    losses = np.array([list(map(loss, by_penalty)) for by_penalty in np.moveaxis(predicted, 0, 2)])
    weights = np.stack([path[:, 1, losses[1].argmin()] for path in paths], 1)
    return weights, losses[0].min() <= RANK_TOLERANCE * losses[1].min()


def _means(solver: LowRank, x: Floats, weights: Floats, run: Run) -> Floats:
    """For weights of shape (m, ..., k), the means at `x`, (n, ..., k)."""
    centres = solver.basis.centres[: len(weights)]
    flat = solver.mean(x, centres, weights.reshape(len(weights), -1), run)
    return flat.reshape(len(x), *weights.shape[1:])
