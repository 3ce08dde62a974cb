"""Rows that come as mappings from column name to value."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.faults import quote
from wmelm_core.preprocessing.columns.names import fold


def columns_of_records(
    rows: Sequence[Any], label: str
) -> tuple[list[str], Callable[[int], list[Any]]]:
    """The column names, and a function that gathers one column.

    A row that lacks a key has a missing value there. Keys that differ only in case or spacing are
    one column, unless some row has both.
    """
    for i, row in enumerate(rows):
        if type(row) is not dict and not isinstance(row, Mapping):
            raise InputError(
                f"Row 0 of {label} is an object, but row {i} is {quote(row)}. "
                "Give every row in the same form.",
                "ragged_rows",
            )
    spellings: dict[str, list[Any]] = {}
    for key in dict.fromkeys(chain.from_iterable(rows)):
        spellings.setdefault(fold(str(key)), []).append(key)
    groups: list[list[Any]] = []
    for keys in spellings.values():
        apart = len(keys) > 1 and any(len(row.keys() & keys) > 1 for row in rows)
        groups += [[key] for key in keys] if apart else [keys]

    def gather(i: int) -> list[Any]:
        first, *others = groups[i]
        values = [row.get(first) for row in rows]
        for key in others:
            values = [row.get(key, value) for row, value in zip(rows, values, strict=True)]
        return values

    return [str(keys[0]) for keys in groups], gather
