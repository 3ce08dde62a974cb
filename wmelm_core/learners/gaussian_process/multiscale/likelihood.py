"""Choose the multiscale kernel's hyperparameters θ: the most probable, given the rows.

The search tries a grid of starts and improves the best by Fisher scoring, on a few blocks of rows.
It then takes some last steps on more of the rows.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wmelm_core.layers.warp import Warp
from wmelm_core.learners.gaussian_process.multiscale.approximations import Blocks, Projection
from wmelm_core.learners.gaussian_process.multiscale.kernel import (
    DECAY,
    DECAY_CHANGE,
    HIGH,
    LOW,
    PRIOR_MEAN,
    PRIOR_STD,
    SCALE,
    SHEAR,
    STRETCH,
    VARIANCE,
    WARP,
    MultiscaleKernel,
)
from wmelm_core.learners.gaussian_process.solvers import Basis
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats

FIRST_ROWS, FINAL_ROWS = 1200, 8000  # for the search, and for its last steps
LEAST_WIDTH = 0.3  # the log of the coarsest level's width over the spacing of the rows
PROJECTION_RANK = 150  # the most centres for which the likelihood of all the rows is cheap
# Added to VARIANCE and SCALE when those centres are picked, so that they still serve if θ moves.
MARGIN = 2.5, 0.25
MAX_STEPS = 12
DIFFERENCE = 1e-3  # the step in θ for finite differences
GRID_AXES = [VARIANCE, SCALE, DECAY, DECAY_CHANGE]
# Rough and smooth at three scales, then nearly free of noise, then nearly all noise.
STARTS = [*product((2, 7), (0.5, 2.5, 4.5), (0, 1.5), [0]), (14, 0.5, 1.5, 0), (-2, 0.5, 1, 0)]
RESIDUAL_STARTS = [*product((-3, 1, 5), (0.5, 2), [1.5], [0])]

Likelihood = Blocks | Projection


@dataclass(frozen=True)
class _Trial:
    """A kernel, its deviance −2·log(likelihood × prior), and the innovations behind that."""

    kernel: MultiscaleKernel
    deviance: float
    errors: Floats
    log_variances: Floats


def fit_kernel(
    data: Rows, run: Run, start: MultiscaleKernel | None = None, most_rows: int = FINAL_ROWS
) -> MultiscaleKernel:
    """If `data` holds another learner's residuals, `start` is the kernel of the targets."""
    n, d = data.x.shape
    blocks = Blocks(data, min(most_rows, FIRST_ROWS), run.rng)
    ranks = Warp.to_ranks(data.x, n_knots=int(np.clip(n**0.5 / 2, 3, 17)))
    free = np.ones(len(PRIOR_MEAN), bool)
    free[STRETCH][d - 1 :] = free[SHEAR][d * (d - 1) // 2 :] = free[WARP] = False
    # An input is warped only if its ranks differ from it by more than a uniform sample's would.
    free[WARP][:d] = np.abs(ranks.heights - ranks.knots).max(axis=1) > 0.05 + 1.5 / n**0.5

    # If even the coarsest level were finer than the rows, the signal could pass for noise.
    high = HIGH.copy()
    high[SCALE] = min(high[SCALE], np.log(n) / d - LEAST_WIDTH)

    def best_of(trial: _Trial, axes: Any, grid: Any) -> _Trial:
        thetas = np.tile(trial.kernel.theta, (len(grid), 1))
        thetas[:, axes] = grid
        others = (_try(MultiscaleKernel(theta, ranks), blocks) for theta in thetas.clip(max=high))
        return min(trial, *others, key=lambda each: each.deviance)

    best = _try(start or MultiscaleKernel(PRIOR_MEAN, ranks), blocks)
    best = best_of(best, GRID_AXES, RESIDUAL_STARTS if start else STARTS)
    if free[WARP].any() and not start:
        best = best_of(best, WARP, [0.9 * free[WARP]])
    kernel = _fisher_scoring(best, blocks, free, high, run.stage(0, 0.5))

    if len(blocks.spans) > 1:  # so far the likelihood was not exact
        theta = kernel.theta.copy()
        theta[[VARIANCE, SCALE]] += MARGIN
        finer = MultiscaleKernel(theta.clip(LOW, HIGH), ranks)
        basis = Basis.pivoted(finer, data.x, data.w, PROJECTION_RANK)
        if basis.complete or min(n, most_rows) > FIRST_ROWS:
            final = Projection(data, basis) if basis.complete else Blocks(data, most_rows, run.rng)
            free[WARP] &= not basis.complete  # a projection holds for one warp only
            kernel = _fisher_scoring(_try(kernel, final), final, free, high, run.stage(0.5, 1))
    return replace(kernel, noise=kernel.noise * np.mean(1 / data.w) ** 0.5)


def _fisher_scoring(
    best: _Trial, likelihood: Likelihood, free: NDArray[np.bool_], high: Floats, run: Run
) -> MultiscaleKernel:
    """Damped Newton steps on the `free` hyperparameters, with the expected Hessian."""
    ranks, damping = best.kernel.ranks, 0.3
    tolerance = 0.1 if isinstance(likelihood, Projection) else 0.3 + 5e-4 * len(best.errors)
    for step in range(MAX_STEPS):
        run.progress(step / MAX_STEPS)
        theta, before = best.kernel.theta, best.deviance
        gradient, hessian = _derivatives(best, likelihood, free)
        at_bound = np.where(gradient > 0, (theta <= LOW)[free], (theta >= high)[free])
        for _ in range(4):
            move = np.zeros(len(theta))
            move[free] = np.linalg.solve(hessian + np.diag(damping + 1e9 * at_bound), gradient)
            move /= max(1, np.abs(move / PRIOR_STD).max())
            trial = _try(MultiscaleKernel((theta - move).clip(LOW, high), ranks), likelihood)
            if trial.deviance < best.deviance:
                best, damping = trial, damping / 4
                break
            damping = 10 * damping + 1
        if before - best.deviance < tolerance or run.expired:
            break
    return best.kernel


def _try(kernel: MultiscaleKernel, likelihood: Likelihood) -> _Trial:
    """Score a kernel, with the noise variance that suits it best."""
    errors, deviations = likelihood.innovations(kernel)
    noise = errors @ errors / len(errors) + 1e-30
    log_variances = np.log(noise * deviations**2)
    deviance = log_variances.sum() + (((kernel.theta - PRIOR_MEAN) / PRIOR_STD) ** 2).sum()
    return _Trial(replace(kernel, noise=noise**0.5), deviance, errors / noise**0.5, log_variances)


def _derivatives(
    at: _Trial, likelihood: Likelihood, free: NDArray[np.bool_]
) -> tuple[Floats, Floats]:
    """The deviance's gradient and expected Hessian, by finite differences.

    For errors e of log variance l, the Hessian is the prior's plus Σ 2(∂e + e·∂l/2)² + (∂l)².
    """
    thetas = at.kernel.theta + DIFFERENCE * np.eye(len(free))[free]
    near = [_try(MultiscaleKernel(theta, at.kernel.ranks), likelihood) for theta in thetas]
    gradient = np.array([each.deviance - at.deviance for each in near]) / DIFFERENCE
    by_log = np.array([each.log_variances - at.log_variances for each in near]) / DIFFERENCE
    by_mean = np.array([each.errors - at.errors for each in near]) / DIFFERENCE
    by_mean += at.errors * by_log / 2
    prior = np.diag(2 / PRIOR_STD[free] ** 2)
    return gradient, 2 * by_mean @ by_mean.T + by_log @ by_log.T + prior
