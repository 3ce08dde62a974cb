"""Whether a table is made of time series: its time axis, and what tells the series apart."""

from dataclasses import dataclass, replace

import numpy as np

from wmelm_core.forecasting.periods import find_period, grid_step
from wmelm_core.forecasting.timeline import Timeline
from wmelm_core.preprocessing.calendar import WEEK, YEAR
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.preprocessing.columns.choosing import YEARS
from wmelm_core.preprocessing.columns.features import Category, Quantity
from wmelm_core.preprocessing.columns.timestamps import DAY
from wmelm_core.preprocessing.columns.zones import Zone
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats, Ints

MIN_DATES = 12  # in a typical series; each needs two
MAX_ROWS, MAX_EFFECTS, MAX_SERIES = 200_000, 100, 1000
MAX_CURVE_ROWS = 10_000  # beyond this, a forecast would take longer than the curve that it extends
FEW_FEATURES = 3  # with more, and several rows a date, new rows are taken to be like the old
REPEATED = 0.05  # the share of a series' rows that may repeat a date
PERSISTENT = 0.15  # the correlation of successive residuals that marks a series of its own
FEW_YEARS = 4.5  # a shorter period of decimal years is taken for a multiple or a part of the year
UNDATED = 0.1  # the share of the rows that may lack one
# For steps up to each length, how far ahead such a series is usually forecast.
HORIZONS = {0.6 * DAY: WEEK, 5 * DAY: 13 * WEEK, 27 * DAY: YEAR, 0.6 * YEAR: 2 * YEAR}
FEW_STEPS = 6  # the horizon for longer steps


@dataclass(frozen=True)
class Layout:
    """The encoded `column` of the time, and those of the `keys` and of the other `inputs`.

    A date has a `zone`, and a plain number a `period`. `members` holds each series' row numbers, in
    order of time. `n_features` counts the other inputs as the user gave them. A plain number
    `is_clock` if it counts years or steps and skips few; otherwise it is the axis of a curve.
    """

    column: int
    zone: Zone | None
    period: float | None
    keys: Ints
    inputs: Ints
    n_features: int
    members: list[Ints]
    is_clock: bool = True

    def timeline(self, x: Floats) -> Timeline:
        times = x[:, self.column].copy()
        gaps = np.diff(np.unique(times))
        step = float(gaps[abs(gaps / np.quantile(gaps, 0.5, method="lower") - 1) < 0.2].mean())
        if self.period is not None:
            horizon = 2 * self.period
        else:
            horizon = next((h for most, h in HORIZONS.items() if step < most), FEW_STEPS * step)
        return Timeline(times, step, min(horizon, np.ptp(times) / 4) / step + 0.5)


def find_layout(rows: Rows, schema: Schema) -> Layout | None:
    """None for an ordinary table, or a curve."""
    if len(rows) > MAX_ROWS or (feature := _time_feature(rows.x, schema)) is None:
        return None
    time, (column, *marks) = schema.inputs[feature], np.flatnonzero(schema.source == feature)
    assert isinstance(time, Quantity)
    if time.holds != "date" and len(rows) > MAX_CURVE_ROWS and not _may_be_clock(rows.x[:, column]):
        return None
    dated = np.flatnonzero(~rows.x[:, marks].any(axis=1))
    if len(dated) < (1 - UNDATED) * len(rows):
        return None
    # An update may bring a category that training never had, which belongs to no series.
    dated = dated[~(rows.x[dated][:, np.equal(schema.roles, "level")] % 1).any(axis=1)]
    dated = dated[np.argsort(rows.x[dated, column], kind="stable")]
    x = rows.x[dated]
    dates, date_of = np.unique(x[:, column], return_inverse=True)
    if len(dates) < MIN_DATES:
        return None
    keys, series_of, repeated = _keys(x, date_of, schema)
    others = np.setdiff1d(np.arange(len(schema.inputs)), [feature, *keys])
    inputs = np.flatnonzero(np.isin(schema.source, others))
    if len(inputs) > MAX_EFFECTS or (repeated > REPEATED and len(others) > FEW_FEATURES):
        return None
    members = [dated[series_of == series] for series in range(series_of.max() + 1)]
    members = [own for own in members if np.ptp(rows.x[own, column])]
    columns = np.flatnonzero(np.isin(schema.source, keys))
    layout = Layout(int(column), time.zone, None, columns, inputs, len(others), members)
    if time.holds == "date":
        return layout
    if repeated > REPEATED or (step := grid_step(dates)) is None:
        return None
    years, counts = _are_years(dates) and step < 0.3, step == 1 and not (dates % 1).any()
    longest = max(members, key=len)
    period = find_period(rows.x[longest, column], rows.y[longest], step)
    if years := years and (period is None or period < FEW_YEARS):
        period = 1.0
    is_clock = bool((years or counts) and len(dates) * step > (1 - REPEATED) * np.ptp(dates))
    return None if period is None else replace(layout, zone=None, period=period, is_clock=is_clock)


def split_further(layout: Layout, x: Floats, residuals: Floats, schema: Schema) -> Layout | None:
    """The layout with a category as its key, if each level's `residuals` go their own way.

    Series whose stamps never coincide cannot be told from one series by their dates alone.
    """
    if len(layout.members) > 1:
        return None
    [rows] = layout.members
    for index, feature in enumerate(schema.inputs):
        keys = np.flatnonzero(schema.source == index)
        if not isinstance(feature, Category) or keys[0] not in layout.inputs:
            continue
        codes = x[rows][:, keys] @ np.arange(1, len(keys) + 1)
        members = [rows[codes == code] for code in np.unique(codes)]
        if min(len(np.unique(x[own, layout.column])) for own in members) < 2 * MIN_DATES:
            continue
        in_turn = residuals[np.concatenate(members)]
        if in_turn[1:] @ in_turn[:-1] > (PERSISTENT + 3 / len(rows) ** 0.5) * in_turn @ in_turn:
            inputs, others = np.setdiff1d(layout.inputs, keys), layout.n_features - 1
            return replace(layout, keys=keys, inputs=inputs, n_features=others, members=members)
    return None


def _time_feature(x: Floats, schema: Schema) -> int | None:
    """The date with the most values; or else a number that is the only input, or a decimal year."""
    firsts = schema.source.searchsorted(np.arange(len(schema.inputs)))
    holding: dict[str, list[int]] = {kind: [] for kind in ("date", "number", "time", "text")}
    for index, feature in enumerate(schema.inputs):
        holding[feature.holds].append(index)
    if holding["date"]:
        return max(holding["date"], key=lambda index: len(np.unique(x[:, firsts[index]])))
    if len(schema.inputs) == 1:
        return None if holding["text"] else 0
    return next((index for index in holding["number"] if _are_years(x[:, firsts[index]])), None)


def _may_be_clock(values: Floats) -> bool:
    return _are_years(values) or bool(not (values % 1).any() and np.ptp(values) < 2 * len(values))


def _are_years(values: Floats) -> bool:
    within = (
        YEARS[0] <= values[0] <= YEARS[1] and YEARS[0] <= values.min() <= values.max() <= YEARS[1]
    )
    return bool(within and (values % 1).any())


def _keys(x: Floats, date_of: Ints, schema: Schema) -> tuple[list[int], Ints, float]:
    """The features that tell series apart, each row's series, and the share of repeated dates.

    They are categories, or whole numbers such as a shop's, that leave about one row for a date.
    """

    def repeats(series_of: Ints) -> float:
        return 1 - len(np.unique(series_of * len(x) + date_of)) / len(x)

    whole = np.zeros(len(x), np.int64)
    if (overall := repeats(whole)) <= REPEATED:
        return [], whole, overall
    codes = {}
    for index, feature in enumerate(schema.inputs):
        cells = x[:, schema.source == index]
        if isinstance(feature, Category):
            codes[index] = (cells @ np.arange(1, cells.shape[1] + 1)).astype(np.int64)
        elif feature.holds == "number" and not (cells % 1).any():
            codes[index] = np.unique(cells[:, 0], return_inverse=True)[1]
    keys: list[int] = []
    series_of, repeated = whole, overall
    while repeated > REPEATED:
        splits = {
            i: np.unique(series_of * (len(x) + 65) + c, return_inverse=True)[1]
            for i, c in codes.items()
        }
        scores = {
            index: repeats(split)
            for index, split in splits.items()
            if split.max() < MAX_SERIES and np.median(np.bincount(split)) >= MIN_DATES
        }
        best = min(scores, key=scores.__getitem__, default=None)
        if best is None or scores[best] >= repeated or len(keys) == FEW_FEATURES:
            return [], whole, overall
        keys, series_of, repeated = [*keys, best], splits[best], scores[best]
    # Many keys would set any table's rows apart. Those of real series recur on most dates.
    if len(x) < 0.3 * (date_of.max() + 1) * (series_of.max() + 1):
        return [], whole, overall
    return keys, series_of, repeated
