"""Which terms a series could use, given its spacing and its span."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import median_filter

from wmelm_core.forecasting.layout import MIN_DATES, Layout
from wmelm_core.forecasting.terms import EVERY_DAY, MONTHS, N_RULES, WEEKEND, Terms, day_codes
from wmelm_core.preprocessing.calendar import WEEK, YEAR, Days
from wmelm_core.preprocessing.columns.timestamps import DAY
from wmelm_core.stored import Floats, Ints

MIN_CYCLES = 1.4  # with fewer, a season cannot be told from a wandering level
MOST_HARMONICS = 24
MOST_PIECES, ALL_PIECES = 12, 48  # straight pieces in one input's effect, and in all inputs'
MOST_DAYS = 24
DAY_SCORE = 4.0  # standard errors; of the 1,200 candidates, one in ten series has one by chance
JUMP_ROWS = 5  # on each side of a jump
JUMP_SIZE = 4.0  # times the 90% quantile of other changes, which is 6.6 standard deviations
MOST_JUMPS = 4
SPECIAL_DAYS = "special days"


@dataclass(frozen=True)
class Proposal:
    """Columns with one of the `groups` share a prior variance. Those with one of the `names`, such
    as a season, are kept or dropped together."""

    terms: Terms
    groups: Ints
    names: np.ndarray

    def take(self, kept: np.ndarray) -> Self:
        return type(self)(self.terms.take(kept), self.groups[kept], self.names[kept])

    def with_days(self, days: Ints) -> Self:
        at, count = len(self.terms.waves), len(days)
        groups = np.insert(self.groups, at, self.groups.max(initial=0) + 1 + np.arange(count))
        names = np.insert(self.names, at, [SPECIAL_DAYS] * count)
        return type(self)(replace(self.terms, days=days), groups, names)

    def with_jumps(self, column: int, ends: Floats) -> Self:
        """With a ramp in the time's `column` between each pair of `ends`, (jumps, 2)."""
        count, ramps = len(ends), np.column_stack([ends, ends[:, 1], np.diff(ends)])
        inputs = np.r_[self.terms.inputs, [column] * count]
        terms = replace(self.terms, inputs=inputs, ramps=np.vstack([self.terms.ramps, ramps]))
        groups = np.r_[self.groups, self.groups.max(initial=0) + 1 + np.arange(count)]
        return type(self)(terms, groups, np.append(self.names, [f"input {column}"] * count))


def propose(times: Floats, step: float, x: Floats, layout: Layout) -> Proposal:
    zone, period, inputs = layout.zone, layout.period, layout.inputs
    if period is None:
        seasons = _calendar_seasons(times if zone is None else zone.local(times), step)
    else:
        seasons = [("period", period, _harmonics(period / step), [EVERY_DAY])]
    if len(x) < MIN_DATES:
        seasons, inputs = [], inputs[:0]
    waves, weekdays, ramps, sources, keys = [], [], [], [], []
    for name, length, harmonics, masks in seasons:
        for harmonic in harmonics:
            for mask in masks:
                for shift in (0.0, 0.25) if harmonic else (0.0,):
                    waves.append((length, harmonic, shift))
                    weekdays.append(mask)
                    keys.append((name, harmonic, len(masks)))
    varied = [index for index in inputs if np.ptp(x[:, index])]
    pieces = min(MOST_PIECES, ALL_PIECES // max(len(varied), 1), round(len(x) ** (1 / 3)))
    for index in varied:
        for place, ramp in enumerate(_ramps(x[:, index], pieces)):
            ramps.append(ramp)
            sources.append(index)
            keys.append((f"input {index}", min(place, 1), 0))
    terms = Terms(
        zone,
        np.array(waves, float).reshape(-1, 3),
        np.array(weekdays, np.int64),
        np.empty(0, np.int64),
        np.array(sources, np.int64),
        np.array(ramps, float).reshape(-1, 4),
    )
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    groups = np.array([numbers[key] for key in keys], np.int64)
    return Proposal(terms, groups, np.array([key[0] for key in keys], object))


def _calendar_seasons(times: Floats, step: float) -> list[tuple[str, float, range, list[int]]]:
    """Each season's name, period and harmonics, and the sets of weekdays that get their own."""
    span, each_day = times[-1] - times[0], [1 << day for day in range(7)]
    # Stamps at uneven times show a season that is shorter than their usual step.
    hours, days = (len(np.unique(part)) for part in (times % DAY // 3600, times // DAY % 7))
    seasons = []
    if span > MIN_CYCLES * DAY and (step < 0.6 * DAY or hours > 3):
        daily = _harmonics(max(DAY / step, hours / 2))
        seasons.append(("day", DAY, daily, [EVERY_DAY]))
        if span > MIN_CYCLES * WEEK:
            seasons.append(("week", DAY, daily[:12], [WEEKEND]))
            seasons.append(("week", DAY, daily[:4], each_day))
    if span > MIN_CYCLES * WEEK and days > 2 and step < 2 * WEEK:
        seasons.append(("week", DAY, range(1), each_day))
    if span > MIN_CYCLES * YEAR and step < 0.6 * YEAR:
        most = MOST_HARMONICS if step > 5 * DAY else 12 if step > 0.6 * DAY else 6
        period = MONTHS if step > 27 * DAY else YEAR
        seasons.append(("year", period, _harmonics(YEAR / step)[:most], [EVERY_DAY]))
    return seasons


def _harmonics(steps: float) -> range:
    """Those that a cycle of this many steps can show."""
    return range(1, min(max(round(steps) // 2, 1), MOST_HARMONICS) + 1)


def _ramps(values: Floats, pieces: int) -> list[tuple[float, ...]]:
    """A straight line, then a ramp between each pair of quantiles. The outer ones never end."""
    found: list[tuple[float, ...]] = [(-np.inf, np.inf, values.mean(), values.std())]
    knots = np.unique(np.quantile(values, np.linspace(0, 1, pieces + 1), method="nearest"))
    if len(knots) > 2:
        ends = np.r_[-np.inf, knots[1:-1], np.inf]
        for low, high, width in zip(ends[:-1], ends[1:], np.diff(knots), strict=True):
            found.append((low, high, values.clip(low, high).mean(), np.sqrt(width * values.std())))
    return found


def special_days(local: Floats, residuals: Floats, trust: Floats) -> Ints:
    """The codes of the days, such as holidays, that stand out in the same way each time.

    Rows count towards the usual size of a residual by their `trust`.
    """
    dates, day_of = np.unique(local // DAY, return_inverse=True)
    means, trust = (np.bincount(day_of, v) / np.bincount(day_of) for v in (residuals, trust))
    codes, found = day_codes(Days.of(dates * DAY)) + 1, []
    for _ in range(MOST_DAYS):
        counts = np.bincount(codes.ravel()).clip(1)
        sums, squares = (np.bincount(codes.ravel(), v.repeat(N_RULES)) for v in (means, means**2))
        # The spread among a day's own years counts too, so that one freak day is no holiday.
        usual = np.average(means**2, weights=trust) + 1e-300
        spread = (squares - sums**2 / counts + usual) / counts
        scores = sums**2 / counts / np.maximum(spread, usual) * (counts > 1)
        gains = np.where(scores > DAY_SCORE**2, sums**2 / counts, 0)[1:]
        if not gains.any():
            break
        found.append(best := gains.argmax())
        means = means - (codes == best + 1).any(axis=1) * sums[best + 1] / counts[best + 1]
    return np.array(found, np.int64)


def jumps(times: Floats, rest: Floats) -> Floats:
    """(jumps, 2): the times between which the level shifts for good, far more than it ever moves.

    Left to the level and the slope, one such shift would pass for a trend.
    """
    if len(rest) < 8 * JUMP_ROWS:
        return np.empty((0, 2))
    drift = np.median(np.diff(rest))
    changes = np.diff(median_filter(rest, 2 * JUMP_ROWS - 1, mode="mirror"))
    usual = np.quantile(abs(np.diff(rest) - drift), 0.9) + abs(drift)
    rows = np.argsort(-abs(changes))[:MOST_JUMPS]
    rows = rows[(abs(changes[rows]) > JUMP_SIZE * usual + 1e-6) & (np.diff(times)[rows] > 0)]
    # A shift that is soon undone, as over a holiday, is the transient's.
    lasting = [row for row in rows if _lasts(rest, row, changes[row])]
    return times[np.array(lasting, np.int64)[:, None] + np.arange(2)]


def _lasts(rest: Floats, row: int, change: float) -> bool:
    reach = 8 * JUMP_ROWS
    before, after = rest[max(row + 1 - reach, 0) : row + 1], rest[row + 1 : row + 1 + reach]
    return bool((np.median(after) - np.median(before)) / change > 0.6)
