"""The fitted series of a table, and which of them each row belongs to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wmelm_core.forecasting.series import Series
from wmelm_core.stored import Floats, Ints, Stored, expect

BLOCK_ROWS = 2048  # whose terms and weights stay in the CPU's cache
NUDGE = 1e-5  # of a step or of an input's spread, for a difference quotient


@dataclass(frozen=True, eq=False)
class Forecast(Stored, kind="forecast"):
    """The time is in `column`. A row belongs to `series[i]` if its `keys` columns are `labels[i]`.

    A row of no known series gets the mean of them all. `scores` holds the backtest's sorted
    |error| / σ.
    """

    column: int
    keys: Ints
    labels: Floats
    series: tuple[Series, ...]
    scores: Floats

    def values(self, x: Floats) -> Floats:
        return self._by_series(x, lambda own, rows: own.values(x[rows, self.column], x[rows]))

    def sizes(self, x: Floats, predicted: Floats, of_curve: bool = False) -> Floats:
        """σ of a reading, or else `of_curve` without the reading's own noise."""

        def size(own: Series, rows: Ints) -> Floats:
            whole = own.errors.size(x[rows, self.column], predicted[rows])
            if of_curve:
                noise = own.errors.noise * own.errors.scale(predicted[rows])
                whole = np.sqrt(np.maximum(whole**2 - noise**2, whole**2 / len(own.errors.dates)))
            return whole

        sizes = self._by_series(x, size)
        if len(self.series) > 1 and (unknown := self.which(x) < 0).any():
            each = [own.values(x[unknown, self.column], x[unknown]) for own in self.series]
            sizes[unknown] = np.hypot(sizes[unknown], 2 * np.std(each, axis=0))
        return sizes

    def is_beyond(self, x: Floats) -> np.ndarray:
        beyond = self._by_series(x, lambda own, rows: own.is_beyond(x[rows, self.column]))
        return (beyond > 0) | (self.which(x) < 0)

    def gradient(self, x: Floats) -> Floats:
        """(n, width), by differences. Where a day's effect begins, it is the slope just after."""
        nudges: dict[int, float] = {}
        for own in self.series:
            nudges |= zip(own.terms.inputs.tolist(), NUDGE * own.terms.ramps[:, 3], strict=True)
        nudges[self.column] = NUDGE * self.series[0].step
        here, out = self.values(x), np.zeros(x.shape)
        for column, nudge in nudges.items():
            moved = x.copy()
            moved[:, column] += np.maximum(nudge, 1e-12 * abs(x[:, column]))
            out[:, column] = (self.values(moved) - here) / (moved - x)[:, column]
        return out

    def which(self, x: Floats) -> Ints:
        """Each row's series, or −1."""
        if not len(self.keys):
            return np.zeros(len(x), np.int64)
        labels, label_of = np.unique(x[:, self.keys], axis=0, return_inverse=True)
        return np.array([self._numbers.get(tuple(row), -1) for row in labels], np.int64)[label_of]

    @cached_property
    def _numbers(self) -> dict[tuple[float, ...], int]:
        return {tuple(row): number for number, row in enumerate(self.labels)}

    def _by_series(self, x: Floats, function: Callable[[Series, Ints], np.ndarray]) -> Floats:
        which, out = self.which(x), np.zeros(len(x))
        for number in np.unique(which):
            members = self.series if number < 0 else self.series[number : number + 1]
            rows = np.flatnonzero(which == number)
            for start in range(0, len(rows), BLOCK_ROWS):
                block = rows[start : start + BLOCK_ROWS]
                out[block] = sum(function(own, block) for own in members) / len(members)
        return out

    def check(self, width: int) -> None:
        expect(self.keys, (None,), np.int64)
        expect(self.labels, (len(self.series), len(self.keys)))
        expect(self.scores, (None,))
        if not (self.series and len(self.scores) and {self.column, *self.keys} <= {*range(width)}):
            raise ValueError("the forecast names an input that does not exist")
        for own in self.series:
            own.check(width)
