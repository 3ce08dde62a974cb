"""Ridgelets: the Gaussian wavelet ψ(z) = −z·exp(−z²/2) along a direction."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.compiled import exp, inlined, kernel
from wmelm_core.layers.base import Layer
from wmelm_core.stored import Floats, expect

MOVABLE = 320  # new rows move at most this many columns; further nodes are tied to them


def wavelet(z: Floats) -> Floats:
    return -z * np.exp(-z * z / 2)


def wavelet_slope(z: Floats) -> Floats:
    return (z * z - 1) * np.exp(-z * z / 2)


@dataclass(frozen=True, eq=False)
class Ridgelets(Layer, kind="ridgelets"):
    """hⱼ(x) = ψ(x·aⱼ + bⱼ), with a = `directions` (d, m), b = `shifts` (m,), β = `weights` (m, k)."""

    directions: Floats
    shifts: Floats
    weights: Floats
    ridge: float

    @property
    def n_nodes(self) -> int:
        return len(self.shifts)

    def add_values(self, x: Floats, out: Floats) -> None:
        out += self.hidden(x) @ self.weights

    def add_gradient(self, x: Floats, out: Floats) -> None:
        slopes = wavelet_slope(x @ self.directions + self.shifts)
        for output, weights in enumerate(self.weights.T):
            out[:, output] += slopes @ (self.directions * weights).T

    def hidden(self, x: Floats) -> Floats:
        return wavelet(x @ self.directions + self.shifts)

    @property
    def penalty(self) -> Floats:
        return np.full(self.n_nodes, self.ridge)

    def moved(self, delta: Floats) -> Self:
        return replace(self, weights=self.weights + delta)

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.shifts, (None,))
        expect(self.directions, (n_inputs, self.n_nodes))
        expect(self.weights, (self.n_nodes, n_outputs))
