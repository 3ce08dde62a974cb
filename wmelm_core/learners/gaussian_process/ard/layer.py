"""The stored mean of a Gaussian process with the ARD kernel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wmelm_core.learners.gaussian_process.ard.covariance import (
    add_gradient,
    add_values,
    as_blocks,
    covariance,
)
from wmelm_core.learners.gaussian_process.layer import ProcessLayer
from wmelm_core.stored import Floats, Ints, expect


@dataclass(frozen=True, eq=False)
class ARDProcess(ProcessLayer, kind="bells"):
    """`centres` is (d, m), `scales` is (3, d) and `weights` is (m, k).

    `heights`, (3,), is the file format's name for the signal variances.
    """

    MOVABLE, JITTER = 200, 1e-12

    centres: Floats
    scales: Floats
    heights: Floats
    weights: Floats

    @cached_property
    def _used(self) -> tuple[Ints, Floats, Floats]:
        """The inputs that have a scale, and the centres and scales of those alone."""
        used = np.flatnonzero(self.scales.any(axis=0))
        return used, as_blocks(self.centres[used]), self.scales.take(used, axis=1)

    @cached_property
    def _by_output(self) -> Floats:
        return self.weights.T.copy()

    @cached_property
    def _constant(self) -> Floats:
        """v₀·Σα, which the compiled loop leaves out."""
        return self.heights[0] * self.weights.sum(axis=0)

    def add_values(self, x: Floats, out: Floats) -> None:
        used, centres, scales = self._used
        add_values(x.take(used, axis=1), centres, scales, self.heights, self._by_output, out)
        out += self._constant

    def add_gradient(self, x: Floats, out: Floats) -> None:
        add_gradient(x, self.centres, self.scales, self.heights, self.weights, out)

    def _covariance(self, x: Floats | None) -> Floats:
        centres = self.centres[:, : self.MOVABLE]
        return covariance(centres.T if x is None else x, centres, self.scales, self.heights)

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.weights, (None, n_outputs))
        expect(self.centres, (n_inputs, self.n_nodes))
        expect(self.scales, (3, n_inputs))
        expect(self.heights, (3,))
        if not self.n_nodes or (self.scales < 0).any() or (self.heights <= 0).any():
            raise ValueError("a Gaussian process needs centres, and positive scales and variances")
