"""How one input column becomes columns of the matrix."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from wmelm_core.preprocessing.columns.faults import not_finite, quote
from wmelm_core.preprocessing.columns.names import listed
from wmelm_core.preprocessing.columns.parse_options import ParseOptions
from wmelm_core.preprocessing.columns.table import Column
from wmelm_core.preprocessing.columns.timestamps import as_date, check_seconds, unix_unit
from wmelm_core.preprocessing.columns.zones import UTC, Zone
from wmelm_core.stored import Floats, Ints, Stored, expect

if TYPE_CHECKING:
    from wmelm_core.preprocessing.columns.cells.labels import LabelIndex

MOST_COLUMNS = 64  # for one category: enough for states, hours or weeks to have one each

# Rows unlike any in training, and a warning that says why.
Unsupported = tuple[Ints, str]


@dataclass(frozen=True, eq=False)
class Quantity(Stored, kind="quantity"):
    """A "number", a "date" (seconds since 1970, UTC) or a "time" (seconds), as `holds` says.

    A missing value becomes `fill`, the median. If training had any (`flagged`), a second, 0/1
    column marks them, so that the model can learn what their absence means. Each of the `words`
    that recur among the numbers is filled and marked in the same way, in a column of its own.
    """

    name: str
    holds: str
    fill: float
    flagged: bool
    early: bool = False  # training had dates before 1973, when Unix time was small
    words: tuple[str, ...] = ()
    zone: Zone = UTC  # of a date's calendar, and of a date that comes without one
    codes: bool = False  # training had a few whole numbers as text, so a word is one more label

    @property
    def roles(self) -> tuple[str, ...]:
        return ("number", *["missing"] * (self.flagged + len(self.words)))

    def encode(self, column: Column, options: ParseOptions, out: Floats) -> list[Unsupported]:
        if self.words:
            from wmelm_core.preprocessing.columns.cells.words import take_words

            column, marks = take_words(column, self.words)
            out[:, -len(self.words) :] = marks
        new, unseen = list[str](), np.empty(0, np.int64)
        if self.codes and not isinstance(column, np.ndarray):
            from wmelm_core.preprocessing.columns.cells.words import take_labels

            column, new, unseen = take_labels(column, options)
        values = self._values(column, options)
        if self.words:
            values = np.where(marks.any(axis=1), self.fill, values)
        if not new:
            return self._filled(values, out)
        why = (
            f"Column {quote(self.name)} has {listed(new)} in {_count(unseen)}, which training "
            "never had. Its median was used."
        )
        values = np.where(np.isin(np.arange(len(values)), unseen), self.fill, values)
        return [(unseen, why), *self._filled(values, out)]

    def encode_cell(self, cell: Any) -> tuple[Any, ...]:
        """The columns of a number, an ISO date or an expected gap. Others raise ValueError."""
        if cell is None and self.flagged:
            return (self.fill, 1.0, *self._unmarked[1:])
        if self.holds == "number":
            return (cell, *self._unmarked)
        if self.holds == "date" and not self.zone.offsets.any():
            from wmelm_core.preprocessing.columns.cells.dates import iso_seconds

            if seconds := iso_seconds([cell]):
                return (*seconds, *self._unmarked)
        raise ValueError("the cell must be read with its column")

    @cached_property
    def _unmarked(self) -> tuple[float, ...]:
        return (0.0,) * (len(self.roles) - 1)

    def _filled(self, values: Floats, out: Floats) -> list[Unsupported]:
        missing = np.isnan(values)
        out[:, 0] = values
        if self.flagged:
            out[:, 1] = missing
        if not missing.any():
            return []
        out[missing, 0] = self.fill
        if self.flagged:
            return []
        rows = np.flatnonzero(missing)
        why = (
            f"Column {quote(self.name)} has no value in {_count(rows)}, and always had one in "
            "training. Its median was used."
        )
        return [(rows, why)]

    def _values(self, column: Column, options: ParseOptions) -> Floats:
        if self.holds == "number" and (unit := unix_unit(self.fill)) and _holds_dates(column):
            return quantities(self.name, column, "date", options)[0] * unit
        values, style = quantities(self.name, column, self.holds, options)
        if style is None and self.holds == "date":
            return as_date(self.name, values, self.early, self.zone.instants)
        if self.holds == "date":
            return in_utc(column, values, self.zone)
        if style is None and self.holds == "time":
            check_seconds(self.name, values, self.fill)
        return values

    def describe(self) -> dict[str, Any]:
        words = {"words": list(self.words)} if self.words else {}
        zone = {"zone": self.zone.name} if self.zone.offsets.any() else {}
        return {"name": self.name, "kind": self.holds, "typical": self.fill} | words | zone

    def check(self) -> None:
        if not (
            self.holds in ("number", "date", "time")
            and math.isfinite(self.fill)
            and all(isinstance(word, str) for word in self.words)
        ):
            raise ValueError(f"input {quote(self.name)} is not valid")
        self.zone.check()


@dataclass(frozen=True, eq=False)
class Category(Stored, kind="category"):
    """Labels, as 0/1 columns: `levels[i]` sets column `slots[i]`, or none if that is -1.

    Rare levels share columns, and the level "" stands for no value. An unseen label gets
    `shares`, the mean of each column in training.
    """

    name: str
    levels: tuple[str, ...]
    slots: Ints
    shares: Floats

    holds = "text"

    @property
    def roles(self) -> tuple[str, ...]:
        return ("level",) * len(self.shares)

    @cached_property
    def _index(self) -> "LabelIndex":
        from wmelm_core.preprocessing.columns.cells.labels import LabelIndex

        return LabelIndex(self.levels)

    @property
    def words(self) -> tuple[str, ...]:
        """The levels that are no numbers, in a short list where others are."""
        words = tuple(level for level in self.levels if level and not level.isdecimal())
        mixed = len(self.levels) <= MOST_COLUMNS and any(map(str.isdecimal, self.levels))
        return words if mixed else ()

    def knows(self, label: str) -> bool:
        return self._index.find(label) is not None

    def encode(self, column: Column, options: ParseOptions, out: Floats) -> list[Unsupported]:
        from wmelm_core.preprocessing.columns.cells.labels import distinct, label_key

        unseen = len(self.shares)
        labels, rows = distinct(self.name, column)
        if codes := set(map(label_key, options.missing_values)):
            labels = ["" if label_key(label) in codes else label for label in labels]
        found = [unseen if at is None else self.slots[at] for at in map(self._index.find, labels)]
        patterns = np.vstack([np.eye(unseen), self.shares, np.zeros(unseen)])
        slots = np.array(found, dtype=np.int64)[rows]
        out[:] = patterns[slots]
        if unseen not in found:
            return []
        new = sorted({label for label, slot in zip(labels, found, strict=True) if slot == unseen})
        rows = np.flatnonzero(slots == unseen)
        why = (
            f"Column {quote(self.name)} has {listed(new)} in {_count(rows)}, which training never "
            "had. The average of the known categories was used."
        )
        return [(rows, why)]

    def encode_cell(self, cell: Any) -> list[float]:
        """The columns of a label that is spelt as in training. Others raise KeyError."""
        if type(cell) is not str:
            cell = "" if cell is None else str(cell).lower() if type(cell) in (int, bool) else None
        return self._columns[cell]

    @cached_property
    def _columns(self) -> dict[str, list[float]]:
        width = len(self.shares)
        patterns = np.eye(width + 1, width).tolist()  # the last, for slot -1, is all 0
        return {level: patterns[slot] for level, slot in zip(self.levels, self.slots, strict=True)}

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "kind": "category", "levels": [x for x in self.levels if x]}

    def check(self) -> None:
        expect(self.slots, (len(self.levels),), np.int64)
        expect(self.shares, (None,))
        if not (
            0 < len(self.shares) <= MOST_COLUMNS
            and all(isinstance(level, str) for level in self.levels)
            and ((self.slots >= -1) & (self.slots < len(self.shares))).all()
            and ((self.shares >= 0) & (self.shares <= 1)).all()
        ):
            raise ValueError(f"input {quote(self.name)} is not valid")


def quantities(
    name: str, column: Column, holds: str, options: ParseOptions
) -> tuple[Floats, str | None]:
    """The cells as finite floats, NaN where missing, and how they were spelled.

    The spelling is None for plain numbers. Otherwise it is the decimal mark or date order that the
    cells prove, or "" if they prove none.
    """
    if isinstance(column, np.ndarray):
        values, style = column, None
    else:
        from wmelm_core.preprocessing.columns.cells.kinds import to_floats

        values, style = to_floats(name, column, holds, options)
    if options.missing_values:
        from wmelm_core.preprocessing.columns.cells.blanks import code_numbers

        values = np.where(np.isin(values, code_numbers(options.missing_values)), np.nan, values)
    if (infinite := np.isinf(values)).any():
        row = int(infinite.argmax())
        raise not_finite(row, name, float(values[row]))
    return values, style


def in_utc(column: Column, values: Floats, zone: Zone) -> Floats:
    """The column's dates, from `quantities`, with those that have no zone read in this one."""
    if isinstance(column, np.ndarray) or not zone.offsets.any():
        return values
    from wmelm_core.preprocessing.columns.cells.offsets import offsets_of

    return np.where(np.isnan(offsets_of(column)), zone.instants(values), values)


def _holds_dates(column: Column) -> bool:
    if isinstance(column, np.ndarray):
        return False
    from wmelm_core.preprocessing.columns.cells.kinds import kind_of, tidied

    return kind_of(tidied(column)) == "date"


def _count(rows: Ints) -> str:
    return f"row {rows[0]}" if len(rows) == 1 else f"{len(rows):,} rows, from row {rows[0]}"
