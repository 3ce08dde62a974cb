"""The times of one series: its step, where the level is tabulated, and the backtest's plan."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wmelm_core.stored import Floats, Ints

N_ORIGINS, TRIALS_AN_ORIGIN = 24, 400
N_KNOTS = 48  # times at which the seasons' weights are kept
REACH = 1 / 3  # of the span: the farthest that the backtest looks ahead
FARTHEST = 5  # spans after the last date, by when every trend has died away


class Trials(NamedTuple):
    """The backtest predicts each `row` from its `origin`, `horizon` steps before it."""

    origin: Ints
    row: Ints
    horizon: Floats


@dataclass(frozen=True)
class Timeline:
    """`times` are sorted, and may repeat. All else is measured in `step`s from the last of them.

    `horizon` is how far ahead such a series is usually forecast.
    """

    times: Floats
    step: float
    horizon: float

    @cached_property
    def steps(self) -> Floats:
        return (self.times - self.times[-1]) / self.step

    @cached_property
    def span(self) -> float:
        return max(-float(self.steps[0]), 1.0)

    @cached_property
    def reach(self) -> float:
        """The farthest that the backtest looks ahead."""
        return max(REACH * self.span, 1.0) + 0.5

    @cached_property
    def horizons(self) -> Floats:
        """From 0 far into the future, ever more widely spaced."""
        count = int(np.log(FARTHEST * self.span) / np.log(1.1)) + 2
        return np.r_[0, 0.5, np.geomspace(1, FARTHEST * self.span, count)]

    @cached_property
    def grid(self) -> Floats:
        """The rows' times, with more in the gaps and in the future, where the level bends."""
        gaps, extra = np.diff(self.steps), [self.horizons[1:]]
        for least, shares in ((1.5, [0.5]), (3.5, [0.25, 0.75]), (8.5, [0.05, 0.12, 0.88, 0.95])):
            wide = np.flatnonzero(gaps > least)
            extra += [self.steps[wide] + share * gaps[wide] for share in shares]
        return np.sort(np.concatenate([self.steps, *extra]))

    @cached_property
    def rows(self) -> Ints:
        """Where the rows are in the `grid`."""
        earlier_twins = np.arange(len(self.steps)) - self.steps.searchsorted(self.steps)
        return self.grid.searchsorted(self.steps) + earlier_twins

    @cached_property
    def knots(self) -> Ints:
        """Places in the `grid`."""
        return self.rows[self._last_rows(np.linspace(self.steps[0], 0, N_KNOTS))]

    @cached_property
    def origins(self) -> Ints:
        """The last rows that the backtest's forecasts know: most are near the end."""
        back = 1 + (self.span / 2 - 1) * np.linspace(0, 1, N_ORIGINS) ** 1.5
        return self._last_rows(-back)

    @cached_property
    def trials(self) -> Trials:
        ends = self.steps.searchsorted(self.steps[self.origins] + self.reach, "right")
        rng, rows = np.random.default_rng(0), []
        for origin, end in zip(self.origins, np.maximum(ends, self.origins + 2), strict=True):
            near = min(self.steps.searchsorted(self.steps[origin] + self.horizon, "right"), end)
            near = max(near, origin + 1)
            parts = np.arange(origin + 1, near), np.arange(near, min(end, len(self.steps)))
            rows.append(
                np.concatenate([rng.permutation(part)[:TRIALS_AN_ORIGIN] for part in parts])
            )
        origin, row = np.arange(len(rows)).repeat(list(map(len, rows))), np.concatenate(rows)
        return Trials(origin, row, self.steps[row] - self.steps[self.origins][origin])

    @cached_property
    def usual(self) -> np.ndarray:
        """Which trials lie within the usual horizon."""
        return self.trials.horizon <= max(self.horizon, self.trials.horizon.min())

    def last_season(self, y: Floats, period: float) -> Floats:
        """The trials' predictions from repeating the last `period` steps, or if 0 the last row."""
        origin, row, horizon = self.trials
        if not period:
            return y[self.origins[origin]]
        then = self.steps[row] - period * np.ceil((horizon - 0.5).clip(0.1) / period)
        return y[np.minimum(self.steps.searchsorted(then - 0.5), self.origins[origin])]

    def _last_rows(self, steps: Floats) -> Ints:
        return np.unique((self.steps.searchsorted(steps, "right") - 1).clip(0))
