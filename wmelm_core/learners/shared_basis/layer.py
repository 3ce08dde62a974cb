"""Components, which are functions of the inputs, and the layers that targets make of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.learners.gaussian_process.kriging import covariance
from wmelm_core.learners.gaussian_process.kriging.process import Hyperparameters, LogAxes, powered
from wmelm_core.stored import Floats, Stored, expect

BLOCK = 256  # points whose covariances with the centres are held at once
STEP = 1e-4  # of a central difference, in the unit box


@dataclass(frozen=True, eq=False)
class SharedKernel(Layer, kind="shared_kernel"):
    """f(x) = k(x, `centres`)·`weights`, with the kriging kernel. `weights` is (m, outputs)."""

    axes: LogAxes
    hyper: Hyperparameters
    centres: Floats
    weights: Floats

    @property
    def n_nodes(self) -> int:
        return len(self.centres)

    def warped(self, x: Floats) -> Floats:
        return powered(self.axes(x), self.hyper.powers)

    @cached_property
    def warped_centres(self) -> Floats:
        return self.warped(self.centres)

    def hidden(self, x: Floats) -> Floats:
        return covariance.between(self.warped(x), self.warped_centres, *self.hyper.of_kernel)

    def add_values(self, x: Floats, out: Floats) -> None:
        for start in range(0, len(x), BLOCK):
            out[start : start + BLOCK] += self.hidden(x[start : start + BLOCK]) @ self.weights

    def add_gradient(self, x: Floats, out: Floats) -> None:
        """By central differences, which serve all the outputs at once."""
        k = out.shape[1]
        for axis, step in enumerate(STEP * np.eye(x.shape[1])):
            before, after = (x - step).clip(0, 1), (x + step).clip(0, 1)
            rise = base.values([self], after, k) - base.values([self], before, k)
            out[:, :, axis] += rise / (after - before)[:, axis, None]

    @property
    def penalty(self) -> Floats:
        return np.ones(self.n_nodes)

    def moved(self, delta: Floats) -> Self:
        return replace(self, weights=self.weights + delta)

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.centres, (None, n_inputs))
        expect(self.weights, (self.n_nodes, n_outputs))
        self.axes.check(n_inputs)
        self.hyper.check(n_inputs)


@dataclass(frozen=True, eq=False)
class Components(Stored, kind="components"):
    """The `layers` have k outputs, and `loadings`, (k, t), take those to some `targets`, (t,)."""

    layers: tuple[Layer, ...]
    loadings: Floats
    targets: np.ndarray

    def values(self, x: Floats) -> Floats:
        """(n, t)."""
        return base.values(self.layers, x, len(self.loadings)) @ self.loadings

    def gradient(self, x: Floats) -> Floats:
        """(n, t, d)."""
        return self.loadings.T @ base.gradient(self.layers, x, len(self.loadings))

    def spread(self, n_targets: int) -> Floats:
        """The loadings on all the targets, (k, n_targets)."""
        loadings = np.zeros((len(self.loadings), n_targets))
        loadings[:, self.targets] = self.loadings
        return loadings

    def of_target(self, target: int) -> list[Layer]:
        """Layers of one output, whose sum is this target's part."""
        return [
            replace(layer, weights=layer.weights @ column[:, None])
            if isinstance(layer, SharedKernel)
            else layer.scaled(column.item())
            for column in self.loadings.T[self.targets == target]
            for layer in self.layers
        ]

    def check(self, n_inputs: int, n_targets: int) -> None:
        expect(self.targets, (None,), np.int64)
        expect(self.loadings, (None, len(self.targets)))
        if not np.isin(self.targets, range(n_targets)).all():
            raise ValueError("components name a target that does not exist")
        for layer in self.layers:
            layer.check(n_inputs, len(self.loadings))


def values(parts: tuple[Components, ...], x: Floats, n_targets: int) -> Floats:
    """The sum of the parts, (n, targets)."""
    out = np.zeros((n_targets, len(x)))
    for part in parts:
        out[part.targets] += part.values(x).T
    return out.T
