"""The regression terms of a series: periodic nodes, special days, and the other inputs' effects."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.preprocessing.calendar import YEAR, Days
from wmelm_core.preprocessing.columns.timestamps import DAY
from wmelm_core.preprocessing.columns.zones import Zone
from wmelm_core.stored import Floats, Ints, Stored, expect

EVERY_DAY, WEEKEND = 0b1111111, 0b1100000  # a bit for each weekday, from Monday up
MONTHS = 0.0  # in place of a period: a year of twelve equal months, whatever their days
N_RULES = 5  # the ways in which `day_codes` names a day
CODES_A_RULE = 12 * 35


@dataclass(frozen=True, eq=False)
class Terms(Stored, kind="terms"):
    """The columns h(t, x), in three kinds.

    A periodic node is cos 2π(t / period − shift), on the `weekdays` whose bits are set, and 0 on
    others. `waves` holds the period, its harmonic and the shift. A special day is 1 on the dates
    with its code in `days`. A ramp is (clip(x[input], low, high) − centre) / width, and `ramps`
    holds those four numbers. Without a `zone`, t is a plain number.
    """

    zone: Zone | None
    waves: Floats
    weekdays: Ints
    days: Ints
    inputs: Ints
    ramps: Floats

    def __len__(self) -> int:
        return len(self.waves) + len(self.days) + len(self.ramps)

    def __call__(self, times: Floats, x: Floats) -> Floats:
        """(n, len(self))."""
        period, harmonic, shift = self.waves.T
        local = times if self.zone is None else self.zone.local(times)
        turns = local[:, None] / np.where(period == MONTHS, YEAR, period)
        on: np.ndarray = np.ones(1)
        special = np.empty((len(times), 0))
        if self.zone is not None:
            days = Days.of(local)
            if (period == MONTHS).any():
                months = days.month + (days.day + local / DAY % 1) / days.length
                turns[:, period == MONTHS] = months[:, None] / 12
            on = (self.weekdays >> np.arange(7)[:, None] & 1)[days.weekday]
            if len(self.days):
                special = day_codes(days)[:, self.days // CODES_A_RULE] == self.days
        low, high, centre, width = self.ramps.T
        effects = (x[:, self.inputs].clip(low, high) - centre) / width
        turns = turns * harmonic - shift
        return np.hstack([np.cos(2 * np.pi * (turns - np.rint(turns))) * on, special, effects])

    def take(self, kept: np.ndarray) -> Self:
        """With only the columns that are true in `kept`."""
        waves, days, ramps = np.split(kept, np.cumsum([len(self.waves), len(self.days)]))
        return replace(
            self,
            waves=self.waves[waves],
            weekdays=self.weekdays[waves],
            days=self.days[days],
            inputs=self.inputs[ramps],
            ramps=self.ramps[ramps],
        )

    def check(self, width: int) -> None:
        expect(self.waves, (None, 3))
        expect(self.weekdays, (len(self.waves),), np.int64)
        expect(self.days, (None if self.zone else 0,), np.int64)
        expect(self.ramps, (None, 4))
        expect(self.inputs, (len(self.ramps),), np.int64)
        known = np.isin(self.days // CODES_A_RULE, range(N_RULES)).all()
        if not (known and np.isin(self.inputs, range(width)).all()):
            raise ValueError("a term names a day or an input that does not exist")
        if self.zone is not None:
            self.zone.check()


def day_codes(days: Days) -> Ints:
    """(n, N_RULES): each day as a date, such as 25 December; as that date on a working day; as the
    fourth Thursday of November, say; as the last Monday of May, say; and as a day of any month,
    such as its last. −1 where none applies."""
    month, weekday = 35 * days.month, days.weekday
    codes = np.column_stack([days.day, days.day, days.day // 7 * 7 + weekday, weekday])
    monthly = np.where(days.day == days.length - 1, 30, days.day)
    codes = np.column_stack([codes + month[:, None], monthly]) + CODES_A_RULE * np.arange(N_RULES)
    codes[weekday > 4, 1] = -1
    codes[days.length - days.day > 7, 3] = -1
    return codes
