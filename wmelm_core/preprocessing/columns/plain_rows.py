"""A few rows of Python values, encoded a cell at a time.

Encoding by columns takes 5 to 20 µs for each, however few rows there are. That is several times
what a model takes to predict one row.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wmelm_core.preprocessing.columns.features import Category, Quantity
from wmelm_core.stored import Floats

MOST_ROWS = 256  # with many more, encoding by columns is as fast
_NUMBERS = frozenset({float, int})


class PlainRows:
    """Encodes rows in which no name or cell needs interpreting, or calls for a warning."""

    def __init__(self, given: Sequence[str], inputs: Sequence[Quantity | Category]) -> None:
        self._names = [feature.name for feature in inputs]
        place_of = {name: place for place, name in enumerate(given)}
        # By the width of a row, where the inputs are in it. None means that it has no other cells.
        self._places = {len(given): [place_of[name] for name in self._names], len(inputs): None}
        # From the last, since a cell may become several columns.
        self._encoders = [
            (place, feature.encode_cell)
            for place, feature in reversed(list(enumerate(inputs)))
            if feature.holds != "number" or len(feature.roles) > 1
        ]

    def matrix(self, X: list[Any] | dict[Any, Any]) -> Floats | None:
        """The encoded rows, or None if they must be read by columns."""
        try:
            rows = X if isinstance(X, list) else _records(X)
            if len(rows) <= MOST_ROWS:
                cells = self._cells(rows)
                if _NUMBERS.issuperset(map(type, cells)) and math.isfinite(sum(cells)):
                    return np.array(cells, np.float64).reshape(len(rows), -1)
        except (LookupError, TypeError, ValueError, OverflowError):
            pass
        return None

    def _cells(self, rows: list[Any]) -> list[Any]:
        if type(rows[0]) is dict:
            rows = [[row[name] for name in self._names] for row in rows]
        elif type(rows[0]) is not list:
            rows = [[cell] for cell in rows]
        width, cells = len(rows[0]), []
        places = self._places[width]
        for row in rows:
            if type(row) is not list or len(row) != width:
                raise ValueError("the rows differ in form")
            row = row.copy() if places is None else [row[place] for place in places]
            for place, encode in self._encoders:
                row[place : place + 1] = encode(row[place])
            cells += row
        return cells


def _records(columns: dict[Any, Any]) -> list[dict[Any, Any]]:
    """A few rows from a mapping of lists, or one row from a mapping of single values."""
    if not any(hasattr(value, "__len__") and type(value) is not str for value in columns.values()):
        return [columns]
    if any(type(value) is not list or len(value) > MOST_ROWS for value in columns.values()):
        raise ValueError("a column is not a short list")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
