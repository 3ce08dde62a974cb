"""The ARD kernel, as the solvers see it. `covariance` has its formula."""

from dataclasses import dataclass

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.layers.warp import Warp, Warped
from wmelm_core.learners.gaussian_process.ard.covariance import covariance
from wmelm_core.learners.gaussian_process.ard.layer import ARDProcess
from wmelm_core.learners.gaussian_process.kernel import Kernel
from wmelm_core.stored import Floats

LEAST_NOISE = 1e-11  # over the signal variance: about the least that float64 can factorise


@dataclass(frozen=True)
class ARDKernel(Kernel):
    """k(warp(x), warp(x′)), with `scales` a, (3, d), and signal `variances` v, (3,)."""

    warp: Warp
    scales: Floats
    variances: Floats

    def points(self, x: Floats) -> Floats:
        return self.warp(x).T

    def matrix(self, first: Floats, second: Floats) -> Floats:
        return covariance(first.T, second, self.scales, self.variances)

    def diagonal(self, points: Floats) -> Floats:
        return np.full(points.shape[1], self.variances.sum())

    def noise_variances(self, points: Floats, w: Floats) -> Floats:
        return floored_noise(w, self.variances)

    def layers(self, centres: Floats, weights: Floats) -> list[Layer]:
        layer = ARDProcess(self.points(centres).copy(), self.scales, self.variances, weights.copy())
        return [Warped(self.warp, (layer,))]


def floored_noise(w: Floats, variances: Floats) -> Floats:
    """1/w, but never so small that a very heavy row spoils the Cholesky factor."""
    return np.maximum(1 / w, LEAST_NOISE / 2 * variances.sum())
