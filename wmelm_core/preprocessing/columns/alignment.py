"""Rows are paired by position, so pandas indexes that would pair them otherwise are refused."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.faults import quote


def require_aligned(**arguments: Any) -> None:
    """Raise if two of the arguments, or of their columns, have one index in different orders."""
    parts: dict[str, Any] = {}
    for name, data in arguments.items():
        columns = data.items() if isinstance(data, Mapping) else ()
        parts |= {name: data} | {f"{name}[{quote(key)}]": column for key, column in columns}
    indexed = [(name, data.index) for name, data in parts.items() if hasattr(data, "iloc")]
    for (first, index), (second, other) in pairwise(indexed):
        if len(index) != len(other) or index.nlevels != other.nlevels or index.equals(other):
            continue
        if index.isin(other).all() and other.isin(index).all():
            raise InputError(
                f"{first} and {second} have the same index in different orders. To pair the rows "
                f"by index, pass {second}.loc[{first}.index]. To pair them by position, pass "
                f"{second}.to_numpy().",
                "misaligned_index",
            )
