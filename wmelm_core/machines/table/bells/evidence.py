"""Choose the bells' shape by the evidence for it, on small random blocks of rows.

For a block of m rows with K = k(u, u) + σ²/w and α = K⁻¹y, the cost and its gradient are

    L = ½·log det K + ½·m·log(yᵀα),    ∂L/∂K = ½·(K⁻¹ − m·ααᵀ/yᵀα).

Each input is seen as u = (1 − s)·x + s·rank(x), both standardised, and s is learnt too.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from wmelm_core.compiled import kernel
from wmelm_core.layers.bells import RUN, bumps, sign
from wmelm_core.machines.base import Run
from wmelm_core.stored import Floats, Ints

RATE = 0.3  # of Adam, in logarithms of scales; heights and noise move twice as fast
PRIOR = 0.03  # precision of those logarithms about their start
LEAST_NOISE = 1e-11  # over the sum of the heights: what a Cholesky factor in float64 can bear


@dataclass(frozen=True)
class Shape:
    """`scales` (3, d), `shares` s (d,), and `heights` (3,) over the noise variance."""

    scales: Floats
    shares: Floats
    heights: Floats

    @classmethod
    def of(cls, theta: Floats) -> Self:
        """From the logarithms of the scales, the shares, and the logarithms of heights and noise."""
        by_input, heights = theta[:-4].reshape(4, -1), np.exp(theta[-4:-1] - theta[-1])
        return cls(np.exp(by_input[:3]), by_input[3], heights / (1 + LEAST_NOISE * heights.sum()))


def learn(
    plain: Floats, bend: Floats, y: Floats, w: Floats, rows: Ints, block: int, steps: int, run: Run
) -> Shape:
    """`plain` is x, and `bend` is rank(x) − x. Only `rows` are looked at."""
    d = plain.shape[1]
    start = np.r_[np.repeat(np.log([0.15 / d, 1 / d, 0.5 / d]), d), np.full(d, 0.5), 0, -1, -3, -3]
    speed = RATE * np.r_[np.repeat([1, 1, 0.6, 0.25], d), 2, 2, 2, 2]
    pull = PRIOR * np.r_[np.ones(4 * d), np.zeros(4)] * min(block / len(rows), 1)
    theta, first, second = start.copy(), np.zeros(len(start)), np.zeros(len(start))
    for step in range(steps):
        if run.expired:
            break
        some = run.rng.choice(rows, min(block, len(rows)), replace=False)
        slope = cost(Shape.of(theta), plain[some], bend[some], y[some], w[some])[1]
        slope += pull * (theta - start)
        first += 0.3 * (slope - first)
        second += 0.1 * (slope**2 - second)
        size = np.sqrt(second / (1 - 0.9 ** (step + 1))) + 0.03
        theta -= min(1, 2 * (1 - step / steps)) * speed * first / size
        theta[3 * d : 4 * d] = theta[3 * d : 4 * d].clip(0, 1)
        run.progress((step + 1) / steps)
    return Shape.of(theta)


def cost(shape: Shape, plain: Floats, bend: Floats, y: Floats, w: Floats) -> tuple[float, Floats]:
    """L, and its gradient by the parameters of `Shape.of`."""
    u, m = plain + shape.shares * bend, len(y)
    parts, across = np.empty((m, 4, RUN)), u.T.copy()
    gram = _lower_triangle(u, across, shape.scales, shape.heights, w, parts)
    factor = lapack.dpotrf(gram.T, overwrite_a=True)[0]
    log_det = np.log(factor.diagonal()).sum()
    root = lapack.dtrtri(factor, overwrite_c=True)[0]
    inverse = root @ root.T
    alpha = inverse @ y
    misfit = np.vdot(alpha, y) + 1e-300
    inverse -= (m / misfit * alpha) @ alpha.T
    by_input, by_height = _slopes(inverse, across, bend.T.copy(), shape.scales, parts)
    by_height += inverse.trace() / 2 * shape.heights
    slope = np.concatenate([by_input.ravel(), by_height, [-by_height.sum()]])
    return log_det + m / 2 * np.log(misfit), slope


@kernel
def _lower_triangle(
    u: Floats, across: Floats, scales: Floats, heights: Floats, w: Floats, parts: Floats
) -> Floats:
    """K below and on its diagonal. Each row's bumps are left in `parts`."""
    gram = np.zeros((len(u), len(u)))
    for row in range(len(u)):
        bumps(u[row], across, 0, min((row + 32) & -32, len(u)), scales, heights, parts[row])
        for i in range(row + 1):
            gram[row, i] = parts[row, 3, i]
        gram[row, row] += 1 / w[row]
    return gram


@kernel
def _slopes(
    pull: Floats, u: Floats, bend: Floats, scales: Floats, parts: Floats
) -> tuple[Floats, Floats]:
    """Σ pull·∂K below the diagonal: by log scales and shares, (4, d), and by log heights."""
    by_input, by_height = np.zeros((4, len(u))), np.zeros(3)
    for row in range(len(pull)):
        smooth, rough, pointed, total = parts[row, 0], parts[row, 1], parts[row, 2], parts[row, 3]
        count, v0, v, v2 = min((row + 32) & -32, len(pull)), 0.0, 0.0, 0.0  # whole vectors
        for i in range(count):
            weight = pull[row, i] if i < row else 0.0
            smooth[i], rough[i], pointed[i] = (
                smooth[i] * weight,
                rough[i] * weight,
                pointed[i] * weight,
            )
            v0, v, v2 = v0 + smooth[i], v + total[i] * weight, v2 + pointed[i]
        by_height[0] += v0
        by_height[1] += v - v0 - v2
        by_height[2] += v2
        for axis in range(len(u)):
            a0, a1, a2 = scales[0, axis], scales[1, axis], scales[2, axis]
            s0, s1, s2, share = 0.0, 0.0, 0.0, 0.0
            for i in range(count):
                gap = u[axis, i] - u[axis, row]
                s0 += smooth[i] * (gap * gap)
                s1 += rough[i] * (gap * gap)
                s2 += pointed[i] * abs(gap)
                steep = (2 * a0 * smooth[i] + a1 * rough[i]) * gap + a2 * pointed[i] * sign(gap)
                share += steep * (bend[axis, i] - bend[axis, row])
            by_input[0, axis] -= a0 * s0
            by_input[1, axis] -= a1 * s1 / 2
            by_input[2, axis] -= a2 * s2
            by_input[3, axis] -= share
    return by_input, by_height
