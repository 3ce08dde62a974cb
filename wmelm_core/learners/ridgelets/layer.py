"""Ridgelets: the Gaussian wavelet ψ(z) = −z·exp(−z²/2) along a direction.

A layer is the sum of several networks of one shape. Each has a stage g of ridgelets of the inputs,
and may have a second stage h of ridgelets of those:

    g = ψ(A·[x, 1]),    h = ψ(B·[1, g]),    f(x) = Σ over networks of [g, h]·β
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.numerics.elementary import exp2
from wmelm_core.numerics.vectors import LANES, load, store
from wmelm_core.stored import Floats, expect

MAX_UPDATE_COLUMNS = 300  # in an update, further nodes share these columns' changes
ROWS, COLUMNS = 4, 2 * LANES  # of a block of sums that stays in registers
_EXPONENT = -0.5 / float(np.log(2))
_BATCH = 32  # rows at a time, to stay in the first-level cache


def wavelet(z: Floats) -> Floats:
    return -z * np.exp(-z * z / 2)


@kernel
def with_derivatives(z: Floats) -> tuple[Floats, Floats]:
    """ψ(z) and ψ′(z), for a matrix z."""
    values, derivatives = np.empty(z.shape), np.empty(z.shape)
    for row in range(len(z)):
        for node in range(z.shape[1]):
            at = z[row, node]
            gaussian = _gaussian(at)
            values[row, node], derivatives[row, node] = -at * gaussian, (at * at - 1) * gaussian
    return values, derivatives


@inlined
def _gaussian(z: float) -> float:
    return exp2(max(z * z * _EXPONENT, -300.0))  # the floor avoids slow subnormal products


@dataclass(frozen=True, eq=False)
class Ridgelets(Layer, kind="ridgelets"):
    """`first` is A, (networks, p, d + 1); `second` is B, (networks, q, 1 + p), where q may be 0.

    `weights` is β, (networks, p + q, k).
    """

    first: Floats
    second: Floats
    weights: Floats
    ridge: float

    @classmethod
    def one_stage(cls, first: Floats, weights: Floats, ridge: float) -> Self:
        """A single network without a second stage, from A, (p, d + 1), and β, (p, k)."""
        return cls(first[None], np.empty((1, 0, 1 + len(first))), weights[None], ridge)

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
            networks, nodes, depth = array.shape
            tables.append(np.zeros((networks, depth, nodes + -nodes % COLUMNS)))
            tables[-1][:, :, :nodes] = array.transpose(0, 2, 1)
        return tuple(tables)

    def add_values(self, x: Floats, out: Floats) -> None:
        _add_values(x, *self._tables, out)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        for start in range(0, len(x), 8 * _BATCH):
            rows = slice(start, start + 8 * _BATCH)
            for first, second, weights in zip(self.first, self.second, self.weights, strict=True):
                g, inner = with_derivatives(x[rows] @ first[:, :-1].T + first[:, -1])
                outer = with_derivatives(g @ second[:, 1:].T + second[:, 0])[1]
                for output, beta in enumerate(weights.T):
                    by_g = beta[: len(first)] + outer @ (beta[len(first) :, None] * second[:, 1:])
                    out[rows, output] += (by_g * inner) @ first[:, :-1]

    def nodes(self, x: Floats) -> Floats:
        """Every node's value, (n, nodes)."""
        networks: list[Floats] = []
        rows = np.zeros((len(x) + -len(x) % ROWS, x.shape[1]))
        rows[: len(x)] = x
        for first, second in zip(*self._tables[:2], strict=True):
            g = _stage(rows, first, np.empty((len(rows), first.shape[1])))
            h = _stage(g, second, np.empty((len(rows), second.shape[1])))
            networks += g[: len(x), : self.first.shape[1]], h[: len(x), : self.second.shape[1]]
        return np.hstack(networks)

    def hidden(self, x: Floats) -> Floats:
        nodes = self.nodes(x)
        for start in range(MAX_UPDATE_COLUMNS, self.n_nodes, MAX_UPDATE_COLUMNS):
            tied = nodes[:, start : start + MAX_UPDATE_COLUMNS]
            nodes[:, : tied.shape[1]] += tied
        return nodes[:, :MAX_UPDATE_COLUMNS]

    @property
    def penalty(self) -> Floats:
        return np.full(min(self.n_nodes, MAX_UPDATE_COLUMNS), self.ridge)

    def moved(self, delta: Floats) -> Self:
        return replace(self, weights=self.weights + np.resize(delta, self.weights.shape))

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.first, (None, None, n_inputs + 1))
        networks, width, _ = self.first.shape
        expect(self.second, (networks, None, 1 + width))
        expect(self.weights, (networks, width + self.second.shape[1], n_outputs))
        if not self.first.size or not self.ridge > 0:
            raise ValueError("ridgelets need some nodes, and a positive penalty")


@inlined
def _affine(x: Floats, matrix: Floats, out: Floats, row: int, at: int) -> None:
    """A block of out = [1, x]·matrix, from this row and from vector `at` of the columns.

    With BLAS in its place, default models took 26 to 58% longer to predict (one thread, AVX-512).
    """
    stride = matrix.shape[1] // LANES
    a0 = b0 = c0 = d0 = load(matrix, at)
    a1 = b1 = c1 = d1 = load(matrix, at + 1)
    for axis in range(len(matrix) - 1):
        first = (axis + 1) * stride + at
        left, right = load(matrix, first), load(matrix, first + 1)
        a0, a1 = a0 + x[row, axis] * left, a1 + x[row, axis] * right
        b0, b1 = b0 + x[row + 1, axis] * left, b1 + x[row + 1, axis] * right
        c0, c1 = c0 + x[row + 2, axis] * left, c1 + x[row + 2, axis] * right
        d0, d1 = d0 + x[row + 3, axis] * left, d1 + x[row + 3, axis] * right
    sums = (a0, a1), (b0, b1), (c0, c1), (d0, d1)
    for i in range(ROWS):
        store(out, (row + i) * stride + at, sums[i][0])
        store(out, (row + i) * stride + at + 1, sums[i][1])


@kernel
def _stage(below: Floats, matrix: Floats, out: Floats) -> Floats:
    """ψ([1, below]·matrix) into `out`, which holds whole blocks."""
    for row in range(0, len(out), ROWS):
        for column in range(0, out.shape[1], COLUMNS):
            _affine(below, matrix, out, row, column // LANES)
    z = out.reshape(-1)
    for i in range(len(z)):
        z[i] = -z[i] * _gaussian(z[i])
    return out


@inlined
def _add_weighted(nodes: Floats, weights: Floats, count: int, sums: Floats) -> None:
    """Add to `sums`, (rows, k, LANES), whose lanes are added up once all the nodes are in."""
    stride = nodes.shape[1] // LANES
    for row in range(count):
        for output in range(len(weights)):
            total = load(sums, row * len(weights) + output)
            for at in range(stride):
                total = total + load(nodes, row * stride + at) * load(weights, output * stride + at)
            store(sums, row * len(weights) + output, total)


@kernel
def _add_values(
    x: Floats, first: Floats, second: Floats, g_weights: Floats, h_weights: Floats, out: Floats
) -> None:
    size = min(_BATCH, len(x) + -len(x) % ROWS)
    rows, sums = np.zeros((size, x.shape[1])), np.empty((size, out.shape[1], LANES))
    g, h = np.empty((size, first.shape[2])), np.empty((size, second.shape[2]))
    for start in range(0, len(x), _BATCH):
        count = min(_BATCH, len(x) - start)
        for row in range(count):
            for axis in range(x.shape[1]):
                rows[row, axis] = x[start + row, axis]
        sums.fill(0)
        for network in range(len(first)):
            _add_weighted(_stage(rows, first[network], g), g_weights[network], count, sums)
            _add_weighted(_stage(g, second[network], h), h_weights[network], count, sums)
        for row in range(count):
            for output in range(out.shape[1]):
                total = 0.0
                for lane in range(LANES):
                    total += sums[row, output, lane]
                out[start + row, output] += total
