"""Cholesky factors of matrices that are positive definite, or would be but for rounding.

Only the lower triangle of a matrix is read.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri, dtrtri

from wmelm_core.stored import Floats

# Shares of the diagonal that are added to it, in turn, until the factorisation succeeds.
JITTERS = (0, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2)


def factor(matrix: Floats, noise: Floats | float = 0.0) -> Floats:
    """The lower triangular L with LLᵀ = matrix + diag(noise), plus jitter if that is needed."""
    for jitter in JITTERS:
        work = matrix.copy()
        diagonal = work.ravel()[:: len(work) + 1]
        diagonal += noise + jitter * diagonal
        upper, failed = dpotrf(work.T, overwrite_a=True)  # LAPACK's arrays are transposed
        if not failed and np.isfinite(upper[-1, -1]):
            return upper.T
    raise np.linalg.LinAlgError("a covariance matrix is not positive definite, even with jitter")


def inverse(lower: Floats) -> Floats:
    """The lower triangle of (LLᵀ)⁻¹. It overwrites L."""
    return dpotri(lower.T, overwrite_c=True)[0].T


def whitener(matrix: Floats, noise: Floats | float = 0.0) -> Floats:
    """The upper triangular R = L⁻ᵀ, so that RRᵀ is the inverse of matrix + diag(noise).

    A leading block of R is the whitener of the same block of the matrix.
    """
    return dtrtri(factor(matrix, noise).T, overwrite_c=True)[0]
