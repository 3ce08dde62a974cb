"""The user's `groups`: a label for each row, or the name of the column of X that holds them."""

import hashlib
from typing import Any

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.faults import CellError
from wmelm_core.preprocessing.columns.names import find_column
from wmelm_core.preprocessing.columns.table import Column, as_table
from wmelm_core.stored import Ints


def group_column(X: Any, groups: Any) -> str | None:
    """The column of X that `groups` names, if it is a name."""
    return find_column(groups, as_table(X).names) if isinstance(groups, str) else None


def read_groups(X: Any, groups: Any, used: np.ndarray) -> Ints:
    """A code for each row's label. Only the `used` rows need one.

    A code depends on the label alone, so it is the same in another chunk or a later update.
    """
    if name := group_column(X, groups):
        table = as_table(X)
        column = table.column(table.names.index(name))
    else:
        name, column = "groups", read_labels(groups, len(used))
    distinct, places = _distinct(column)
    texts = [_text(label) for label in distinct]
    unlabelled = np.array([not text for text in texts], bool)[places]
    for row in np.flatnonzero(unlabelled & used)[:1].tolist():
        fault = "is no group label. Give every row one; a row that stands alone needs its own."
        raise CellError(row, name, distinct[places[row]], fault, "invalid_groups")
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<i8")[places]


def read_labels(groups: Any, n_rows: int) -> Column:
    """Labels that were given beside X, as a column."""
    if hasattr(groups, "__array__") and not hasattr(groups, "iloc"):
        groups = np.asarray(groups)
    if isinstance(groups, np.ndarray) and groups.ndim == 1:
        groups = {"groups": groups}  # as a table's column, long integers stay exact
    if not hasattr(groups, "__len__") or getattr(groups, "ndim", 1) == 0:
        raise _bad(f"is {groups!r:.40}; give a label for each row, or the name of a column")
    table = as_table(list(groups) if isinstance(groups, range) else groups, "groups")
    if len(table.names) != 1:
        raise _bad(f"has {len(table.names)} columns; join them into one label for each row")
    if table.n_rows != n_rows:
        raise _bad(f"has {table.n_rows} labels; give one for each of the {n_rows} rows")
    return table.column(0, "groups")


def _distinct(column: Column) -> tuple[list[Any], Ints]:
    """The distinct labels, and each row's place among them."""
    if isinstance(column, np.ndarray):
        numbers, places = np.unique(column, return_inverse=True)
        return numbers.tolist(), places
    if column.dtype.is_nested():
        raise _bad("holds lists; give a single label for each row")
    column = column if column.dtype.is_numeric() else column.cast(str)
    ranks = column.rank("dense").fill_null(0).to_numpy()
    _, first, places = np.unique(ranks, return_index=True, return_inverse=True)
    return column.gather(first).to_list(), places


def _text(label: Any) -> str:
    """The same for 7, 7.0 and "7", and empty for a missing label."""
    if label is None or label != label:
        return ""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label).strip()


def _bad(fault: str) -> InputError:
    return InputError(f"groups {fault}.", "invalid_groups")
