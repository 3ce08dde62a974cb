"""Elementary functions that the compiler can vectorise, unlike those of the C library.

With the library's exp, log, sin and cos, a default model of a surface took 26% longer to fit and
3.5 times as long to predict, and one of a table 1.8 times as long to predict (one thread, AVX-512).
"""

import math

import numpy as np

from wmelm_core.numerics.compiled import inlined

_LOG2_E, _LN_2 = math.log2(math.e), math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(11, -1, -1))


@inlined
def exp(x: float) -> float:
    """eˣ = 2ᵏ·eʳ with |r| ≤ ½ ln 2, to 1e-13, in a form that the compiler can vectorise."""
    x = min(max(x, -600.0), 600.0)
    k = np.floor(x * _LOG2_E + 0.5)
    r = x - k * _LN_2
    c = _TAYLOR
    high = ((((c[0] * r + c[1]) * r + c[2]) * r + c[3]) * r + c[4]) * r + c[5]
    series = (((((high * r + c[6]) * r + c[7]) * r + c[8]) * r + c[9]) * r + c[10]) * r + c[11]
    return series * np.int64((np.int64(np.int32(k)) + 1023) << 52).view(np.float64)


@inlined
def log(x: float) -> float:
    """ln x to 1e-13: the bits of x give a guess g, and ln x = g + 2 artanh((x − eᵍ)/(x + eᵍ))."""
    bits = np.float64(x).view(np.int64)
    guess = (np.int32(bits >> 32) * 2.0**-20 - 1022.957) * math.log(2)
    near = exp(guess)
    t = (x - near) / (x + near)
    return guess + t * (2 + t * t * (2 / 3 + t * t * 0.4))


@inlined
def sin_cos(angle: float) -> tuple[float, float]:
    """Taylor's series at an eighth of the angle, squared three times as a complex number."""
    t = (angle - 2 * math.pi * np.floor(angle / (2 * math.pi) + 0.5)) / 8
    q = t * t
    s = t * (1 - q / 6 * (1 - q / 20 * (1 - q / 42 * (1 - q / 72 * (1 - q / 110)))))
    c = 1 - q / 2 * (1 - q / 12 * (1 - q / 30 * (1 - q / 56 * (1 - q / 90))))
    for _ in range(3):
        s, c = 2 * s * c, c * c - s * s
    return s, c
