"""A fitted network for one output: an immutable bundle of arrays that predicts by itself."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wmelm_core.box import Box
from wmelm_core.compiled import in_blocks, n_threads
from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.stored import Floats, Stored, expect
from wmelm_core.trust.drift import Drift
from wmelm_core.trust.extrapolation import extend
from wmelm_core.trust.noise import Noise
from wmelm_core.trust.support import OUTSIDE, Support, beyond

SERIAL_ROWS = 1024  # below this, starting threads costs more than it saves
BLOCK_CELLS = 65_536  # rows times inputs that stay in the CPU's cache


@dataclass(frozen=True, eq=False)
class Network(Stored, kind="network"):
    """y = offset + scale·(Σ layer(c) + Σ slopeᵢ·(uᵢ − cᵢ)), u = box(x), c = u clipped to [0, 1].

    Every method takes the encoded inputs, (n, width). A classifier's outputs are its logits; it
    has no `noise`, and its slopes are 0.
    """

    box: Box
    layers: tuple[Layer, ...]
    n_outputs: int
    offset: float
    scale: float
    slopes: Floats
    support: Support
    noise: Noise | None
    drift: Drift | None

    @property
    def n_nodes(self) -> int:
        return sum(layer.n_nodes for layer in self.layers)

    def predict(self, x: Floats) -> Floats:
        """(n, n_outputs)."""
        return _by_blocks(self._predict, x)

    def _predict(self, x: Floats) -> Floats:
        unit = self.box(x)
        out = extend(unit, self.slopes, self.n_outputs)
        for layer in self.layers:
            layer.add_values(unit, out)
        out *= self.scale
        out += self.offset
        return out

    def gradient(self, x: Floats) -> Floats:
        """(n, n_outputs, width), in the user's units."""
        return _by_blocks(self._gradient, x)

    def _gradient(self, x: Floats) -> Floats:
        unit = self.box(x)
        slope = base.gradient(self.layers, unit.clip(0, 1), self.n_outputs)
        slope = np.where(unit[:, None] < 0, self.slopes[0], slope)
        slope = np.where(unit[:, None] > 1, self.slopes[1], slope)
        out = np.zeros((len(x), self.n_outputs, x.shape[1]))
        out[:, :, self.box.columns] = slope * (self.scale * self.box.per_span)
        return out

    def remoteness(self, x: Floats) -> Floats:
        """(n,): positive for the rows that the training rows do not support, else 0."""
        return _by_blocks(lambda rows: self._distance(self.box(rows), OUTSIDE), x)

    def _distance(self, unit: Floats, radii: float) -> Floats:
        return np.maximum(beyond(unit, self.box.reach), self.support.distance(unit, radii))

    def error_size(self, x: Floats, predicted: Floats, at_least: Floats | float = 0.0) -> Floats:
        """(n,): σ in the user's units, for rows taken to be `at_least` this far from the data."""
        assert self.noise is not None and self.drift is not None
        noise, drift, least = self.noise, self.drift, np.broadcast_to(at_least, len(x))

        def block(rows: slice) -> Floats:
            unit = self.box(x[rows])
            distance = np.maximum(self._distance(unit, 1.0), least[rows])
            rise = extend(unit, self.slopes, 1)[:, 0]
            size = noise.size(unit, (predicted[rows] - self.offset) / self.scale)
            return self.scale * drift.widen(size, distance, rise)

        return np.concatenate([np.empty(0), *in_blocks(block, len(x))])

    def check(self, width: int) -> None:
        """Raise ValueError unless the kernels can trust every array."""
        self.box.check(width)
        n_inputs = len(self.box.columns)
        expect(self.slopes, (2, n_inputs))
        expect(np.array([self.offset, self.scale]), (2,))
        self.support.check(n_inputs)
        if self.noise is not None:
            self.noise.check(n_inputs)
        for layer in self.layers:
            layer.check(n_inputs, self.n_outputs)


def _by_blocks(function: Callable[[Floats], Floats], x: Floats) -> Floats:
    if len(x) <= SERIAL_ROWS:
        return function(x)
    size = min(max(BLOCK_CELLS // x.shape[1], SERIAL_ROWS), -(-len(x) // n_threads()))
    out = np.empty((len(x), *function(x[:1]).shape[1:]))
    in_blocks(lambda rows: np.copyto(out[rows], function(x[rows])), len(x), size)
    return out
