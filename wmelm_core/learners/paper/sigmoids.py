"""The plain ELM's nodes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.numerics.elementary import exp
from wmelm_core.stored import Floats, expect


@dataclass(frozen=True, eq=False)
class Sigmoids(Layer, kind="sigmoids"):
    """hⱼ(x) = tanh(x·aⱼ + bⱼ), with a = `inputs` (d, m), b = `biases` (m,), β = `weights` (m,)."""

    inputs: Floats
    biases: Floats
    weights: Floats
    ridge: float

    @property
    def n_nodes(self) -> int:
        return len(self.biases)

    def add_values(self, x: Floats, out: Floats) -> None:
        _add_values(x, self.inputs, self.biases, self.weights, out)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        out[:, 0] += (1 - self.hidden(x) ** 2) @ (self.inputs * self.weights).T

    def hidden(self, x: Floats) -> Floats:
        return np.tanh(x @ self.inputs + self.biases)

    @property
    def penalty(self) -> Floats:
        return np.full(self.n_nodes, self.ridge)

    def moved(self, delta: Floats) -> Self:
        return replace(self, weights=self.weights + delta[:, 0])

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.biases, (None,))
        expect(self.inputs, (n_inputs, self.n_nodes))
        expect(self.weights, (self.n_nodes,))


@inlined
def _tanh(z: float) -> float:
    return 1 - 2 / (1 + exp(2 * z))


@kernel
def _add_values(x: Floats, inputs: Floats, biases: Floats, weights: Floats, out: Floats) -> None:
    sums = np.empty(len(biases))
    for row in range(len(x)):
        for node in range(len(sums)):
            sums[node] = biases[node]
        for axis in range(x.shape[1]):
            at = x[row, axis]
            for node in range(len(sums)):
                sums[node] += at * inputs[axis, node]
        total = 0.0
        for node in range(len(sums)):
            total += weights[node] * _tanh(sums[node])
        out[row, 0] += total
