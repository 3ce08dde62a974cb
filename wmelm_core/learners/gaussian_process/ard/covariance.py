"""The ARD kernel's formula, in compiled loops. It sums a smooth, a rough and a kinked term.

With δ = x − c, a scale a for each term and input, signal variances v, and p(z) = 1/(1 + z/8),

    k(x, c) = v₀·p(Σ a₀δ²)⁸ + v₁·p(r)⁸·(1 + r·p(r)) + v₂·p(Σ a₂|δ|)⁸,    r² = Σ a₁δ².

p(z)⁸ is exp(−z) averaged over a range of scales, and costs a third as much. So the terms are scale
mixtures of the Gaussian, Matérn 3/2 and Laplace kernels.

Throughout, `x` is (n, d), `centres` is (d, m), `scales` is (3, d) and `variances` is (3,).
"""

import math
from typing import Any

import numpy as np

from wmelm_core.numerics.compiled import inlined, kernel, lean
from wmelm_core.numerics.vectors import LANES, load, repeated, store
from wmelm_core.stored import Floats

BLOCK = 4 * LANES  # centres at a time


def covariance(x: Floats, centres: Floats, scales: Floats, variances: Floats) -> Floats:
    """k between each row and each centre, (n, m). Inputs whose scales are all 0 are skipped."""
    used, out = np.flatnonzero(scales.any(axis=0)), np.empty((len(x), centres.shape[1]))
    _matrix(x.take(used, 1), as_blocks(centres[used]), scales.take(used, 1), variances, out)
    return out


@kernel
def distances(at: Floats, centres: Floats, count: int, scales: Floats, out: Floats) -> None:
    """Between one point and `count` centres: Σ a₀δ², r² and Σ a₂|δ|, into the rows of `out`."""
    smooth, rough, kinked = out[0], out[1], out[2]
    for i in range(count):
        smooth[i] = rough[i] = kinked[i] = 0
    for axis in range(0, len(at), 4):  # four inputs at a time save most loads and stores
        a, b = _input(at, centres, scales, axis), _input(at, centres, scales, axis + 1)
        c, d = _input(at, centres, scales, axis + 2), _input(at, centres, scales, axis + 3)
        for i in range(count):
            sums = smooth[i], rough[i], kinked[i]
            sums = _plus(_plus(sums, a[0][i] - a[1], a[2]), b[0][i] - b[1], b[2])
            sums = _plus(_plus(sums, c[0][i] - c[1], c[2]), d[0][i] - d[1], d[2])
            smooth[i], rough[i], kinked[i] = sums


@inlined
def _input(at: Floats, centres: Floats, scales: Floats, axis: int) -> tuple[Any, ...]:
    """One input's centres, value and three scales. Past the last input, the scales are 0."""
    present, axis = 1.0 if axis < len(at) else 0.0, min(axis, len(at) - 1)
    own = present * scales[0, axis], present * scales[1, axis], present * scales[2, axis]
    return centres[axis], at[axis], own


@inlined
def _plus(sums: tuple[Any, ...], gap: Any, scales: tuple[float, ...]) -> tuple[Any, ...]:
    """The three distances, with one more input counted."""
    square = gap * gap
    return (
        sums[0] + scales[0] * square,
        sums[1] + scales[1] * square,
        sums[2] + scales[2] * abs(gap),
    )


@inlined
def terms(smooth: float, rough: float, kinked: float) -> tuple[float, ...]:
    """The three terms of k at these distances, before v scales them, and minus their derivatives.

    The smooth term has 1 subtracted. Its variance may be huge, and the weights then cancel all but
    its small drop from 1, which must keep its precision.
    """
    r = math.sqrt(rough)
    q0, q1, q2 = 1 + smooth / 8, 1 + r / 8, 1 + kinked / 8
    shared = 1 / (q0 * q1 * q2)
    p0, p1, p2 = shared * q1 * q2, shared * q0 * q2, shared * q0 * q1
    drop = smooth / 8 * p0  # 1 − p, and then 1 − p², 1 − p⁴ and 1 − p⁸, to full precision
    for _ in range(3):
        drop = drop * (2 - drop)
    k1, k2 = _eighth_power(p1), _eighth_power(p2)
    return -1 * drop, k1 * (1 + r * p1), k2, (1 - drop) * p0, 9 / 16 * k1 * p1 * p1, k2 * p2


@inlined
def _eighth_power(value: Any) -> Any:
    for _ in range(3):
        value = value * value
    return value


@inlined
def sign(value: float) -> float:
    return (1.0 if value > 0 else 0.0) - (1.0 if value < 0 else 0.0)


@kernel
def add_gradient(
    x: Floats, centres: Floats, scales: Floats, variances: Floats, weights: Floats, out: Floats
) -> None:
    """Add the gradient of Σᵢ αᵢ k(x, cᵢ) to `out`, (n, k, d). `weights` is α, (m, k)."""
    work, v0, v1, v2 = np.empty((3, len(weights))), variances[0], variances[1], variances[2]
    for row in range(len(x)):
        distances(x[row], centres, len(weights), scales, work)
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


@inlined
def _store_values(out: Floats, index: int, sums: tuple[Any, ...], variances: Floats) -> None:
    k = terms(sums[0], sums[1], sums[2])
    store(out, index, variances[0] * k[0] + variances[1] * k[1] + variances[2] * k[2])


@lean
def _row(at: Floats, blocks: Floats, scales: Floats, variances: Floats, out: Floats) -> None:
    """k − v₀ between one point and the centres, with a block's distances kept in registers."""
    zero, d = repeated(0.0), len(at)
    for block in range(len(blocks)):
        a = b = c = e = zero, zero, zero
        for axis in range(d):
            first, own = 4 * (block * d + axis), (scales[0, axis], scales[1, axis], scales[2, axis])
            a = _plus(a, load(blocks, first) - at[axis], own)
            b = _plus(b, load(blocks, first + 1) - at[axis], own)
            c = _plus(c, load(blocks, first + 2) - at[axis], own)
            e = _plus(e, load(blocks, first + 3) - at[axis], own)
        _store_values(out, 4 * block, a, variances)
        _store_values(out, 4 * block + 1, b, variances)
        _store_values(out, 4 * block + 2, c, variances)
        _store_values(out, 4 * block + 3, e, variances)


def as_blocks(centres: Floats) -> Floats:
    """The centres as (blocks, d, BLOCK), padded with zeros."""
    d, m = centres.shape
    padded = np.zeros((d, m + -m % BLOCK))
    padded[:, :m] = centres
    return padded.reshape(d, padded.shape[1] // BLOCK, BLOCK).transpose(1, 0, 2).copy()


@kernel
def _matrix(x: Floats, blocks: Floats, scales: Floats, variances: Floats, out: Floats) -> None:
    """k between each row and each centre, into `out`."""
    values = np.empty(len(blocks) * BLOCK)
    for row in range(len(x)):
        _row(x[row], blocks, scales, variances, values)
        for i in range(out.shape[1]):
            out[row, i] = values[i] + variances[0]


@kernel
def add_values(
    x: Floats, blocks: Floats, scales: Floats, variances: Floats, weights: Floats, out: Floats
) -> None:
    """Add Σᵢ αᵢ (k(x, cᵢ) − v₀) to `out`, (n, k). `weights` is αᵀ, (k, m)."""
    values = np.empty(len(blocks) * BLOCK)
    for row in range(len(x)):
        _row(x[row], blocks, scales, variances, values)
        for output in range(len(weights)):
            total = 0.0
            for i in range(weights.shape[1]):
                total += values[i] * weights[output, i]
            out[row, output] += total
