"""A network that forecasts: structural models of its series, with other networks for the rest."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from wmelm_core.forecasting.forecast import Forecast
from wmelm_core.model.network import Network
from wmelm_core.stored import Floats
from wmelm_core.uncertainty.extrapolation_variance import NOISE_GROWTH
from wmelm_core.uncertainty.support import OUTSIDE
from wmelm_core.uncertainty.tails import conformal_quantile


@dataclass(frozen=True, eq=False, kw_only=True)
class Forecaster(Network, kind="forecaster"):
    """y = forecast(x) + rest(x), clipped to the link's range.

    `rest` is the ensemble's fit of what the other inputs do beyond their additive effects, and
    knows their support. If this network `interpolates`, its own layers serve up to the last date,
    and hand over to the forecast in the step after it. Otherwise they are flat, and unused.
    """

    forecast: Forecast
    rest: Network | None = None
    interpolates: bool = False

    @cached_property
    def between(self) -> Network:
        """The network of its own layers alone."""
        return Network(**{field.name: getattr(self, field.name) for field in fields(Network)})

    @property
    def n_nodes(self) -> int:
        terms = sum(len(series.terms) for series in self.forecast.series)
        return self.between.n_nodes + terms + (self.rest.n_nodes if self.rest else 0)

    def predict(self, x: Floats) -> Floats:
        return self._joined(x, self.between.predict, self._forecast)

    def assess(self, x: Floats) -> tuple[Floats, Floats]:
        remoteness = self.forecast.is_beyond(x) + self._distance(x)
        if self.interpolates:
            remoteness = np.where(self._ahead(x) > 0, remoteness, self.between.assess(x)[1])
        return self.predict(x), remoteness

    def gradient(self, x: Floats) -> Floats:
        out = self._joined(x, self.between.gradient, self._gradient_ahead)
        if self.interpolates and (handing := (self._ahead(x) > 0) & (self._ahead(x) < 1)).any():
            change = self._forecast(x[handing]) - self.between.predict(x[handing])
            out[handing, :, self.forecast.column] += change / self.forecast.series[0].step
        return out

    def error_size(
        self,
        x: Floats,
        predicted: Floats,
        at_least: Floats | float = 0.0,
        share: Callable[[Floats], Floats] | None = None,
        sides: Floats | float = 1.0,
    ) -> Floats:
        assert self.noise is not None
        sizes = self._sizes(x, predicted, at_least, share is not None)
        sizes *= conformal_quantile(self.forecast.scores, 0.9) / self.noise.multiple(0.9)
        sizes = sides * sizes / self.link.stretch(self.link.centres(predicted))
        if not self.interpolates:
            return sizes
        known = self.between.error_size(x, predicted, at_least, share, sides)
        return np.where(self._ahead(x) > 0, sizes, known)

    def interval(
        self, x: Floats, predicted: Floats, level: float, at_least: Floats
    ) -> tuple[Floats, Floats]:
        half = conformal_quantile(self.forecast.scores, level) * self._sizes(x, predicted, at_least)
        ends = self.link.clipped(np.array([predicted - half, predicted + half]))
        if self.interpolates:
            known = np.array(self.between.interval(x, predicted, level, at_least))
            ends = known + self._ahead(x) * (ends - known)
        return ends[0], ends[1]

    def is_moved_by(self, x: Floats) -> bool:
        """Whether new rows call for a new forecast. Those that its layers serve do not."""
        return not self.interpolates or bool(self._ahead(x).any())

    def check(self, width: int) -> None:
        super().check(width)
        self.forecast.check(width)
        if self.rest is not None:
            self.rest.check(width)

    def _ahead(self, x: Floats) -> Floats:
        """The forecast's share in each row of a network that interpolates."""
        [series] = self.forecast.series
        return ((x[:, self.forecast.column] - series.last) / series.step).clip(0, 1)

    def _joined(
        self, x: Floats, known: Callable[[Floats], Floats], ahead: Callable[[Floats], Floats]
    ) -> Floats:
        if not self.interpolates:
            return ahead(x)
        out, share = known(x), self._ahead(x)
        if (later := share > 0).any():
            out[later] = (out[later].T * (1 - share[later]) + ahead(x[later]).T * share[later]).T
        return out

    def _unclipped(self, x: Floats) -> Floats:
        return self.forecast.values(x)[:, None] + (self.rest.predict(x) if self.rest else 0.0)

    def _forecast(self, x: Floats) -> Floats:
        return self.link.clipped(self._unclipped(x))

    def _gradient_ahead(self, x: Floats) -> Floats:
        slopes = self.forecast.gradient(x)[:, None] + (self.rest.gradient(x) if self.rest else 0.0)
        values = self._unclipped(x)
        return slopes * (self.link.clipped(values.copy()) == values)[:, :, None]

    def _distance(self, x: Floats) -> Floats:
        """How far the other inputs are outside their support."""
        if self.rest is None:
            return np.zeros(len(x))
        unit, _, past = self.rest.box.enter(x, self.rest.slopes, 1)
        return self.rest.support.add_distance(unit, OUTSIDE, past)

    def _sizes(
        self, x: Floats, predicted: Floats, at_least: Floats | float, of_curve: bool = False
    ) -> Floats:
        distance = np.maximum(self._distance(x), at_least)
        return self.forecast.sizes(x, predicted, of_curve) * (1 + NOISE_GROWTH * distance)
