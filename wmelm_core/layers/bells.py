"""Bells: nodes centred on rows of the table, each the sum of a smooth, a rough and a pointed bump.

With δ = x − c, and a scale for each bump and input,

    k(x, c) = v₀·exp(−Σ a₀δ²) + v₁·(1 + r)·exp(−r) + v₂·exp(−Σ a₂|δ|),    r² = Σ a₁δ².

k is also the covariance of a very wide layer of random nodes, so this is the kernel form of an ELM.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wmelm_core.compiled import exp, inlined, kernel
from wmelm_core.layers.base import Layer
from wmelm_core.stored import Floats, expect

MOVABLE = 200  # new rows move the weights of this many leading centres
RUN = 256  # centres at a time, to stay in the first-level cache
_FAR = 100.0  # e⁻¹⁰⁰ is as good as 0, and its products are not subnormal, which is slow


@dataclass(frozen=True, eq=False)
class Bells(Layer, kind="bells"):
    """`centres` is (d, m); `scales` is a, (3, d); `heights` is v over the noise variance, (3,)."""

    centres: Floats
    scales: Floats
    heights: Floats
    weights: Floats

    @property
    def n_nodes(self) -> int:
        return len(self.weights)

    @cached_property
    def _by_output(self) -> Floats:
        return self.weights.T.copy()

    def add_values(self, x: Floats, out: Floats) -> None:
        _add_values(x, self.centres, self.scales, self.heights, self._by_output, out)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        _add_gradient(x, self.centres, self.scales, self.heights, self._by_output, out)

    def nodes(self, x: Floats, count: int | None = None) -> Floats:
        """k between each row and each of the first `count` centres."""
        centres = np.ascontiguousarray(self.centres[:, :count])
        return _matrix(x, centres, self.scales, self.heights, np.empty((len(x), centres.shape[1])))

    def whitener(self, count: int) -> Floats:
        """L⁻ᵀ, with LLᵀ = k(c, c) for `count` centres: it makes their weights independent."""
        from scipy.linalg import lapack

        gram = self.nodes(self.centres.T[:count].copy(), count)
        gram[np.diag_indices(len(gram))] *= 1 + 1e-12
        return lapack.dtrtri(np.linalg.cholesky(gram).T)[0]

    @cached_property
    def _movable(self) -> Floats:
        return self.whitener(MOVABLE)

    def hidden(self, x: Floats) -> Floats:
        return self.nodes(x, MOVABLE) @ self._movable

    @property
    def penalty(self) -> Floats:
        return np.ones(min(self.n_nodes, MOVABLE))

    def moved(self, delta: Floats) -> Self:
        weights = self.weights.copy()
        weights[:MOVABLE] += self._movable @ delta
        return replace(self, weights=weights)

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.weights, (None, n_outputs))
        expect(self.centres, (n_inputs, self.n_nodes))
        expect(self.scales, (3, n_inputs))
        expect(self.heights, (3,))
        if not self.n_nodes or (self.scales < 0).any() or (self.heights <= 0).any():
            raise ValueError("bells need some centres, and positive scales and heights")


@kernel
def bumps(
    at: Floats,
    centres: Floats,
    start: int,
    count: int,
    scales: Floats,
    heights: Floats,
    out: Floats,
) -> None:
    """Between one point and `count` centres, into the rows of `out`, (4, RUN).

    They are v₀·exp(−Σ a₀δ²), v₁·exp(−r), v₂·exp(−Σ a₂|δ|) and k.
    """
    smooth, rough, pointed, total = out[0], out[1], out[2], out[3]
    for i in range(count):
        smooth[i] = rough[i] = pointed[i] = 0
    for one in range(0, len(at), 2):  # two inputs a pass halve the loads and stores
        two = min(one + 1, len(at) - 1)
        a0, a1, a2 = scales[0, one], scales[1, one], scales[2, one]
        b0, b1, b2 = (
            (scales[0, two], scales[1, two], scales[2, two]) if two > one else (0.0, 0.0, 0.0)
        )
        first, second, here, there = centres[one, start:], centres[two, start:], at[one], at[two]
        for i in range(count):
            a, b = first[i] - here, second[i] - there
            smooth[i] += a0 * (a * a) + b0 * (b * b)
            rough[i] += a1 * (a * a) + b1 * (b * b)
            pointed[i] += a2 * abs(a) + b2 * abs(b)
    v0, v1, v2 = heights[0], heights[1], heights[2]
    for i in range(count):
        r = np.sqrt(rough[i])
        k0, k1, k2 = v0 * _decay(smooth[i]), v1 * _decay(r), v2 * _decay(pointed[i])
        smooth[i], rough[i], pointed[i], total[i] = k0, k1, k2, k0 + k1 * (1 + r) + k2


@inlined
def _decay(distance: float) -> float:
    return exp(-min(distance, _FAR))


@inlined
def sign(value: float) -> float:
    return (1.0 if value > 0 else 0.0) - (1.0 if value < 0 else 0.0)


@kernel
def _matrix(x: Floats, centres: Floats, scales: Floats, heights: Floats, out: Floats) -> Floats:
    run = np.empty((4, RUN))
    for start in range(0, out.shape[1], RUN):
        count = min(RUN, out.shape[1] - start)
        for row in range(len(x)):
            bumps(x[row], centres, start, count, scales, heights, run)
            mine = out[row, start:]
            for i in range(count):
                mine[i] = run[3, i]
    return out


@kernel
def _add_values(
    x: Floats, centres: Floats, scales: Floats, heights: Floats, weights: Floats, out: Floats
) -> None:
    run = np.empty((4, RUN))
    for start in range(0, centres.shape[1], RUN):
        count = min(RUN, centres.shape[1] - start)
        for row in range(len(x)):
            bumps(x[row], centres, start, count, scales, heights, run)
            for output in range(len(weights)):
                total, mine = 0.0, weights[output, start:]
                for i in range(count):
                    total += mine[i] * run[3, i]
                out[row, output] += total


@kernel
def _add_gradient(
    x: Floats, centres: Floats, scales: Floats, heights: Floats, weights: Floats, out: Floats
) -> None:
    run = np.empty((4, RUN))
    for start in range(0, centres.shape[1], RUN):
        count = min(RUN, centres.shape[1] - start)
        for row in range(len(x)):
            bumps(x[row], centres, start, count, scales, heights, run)
            for output in range(len(weights)):
                for axis in range(x.shape[1]):
                    total, mine, others = 0.0, weights[output, start:], centres[axis, start:]
                    a0, a1, a2 = scales[0, axis], scales[1, axis], scales[2, axis]
                    for i in range(count):
                        gap = others[i] - x[row, axis]
                        rounded = (2 * a0 * run[0, i] + a1 * run[1, i]) * gap
                        total += mine[i] * (rounded + a2 * run[2, i] * sign(gap))
                    out[row, output, axis] += total
