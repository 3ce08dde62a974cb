"""The calendar of a date: its time of day, weekday and time of year, in a zone's local time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wmelm_core.preprocessing.columns.timestamps import DAY
from wmelm_core.preprocessing.columns.zones import Zone
from wmelm_core.stored import Floats, Ints, Stored

WEEK, YEAR = 7 * DAY, 365.2425 * DAY
PERIODS = {"day": DAY, "week": WEEK, "year": YEAR}
FIRST_WEEKDAY = 3  # 1970-01-01 was a Thursday, and Monday is 0
FARTHEST = 1e15  # seconds: thirty million years, which NumPy's dates still hold


class Days(NamedTuple):
    """`month`, `day` of the month and `weekday` count from 0. `length` is the month's, in days."""

    month: Ints
    day: Ints
    weekday: Ints
    length: Ints

    @classmethod
    def of(cls, local: Floats) -> "Days":
        days = (local.clip(-FARTHEST, FARTHEST) // DAY).astype(np.int64)
        months = days.view("M8[D]").astype("M8[M]").view(np.int64)
        first, after = (months + np.arange(2)[:, None]).view("M8[M]").astype("M8[D]").view(np.int64)
        return cls(months % 12, days - first, (days + FIRST_WEEKDAY) % 7, after - first)


@dataclass(frozen=True, eq=False)
class CalendarInput(Stored, kind="calendar_input"):
    """Two more inputs, made from the date in `column`.

    For the `cycle` of a day or a year they are the sine and cosine of its phase. For a week they
    are the weekday's number, and whether it is at the weekend.
    """

    column: int
    cycle: str
    zone: Zone

    def turns(self, x: Floats) -> Floats:
        """The cycles since 1970, in local time. A week begins on Monday."""
        local = self.zone.local(x[:, self.column]) + FIRST_WEEKDAY * DAY * (self.cycle == "week")
        return local / PERIODS[self.cycle]

    def values(self, x: Floats) -> Floats:
        local = self.zone.local(x[:, self.column])
        if self.cycle == "week":
            weekday = (local // DAY + FIRST_WEEKDAY) % 7
            return np.column_stack([weekday, weekday > 4])
        angle = local % PERIODS[self.cycle] * (2 * np.pi / PERIODS[self.cycle])
        return np.column_stack([np.sin(angle), np.cos(angle)]).round(12)

    def slopes(self, x: Floats) -> Floats:
        """The derivatives of `values` by the date."""
        rate = 0.0 if self.cycle == "week" else 2 * np.pi / PERIODS[self.cycle]
        return self.values(x)[:, ::-1] * [rate, -rate]

    def check(self, width: int) -> None:
        self.zone.check()
        if self.cycle not in PERIODS or self.column not in range(width):
            raise ValueError("a calendar names an input or a cycle that does not exist")


def with_calendar(x: Floats, calendar: tuple[CalendarInput, ...]) -> Floats:
    """`x` with the calendar's columns after its own."""
    return np.hstack([x, *(part.values(x) for part in calendar)]) if calendar else x


def without_calendar(gradient: Floats, x: Floats, calendar: tuple[CalendarInput, ...]) -> Floats:
    """From a gradient, (n, k, columns), by the columns of `with_calendar` to one by those of x."""
    for place, part in enumerate(calendar):
        own = gradient[:, :, x.shape[1] + 2 * place :][:, :, :2]
        gradient[:, :, part.column] += (own * part.slopes(x)[:, None]).sum(axis=2)
    return gradient[:, :, : x.shape[1]]
