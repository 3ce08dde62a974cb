"""Choose the bells' shape by the evidence for it, on small random blocks of rows.

For a block of m rows with K = k(u, u) + σ²/w and α = K⁻¹y, the cost and its gradient are

    L = ½·log det K + ½·m·log(yᵀα),    ∂L/∂K = ½·(K⁻¹ − m·ααᵀ/yᵀα).

Each input is seen as u = (1 − s)·x + s·rank(x), both standardised, and s is learnt too.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas

from wmelm_core.learners.gaussian_process.ard.layer import bumps, distances, sign
from wmelm_core.numerics import cholesky as triangles
from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints

BLOCK = 256  # rows at most, since a step costs their cube
RATE = 0.3  # of Adam, in logarithms of scales; heights and noise move twice as fast
PRIOR = 0.1  # precision of those logarithms about their start
# Added to L for each share, since a needless warp makes slopes wiggle, and for each e-fold of the
# smooth height, since tall bumps cancel each other and lose digits.
SHARE_COST, HEIGHT_COST = 0.5, 1.0
LEAST_NOISE = 1e-11  # over the sum of the heights: what a Cholesky factor in float64 can bear


@dataclass(frozen=True)
class Shape:
    """`scales` (3, d), `shares` s (d,), and `heights` (3,) over the noise variance."""

    scales: Floats
    shares: Floats
    heights: Floats

    @classmethod
    def of(cls, theta: Floats) -> Self:
        """From the log scales, the shares, the log heights and the log noise."""
        by_input, heights = theta[:-4].reshape(4, -1), np.exp(theta[-4:-1] - theta[-1])
        return cls(np.exp(by_input[:3]), by_input[3], heights / (1 + LEAST_NOISE * heights.sum()))


@dataclass(frozen=True)
class Evidence:
    """`plain` is x and `bend` is rank(x) − x, both (n, d); `y` is (n, k)."""

    plain: Floats
    bend: Floats
    y: Floats
    w: Floats

    @property
    def usual(self) -> Floats:
        """Where the search starts, and the prior's mean: mostly smooth, with some noise."""
        d = self.plain.shape[1]
        return np.r_[np.repeat(np.log([0.15 / d, 1 / d, 0.5 / d]), d), [0.5] * d, 0, -1, -3, -3]

    def cost(self, theta: Floats, rows: Ints) -> tuple[float, Floats]:
        return cost(Shape.of(theta), self.plain[rows], self.bend[rows], self.y[rows], self.w[rows])

    def climb(self, theta: Floats, rows: Ints, block: int, steps: int, run: Run) -> Floats:
        """Better parameters than `theta`, from looking at blocks of `rows`."""
        d, usual, block = self.plain.shape[1], self.usual, min(block, len(rows))
        speed = RATE * np.r_[np.repeat([1, 1, 0.6, 0.25], d), 2, 2, 2, 2]
        pull = PRIOR * np.r_[np.ones(4 * d), np.zeros(4)] * block / len(rows)
        lean = np.r_[np.zeros(3 * d), [SHARE_COST] * d, HEIGHT_COST, 0, 0, -HEIGHT_COST]
        lean *= np.sqrt(block / len(rows))
        first, second = np.zeros((2, len(theta)))
        for step in range(steps):
            if run.expired:
                break
            some = run.rng.choice(rows, block, replace=False)
            slope = self.cost(theta, some)[1] + pull * (theta - usual) + lean
            first += 0.3 * (slope - first)
            second += 0.1 * (slope**2 - second)
            size = np.sqrt(second / (1 - 0.9 ** (step + 1))) + 0.03
            theta = theta - min(1, 2 * (1 - step / steps)) * speed * first / size
            theta[3 * d : 4 * d] = theta[3 * d : 4 * d].clip(0, 1)
            run.progress((step + 1) / steps)
        return theta


def noise_of(w: Floats, heights: Floats) -> Floats:
    """σ²/w, but never so small that a very heavy row spoils the factor."""
    return np.maximum(1 / w, LEAST_NOISE / 2 * heights.sum())


def cost(shape: Shape, plain: Floats, bend: Floats, y: Floats, w: Floats) -> tuple[float, Floats]:
    """L, and its gradient by the parameters of `Shape.of`."""
    u, m = plain + shape.shares * bend, len(y)
    parts, across = np.empty((m, 3, m)), u.T.copy()
    noise = noise_of(w, shape.heights)
    lower = triangles.factor(_lower_triangle(u, across, shape.scales, shape.heights, noise, parts))
    log_det = np.log(lower.diagonal()).sum()
    inverse = triangles.inverse_of_factored(lower).T  # as BLAS sees it
    alpha = blas.dsymm(1.0, inverse, y)
    misfit = abs(np.vdot(alpha, y)) + 1e-100
    inverse = blas.dsyrk(-m / misfit, alpha, 1.0, inverse, overwrite_c=True).T
    by_input, by_height = _slopes(
        inverse, across, bend.T.copy(), shape.scales, shape.heights, parts
    )
    by_height += inverse.trace() / 2 * shape.heights
    slope = np.concatenate([by_input.ravel(), by_height, [-by_height.sum()]])
    return log_det + m / 2 * np.log(misfit), slope


@kernel
def _lower_triangle(
    u: Floats, across: Floats, scales: Floats, heights: Floats, noise: Floats, parts: Floats
) -> Floats:
    """K below and on its diagonal. Each row's distances are left in `parts`."""
    gram, v0, v1, v2 = np.zeros((len(u), len(u))), heights[0], heights[1], heights[2]
    for row in range(len(u)):
        count, mine = _whole_vectors(row, len(u)), parts[row]
        distances(u[row], across, 0, count, scales, mine)
        for i in range(count):
            k = bumps(mine[0, i], mine[1, i], mine[2, i])
            gram[row, i] = v0 * (1 + k[0]) + v1 * k[1] + v2 * k[2]
        gram[row, row] += noise[row]
    return gram


@inlined
def _whole_vectors(row: int, size: int) -> int:
    """Enough columns to pass the diagonal, so that loops end without a slow scalar tail."""
    return min((row + 32) & -32, size)


@kernel
def _slopes(
    pull: Floats, u: Floats, bend: Floats, scales: Floats, heights: Floats, parts: Floats
) -> tuple[Floats, Floats]:
    """Σ pull·∂K below the diagonal: by log scales and shares, (4, d), and by log heights."""
    by_input, by_height = np.zeros((4, len(u))), np.zeros(3)
    for row in range(len(pull)):
        smooth, rough, pointed = parts[row, 0], parts[row, 1], parts[row, 2]
        count, v0, v1, v2 = _whole_vectors(row, len(pull)), 0.0, 0.0, 0.0
        for i in range(count):
            weight, k = pull[row, i] * (i < row), bumps(smooth[i], rough[i], pointed[i])
            smooth[i], rough[i], pointed[i] = weight * k[3], weight * k[4], weight * k[5]
            v0, v1, v2 = v0 + weight * (1 + k[0]), v1 + weight * k[1], v2 + weight * k[2]
        by_height[0] += heights[0] * v0
        by_height[1] += heights[1] * v1
        by_height[2] += heights[2] * v2
        for axis in range(len(u)):
            a0, a1 = heights[0] * scales[0, axis], heights[1] * scales[1, axis]
            a2 = heights[2] * scales[2, axis]
            s0, s1, s2, share = 0.0, 0.0, 0.0, 0.0
            for i in range(count):
                gap = u[axis, i] - u[axis, row]
                s0 += smooth[i] * (gap * gap)
                s1 += rough[i] * (gap * gap)
                s2 += pointed[i] * abs(gap)
                steep = (2 * a0 * smooth[i] + 2 * a1 * rough[i]) * gap + a2 * pointed[i] * sign(gap)
                share += steep * (bend[axis, i] - bend[axis, row])
            by_input[0, axis] -= a0 * s0
            by_input[1, axis] -= a1 * s1
            by_input[2, axis] -= a2 * s2
            by_input[3, axis] -= share
    return by_input, by_height
