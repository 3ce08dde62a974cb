"""Plain numbers that stand for dates and times."""

from collections.abc import Callable

import numpy as np

from wmelm_core.preprocessing.columns.faults import CellError
from wmelm_core.stored import Floats

# Unix time is counted in seconds, or in these many parts of one. For dates from 1973 to 5138
# the units' ranges do not overlap, so a number's size shows its unit.
UNIX_UNITS = (1.0, 1e3, 1e6, 1e9)
UNIX_START = 1e8
UNIX_TODAY = (5e8, 4e9)  # 1985 to 2096
SPREADSHEET_1970 = 25569  # the serial day that spreadsheets give to 1970-01-01
DIGIT_DAYS = (1900_01_01, 2101_01_01)
DAY = 86400.0


def from_digits(values: Floats) -> Floats | None:
    """Seconds since 1970, if every value spells a date as 20240131 does, perhaps with a time."""
    first = values[np.isnan(values).argmin()] if len(values) else 0
    scales = [scale for scale in (1, 1e4, 1e6) if DIGIT_DAYS[0] <= first / scale < DIGIT_DAYS[1]]
    if not scales:
        return None
    known = ~np.isnan(values)
    day, clock = np.divmod(values[known], scales[0])
    if (values[known] % 1).any() or day.min() < DIGIT_DAYS[0] or day.max() >= DIGIT_DAYS[1]:
        return None
    day, clock = day.astype(np.int64), (clock * (1e6 / scales[0])).astype(np.int64)
    month, hour, minute, second = day // 100 % 100, clock // 10_000, clock // 100 % 100, clock % 100
    months = ((day // 10_000 - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day % 100 - 1).astype("m8[D]")
    real = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    if not (real & (hour < 24) & (minute < 60) & (second < 60)).all():
        return None
    seconds = values.copy()
    seconds[known] = days.astype(np.int64) * DAY + hour * 3600 + minute * 60 + second
    return seconds


def as_date(
    name: str, values: Floats, early: bool, from_local: Callable[[Floats], Floats]
) -> Floats:
    """Seconds since 1970, from 20240131, Unix time in any unit, or a spreadsheet's 45322.

    Small numbers are Unix time only for a model that has seen such `early` dates. All but Unix
    time are in local time.
    """
    if (seconds := from_digits(values)) is not None:
        return from_local(seconds)
    seconds = values.copy()
    for unit in UNIX_UNITS[1:]:
        finer = np.abs(values) >= UNIX_START * unit
        seconds[finer] = values[finer] / unit
    small = (np.abs(values) < UNIX_START) & (not early)
    for row in np.flatnonzero(small & ((values < 1e4) | (values >= 1e5)))[:1].tolist():
        fault = "is not a date. Write it as 2024-01-31, or as Unix time."
        raise CellError(row, name, float(values[row]), fault, "not_a_date")
    seconds[small] = from_local((values[small] - SPREADSHEET_1970) * DAY)
    return seconds


def check_seconds(name: str, values: Floats, typical: float) -> None:
    """Plain numbers count as seconds. Refuse ones such as 13.30 if training's times were hours."""
    rows = np.flatnonzero(values > 0)
    if typical >= 3600 and len(rows) and values[rows].max() <= 24:
        fault = "could be hours, seconds or part of a day. Write it as 13:30 or 00:00:13."
        raise CellError(int(rows[0]), name, float(values[rows[0]]), fault, "ambiguous_time")


def unix_unit(typical: float) -> float | None:
    """The ticks per second at which `typical` is the Unix time of a recent date, if any."""
    return next((u for u in UNIX_UNITS if UNIX_TODAY[0] <= typical / u <= UNIX_TODAY[1]), None)
