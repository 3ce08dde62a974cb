"""The posterior mean of the Bayesian Gaussian process, as a layer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.learners.gaussian_process.bayesian.processes import Processes
from wmelm_core.stored import Floats, expect

BLOCK_CELLS = 100_000  # samples times settings times rows that stay in the CPU's cache
STEP = 1e-4  # of a central difference, as a share of the distance over which the warp bends


@dataclass(frozen=True, eq=False)
class BayesianProcess(Layer, kind="bayesian_process"):
    """f(x) = weights[0] times the mean of the processes' predictions.

    The curve's posterior variance is multiplied by `inflation`. `doubts`, (d,), are added to it, on
    average, between the levels of each input.
    """

    processes: Processes
    weights: Floats
    inflation: float
    doubts: Floats

    @property
    def n_nodes(self) -> int:
        return len(self.processes.y)

    def _blocks(self, x: Floats) -> Iterator[Floats]:
        size = max(BLOCK_CELLS // (self.n_nodes * len(self.processes.orders)), 64)
        return (x[start : start + size] for start in range(0, max(len(x), 1), size))

    def hidden(self, x: Floats) -> Floats:
        means = [self.processes.means(block).mean(axis=0) for block in self._blocks(x)]
        return np.concatenate(means)[:, None]

    def add_values(self, x: Floats, out: Floats) -> None:
        out += self.hidden(x) * self.weights

    def add_gradient(self, x: Floats, out: Floats) -> None:
        scales = self.processes.x_scales.min(axis=0)
        steps = STEP * np.minimum(np.hypot(x - self.processes.origin, scales), 1)
        for axis, unit in enumerate(np.eye(x.shape[1])):
            step = steps[:, axis, None]
            rise = self.hidden(x + step * unit) - self.hidden(x - step * unit)
            out[:, :, axis] += self.weights * rise / (2 * step)

    def variances(self, x: Floats) -> Floats:
        """(2, n): the posterior variance of the curve, and that of a new reading about it."""
        parts = np.hstack([self.processes.variances(block) for block in self._blocks(x)])
        parts[0] *= self.inflation
        for axis in np.flatnonzero(self.doubts):
            levels = np.unique(self.processes.x[:, axis])
            place = np.interp(x[:, axis], levels, np.arange(len(levels)))
            parts[0] += self.doubts[axis] * np.pi / 2 * abs(np.sin(np.pi * place))
        return parts

    @property
    def penalty(self) -> Floats:
        return np.full(1, 1e-8)

    def moved(self, delta: Floats) -> Self:
        return replace(self, weights=self.weights + delta[0])

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.weights, (n_outputs,))
        expect(np.array([self.inflation]), (1,))
        expect(self.doubts, (n_inputs,))
        self.processes.check(n_inputs)
