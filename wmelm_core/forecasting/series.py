"""A fitted series: its values at any time, and the size of their errors."""

from dataclasses import dataclass

import numpy as np

from wmelm_core.forecasting.terms import Terms
from wmelm_core.stored import Floats, Stored, expect

MAX_EXPONENT = 300.0  # exp of this can still be squared


@dataclass(frozen=True, eq=False)
class Errors(Stored, kind="forecast_errors"):
    """σ, for a prediction of the `typical` size: `between` the known `dates`, and `ahead` of them
    by each of the `horizons`. The share `proportional` of it goes with the prediction's size.

    In a gap the variance grows as `growth` does by horizon. `noise` is the part of σ that is a
    reading's own. The backtest looked as far as `reach` ahead.
    """

    dates: Floats
    horizons: Floats
    ahead: Floats
    growth: Floats
    between: float
    noise: float
    typical: float
    proportional: float
    reach: float

    def size(self, times: Floats, predicted: Floats) -> Floats:
        after = self.dates.searchsorted(times).clip(1, len(self.dates) - 1)
        since, until = times - self.dates[after - 1], self.dates[after] - times
        # Known on both sides, a random walk has the variance that this horizon gives on one.
        bridge = since.clip(0) * until.clip(0) / (since + until).clip(1e-300)
        inside = self.between * np.sqrt(np.interp(bridge, self.horizons, self.growth))
        beyond = np.maximum(-since, -until)
        sizes = np.where(beyond > 0, np.interp(beyond, self.horizons, self.ahead), inside)
        return sizes * self.scale(predicted)

    def scale(self, predicted: Floats) -> Floats:
        return relative_size(predicted, self.typical, self.proportional)

    def check(self) -> None:
        expect(self.dates, (None,))
        expect(self.horizons, (None,))
        expect(self.ahead, self.horizons.shape)
        expect(self.growth, self.horizons.shape)
        expect(np.array([self.between, self.noise, self.typical, self.proportional]), (4,))
        if not (len(self.dates) > 1 and len(self.horizons) and self.typical > 0 < self.reach):
            raise ValueError("a series has no dates")


def relative_size(predicted: Floats, typical: float, proportional: float) -> Floats:
    return 1 - proportional + proportional * abs(predicted) / typical


@dataclass(frozen=True, eq=False)
class Series(Stored, kind="series"):
    """y = (1 − log_share)·f₀ + log_share·(exp f₁ − shift),  fₖ = levelₖ(t) + h(t, x)·βₖ(t).

    `levels`, (2, m), are at the times of `grid`, which runs far into the future, and the `weights`
    β, (knots, 2, terms), at the `knots`. Both are straight in between, and constant beyond.
    """

    terms: Terms
    grid: Floats
    levels: Floats
    knots: Floats
    weights: Floats
    log_share: float
    shift: float
    step: float
    errors: Errors

    @property
    def last(self) -> float:
        return float(self.errors.dates[-1])

    def values(self, times: Floats, x: Floats) -> Floats:
        place = np.interp(times, self.knots, np.arange(len(self.knots)))
        before, h = place.astype(np.int64), self.terms(times, x)[:, :, None]
        early, late = (self.weights.take(at, 0, mode="clip") @ h for at in (before, before + 1))
        effects = (early + (late - early) * (place - before)[:, None, None])[:, :, 0].T
        plain, log = effects + [np.interp(times, self.grid, level) for level in self.levels]
        return mixed(plain, log, self.log_share, self.shift)

    def is_beyond(self, times: Floats) -> np.ndarray:
        """Whether each time is before the data, or farther ahead than the backtest looked."""
        return (times < self.errors.dates[0] - self.step) | (times > self.last + self.errors.reach)

    def check(self, width: int) -> None:
        self.terms.check(width)
        self.errors.check()
        expect(self.grid, (None,))
        expect(self.levels, (2, len(self.grid)))
        expect(self.knots, (None,))
        expect(self.weights, (len(self.knots), 2, len(self.terms)))
        expect(np.array([self.log_share, self.shift, self.step]), (3,))
        if not (len(self.grid) and len(self.knots) and self.step > 0):
            raise ValueError("a series has no dates")


def mixed(plain: Floats, log: Floats, log_share: float, shift: float) -> Floats:
    return (1 - log_share) * plain + log_share * (np.exp(np.minimum(log, MAX_EXPONENT)) - shift)
