"""What a user is told of a forecast."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from wmelm_core.forecasting.backtest import bands_of
from wmelm_core.forecasting.fitting import SeriesFit
from wmelm_core.forecasting.layout import Layout
from wmelm_core.preprocessing.calendar import PERIODS
from wmelm_core.stored import Floats


class Trials(NamedTuple):
    """The backtests of all the series together. `horizon` is in steps.

    Where errors grow with a series, they are scaled to its present size.
    """

    actual: Floats
    predicted: Floats
    last_season: Floats
    w: Floats
    horizon: Floats
    usual: np.ndarray

    @classmethod
    def of(cls, fits: Sequence[SeriesFit], layout: Layout, offsets: Floats) -> Self:
        """`offsets` is what was taken from each row's target before its series was fitted."""
        parts = []
        for fit, members in zip(fits, layout.members, strict=True):
            test, (_, row, horizon) = fit.backtest, fit.backtest.line.trials
            y, period = test.y + offsets[members], layout.period or _usual_season(fit)
            repeated = test.line.last_season(y, period / test.line.step)
            errors = np.array([test.tested - test.y[row], repeated - y[row]])
            predicted, repeated = y[row] + errors * test.growth_since(fit.series.errors)
            parts.append((y[row], predicted, repeated, test.w[row], horizon, test.line.usual))
        every = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return every.take(every.w > 0)

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(*(values[chosen] for values in self))

    def rmse(self, predicted: Floats) -> float:
        return float(np.sqrt(np.average((self.actual - predicted) ** 2, weights=self.w)))


def _usual_season(fit: SeriesFit) -> float:
    """The period that people would repeat: a week rather than a year, for daily rows."""
    return next((PERIODS[name] for name in ("week", "day", "year") if name in fit.used), 0.0)


def describe(fits: Sequence[SeriesFit], layout: Layout, trials: Trials) -> dict[str, Any]:
    """Times are in the input's units: seconds, for a date."""
    longest = max(fits, key=lambda fit: len(fit.backtest.y))
    line, bands = longest.backtest.line, bands_of(trials.horizon)
    used = dict.fromkeys(name for fit in fits for name in fit.used)
    return {
        "series": len(fits),
        "last": max(fit.series.last for fit in fits),
        "step": line.step,
        "horizon": int(line.horizon) * line.step,
        "reach": line.reach * line.step,
        "seasons": [name for name in used if not name.startswith("input")],
        "period": layout.period,
        "backtest": [
            {
                "steps": round(own.horizon.max()),
                "rows": len(own.w),
                "rmse": own.rmse(own.predicted),
                "last_season_rmse": own.rmse(own.last_season),
            }
            for own in (trials.take(bands == band) for band in np.unique(bands))
        ],
    }


def parts(fits: Sequence[SeriesFit]) -> list[dict[str, Any]]:
    """The structural models, with their mean weights."""
    totals = Counter[str]()
    for fit in fits:
        totals.update(fit.parts)
    return [{"name": name, "weight": total / len(fits)} for name, total in totals.items()]
