"""The prior of the whole levels. In units of the noise variance, y has covariance

    K = Σⱼ vⱼ exp(−4ʲ |(u − u′)·M|²) + τ·(1 + (2x − 1)·(2x′ − 1)) + diag(1 / w)

where u is x, warped part of the way to its ranks, and τ is the variance of a straight trend. log v
falls from level to level by a step that slides from one value on the coarse levels to another on
the fine ones. A step of 0.7 gives a rough walk, 2 a cubic spline, and 10 an analytic curve.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.blas import dgemm
from scipy.linalg.lapack import dpotrf

from wmelm_core.layers.base import Layer
from wmelm_core.layers.warp import Warp, Warped
from wmelm_core.learners.gaussian_process.multiscale.layer import covariance, scaled
from wmelm_core.stored import Floats

LEVELS = 12
SMOOTH_STEP = 3  # beyond a cubic spline's
ROUNDING = 1e-13  # of K's diagonal, added to it so that it stays positive definite
FAINTEST = -9  # the log variance of a level that no number of rows here could show
# Where each setting sits in θ, which has room for three inputs. Most are logarithms.
HEIGHT, TREND, STEP, STEP_CHANGE, SCALE = range(5)
STRETCH, SHEAR, SHARE = slice(5, 7), slice(7, 10), slice(10, 13)
# Each setting's own prior mean and deviation, and its bounds. Variances over e²³ defeat float64.
MEAN, SPREAD, LOW, HIGH = np.array(
    [(3, 6, -12, 23), (2, 6, -8, 23), (1.5, 1.3, -1.5, 3.2), (0, 0.7, -3, 3), (0.5, 2, -3, 9)]
    + [(0, 1.5, -9, 9)] * 2
    + [(0, 0.5, -4, 4)] * 3
    + [(0, 0.3, 0, 0.98)] * 3
).T


@dataclass(frozen=True)
class MultiscaleKernel:
    """`ranks` is the full warp, of which each input takes a share. `noise` is σ."""

    theta: Floats
    ranks: Warp
    noise: float = 1.0

    @cached_property
    def variances(self) -> Floats:
        slide = np.minimum(np.arange(LEVELS - 1) / 3, 1)
        steps = np.exp(self.theta[STEP] + self.theta[STEP_CHANGE] * slide)
        logs = self.theta[HEIGHT] - np.append(0, steps.cumsum())
        return np.exp(logs[logs >= min(FAINTEST, logs[0])])

    @cached_property
    def metric(self) -> Floats:
        d, (a, b, c) = len(self.ranks.knots), self.theta[SHEAR]
        logs = np.append(0, self.theta[STRETCH])[:d]
        scales = np.exp(self.theta[SCALE] + logs - logs.mean())
        return scales[:, None] * np.array([[1, a, b], [0, 1, c], [0, 0, 1]])[:d, :d]

    @property
    def smooth(self) -> bool:
        """Whether the fine levels fall off much faster than a rough field's."""
        return bool(np.exp(self.theta[STEP] + self.theta[STEP_CHANGE]) > SMOOTH_STEP)

    @property
    def trend(self) -> float:
        return float(np.exp(self.theta[TREND]))

    @cached_property
    def warp(self) -> Warp | None:
        share = self.theta[SHARE][: len(self.ranks.knots)]
        return self.ranks.partly(share) if share.any() else None

    def warped(self, x: Floats) -> Floats:
        return x if self.warp is None else self.warp(x)

    def within(self, layer: Layer) -> Layer:
        """A layer that was fitted to `warped(x)`, as one of x."""
        return layer if self.warp is None else Warped(self.warp, (layer,))

    def points(self, x: Floats) -> Floats:
        """(3 + 1 + d, n): the scaled points, and below them the trend's terms."""
        line = self.trend**0.5 * np.vstack([np.ones(len(x)), 2 * x.T - 1])
        return np.vstack([scaled(self.warped(x), self.metric), line])

    def between(self, rows: Floats, columns: Floats) -> Floats:
        """K, less the noise, between two sets of `points`."""
        rows, columns = np.ascontiguousarray(rows), np.ascontiguousarray(columns)
        out = covariance(rows[:3], columns[:3], self.variances)
        return dgemm(1, columns[3:].T, rows[3:].T, 1, out.T, trans_b=True, overwrite_c=True).T

    def factor(self, points: Floats, w: Floats) -> Floats:
        """The Cholesky factor of K, in the lower triangle."""
        return factored(self.between(points, points), 1 / w)


def factored(matrix: Floats, noise: Floats | float) -> Floats:
    """The Cholesky factor of `matrix` with `noise` on its diagonal. It is worked in place."""
    diagonal = matrix.ravel()[:: len(matrix) + 1]
    diagonal += noise + ROUNDING * diagonal
    return dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)[0]
