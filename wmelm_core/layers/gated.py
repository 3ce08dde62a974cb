"""Layers that apply only to the complete rows, or only to those with a missing input."""

from dataclasses import dataclass

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Hidden, Layer, Wrapper
from wmelm_core.stored import Floats, Ints, expect


@dataclass(frozen=True, eq=False)
class Gated(Wrapper, kind="gated"):
    """f(x) = Σ layer(x[columns]) on the rows that are `complete`, or that are not; else 0.

    A row is complete if all its `flags`, the columns that mark a missing input, are 0.
    """

    columns: Ints
    flags: Ints
    complete: bool
    layers: tuple[Layer, ...]

    def served(self, x: Floats) -> tuple[Ints, Floats]:
        """The rows that pass the gate, and their selected columns."""
        rows = np.flatnonzero((x[:, self.flags] < 0.5).all(axis=1) == self.complete)
        return rows, x[rows].take(self.columns, axis=1)

    def add_values(self, x: Floats, out: Floats) -> None:
        rows, selected = self.served(x)
        if len(rows):
            out[rows] += base.values(self.layers, selected, out.shape[1])

    def add_gradient(self, x: Floats, out: Floats) -> None:
        rows, selected = self.served(x)
        if len(rows):
            entries = np.ix_(rows, np.arange(out.shape[1]), self.columns)
            out[entries] += base.gradient(self.layers, selected, out.shape[1])

    def hidden(self, x: Floats) -> Hidden:
        from scipy import sparse

        passes = np.bincount(self.served(x)[0], minlength=len(x)).astype(float)
        return sparse.diags_array(passes) @ base.hidden(self.layers, x.take(self.columns, axis=1))

    def check(self, n_inputs: int, n_outputs: int) -> None:
        for indices in (self.columns, self.flags):
            expect(indices, (None,), np.int64)
            if not np.isin(indices, range(n_inputs)).all():
                raise ValueError("a gate names an input that does not exist")
        for layer in self.layers:
            layer.check(len(self.columns), n_outputs)
