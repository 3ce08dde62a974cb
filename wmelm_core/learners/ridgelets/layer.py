"""Ridgelets: the Gaussian wavelet ψ(z) = −z·exp(−z²/2) along a direction.

A layer holds several members of one shape. Each has ridgelets of the inputs, and may have a second
stage of ridgelets of those:

    g = ψ(A·[x, 1]),    h = ψ(B·[1, g]),    f(x) = Σ over members of [g, h]·β
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.numerics.compiled import exp, inlined, kernel
from wmelm_core.numerics.vectors import COLUMNS, ROWS, affine
from wmelm_core.stored import Floats, expect

MOVABLE = 300  # new rows move at most this many columns; further nodes are tied to them
_RUN = 32  # rows at a time, to stay in the first-level cache


def wavelet(z: Floats) -> Floats:
    return -z * np.exp(-z * z / 2)


@kernel
def with_slopes(z: Floats) -> tuple[Floats, Floats]:
    """ψ(z) and ψ′(z), for a matrix z."""
    values, slopes = np.empty(z.shape), np.empty(z.shape)
    for row in range(len(z)):
        for node in range(z.shape[1]):
            at = z[row, node]
            bell = _bell(at)
            values[row, node], slopes[row, node] = -at * bell, (at * at - 1) * bell
    return values, slopes


@inlined
def _bell(z: float) -> float:
    return exp(max(-0.5 * z * z, -200.0))  # no less, lest products be subnormal and slow


@dataclass(frozen=True, eq=False)
class Ridgelets(Layer, kind="ridgelets"):
    """`first` is A, (members, p, d + 1); `second` is B, (members, q, 1 + p), where q may be 0.

    `weights` is β, (members, p + q, k).
    """

    first: Floats
    second: Floats
    weights: Floats
    ridge: float

    @property
    def n_nodes(self) -> int:
        return self.weights.shape[0] * self.weights.shape[1]

    @cached_property
    def _tables(self) -> tuple[Floats, ...]:
        """A, B and the two stages' weights, transposed and padded to whole blocks of nodes."""
        width = self.first.shape[1]
        arrays = np.roll(self.first, 1, axis=2), self.second, *np.split(self.weights, [width], 1)
        tables = []
        for array in arrays:
            members, nodes, depth = array.shape
            tables.append(np.zeros((members, depth, nodes + -nodes % COLUMNS)))
            tables[-1][:, :, :nodes] = array.transpose(0, 2, 1)
        return tuple(tables)

    def add_values(self, x: Floats, out: Floats) -> None:
        _add_values(x, *self._tables, out)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        for start in range(0, len(x), 8 * _RUN):
            rows = slice(start, start + 8 * _RUN)
            for first, second, weights in zip(self.first, self.second, self.weights, strict=True):
                g, inner = with_slopes(x[rows] @ first[:, :-1].T + first[:, -1])
                outer = with_slopes(g @ second[:, 1:].T + second[:, 0])[1]
                for output, beta in enumerate(weights.T):
                    pull = beta[: len(first)] + outer @ (beta[len(first) :, None] * second[:, 1:])
                    out[rows, output] += (pull * inner) @ first[:, :-1]

    def nodes(self, x: Floats) -> Floats:
        """Every node's value, (n, nodes)."""
        members: list[Floats] = []
        rows = np.zeros((len(x) + -len(x) % ROWS, x.shape[1]))
        rows[: len(x)] = x
        for first, second in zip(*self._tables[:2], strict=True):
            g = _stage(rows, first, np.empty((len(rows), first.shape[1])))
            h = _stage(g, second, np.empty((len(rows), second.shape[1])))
            members += g[: len(x), : self.first.shape[1]], h[: len(x), : self.second.shape[1]]
        return np.hstack(members)

    def hidden(self, x: Floats) -> Floats:
        nodes = self.nodes(x)
        for start in range(MOVABLE, self.n_nodes, MOVABLE):
            tied = nodes[:, start : start + MOVABLE]
            nodes[:, : tied.shape[1]] += tied
        return nodes[:, :MOVABLE]

    @property
    def penalty(self) -> Floats:
        return np.full(min(self.n_nodes, MOVABLE), self.ridge)

    def moved(self, delta: Floats) -> Self:
        return replace(self, weights=self.weights + np.resize(delta, self.weights.shape))

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.first, (None, None, n_inputs + 1))
        members, width, _ = self.first.shape
        expect(self.second, (members, None, 1 + width))
        expect(self.weights, (members, width + self.second.shape[1], n_outputs))
        if not self.first.size or not self.ridge > 0:
            raise ValueError("ridgelets need some nodes, and a positive penalty")


@kernel
def _stage(below: Floats, matrix: Floats, out: Floats) -> Floats:
    """ψ([1, below]·matrix) into `out`, which holds whole blocks."""
    for row in range(0, len(out), ROWS):
        for column in range(0, out.shape[1], COLUMNS):
            affine(below, matrix, out, row, column)
    z = out.reshape(-1)
    for i in range(len(z)):
        z[i] = -z[i] * _bell(z[i])
    return out


@inlined
def _add_weighted(nodes: Floats, weights: Floats, start: int, count: int, out: Floats) -> None:
    for row in range(count):
        for output in range(len(weights)):
            total = 0.0
            for node in range(nodes.shape[1]):
                total += nodes[row, node] * weights[output, node]
            out[start + row, output] += total


@kernel
def _add_values(
    x: Floats, first: Floats, second: Floats, g_weights: Floats, h_weights: Floats, out: Floats
) -> None:
    size = min(_RUN, len(x) + -len(x) % ROWS)
    rows, g, h = (
        np.zeros((size, x.shape[1])),
        np.empty((size, first.shape[2])),
        np.empty((size, second.shape[2])),
    )
    for start in range(0, len(x), _RUN):
        count = min(_RUN, len(x) - start)
        for row in range(count):
            for axis in range(x.shape[1]):
                rows[row, axis] = x[start + row, axis]
        for member in range(len(first)):
            _add_weighted(_stage(rows, first[member], g), g_weights[member], start, count, out)
            _add_weighted(_stage(g, second[member], h), h_weights[member], start, count, out)
