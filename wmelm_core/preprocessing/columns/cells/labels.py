"""Categories: which different cells are the same label."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal

import numpy as np
import polars as pl

from wmelm_core.preprocessing.columns.cells.blanks import FEW_ROWS, MISSING, PADDING
from wmelm_core.preprocessing.columns.cells.kinds import as_text, check_flat
from wmelm_core.preprocessing.columns.names import fold
from wmelm_core.stored import Floats, Ints

NO_LABEL = ""  # the key, and the label, of a cell with no value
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


def group_labels(
    name: str,
    column: Floats | pl.Series,
    codes: Sequence[str] = (),
    key: Callable[[str], str] = label_key,
) -> tuple[list[str], Ints]:
    """The labels in order of their keys, each in its commonest spelling, and each row's label.

    Blanks and the missing-value `codes` all get the label `NO_LABEL`, which comes first.
    """
    cells, rows = distinct(name, column)
    blank = {key(code) for code in codes} | {NO_LABEL}
    keys = [NO_LABEL if (found := key(cell)) in blank else found for cell in cells]
    counts = np.bincount(rows, minlength=len(cells)).tolist()
    spelling = {}
    for _, cell, found in sorted(zip(counts, cells, keys, strict=True)):
        spelling[found] = found and cell.strip(PADDING)
    places = {found: place for place, found in enumerate(sorted(spelling))}
    merged = np.array([places[found] for found in keys], dtype=np.int64)
    return [spelling[found] for found in places], merged[rows]
