"""The stored layers of a monotone fit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer, Wrapper
from wmelm_core.layers.linear import TREND_PENALTY
from wmelm_core.stored import Floats, expect


def sigmoid(t: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(t)


@dataclass(frozen=True, eq=False)
class Monotone(Wrapper, kind="monotone"):
    """f(x) = level + Σ layer(x), for layers that are each monotone.

    An update may shift the level and rescale the sum, but never turn it over.
    """

    layers: tuple[Layer, ...]
    level: float = 0.0

    def add_values(self, x: Floats, out: Floats) -> None:
        out += self.level
        for layer in self.layers:
            layer.add_values(x, out)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        for layer in self.layers:
            layer.add_gradient(x, out)

    def hidden(self, x: Floats) -> Floats:
        return np.column_stack([np.ones(len(x)), base.values(self.layers, x)])

    @property
    def penalty(self) -> Floats:
        return np.full(2, TREND_PENALTY)

    def moved(self, delta: Floats) -> Self:
        shift, stretch = delta[:, 0].tolist()
        return replace(self.scaled(max(1 + stretch, 0.0)), level=self.level + shift)

    def scaled(self, factor: float) -> Self:
        return replace(super().scaled(factor), level=self.level * factor)

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(np.array([self.level]), (n_outputs,))
        for layer in self.layers:
            layer.check(n_inputs, n_outputs)


@dataclass(frozen=True, eq=False)
class SigmoidProducts(Layer, kind="sigmoid_products"):
    """f(x) = Σⱼ weightsⱼ·σ(a₀ⱼ·x + b₀ⱼ)·σ(a₁ⱼ·x + b₁ⱼ).

    `slopes` a is (2, d, m), `biases` b is (2, 1, m), and `weights` is (m, 1).
    """

    slopes: Floats
    biases: Floats
    weights: Floats

    @property
    def n_nodes(self) -> int:
        return len(self.weights)

    def hidden(self, x: Floats) -> Floats:
        return sigmoid(x @ self.slopes + self.biases).prod(axis=0)

    def add_values(self, x: Floats, out: Floats) -> None:
        out += self.hidden(x) @ self.weights

    def add_gradient(self, x: Floats, out: Floats) -> None:
        factors = sigmoid(x @ self.slopes + self.biases)
        rates = 2 * (1 - factors) * factors.prod(axis=0) * self.weights.T
        out[:, 0] += (rates @ self.slopes.transpose(0, 2, 1)).sum(axis=0)

    @property
    def penalty(self) -> Floats:
        return np.ones(self.n_nodes)

    def moved(self, delta: Floats) -> Self:
        return replace(self, weights=self.weights + delta)

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.weights, (None, n_outputs))
        expect(self.slopes, (2, n_inputs, self.n_nodes))
        expect(self.biases, (2, 1, self.n_nodes))
