"""The ARD kernel's formula, in compiled loops. It sums a smooth, a rough and a kinked term.

With δ = x − c, a scale a for each term and input, signal variances v, and p(z) = 1/(1 + z/8),

    k(x, c) = v₀·p(Σ a₀δ²)⁸ + v₁·p(r)⁸·(1 + r·p(r)) + v₂·p(Σ a₂|δ|)⁸,    r² = Σ a₁δ².

p(z)⁸ is exp(−z) averaged over a range of scales, and costs a third as much. So the terms are scale
mixtures of the Gaussian, Matérn 3/2 and Laplace kernels.

Throughout, `x` is (n, d), `centres` is (d, m), `scales` is (3, d) and `variances` is (3,).
"""

from typing import Any

import numpy as np

from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.stored import Floats

CHUNK = 256  # centres at a time, to stay in the first-level cache
_ROWS = 8  # and rows at a time
_STAGGER = 8  # padding, so that the rows of a work array do not compete for the same cache sets


def covariance(x: Floats, centres: Floats, scales: Floats, variances: Floats) -> Floats:
    """k between each row and each centre, (n, m). Inputs whose scales are all 0 are skipped."""
    used, out = np.flatnonzero(scales.any(axis=0)), np.empty((len(x), centres.shape[1]))
    _matrix(x.take(used, 1), centres.take(used, 0), scales.take(used, 1), variances, out)
    return np.add(out, variances[0], out=out)


@kernel
def distances(
    at: Floats, centres: Floats, start: int, count: int, scales: Floats, out: Floats
) -> None:
    """Between one point and `count` centres: Σ a₀δ², r² and Σ a₂|δ|, into the rows of `out`."""
    smooth, rough, kinked = out[0], out[1], out[2]
    for i in range(count):
        smooth[i] = rough[i] = kinked[i] = 0
    for axis in range(0, len(at), 4):  # four inputs at a time save most loads and stores
        a, b = (
            _input(at, centres, start, scales, axis),
            _input(at, centres, start, scales, axis + 1),
        )
        c, d = (
            _input(at, centres, start, scales, axis + 2),
            _input(at, centres, start, scales, axis + 3),
        )
        for i in range(count):
            sums = smooth[i], rough[i], kinked[i]
            sums = _plus(_plus(_plus(_plus(sums, a, i), b, i), c, i), d, i)
            smooth[i], rough[i], kinked[i] = sums


@inlined
def _input(at: Floats, centres: Floats, start: int, scales: Floats, axis: int) -> tuple[Any, ...]:
    """One input's centres, value and three scales. Past the last input, the scales are 0."""
    present, axis = 1.0 if axis < len(at) else 0.0, min(axis, len(at) - 1)
    a0, a1, a2 = present * scales[0, axis], present * scales[1, axis], present * scales[2, axis]
    return centres[axis, start:], at[axis], a0, a1, a2


@inlined
def _plus(sums: tuple[float, ...], along: tuple[Any, ...], i: int) -> tuple[float, float, float]:
    """The three distances to centre i, with one more input counted."""
    gap = along[0][i] - along[1]
    square = gap * gap
    return sums[0] + along[2] * square, sums[1] + along[3] * square, sums[2] + along[4] * abs(gap)


@inlined
def terms(smooth: float, rough: float, kinked: float) -> tuple[float, ...]:
    """The three terms of k at these distances, before v scales them, and minus their derivatives.

    The smooth term has 1 subtracted. Its variance may be huge, and the weights then cancel all but
    its small drop from 1, which must keep its precision.
    """
    r = np.sqrt(rough)
    q0, q1, q2 = 1 + smooth / 8, 1 + r / 8, 1 + kinked / 8
    shared = 1 / (q0 * q1 * q2)
    p0, p1, p2 = shared * q1 * q2, shared * q0 * q2, shared * q0 * q1
    drop = smooth / 8 * p0  # 1 − p, and then 1 − p², 1 − p⁴ and 1 − p⁸, to full precision
    for _ in range(3):
        drop *= 2 - drop
    k1, k2 = p1**8, p2**8
    return -drop, k1 * (1 + r * p1), k2, (1 - drop) * p0, 9 / 16 * k1 * p1 * p1, k2 * p2


@inlined
def sign(value: float) -> float:
    return (1.0 if value > 0 else 0.0) - (1.0 if value < 0 else 0.0)


@kernel
def _matrix(x: Floats, centres: Floats, scales: Floats, variances: Floats, out: Floats) -> Floats:
    """k − v₀ between each row and each centre, into `out`."""
    work, v0, v1, v2 = np.empty((3, CHUNK + _STAGGER)), variances[0], variances[1], variances[2]
    for start in range(0, out.shape[1], CHUNK):
        count = min(CHUNK, out.shape[1] - start)
        for row in range(len(x)):
            distances(x[row], centres, start, count, scales, work)
            target = out[row, start:]
            for i in range(count):
                k = terms(work[0, i], work[1, i], work[2, i])
                target[i] = v0 * k[0] + v1 * k[1] + v2 * k[2]
    return out


@kernel
def add_gradient(
    x: Floats, centres: Floats, scales: Floats, variances: Floats, weights: Floats, out: Floats
) -> None:
    """Add the gradient of Σᵢ αᵢ k(x, cᵢ) to `out`, (n, k, d). `weights` is α, (m, k)."""
    work, v0, v1, v2 = np.empty((3, len(weights))), variances[0], variances[1], variances[2]
    for row in range(len(x)):
        distances(x[row], centres, 0, len(weights), scales, work)
        for i in range(len(weights)):
            k = terms(work[0, i], work[1, i], work[2, i])
            work[0, i], work[1, i], work[2, i] = 2 * v0 * k[3], 2 * v1 * k[4], v2 * k[5]
        for output in range(weights.shape[1]):
            for axis in range(x.shape[1]):
                total, a0, a1, a2 = 0.0, scales[0, axis], scales[1, axis], scales[2, axis]
                for i in range(len(weights)):
                    gap = centres[axis, i] - x[row, axis]
                    derivative = (a0 * work[0, i] + a1 * work[1, i]) * gap + a2 * work[2, i] * sign(
                        gap
                    )
                    total += weights[i, output] * derivative
                out[row, output, axis] += total


@kernel
def add_values(
    x: Floats, centres: Floats, scales: Floats, variances: Floats, weights: Floats, out: Floats
) -> None:
    """Add Σᵢ αᵢ (k(x, cᵢ) − v₀) to `out`, (n, k). `weights` is αᵀ, (k, m)."""
    block = np.empty((_ROWS, weights.shape[1]))
    for start in range(0, len(x), _ROWS):
        some = x[start : start + _ROWS]
        _matrix(some, centres, scales, variances, block)
        for row in range(len(some)):
            for output in range(len(weights)):
                total = 0.0
                for i in range(block.shape[1]):
                    total += block[row, i] * weights[output, i]
                out[start + row, output] += total
