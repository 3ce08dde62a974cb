"""A fitted network for one output: an immutable bundle of arrays that predicts by itself."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.learners.gaussian_process.bayesian.gated import GatedPosterior
from wmelm_core.learners.gaussian_process.bayesian.inverse import Posterior
from wmelm_core.learners.gaussian_process.kriging.layer import Kriging
from wmelm_core.model.link import Link
from wmelm_core.numerics.compiled import in_blocks, lean, n_threads
from wmelm_core.preprocessing.calendar import with_calendar, without_calendar
from wmelm_core.preprocessing.scaling import MinMaxScaler
from wmelm_core.stored import Floats, Stored, expect
from wmelm_core.tabulation.tables import tabulated
from wmelm_core.tabulation.tolerance import Tolerance
from wmelm_core.uncertainty.extrapolation_variance import ExtrapolationVariance
from wmelm_core.uncertainty.intervals import ErrorScale
from wmelm_core.uncertainty.support import OUTSIDE, Support

SERIAL_ROWS = 1024  # below this, starting threads costs more than it saves
BLOCK_CELLS = 65_536  # rows times inputs that stay in the CPU's cache


@dataclass(frozen=True, eq=False)
class Network(Stored, kind="network"):
    """z = offset + scale·(Σ layer(c) + Σ slopeᵢ·(uᵢ − cᵢ)), for u and c as in `MinMaxScaler`.

    The `link` turns z, which is on the scale that was fitted, into the prediction.

    Every method takes the encoded inputs, (n, width). A classifier's outputs are its logits; it
    has no `noise`, and its slopes are 0. The deviation of a `posterior` multiplies that of `noise`.
    """

    box: MinMaxScaler
    layers: tuple[Layer, ...]
    n_outputs: int
    offset: float
    scale: float
    slopes: Floats
    support: Support
    noise: ErrorScale | None
    drift: ExtrapolationVariance | None
    posterior: Posterior | GatedPosterior | Kriging | None = None
    link: Link = field(default_factory=Link)
    tolerance: Tolerance | None = None

    @property
    def n_nodes(self) -> int:
        return sum(layer.n_nodes for layer in self.layers)

    @cached_property
    def quick_layers(self) -> tuple[Layer, ...]:
        """The layers that predict: look-up tables, where those are within the `tolerance`."""
        return self.layers if self.tolerance is None else tabulated(self.layers, self.tolerance)

    def predict(self, x: Floats) -> Floats:
        """(n, n_outputs)."""
        return self.link.predictions(self.sums(x))

    def sums(self, x: Floats) -> Floats:
        """z, (n, n_outputs)."""
        return _by_blocks(self._sums, x)[0]

    def _sums(self, x: Floats) -> tuple[Floats]:
        unit, out, _ = self.box.enter(x, self.slopes, self.n_outputs)
        return (self._values(unit, out),)

    def assess(self, x: Floats) -> tuple[Floats, ...]:
        """The predictions, and a remoteness that is 0 for the rows that the data supports."""
        return _by_blocks(self._assess, x)

    def _assess(self, x: Floats) -> tuple[Floats, Floats]:
        unit, out, past = self.box.enter(x, self.slopes, self.n_outputs)
        predictions = self.link.predictions(self._values(unit, out))
        return predictions, self.support.add_distance(unit, OUTSIDE, past)

    def _values(self, unit: Floats, out: Floats) -> Floats:
        for layer in self.quick_layers:
            layer.add_values(unit, out)
        _rescale(out, float(self.scale), float(self.offset))
        return out

    def gradient(self, x: Floats) -> Floats:
        """(n, n_outputs, width), in the user's units."""
        return _by_blocks(self._gradient, x)[0]

    def _gradient(self, x: Floats) -> tuple[Floats]:
        box, wide = self.box, with_calendar(x, self.box.calendar)
        slope = base.gradient(self.layers, box(x), self.n_outputs)
        within = wide[:, None, box.columns] - box.low
        slope = np.where(within < 0, self.slopes[0], slope)
        slope = np.where(within > 1 / box.per_span, self.slopes[1], slope)
        out = np.zeros((len(x), self.n_outputs, wide.shape[1]))
        out[:, :, box.columns] = slope * (self.scale * box.per_span)
        if not self.link.is_identity:
            out *= self.link.slope(self._sums(x)[0])[:, :, None]
        return (without_calendar(out, x, box.calendar),)

    def error_size(
        self,
        x: Floats,
        predicted: Floats,
        at_least: Floats | float = 0.0,
        share: Callable[[Floats], Floats] | None = None,
        sides: Floats | float = 1.0,
    ) -> Floats:
        """(n,): σ on the scale of z, for rows taken to be `at_least` this far from the data.

        `share` gives, for points of the unit box, the part of the variance that is to count.
        `sides`, (2, 1), scales the noise for each end of an interval, and makes the result (2, n).
        """
        assert self.noise is not None and self.drift is not None
        noise, drift = self.noise, self.drift

        def block(rows: slice) -> Floats:
            unit, rise, past = self.box.enter(x[rows], self.slopes, 1)
            least = at_least[rows] if isinstance(at_least, np.ndarray) else at_least
            distance = np.maximum(self.support.add_distance(unit, 1.0, past), least)
            size = noise.size(unit, self.standardised(predicted[rows]))
            if self.posterior is not None:
                size *= np.sqrt(self.posterior.variances(unit).sum(axis=0))
            if share is not None:
                size *= np.sqrt(share(unit))
            return self.scale * drift.widen(size * sides, distance, rise[:, 0])

        if 0 < len(x) <= SERIAL_ROWS:
            return block(slice(None))
        none = np.empty(0) * sides
        return np.concatenate([none, *in_blocks(block, len(x))], axis=-1)

    def standardised(self, predicted: Floats) -> Floats:
        """Predictions as the sums of the layers that give them."""
        return (self.link.centres(predicted) - self.offset) / self.scale

    def interval(
        self, x: Floats, predicted: Floats, level: float, at_least: Floats
    ) -> tuple[Floats, Floats]:
        """The ends that hold this share of new rows. The other arguments are `error_size`'s."""
        assert self.noise is not None
        link, tails, even = self.link, self.noise.tails, self.noise.multiple(level)
        if tails is None:
            half = even * self.error_size(x, predicted, at_least)
            return link.interval(predicted, half, half)
        ends = tails.at(level)
        reach = even * self.error_size(x, predicted, at_least, sides=ends.multiples / even)
        if ends.pinned is not None:
            has_limit = np.array([[link.low is not None], [link.high is not None]])
            reach[ends.on_limits(self.standardised(predicted)) & has_limit] = np.inf
        return link.interval(predicted, reach[0], reach[1])

    def check(self, width: int) -> None:
        """Raise ValueError unless the kernels can trust every array."""
        self.box.check(width)
        n_inputs = len(self.box.columns)
        expect(self.slopes, (2, n_inputs))
        expect(np.array([self.offset, self.scale]), (2,))
        self.support.check(n_inputs)
        self.link.check()
        if self.noise is not None:
            self.noise.check(n_inputs)
        if self.tolerance is not None:
            self.tolerance.check(n_inputs)
        if self.posterior is not None:
            self.posterior.check(n_inputs, self.n_outputs)
        for layer in self.layers:
            layer.check(n_inputs, self.n_outputs)


@lean
def _rescale(out: Floats, scale: float, offset: float) -> None:
    for row in range(len(out)):
        for output in range(out.shape[1]):
            out[row, output] = out[row, output] * scale + offset


def _by_blocks(function: Callable[[Floats], tuple[Floats, ...]], x: Floats) -> tuple[Floats, ...]:
    if len(x) <= SERIAL_ROWS:
        return function(x)
    size = min(max(BLOCK_CELLS // x.shape[1], SERIAL_ROWS), -(-len(x) // n_threads()))
    outs = tuple(np.empty((len(x), *part.shape[1:])) for part in function(x[:1]))

    def fill(rows: slice) -> None:
        for out, part in zip(outs, function(x[rows]), strict=True):
            out[rows] = part

    in_blocks(fill, len(x), size)
    return outs
