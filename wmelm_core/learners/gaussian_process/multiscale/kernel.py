"""The multiscale kernel: a Gaussian for each level j, half as wide as the last, and a linear trend.

    k(x, x′) = Σⱼ vⱼ exp(−4ʲ |(u − u′)·M|²) + τ·(1 + (2x − 1)·(2x′ − 1))

u is x, warped part of the way to its ranks. The metric M scales, stretches and shears the inputs.
The log of the signal variance vⱼ falls from each level to the next by a decay, which may differ
between coarse and fine levels. A decay of 0.7 gives a random walk, 2 a cubic spline, and 10 an
analytic curve.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.blas import dgemm

from wmelm_core.layers.base import Layer
from wmelm_core.layers.linear import Linear
from wmelm_core.layers.warp import Warp, Warped
from wmelm_core.learners.gaussian_process.kernel import Kernel
from wmelm_core.learners.gaussian_process.multiscale.layer import (
    MultiscaleProcess,
    covariance,
    scaled,
    weighted_sums,
)
from wmelm_core.stored import Floats

LEVELS = 12
SMOOTH_DECAY = 3  # beyond a cubic spline's
ROUNDING = 1e-13  # the relative error of k, which is added to the noise
LEAST_LOG_VARIANCE = -9  # fainter levels are dropped, since the rows could not reveal them

# Where each hyperparameter sits in θ, which has room for three inputs. These are the logs of v₀,
# of τ, of the coarse levels' decay, of the fine levels' decay over that, and of M's size.
VARIANCE, TREND, DECAY, DECAY_CHANGE, SCALE = range(5)
# These are the log scales of the other inputs over the first's, M's shears, and each input's warp.
STRETCH, SHEAR, WARP = slice(5, 7), slice(7, 10), slice(10, 13)
# The normal prior and the bounds of each. Variances over e²³ are too much for float64.
PRIOR_MEAN, PRIOR_STD, LOW, HIGH = np.array(
    [(3, 6, -12, 23), (2, 6, -8, 23), (1.5, 1.3, -1.5, 3.2), (0, 0.7, -3, 3), (0.5, 2, -3, 9)]
    + [(0, 1.5, -9, 9)] * 2
    + [(0, 0.5, -4, 4)] * 3
    + [(0, 0.3, 0, 0.98)] * 3
).T


@dataclass(frozen=True)
class MultiscaleKernel(Kernel):
    """`ranks` warps each input all the way to its ranks. `noise` is the noise's deviation."""

    theta: Floats
    ranks: Warp
    noise: float = 1.0

    @cached_property
    def variances(self) -> Floats:
        """v, for the levels that are kept."""
        fineness = np.minimum(np.arange(LEVELS - 1) / 3, 1)
        decays = np.exp(self.theta[DECAY] + self.theta[DECAY_CHANGE] * fineness)
        logs = self.theta[VARIANCE] - np.append(0, decays.cumsum())
        return np.exp(logs[logs >= min(LEAST_LOG_VARIANCE, logs[0])])

    @cached_property
    def metric(self) -> Floats:
        """M, (d, d)."""
        d, (a, b, c) = len(self.ranks.knots), self.theta[SHEAR]
        logs = np.append(0, self.theta[STRETCH])[:d]
        scales = np.exp(self.theta[SCALE] + logs - logs.mean())
        return scales[:, None] * np.array([[1, a, b], [0, 1, c], [0, 0, 1]])[:d, :d]

    @property
    def smooth(self) -> bool:
        """Whether the fine levels fade much faster than those of a rough function."""
        return bool(np.exp(self.theta[DECAY] + self.theta[DECAY_CHANGE]) > SMOOTH_DECAY)

    @property
    def trend_std(self) -> float:
        """√τ."""
        return float(np.exp(self.theta[TREND] / 2))

    @cached_property
    def warp(self) -> Warp | None:
        shares = self.theta[WARP][: len(self.ranks.knots)]
        return self.ranks.partly(shares) if shares.any() else None

    def warped(self, x: Floats) -> Floats:
        """u."""
        return x if self.warp is None else self.warp(x)

    def within(self, layer: Layer) -> Layer:
        """Wrap a layer that was fitted to `warped(x)`, so that it takes x."""
        return layer if self.warp is None else Warped(self.warp, (layer,))

    def points(self, x: Floats) -> Floats:
        """u·M, padded to three coordinates, and then the trend's 1 + d features."""
        trend = self.trend_std * np.vstack([np.ones(len(x)), 2 * x.T - 1])
        return np.vstack([scaled(self.warped(x), self.metric), trend])

    def matrix(self, first: Floats, second: Floats) -> Floats:
        first, second = np.ascontiguousarray(first), np.ascontiguousarray(second)
        out = covariance(first[:3], second[:3], self.variances)
        # out += first[3:].T @ second[3:], with no temporary matrix
        return dgemm(1, second[3:].T, first[3:].T, 1, out.T, trans_b=True, overwrite_c=True).T

    def product(self, first: Floats, second: Floats, weights: Floats) -> Floats:
        first, second = np.ascontiguousarray(first), np.ascontiguousarray(second)
        sums = [weighted_sums(first[:3], second[:3], self.variances, a) for a in weights.T.copy()]
        return np.transpose(sums) + first[3:].T @ (second[3:] @ weights)

    def diagonal(self, points: Floats) -> Floats:
        return self.variances.sum() + (points[3:] ** 2).sum(axis=0)

    def noise_variances(self, points: Floats, w: Floats) -> Floats:
        return 1 / w + ROUNDING * self.diagonal(points)

    def layers(self, centres: Floats, weights: Floats) -> list[Layer]:
        """The trend and the levels, for one output."""
        line = self.trend_std * self.points(centres)[3:] @ weights  # coefficients of 1 and 2x − 1
        trend = Linear(np.vstack([line[0] - line[1:].sum(), 2 * line[1:]]))
        levels = MultiscaleProcess(
            self.metric, self.variances, self.warped(centres), weights.ravel()
        )
        return [trend, self.within(levels)]
