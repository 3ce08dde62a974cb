"""Cholesky factors of matrices that are positive definite, or would be but for rounding.

LAPACK is called through ctypes, which releases the GIL, so that fold models are solved side by
side. SciPy's wrappers hold the GIL, and NumPy has no triangular inverse. On two cores, this saves a
tenth to a fifth of the time of a whole default fit of 1,000 rows by 5 inputs.
"""

import ctypes
import math
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from wmelm_core.stored import Floats

# Shares of the diagonal that are added to it, in turn, until the factorisation succeeds.
JITTERS = (0, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2)


def factor(matrix: Floats, noise: Floats | float = 0.0) -> Floats:
    """L, with LLᵀ = matrix + diag(noise), plus jitter if that is needed.

    Only the upper triangle of `matrix` is read. Only the lower triangle of the result is L.
    """
    for jitter in JITTERS:
        work = matrix.astype(np.float64, order="C")
        diagonal = work.ravel()[:: len(work) + 1]
        diagonal += noise + jitter * diagonal if jitter else noise
        if _lapack("dpotrf", work.T) and math.isfinite(diagonal[-1]):
            return work.T
    raise np.linalg.LinAlgError("a covariance matrix is not positive definite, even with jitter")


def inverse(lower: Floats) -> Floats:
    """(LLᵀ)⁻¹ in the lower triangle, for an L from `factor`, which it overwrites."""
    _lapack("dpotri", lower)  # fails only for a zero on the diagonal, which `factor` rules out
    return lower


def whitener(matrix: Floats, noise: Floats | float = 0.0) -> Floats:
    """The upper triangular R = L⁻ᵀ, so that RRᵀ is the inverse of matrix + diag(noise).

    A leading block of R is the whitener of the same block of the matrix.
    """
    lower = factor(matrix, noise)
    _lapack("dtrtri", lower, b"N")
    return np.triu(lower.T)


def _lapack(name: str, matrix: Floats, *options: bytes) -> bool:
    """Whether a routine succeeds, in place, on the lower triangle of a Fortran-ordered matrix."""
    size, fault = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int()
    arguments = b"L", *options, size, matrix.ctypes.data, size, ctypes.byref(fault)
    _routine(name, len(arguments))(*arguments)
    return not fault.value


@cache
def _routine(name: str, n_arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)
