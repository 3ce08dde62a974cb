"""The linear layer: an intercept and a slope for each input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from wmelm_core.layers.base import Layer, Wrapper
from wmelm_core.numerics.compiled import kernel
from wmelm_core.stored import Floats, expect

# Almost no penalty: just enough to keep the solve regular when inputs are collinear.
TREND_PENALTY = 1e-8
CLASS_PENALTY = 1.0  # keeps logits finite when the classes are separable
MAX_FREE_SLOPES = 600  # a model stores HᵀWH, which grows with the square of this
FEW_SLOPES, ROWS_PER_SLOPE = 20, 10  # with more slopes and fewer rows, an update would fit noise


@dataclass(frozen=True, eq=False)
class Linear(Layer, kind="linear"):
    """f(x) = weights[0] + x·weights[1:], with `weights` of shape (1 + d, k).

    If the slopes are `tied`, an update only rescales them together.
    """

    weights: Floats
    tied: bool = False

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
        return np.column_stack([np.ones(len(x)), x @ self.weights[1:] if self.tied else x])

    @property
    def penalty(self) -> Floats:
        n_weights, n_outputs = self.weights.shape
        return np.full(
            1 + n_outputs if self.tied else n_weights,
            TREND_PENALTY if n_outputs == 1 else CLASS_PENALTY,
        )

    def moved(self, delta: Floats) -> Self:
        if self.tied:
            delta = np.vstack([delta[:1], self.weights[1:] @ delta[1:]])
        return replace(self, weights=self.weights + delta)

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.weights, (1 + n_inputs, n_outputs))


def tie_wide_lines(layers: Sequence[Layer], n_rows: int) -> tuple[Layer, ...]:
    """The same function, but with tied slopes wherever there are too many to update one by one."""
    most = min(MAX_FREE_SLOPES, max(FEW_SLOPES, n_rows / ROWS_PER_SLOPE))

    def tie(layer: Any) -> Layer:
        if isinstance(layer, Wrapper):
            return replace(layer, layers=tuple(map(tie, layer.layers)))  # type: ignore[call-arg]
        wide = isinstance(layer, Linear) and len(layer.weights) > most
        return replace(layer, tied=True) if wide else layer

    return tuple(map(tie, layers))


@kernel
def _add_line(x: Floats, weights: Floats, out: Floats) -> None:
    for k in range(out.shape[1]):
        for row in range(len(x)):
            total = weights[0, k]
            for axis in range(x.shape[1]):
                total += x[row, axis] * weights[1 + axis, k]
            out[row, k] += total
