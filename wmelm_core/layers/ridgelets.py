"""Ridgelets: the Gaussian wavelet ψ(z) = −z·exp(−z²/2) along a direction.

A layer holds several members of one shape. Each has ridgelets of the inputs, and may have a second
stage of ridgelets of those:

    g = ψ(A·[x, 1]),    h = ψ(B·[1, g]),    f(x) = Σ over members of [g, h]·β
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.compiled import exp, kernel
from wmelm_core.layers.base import Layer
from wmelm_core.stored import Floats, expect

MOVABLE = 300  # new rows move at most this many columns; further nodes are tied to them
_RUN = 64  # rows at a time, to stay in the first-level cache and on one BLAS thread


def wavelet(z: Floats) -> Floats:
    return -z * np.exp(-z * z / 2)


def wavelet_slope(z: Floats) -> Floats:
    return (z * z - 1) * np.exp(-z * z / 2)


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

    def add_values(self, x: Floats, out: Floats) -> None:
        _add_values(x, self.first, self.second, self.weights, out)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        for first, second, weights in zip(self.first, self.second, self.weights, strict=True):
            inner = x @ first[:, :-1].T + first[:, -1]
            outer = wavelet_slope(wavelet(inner) @ second[:, 1:].T + second[:, 0])
            slopes = wavelet_slope(inner)
            for output, beta in enumerate(weights.T):
                pull = beta[: len(first)] + (outer * beta[len(first) :]) @ second[:, 1:]
                out[:, output] += (pull * slopes) @ first[:, :-1]

    def nodes(self, x: Floats) -> Floats:
        """Every node's value, (n, nodes)."""
        return _node_values(x, self.first, self.second, np.empty((len(x), self.n_nodes)))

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
def _stage(matrix: Floats, below: Floats, out: Floats) -> None:
    np.dot(matrix, below, out)
    z = out.reshape(-1)
    for i in range(len(z)):
        z[i] = -z[i] * exp(max(-0.5 * z[i] * z[i], -200.0))


@kernel
def _units(x: Floats, n_nodes: int) -> Floats:
    """Room for [x, 1, g, h], with a column for each row."""
    units = np.empty((x.shape[1] + 1 + n_nodes, len(x)))
    for row in range(len(x)):
        for axis in range(x.shape[1]):
            units[axis, row] = x[row, axis]
        units[x.shape[1], row] = 1
    return units


@kernel
def _member(first: Floats, second: Floats, units: Floats) -> Floats:
    """Fill in g and h, and return them."""
    low, middle = first.shape[1], first.shape[1] + len(first)
    _stage(first, units[:low], units[low:middle])
    if len(second):
        _stage(second, units[low - 1 : middle], units[middle:])
    return units[low:]


@kernel
def _add_values(x: Floats, first: Floats, second: Floats, weights: Floats, out: Floats) -> None:
    sums = np.empty(_RUN)
    for start in range(0, len(x), _RUN):
        units = _units(x[start : start + _RUN], weights.shape[1])
        for member in range(len(first)):
            nodes = _member(first[member], second[member], units)
            for output in range(out.shape[1]):
                for row in range(nodes.shape[1]):
                    sums[row] = 0
                for node in range(len(nodes)):
                    weight = weights[member, node, output]
                    for row in range(nodes.shape[1]):
                        sums[row] += weight * nodes[node, row]
                for row in range(nodes.shape[1]):
                    out[start + row, output] += sums[row]


@kernel
def _node_values(x: Floats, first: Floats, second: Floats, out: Floats) -> Floats:
    size = first.shape[1] + second.shape[1]
    for start in range(0, len(x), _RUN):
        units = _units(x[start : start + _RUN], size)
        for member in range(len(first)):
            nodes = _member(first[member], second[member], units)
            for row in range(nodes.shape[1]):
                mine = out[start + row, member * size :]
                for node in range(size):
                    mine[node] = nodes[node, row]
    return out
