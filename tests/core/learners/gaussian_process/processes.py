"""Kernels, and rows drawn from them."""

import numpy as np

from wmelm_core.layers.warp import Warp
from wmelm_core.learners.gaussian_process.ard.kernel import ARDKernel
from wmelm_core.learners.gaussian_process.multiscale.kernel import (
    DECAY,
    PRIOR_MEAN,
    SCALE,
    VARIANCE,
    WARP,
    MultiscaleKernel,
)
from wmelm_core.rows import Rows

SKEWED = Warp.to_ranks(np.random.default_rng(0).random((200, 2)) ** 1.5)


def multiscale(variance, scale, decay, warp=0):
    theta = PRIOR_MEAN.copy()
    theta[[VARIANCE, SCALE, DECAY]], theta[WARP] = (variance, scale, decay), warp
    return MultiscaleKernel(theta, SKEWED)


def ard(*variances):
    return ARDKernel(SKEWED, np.array([[4.0, 2], [9, 5], [1, 2]]), np.array(variances, float))


def drawn(kernel, n):
    """Rows of two inputs and uneven weights, and the dense covariance of their targets."""
    rng = np.random.default_rng(0)
    x, w = rng.random((n, 2)), rng.uniform(0.5, 1.5, n)
    covariance = kernel.matrix(kernel.points(x), kernel.points(x)) + np.diag(1 / w)
    return Rows(x, np.linalg.cholesky(covariance) @ rng.normal(size=n), w), covariance
