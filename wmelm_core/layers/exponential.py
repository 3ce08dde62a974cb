"""Layers that were fitted to a logarithm, within a network that adds up the target itself."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Hidden, Layer, Wrapper
from wmelm_core.stored import Floats, expect

MAX_EXPONENT = 700.0  # exp is finite and above zero within this


def bounded_exp(z: Floats) -> Floats:
    return np.exp(z.clip(-MAX_EXPONENT, MAX_EXPONENT))


def exp_to_knee(z: Floats, knee: float = 0.0) -> Floats:
    """eᶻ up to the knee, and from there its tangent, so that it grows no faster than a line."""
    return bounded_exp(np.minimum(z, knee)) * (1 + np.maximum(z - knee, 0))


@dataclass(frozen=True, eq=False)
class Exponential(Wrapper, kind="exponential"):
    """f(x) = factor·exp_to_knee(shift + Σ layer(x)) + Σ correction(x), for a single output.

    An update must be linear in the weights that it moves. So it moves those of the `corrections`,
    which are copies of the layers outside the exponential, and start at 0.
    """

    layers: tuple[Layer, ...]
    shift: float
    factor: float
    corrections: tuple[Layer, ...] = ()

    def add_values(self, x: Floats, out: Floats) -> None:
        out += self.factor * exp_to_knee(self.shift + base.values(self.layers, x))
        for layer in self.corrections:
            layer.add_values(x, out)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        slope = self.factor * np.exp(np.minimum(self.shift + base.values(self.layers, x), 0))
        out += slope[:, :, None] * base.gradient(self.layers, x)
        for layer in self.corrections:
            layer.add_gradient(x, out)

    def hidden(self, x: Floats) -> Hidden:
        return base.hidden(self.layers, x)

    def moved(self, delta: Floats) -> Self:
        before = self.corrections or tuple(layer.scaled(0) for layer in self.layers)
        return replace(self, corrections=base.moved(before, delta))

    def scaled(self, factor: float) -> Self:
        corrections = tuple(layer.scaled(factor) for layer in self.corrections)
        return replace(self, factor=self.factor * factor, corrections=corrections)

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(np.array([self.shift, self.factor]), (2,))
        if n_outputs != 1:
            raise ValueError("an exponential has one output")
        for layer in self.layers + self.corrections:
            layer.check(n_inputs, 1)
