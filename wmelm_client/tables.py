"""Arrays, data frames and lists as the NumPy arrays that travel to the service.

Frames are recognised by their methods, so neither pandas nor Polars need be installed. Nothing is
validated here: data with no binary form travels as JSON, and the service reports any fault in it.

Import this module inside functions: the command line sends only files, and NumPy would add a third
to its start-up.
"""

import io
import json
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

LONGEST_BINARY_TEXT = 64  # NumPy pads every cell to the longest, so long text is smaller as JSON


def as_array(data: Any) -> NDArray[Any]:
    """Named columns become a structured array. Only an array with no objects can go as binary."""
    if isinstance(data, Mapping):
        return _structured(list(data), list(data.values()))
    if names := column_names(data):
        return _structured(names, [data[name] for name in data.columns])
    array = _plain(data)
    return _column(array) if array.ndim < 2 and not array.dtype.names else array


def training_arrays(X: Any, y: Any, weights: Any) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    """The arrays for /train, and fields for what arrays cannot hold, such as column names."""
    X = as_frame(X)
    arrays, names = {"X": as_array(X)}, column_names(as_frame(y))
    if y is not None:
        arrays["y"] = as_array(_plain(y) if column_names(y) else y)
    if weights is not None:
        arrays["sample_weight"] = as_array(weights)
    return arrays, {"target_names": names, "categorical": _labelled(X) or None}


def require_aligned(**arguments: Any) -> None:
    """Rows travel by position, so refuse pandas indexes that would pair them otherwise."""
    given = [
        (name, part.index)
        for name, data in arguments.items()
        for part in (data.values() if isinstance(data, Mapping) else [data])
        if hasattr(part, "iloc")
    ]
    for (first, one), (second, other) in pairwise(given):
        if not one.equals(other) and Counter(one) == Counter(other):
            raise ValueError(
                f"{first} and {second} have the same index in different orders. Put them in one "
                "order with .loc, or pair the rows by position with .to_numpy()."
            )


def label_array(labels: Any) -> NDArray[Any]:
    """One label for each row, whatever the column that holds them is called."""
    return as_array(_plain(labels))


def as_frame(data: Any) -> Any:
    """A lazy frame is collected, a named series becomes a frame, and named tuples become dicts."""
    if isinstance(data, list | tuple) and data and hasattr(data[0], "_asdict"):
        return [row._asdict() for row in data]
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):
        return data.collect()
    return data.to_frame() if hasattr(data, "to_frame") and getattr(data, "name", None) else data


def _labelled(data: Any) -> list[str]:
    """The columns that a frame declares categorical. Their cells may look like numbers."""
    if not (names := column_names(data)):
        return []
    kinds = zip(names, map(str, data.dtypes), strict=True)
    return [name for name, kind in kinds if kind.lower().startswith(("categor", "enum"))]


def column_names(data: Any) -> list[str] | None:
    """A frame's column names, unless they are only pandas's default 0, 1, 2..."""
    names = list(getattr(data, "columns", ()))
    return None if names == list(range(len(names))) else [str(name) for name in names]


def as_npy(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def as_npz(arrays: dict[str, NDArray[Any]]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]  # NumPy 1 has no allow_pickle
    return buffer.getvalue()


def as_json(value: Any) -> Any:
    """Plain lists and dicts, with None for what is missing."""
    if type(value) is str:
        return value
    if isinstance(value, np.ndarray) and (names := value.dtype.names):
        return {name: as_json(value[name]) for name in names}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        return np.ma.masked_array(value, value != value).tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = (value.astype("datetime64[us]") if value.dtype.kind == "M" else value).tolist()
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if _is_missing(value):
        return None
    if zone := getattr(getattr(value, "tzinfo", None), "key", None):
        return f"{value}[{zone}]"  # as in RFC 9557
    return value if isinstance(value, str | int | float) else str(value)


def json_body(document: dict[str, Any]) -> dict[str, Any]:
    """httpx's arguments for a JSON body. Infinities are left for the service to point out."""
    given = {key: value for key, value in as_json(document).items() if value is not None}
    content = json.dumps(given).encode()
    return {"content": content, "headers": {"Content-Type": "application/json"}}


def _plain(data: Any) -> NDArray[Any]:
    if isinstance(data, np.ma.MaskedArray):
        data = data.tolist()
    if getattr(getattr(data, "dtype", None), "time_zone", None):  # NumPy would drop Polars' zone
        data = data.to_list()
    if hasattr(data, "toarray"):  # a sparse matrix
        data = data.toarray()
    if hasattr(data, "__array__"):
        return np.asarray(data)
    # As objects first: NumPy would turn the numbers in mixed rows into text, and True into 1.
    cells = np.asarray(data, dtype=object)
    kinds = set(map(type, cells.flat))
    if all(issubclass(kind, Real) and kind is not bool for kind in kinds):
        return np.asarray(data)
    return cells


def _structured(names: list[Any], values: list[Any]) -> NDArray[Any]:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"Two columns are named {twice!r}. Rename or drop one.")
    columns = {str(name): _column(value) for name, value in zip(names, values, strict=True)}
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns differ in length: {lengths}.")
    dtype = [(name, column.dtype) for name, column in columns.items()]
    table = np.empty(max(lengths.values(), default=0), dtype)
    for name, column in columns.items():
        table[name] = column
    return table


def _column(values: Any) -> NDArray[Any]:
    """One column. Text becomes fixed-width, with "" for what is missing."""
    column = np.atleast_1d(_plain(values))
    if column.dtype.kind not in "OT" or column.ndim > 1:
        return column
    cells = column.tolist()
    if not all(issubclass(kind, str) for kind in set(map(type, cells))):
        cells = as_json(cells)
        if not all(isinstance(cell, str | None) for cell in cells):
            return column
        cells = [cell or "" for cell in cells]
    short = max(map(len, cells), default=0) <= LONGEST_BINARY_TEXT
    return np.array(cells, dtype=str) if short else column.astype(object)


def _is_missing(cell: Any) -> bool:
    """None, NaN, NaT, or pandas's NA, whose comparisons give NA again."""
    return cell is None or (cell == cell) is not True
