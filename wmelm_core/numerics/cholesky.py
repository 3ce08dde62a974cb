"""LAPACK's routines for triangular factors, in place, without the GIL that SciPy's wrappers hold.

Each works on the lower triangle of a C-ordered matrix, and leaves the upper one as it was.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from wmelm_core.stored import Floats


@cache
def _routine(name: str, n_arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _apply(name: str, matrix: Floats, *options: bytes) -> Floats:
    size, fault = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int()
    arguments = b"U", *options, size, matrix.ctypes.data, size, ctypes.byref(fault)
    _routine(name, len(arguments))(*arguments)
    if fault.value:
        raise np.linalg.LinAlgError(f"{name} failed at row {fault.value}")
    return matrix


def factor(gram: Floats) -> Floats:
    """L, with LLᵀ = gram."""
    return _apply("dpotrf", gram)


def inverse_of_factored(lower: Floats) -> Floats:
    """(LLᵀ)⁻¹."""
    return _apply("dpotri", lower)


def inverse_root(gram: Floats) -> Floats:
    """R = L⁻ᵀ, zeros and all, so RRᵀ = gram⁻¹. Its leading blocks serve those of `gram`."""
    return np.tril(_apply("dtrtri", factor(gram), b"N")).T
