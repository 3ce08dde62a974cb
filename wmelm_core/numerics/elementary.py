"""Elementary functions that the compiler can vectorise, unlike those of the C library.

With the library's exp, log, sin and cos, a default model of a surface took 26% longer to fit and
3.5 times as long to predict, and one of a table 1.8 times as long to predict (one thread, AVX-512).
"""

import math

import numpy as np

from wmelm_core.numerics.compiled import inlined

_LOG2_E = math.log2(math.e)
# (2ʳ − 1)/r on [−½, ½], through ten Chebyshev points, from the highest power down.
_SERIES = (
    7.0715197012880694e-09, 1.0206215782058579e-07, 1.32154474798143e-06, 1.5252670825781988e-05,
    0.0001540353044609286, 0.0013333558205132418, 0.009618129107591586, 0.05550410866462346,
    0.2402265069591027, 0.6931471805599478,
)  # fmt: skip


@inlined
def exp(x: float) -> float:
    """eˣ to 1e-13, for x clipped to ±600."""
    return exp2(min(max(x, -600.0), 600.0) * _LOG2_E)


@inlined
def exp2(x: float) -> float:
    """2ˣ = 2ᵏ·2ʳ with |r| ≤ ½, for |x| < 1000. Adding 2⁵² puts k in the last bits of a float."""
    k = np.rint(x)
    r, c = x - k, _SERIES
    series = ((((c[0] * r + c[1]) * r + c[2]) * r + c[3]) * r + c[4]) * r + c[5]
    series = ((((series * r + c[6]) * r + c[7]) * r + c[8]) * r + c[9]) * r + 1
    return series * np.int64(np.float64(k + (2.0**52 + 1023)).view(np.int64) << 52).view(np.float64)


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
