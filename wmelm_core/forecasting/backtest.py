"""The backtest of a series: later rows predicted from earlier ones, and the errors' sizes."""

from dataclasses import dataclass

import numpy as np

from wmelm_core.forecasting.series import Errors, relative_size
from wmelm_core.forecasting.timeline import Timeline
from wmelm_core.stored import Floats, Ints

PROPORTIONS = (0.0, 0.25, 0.5, 0.75, 0.95)
LEVEL = 0.9  # at which σ is calibrated
# A band of horizons counts as much as the pooled ones if half the span holds it so many times.
TRUSTED_REPEATS = 6
# The terms and variances were chosen with all the rows in view, which flatters the backtest by
# about this over the root of their number.
HINDSIGHT = 1.5
MOST_GROWTH = 1.5  # a series that grew more than this may fall again


@dataclass(frozen=True)
class Backtest:
    """`left_out` predicts each of `y` from all the others, and `tested` the timeline's trials."""

    line: Timeline
    y: Floats
    w: Floats
    left_out: Floats
    tested: Floats

    def errors(self, growth: Floats, noise: float) -> Errors:
        """The model's `growth` of variance by horizon, scaled to the errors that were made."""
        line, (_, row, horizon) = self.line, self.line.trials
        known, tried = self.w > 0, self.w[row] > 0
        typical, missed = (
            float(abs(self.y[known]).mean()) or 1.0,
            abs(self.y - self.left_out)[known],
        )
        least = 1e-9 * typical
        scales = [relative_size(self.left_out[known], typical, p) for p in PROPORTIONS]
        best = np.argmin([np.log(s).mean() + np.log((missed / s).mean() + least) for s in scales])
        between = float(np.quantile(missed / scales[best], LEVEL)) + least

        ratios = abs(self.y[row] - self.tested) + least
        ratios /= relative_size(self.tested, typical, PROPORTIONS[best])
        ratios /= np.sqrt(np.interp(horizon, line.horizons, growth))
        pooled, bands = np.quantile(ratios[self.line.usual], LEVEL), bands_of(horizon)
        middles, factors = [], []
        for band in np.unique(bands[tried]):
            own = tried & (bands == band)
            middles.append(middle := horizon[own].mean())
            repeats = min(line.span / 2 / middle, len(line.origins))
            share = repeats / (repeats + TRUSTED_REPEATS)
            factor = np.quantile(ratios[own], LEVEL)
            factors.append(
                max(factor**share * pooled ** (1 - share), factor * (middle > line.horizon))
            )
        ahead = np.sqrt(growth) * np.interp(line.horizons, middles or [0], factors or [pooled])
        hindsight = 1 + HINDSIGHT / len(self.y) ** 0.5
        ahead, between = hindsight * ahead, hindsight * between
        ahead *= 1 + (line.horizons - line.reach).clip(0) / line.span
        return Errors(
            np.unique(line.times),
            line.step * line.horizons,
            np.maximum.accumulate(np.maximum(ahead, between)),
            np.maximum(growth / growth[1], 1),
            between,
            between * noise**0.5,
            typical,
            PROPORTIONS[best],
            line.step * line.reach,
        )

    def growth_since(self, errors: Errors) -> Floats:
        """For each trial, how many times larger errors are at the series' present size."""
        line, sums = self.line, np.r_[0, np.cumsum(abs(self.y) * self.w)]
        ends, counts = np.r_[line.origins + 1, len(self.y)], np.r_[0, np.cumsum(self.w)]
        starts = line.steps.searchsorted(line.steps[ends - 1] - line.horizon)
        sizes = errors.scale((sums[ends] - sums[starts]) / (counts[ends] - counts[starts] + 1e-300))
        return (sizes[-1] / sizes[line.trials.origin]).clip(1 / MOST_GROWTH, MOST_GROWTH)

    def scores(self, errors: Errors) -> Floats:
        """The sizes of the errors within the usual horizon, over their σ."""
        _, row, horizon = self.line.trials
        sizes = np.interp(horizon * self.line.step, errors.horizons, errors.ahead)
        scores = abs(self.y[row] - self.tested) / (sizes * errors.scale(self.tested))
        return scores[self.line.usual & (self.w[row] > 0)]


def bands_of(horizons: Floats) -> Ints:
    """0 for one step ahead, 1 for two, 2 for up to four, 3 for up to eight, and so on."""
    return np.ceil(np.log2(horizons.round().clip(1))).astype(np.int64)
