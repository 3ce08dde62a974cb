"""Categories: which different cells are the same label."""

import re
from collections.abc import Callable, Container, Iterable, Iterator
from decimal import Decimal

import numpy as np
import polars as pl

from wmelm_core.preprocessing.columns.cells.blanks import FEW_ROWS, MISSING, PADDING
from wmelm_core.preprocessing.columns.cells.kinds import as_text, check_flat
from wmelm_core.preprocessing.columns.names import fold
from wmelm_core.stored import Floats, Ints

NO_LABEL = ""  # the key, and the label, of a cell with no value
SHORT_LABEL = 2  # characters; up to here case tells classes apart, as with "a" and "A"
TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}
NUMBER = re.compile(r"[+-]?(?:[0-9]{1,28}(?:\.[0-9]{0,28})?|\.[0-9]{1,28})(?:e[+-]?[0-9]{1,2})?")


def label_key(text: str) -> str:
    """What a label is matched by. " North" is "north", and 1, 1.0, "01" and true are all "1"."""
    text = text.strip(PADDING)
    if text in MISSING:
        return NO_LABEL
    key = fold(text)
    if NUMBER.fullmatch(key):
        return format(Decimal(key).normalize() + 0, "f")
    return TRUTH.get(key) or key.removesuffix(".") or key


class LabelIndex:
    """Finds which of some labels a cell means. The most exact match wins, unless it is a tie."""

    def __init__(self, labels: Iterable[str]) -> None:
        self._places: dict[tuple[int, str], int | None] = {}
        for place, label in enumerate(labels):
            for key in enumerate(_keys(label)):
                self._places[key] = None if key in self._places else place

    def find(self, cell: str) -> int | None:
        for key in enumerate(_keys(cell)):
            if key in self._places:
                return self._places[key]
        return None


def _keys(text: str) -> Iterator[str]:
    """What a cell is matched by, from the most exact to the least."""
    yield text
    yield text.strip(PADDING)
    yield fold(text).removesuffix(".0")  # a whole number may have come as a float
    yield label_key(text)


def distinct(name: str, column: Floats | pl.Series) -> tuple[list[str], Ints]:
    """The different cells as text, and which of them each row holds."""
    series = column if isinstance(column, pl.Series) else pl.Series(np.ascontiguousarray(column))
    check_flat(name, series)
    text = as_text(series)
    if len(text) <= FEW_ROWS:
        places: dict[str, int] = {}
        rows = [places.setdefault(cell or NO_LABEL, len(places)) for cell in text.to_list()]
        return list(places), np.array(rows, dtype=np.int64)
    text = text.fill_null(NO_LABEL)
    cells = text.unique()
    return cells.to_list(), text.cast(pl.Enum(cells)).to_physical().to_numpy().astype(np.int64)


def is_categorical(column: pl.Series) -> bool:
    return column.dtype in (pl.Categorical, pl.Enum)


def group_labels(
    name: str, column: Floats | pl.Series, apart: Container[str] = ()
) -> tuple[list[str], Ints]:
    """The labels in order of their keys, each in its commonest spelling, and each row's label.

    Blanks get the label `NO_LABEL`, which comes first. Each spelling of a key in `apart` is a
    label of its own.
    """

    def key(text: str) -> tuple[str, str]:
        found = label_key(text)
        return found, text.strip(PADDING) if found in apart else ""

    return _grouped(name, column, key)


def spellings(name: str, column: Floats | pl.Series) -> tuple[list[str], Ints]:
    """As `group_labels`, with every spelling a label of its own."""
    return _grouped(name, column, lambda text: (label_key(text), text.strip(PADDING)))


def respelled(classes: pl.Series) -> pl.Series:
    """Classes that someone typed into a file, each in its commonest case and spacing."""
    if classes.dtype != pl.String:
        return classes
    labels, rows = _grouped(
        classes.name, classes, lambda text: (fold(text) if len(text) > SHORT_LABEL else text,)
    )
    return pl.Series(classes.name, labels, pl.String).gather(rows)


def _grouped(
    name: str, column: Floats | pl.Series, key: Callable[[str], tuple[str, ...]]
) -> tuple[list[str], Ints]:
    cells, rows = distinct(name, column)
    keys = [key(cell) for cell in cells]
    counts = np.bincount(rows, minlength=len(cells)).tolist()
    spelling = {}
    for _, cell, found in sorted(zip(counts, cells, keys, strict=True)):
        spelling[found] = cell.strip(PADDING) if any(found) else NO_LABEL
    places = {found: place for place, found in enumerate(sorted(spelling))}
    merged = np.array([places[found] for found in keys], dtype=np.int64)
    return [spelling[found] for found in places], merged[rows]
