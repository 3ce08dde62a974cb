"""The linear layer: an intercept and a slope for each input."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.numerics.compiled import kernel
from wmelm_core.stored import Floats, expect

# Almost no penalty: just enough to keep the solve regular when inputs are collinear.
TREND_PENALTY = 1e-8
CLASS_PENALTY = 1.0  # keeps logits finite when the classes are separable


@dataclass(frozen=True, eq=False)
class Linear(Layer, kind="linear"):
    """f(x) = weights[0] + x·weights[1:], with `weights` of shape (1 + d, k)."""

    weights: Floats

    @classmethod
    def constant(cls, values: Floats, n_inputs: int) -> Self:
        return cls(np.vstack([values, np.zeros((n_inputs, len(values)))]))

    @property
    def n_nodes(self) -> int:
        return 0

    def add_values(self, x: Floats, out: Floats) -> None:
        _add_line(x, self.weights, out)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        out += self.weights[1:].T

    def hidden(self, x: Floats) -> Floats:
        return np.column_stack([np.ones(len(x)), x])

    @property
    def penalty(self) -> Floats:
        n_weights, n_outputs = self.weights.shape
        return np.full(n_weights, TREND_PENALTY if n_outputs == 1 else CLASS_PENALTY)

    def moved(self, delta: Floats) -> Self:
        return replace(self, weights=self.weights + delta)

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.weights, (1 + n_inputs, n_outputs))


@kernel
def _add_line(x: Floats, weights: Floats, out: Floats) -> None:
    for k in range(out.shape[1]):
        for row in range(len(x)):
            total = weights[0, k]
            for axis in range(x.shape[1]):
                total += x[row, axis] * weights[1 + axis, k]
            out[row, k] += total
