"""Bells: nodes centred on rows of the table, each the sum of a smooth, a rough and a pointed bump.

With δ = x − c, a scale for each bump and input, and p(z) = 1/(1 + z/8),

    k(x, c) = v₀·p(Σ a₀δ²)⁸ + v₁·p(r)⁸·(1 + r·p(r)) + v₂·p(Σ a₂|δ|)⁸,    r² = Σ a₁δ².

p(z)⁸ is exp(−z) averaged over a band of scales, and costs a third as much. So the bumps are bands
of Gaussian, Matérn and Laplace covariances, each that of a very wide layer of random nodes: this is
the kernel form of an ELM.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.stored import Floats, Ints, expect

MOVABLE = 200  # new rows move the weights of this many leading centres
RUN = 256  # centres at a time, to stay in the first-level cache
_ROWS = 8  # and rows at a time
_STAGGER = 8  # keeps rows of working room from falling on the same cache sets


@dataclass(frozen=True, eq=False)
class ARDProcess(Layer, kind="bells"):
    """`centres` is (d, m); `scales` is a, (3, d); `heights` is v over the noise variance, (3,)."""

    centres: Floats
    scales: Floats
    heights: Floats
    weights: Floats

    @property
    def n_nodes(self) -> int:
        return len(self.weights)

    @cached_property
    def _used(self) -> tuple[Ints, Floats, Floats]:
        """The inputs that have a scale, and the centres and scales of those alone."""
        used = np.flatnonzero(self.scales.any(axis=0))
        return used, self.centres[used], self.scales.take(used, axis=1)

    @cached_property
    def _by_output(self) -> Floats:
        return self.weights.T.copy()

    @cached_property
    def _level(self) -> Floats:
        return self.heights[0] * self.weights.sum(axis=0)

    def add_values(self, x: Floats, out: Floats) -> None:
        used, *shape = self._used
        _add_values(x.take(used, axis=1), *shape, self.heights, self._by_output, out)
        out += self._level

    def add_gradient(self, x: Floats, out: Floats) -> None:
        _add_gradient(x, self.centres, self.scales, self.heights, self.weights, out)

    def nodes(self, x: Floats, count: int | None = None) -> Floats:
        """k between each row and each of the first `count` centres."""
        used, centres, scales = self._used
        centres = np.ascontiguousarray(centres[:, :count])
        out = np.empty((len(x), centres.shape[1]))
        _matrix(x.take(used, axis=1), centres, scales, self.heights, out)
        return np.add(out, self.heights[0], out=out)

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
def distances(
    at: Floats,
    centres: Floats,
    start: int,
    count: int,
    scales: Floats,
    out: Floats,
) -> None:
    """Between one point and `count` centres: Σ a₀δ², r² and Σ a₂|δ|, into the rows of `out`."""
    smooth, rough, pointed = out[0], out[1], out[2]
    for i in range(count):
        smooth[i] = rough[i] = pointed[i] = 0
    for axis in range(0, len(at), 4):  # four inputs a pass spare most of the loads and stores
        a, b = (
            _input(at, centres, start, scales, axis),
            _input(at, centres, start, scales, axis + 1),
        )
        c, d = (
            _input(at, centres, start, scales, axis + 2),
            _input(at, centres, start, scales, axis + 3),
        )
        for i in range(count):
            sums = smooth[i], rough[i], pointed[i]
            sums = _with(_with(_with(_with(sums, a, i), b, i), c, i), d, i)
            smooth[i], rough[i], pointed[i] = sums


@inlined
def _input(at: Floats, centres: Floats, start: int, scales: Floats, axis: int) -> tuple[Any, ...]:
    """What one input adds to the distances; past the last input, nothing."""
    counts, axis = 1.0 if axis < len(at) else 0.0, min(axis, len(at) - 1)
    a0, a1, a2 = counts * scales[0, axis], counts * scales[1, axis], counts * scales[2, axis]
    return centres[axis, start:], at[axis], a0, a1, a2


@inlined
def _with(sums: tuple[float, ...], input: tuple[Any, ...], i: int) -> tuple[float, float, float]:
    gap = input[0][i] - input[1]
    square = gap * gap
    return sums[0] + input[2] * square, sums[1] + input[3] * square, sums[2] + input[4] * abs(gap)


@inlined
def bumps(smooth: float, rough: float, pointed: float) -> tuple[float, ...]:
    """The three bumps of height 1 at these distances, and then how steeply each falls with them.

    The first is less 1. It may be very tall and wide, and the weights then cancel all but its sag.
    """
    r = np.sqrt(rough)
    q0, q1, q2 = 1 + smooth / 8, 1 + r / 8, 1 + pointed / 8
    shared = 1 / (q0 * q1 * q2)
    p0, p1, p2 = shared * q1 * q2, shared * q0 * q2, shared * q0 * q1
    sag = smooth / 8 * p0  # 1 − p, and then 1 − p², 1 − p⁴ and 1 − p⁸, to full precision
    for _ in range(3):
        sag *= 2 - sag
    k1, k2 = p1**8, p2**8
    return -sag, k1 * (1 + r * p1), k2, (1 - sag) * p0, 9 / 16 * k1 * p1 * p1, k2 * p2


@inlined
def sign(value: float) -> float:
    return (1.0 if value > 0 else 0.0) - (1.0 if value < 0 else 0.0)


@kernel
def _matrix(x: Floats, centres: Floats, scales: Floats, heights: Floats, out: Floats) -> Floats:
    """k − v₀ between each row and each centre, into `out`."""
    run, v0, v1, v2 = np.empty((3, RUN + _STAGGER)), heights[0], heights[1], heights[2]
    for start in range(0, out.shape[1], RUN):
        count = min(RUN, out.shape[1] - start)
        for row in range(len(x)):
            distances(x[row], centres, start, count, scales, run)
            mine = out[row, start:]
            for i in range(count):
                k = bumps(run[0, i], run[1, i], run[2, i])
                mine[i] = v0 * k[0] + v1 * k[1] + v2 * k[2]
    return out


@kernel
def _add_gradient(
    x: Floats, centres: Floats, scales: Floats, heights: Floats, weights: Floats, out: Floats
) -> None:
    run, v0, v1, v2 = np.empty((3, len(weights))), heights[0], heights[1], heights[2]
    for row in range(len(x)):
        distances(x[row], centres, 0, len(weights), scales, run)
        for i in range(len(weights)):
            k = bumps(run[0, i], run[1, i], run[2, i])
            run[0, i], run[1, i], run[2, i] = 2 * v0 * k[3], 2 * v1 * k[4], v2 * k[5]
        for output in range(weights.shape[1]):
            for axis in range(x.shape[1]):
                total, a0, a1, a2 = 0.0, scales[0, axis], scales[1, axis], scales[2, axis]
                for i in range(len(weights)):
                    gap = centres[axis, i] - x[row, axis]
                    steep = (a0 * run[0, i] + a1 * run[1, i]) * gap + a2 * run[2, i] * sign(gap)
                    total += weights[i, output] * steep
                out[row, output, axis] += total


@kernel
def _add_values(
    x: Floats, centres: Floats, scales: Floats, heights: Floats, weights: Floats, out: Floats
) -> None:
    room = np.empty((_ROWS, weights.shape[1]))
    for start in range(0, len(x), _ROWS):
        some = x[start : start + _ROWS]
        _matrix(some, centres, scales, heights, room)
        for row in range(len(some)):
            for output in range(len(weights)):
                total = 0.0
                for i in range(room.shape[1]):
                    total += room[row, i] * weights[output, i]
                out[start + row, output] += total
