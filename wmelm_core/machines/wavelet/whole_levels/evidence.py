"""Choose a spectrum by the evidence of one random block of rows and of some neighbourhoods.

The block sees the coarse levels, and the neighbourhoods the fine ones. Within each, a row has a
standardised error e and a log variance l given the rows before it. Fisher scoring needs only their
slopes, which differences give: the information is Σ 2(∂e + e·∂l/2)² + (∂l)².
"""

from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
from scipy.linalg.blas import dtrsv

from wmelm_core.layers.warp import Warp
from wmelm_core.machines.base import Data, Run
from wmelm_core.machines.wavelet.neighbourhoods import neighbourhoods
from wmelm_core.machines.wavelet.whole_levels.spectrum import (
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
    Spectrum,
)
from wmelm_core.stored import Floats

NEIGHBOURS = 32  # rows to a neighbourhood, for each input and one more
STEPS, NUDGE = 12, 1e-3
SHAPE = [HEIGHT, SCALE, STEP, STEP_CHANGE]
# Rough and smooth at three scales, then nearly free of noise, then nearly all noise.
STARTS = [*product((2, 7), (0.5, 2.5, 4.5), (0, 1.5), [0]), (14, 0.5, 1.5, 0), (-2, 0.5, 1, 0)]
RESTARTS = [*product((-3, 1, 5), (0.5, 2), [1.5], [0])]


@dataclass(frozen=True)
class _Verdict:
    theta: Floats
    deviance: float
    errors: Floats
    logs: Floats
    noise: float


def choose(data: Data, run: Run, start: Spectrum | None = None, blocks: int = 48) -> Spectrum:
    """`start` is the spectrum of the same rows before some of their signal was taken out."""
    n, d = data.x.shape
    size = NEIGHBOURS * (d + 1)
    groups = [np.arange(n)]
    if n > 4 * size:
        near = neighbourhoods(data.x, size)
        groups = [run.rng.permutation(n)[: 3 * size]]
        groups += [near[group] for group in run.rng.permutation(len(near))[:blocks]]
    spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, groups)]))]
    sample = data.take(np.concatenate(groups))
    ranks = Warp.to_ranks(data.x, n_knots=int(np.clip(n**0.5 / 2, 3, 17)))
    free = np.ones(len(MEAN), bool)
    free[STRETCH][d - 1 :] = free[SHEAR][d * (d - 1) // 2 :] = free[SHARE] = False
    # A warp is tried only where ranks differ from x by more than an even sample's would.
    free[SHARE][:d] = np.abs(ranks.heights - ranks.knots).max(axis=1) > 0.05 + 1.5 / n**0.5

    def judge(theta: Floats) -> _Verdict:
        return _judge(Spectrum(theta, ranks), sample, spans)

    def best(now: _Verdict, where: Any, options: Any) -> _Verdict:
        thetas = np.tile(now.theta, (len(options), 1))
        thetas[:, where] = options
        return min(now, *map(judge, thetas), key=lambda verdict: verdict.deviance)

    now = best(judge(start.theta), SHAPE, RESTARTS) if start else best(judge(MEAN), SHAPE, STARTS)
    if free[SHARE].any() and not start:
        now = best(now, SHARE, [0.9 * free[SHARE]])
    damping = 0.3
    for step in range(STEPS):
        run.progress(step / STEPS)
        nudged = [judge(now.theta + NUDGE * axis) for axis in np.eye(len(MEAN))[free]]
        slope, information = _slopes(now, nudged)
        information += np.diag(2 / SPREAD[free] ** 2)
        pinned = np.where(slope > 0, (now.theta <= LOW)[free], (now.theta >= HIGH)[free])
        before = now
        for _ in range(4):
            move = np.zeros(len(MEAN))
            move[free] = np.linalg.solve(information + np.diag(damping + 1e9 * pinned), slope)
            move /= max(1, np.abs(move / SPREAD).max())
            trial = judge((now.theta - move).clip(LOW, HIGH))
            if trial.deviance < now.deviance:
                now, damping = trial, damping / 4
                break
            damping = 10 * damping + 1
        if before.deviance - now.deviance < 0.3 + 3e-4 * len(sample) or run.expired:
            break
    return Spectrum(now.theta, ranks, (now.noise * np.mean(1 / data.w)) ** 0.5)


def _judge(spectrum: Spectrum, data: Data, spans: list[slice]) -> _Verdict:
    """−2 log of the evidence times the prior, with the noise variance at its best."""
    points, (errors, spreads) = spectrum.points(data.x), np.empty((2, len(data)))
    for span in spans:
        factor = spectrum.factor(points[:, span], data.w[span])
        errors[span], spreads[span] = dtrsv(factor, data.y[span], lower=True), factor.diagonal()
    noise = errors @ errors / len(data) + 1e-30
    logs = np.log(noise * spreads**2)
    deviance = logs.sum() + (((spectrum.theta - MEAN) / SPREAD) ** 2).sum()
    return _Verdict(spectrum.theta, deviance, errors / noise**0.5, logs, noise)


def _slopes(now: _Verdict, nudged: list[_Verdict]) -> tuple[Floats, Floats]:
    """The deviance's gradient and its expected Hessian."""
    slope = np.array([each.deviance - now.deviance for each in nudged]) / NUDGE
    by_log = np.array([each.logs - now.logs for each in nudged]) / NUDGE
    by_mean = np.array([each.errors - now.errors for each in nudged]) / NUDGE
    by_mean += now.errors * by_log / 2
    return slope, 2 * by_mean @ by_mean.T + by_log @ by_log.T
