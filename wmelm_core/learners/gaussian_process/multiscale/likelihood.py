"""Choose a spectrum by its evidence: first on a few blocks of rows, and then on all of them.

Each row has a standardised error e and a log variance l given the rows before it. Fisher scoring
needs only their slopes, which differences give: the information is Σ 2(∂e + e·∂l/2)² + (∂l)².
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wmelm_core.layers.warp import Warp
from wmelm_core.learners.gaussian_process.multiscale.kernel import (
    HEIGHT,
    HIGH,
    LOW,
    MEAN,
    SCALE,
    SHARE,
    SHEAR,
    SPREAD,
    STEP,
    STEP_CHANGE,
    STRETCH,
    MultiscaleKernel,
)
from wmelm_core.learners.gaussian_process.multiscale.samples import Blocks, Projection
from wmelm_core.learners.gaussian_process.solvers import Coarse
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats

FIRST_ROWS, FINAL_ROWS = 1200, 8000  # in neighbourhoods, for the search and for its last steps
REACH = 0.3  # the least log width of the coarsest level, in spacings between rows
PIVOTS = 150  # the most for which the evidence of all the rows is cheap
ROOMIER = 2.5, 0.25  # in height and scale: pivots must also serve a somewhat finer spectrum
STEPS, NUDGE = 12, 1e-3
SHAPE = [HEIGHT, SCALE, STEP, STEP_CHANGE]
# Rough and smooth at three scales, then nearly free of noise, then nearly all noise.
STARTS = [*product((2, 7), (0.5, 2.5, 4.5), (0, 1.5), [0]), (14, 0.5, 1.5, 0), (-2, 0.5, 1, 0)]
RESTARTS = [*product((-3, 1, 5), (0.5, 2), [1.5], [0])]


@dataclass(frozen=True)
class _Verdict:
    spectrum: MultiscaleKernel
    deviance: float
    errors: Floats
    logs: Floats


def fit_kernel(
    data: Rows, run: Run, start: MultiscaleKernel | None = None, most_rows: int = FINAL_ROWS
) -> MultiscaleKernel:
    """`start` is the spectrum of the same rows before some of their signal was taken out."""
    n, d = data.x.shape
    blocks = Blocks(data, min(most_rows, FIRST_ROWS), run.rng)
    ranks = Warp.to_ranks(data.x, n_knots=int(np.clip(n**0.5 / 2, 3, 17)))
    free = np.ones(len(MEAN), bool)
    free[STRETCH][d - 1 :] = free[SHEAR][d * (d - 1) // 2 :] = free[SHARE] = False
    # A warp is tried only where ranks differ from x by more than an even sample's would.
    free[SHARE][:d] = np.abs(ranks.heights - ranks.knots).max(axis=1) > 0.05 + 1.5 / n**0.5

    # If even the coarsest level were finer than the rows, the levels could pass for the noise.
    high = HIGH.copy()
    high[SCALE] = min(high[SCALE], np.log(n) / d - REACH)

    def best(now: _Verdict, where: Any, options: Any) -> _Verdict:
        thetas = np.tile(now.spectrum.theta, (len(options), 1))
        thetas[:, where] = options
        others = (
            _judge(MultiscaleKernel(np.minimum(theta, high), ranks), blocks) for theta in thetas
        )
        return min(now, *others, key=lambda verdict: verdict.deviance)

    now = best(
        _judge(start or MultiscaleKernel(MEAN, ranks), blocks), SHAPE, RESTARTS if start else STARTS
    )
    if free[SHARE].any() and not start:
        now = best(now, SHARE, [0.9 * free[SHARE]])
    spectrum = _descend(now, blocks, free, high, run.stage(0, 0.5))

    if len(blocks.spans) > 1:
        roomier = spectrum.theta.copy()
        roomier[[HEIGHT, SCALE]] += ROOMIER
        coarse = Coarse.of(MultiscaleKernel(roomier.clip(LOW, HIGH), ranks), data.x, data.w, PIVOTS)
        if coarse.whole or min(n, most_rows) > FIRST_ROWS:
            rows = Projection(data, coarse) if coarse.whole else Blocks(data, most_rows, run.rng)
            free[SHARE] &= not coarse.whole
            spectrum = _descend(_judge(spectrum, rows), rows, free, high, run.stage(0.5, 1))
    return replace(spectrum, noise=spectrum.noise * np.mean(1 / data.w) ** 0.5)


def _descend(
    now: _Verdict, sample: Blocks | Projection, free: NDArray[np.bool_], high: Floats, run: Run
) -> MultiscaleKernel:
    """Fisher scoring on the settings that are `free`."""
    ranks, damping = now.spectrum.ranks, 0.3
    enough = 0.1 if isinstance(sample, Projection) else 0.3 + 5e-4 * len(now.errors)
    for step in range(STEPS):
        run.progress(step / STEPS)
        theta, before = now.spectrum.theta, now
        nudges = NUDGE * np.eye(len(MEAN))[free]
        slope, information = _slopes(
            now, [_judge(MultiscaleKernel(theta + n, ranks), sample) for n in nudges]
        )
        information += np.diag(2 / SPREAD[free] ** 2)
        pinned = np.where(slope > 0, (theta <= LOW)[free], (theta >= high)[free])
        for _ in range(4):
            move = np.zeros(len(MEAN))
            move[free] = np.linalg.solve(information + np.diag(damping + 1e9 * pinned), slope)
            move /= max(1, np.abs(move / SPREAD).max())
            trial = _judge(MultiscaleKernel((theta - move).clip(LOW, high), ranks), sample)
            if trial.deviance < now.deviance:
                now, damping = trial, damping / 4
                break
            damping = 10 * damping + 1
        if before.deviance - now.deviance < enough or run.expired:
            break
    return now.spectrum


def _judge(spectrum: MultiscaleKernel, sample: Blocks | Projection) -> _Verdict:
    """−2 log of the evidence times the prior, with the noise variance at its best."""
    errors, spreads = sample.innovations(spectrum)
    noise = errors @ errors / len(errors) + 1e-30
    logs = np.log(noise * spreads**2)
    deviance = logs.sum() + (((spectrum.theta - MEAN) / SPREAD) ** 2).sum()
    return _Verdict(replace(spectrum, noise=noise**0.5), deviance, errors / noise**0.5, logs)


def _slopes(now: _Verdict, nudged: list[_Verdict]) -> tuple[Floats, Floats]:
    """The deviance's gradient and its expected Hessian."""
    slope = np.array([each.deviance - now.deviance for each in nudged]) / NUDGE
    by_log = np.array([each.logs - now.logs for each in nudged]) / NUDGE
    by_mean = np.array([each.errors - now.errors for each in nudged]) / NUDGE
    by_mean += now.errors * by_log / 2
    return slope, 2 * by_mean @ by_mean.T + by_log @ by_log.T
