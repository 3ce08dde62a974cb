"""One view of arrays, lists and frames: names, and a column at a time."""

import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.faults import quote
from wmelm_core.stored import Floats

if TYPE_CHECKING:
    import polars as pl

# Plain numbers, NaN where missing, or a series of anything else.
Column: TypeAlias = "Floats | pl.Series"


@dataclass(frozen=True)
class Table:
    """`values(i)` is column i as given. A column is checked only when it is used."""

    names: Sequence[str]
    named: bool
    n_rows: int
    values: Callable[[int], Any]
    array: Floats | None = None  # all of it, if it came as an array of numbers
    flat: bool = False  # it came as one list of values

    def column(self, place: int, name: str | None = None) -> Column:
        """The column as numbers or a series. Errors call it `name`, if that is given."""
        values = self.values(place)
        dtype = getattr(values, "dtype", None)
        if isinstance(dtype, np.dtype) and dtype.kind == "f" and values.ndim == 1:
            return np.asarray(values, dtype=np.float64)
        if type(values) is list and set(map(type, values)) <= {float, type(None)}:
            return np.array(values, dtype=np.float64)
        from wmelm_core.preprocessing.columns.cells.objects import to_series

        return to_series(name or self.names[place], values)


def as_table(data: Any, label: str = "X") -> Table:
    """`data` is a pandas or Polars frame or series, a mapping of columns, or rows."""
    library = type(data).__module__.partition(".")[0] if not _is_pandas(data) else "pandas"
    if library == "scipy":
        raise InputError(f"Sparse input is not supported. Pass {label}.toarray().", "invalid_shape")
    if library == "polars":
        return _from_polars(data, label)
    if library == "pandas":
        return _from_pandas(data, label)
    if isinstance(data, Mapping):
        return _from_mapping(data, label)
    if isinstance(data, list | tuple):
        return _from_rows(data, label)
    return _from_array(data if isinstance(data, np.ndarray) else np.asarray(data), label)


def _is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def _numbered(label: str, width: int, flat: bool = False) -> list[str]:
    return [label] if flat and label != "X" else [f"{label.lower()}{i}" for i in range(width)]


def _from_array(array: np.ndarray, label: str) -> Table:
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Give real and imaginary parts as columns.")
    if array.dtype.names and array.ndim == 1:
        return _from_mapping({name: array[name] for name in array.dtype.names}, label)
    if array.ndim not in (1, 2):
        message = f"{label} must be rows of values, but it has {array.ndim} dimensions."
        raise InputError(message, "invalid_shape")
    flat = array.ndim == 1
    grid = array[:, None] if flat else array
    names = _numbered(label, grid.shape[1], flat)
    if grid.dtype.kind in "biuf":
        numbers = grid.astype(np.float64, copy=False)
        numbers = numbers.filled(np.nan) if np.ma.isMaskedArray(numbers) else np.asarray(numbers)
        return Table(names, False, len(grid), lambda i: numbers[:, i], numbers, flat)
    return Table(names, False, len(grid), lambda i: grid[:, i], None, flat)


def _from_rows(rows: Sequence[Any], label: str) -> Table:
    nested = (list, tuple, np.ndarray)
    if rows and hasattr(rows[0], "_asdict"):
        rows = [row._asdict() if hasattr(row, "_asdict") else row for row in rows]
    if rows and isinstance(rows[0], Mapping):
        return _from_records(rows, label)
    if not rows or not isinstance(rows[0], nested):
        names = _numbered(label, 1, flat=True)
        return Table(names, False, len(rows), lambda _: rows, flat=True)
    width = len(rows[0])
    for i, row in enumerate(rows):
        if not isinstance(row, nested) or len(row) != width:
            found = f"has {len(row)}" if isinstance(row, nested) else f"is just {quote(row)}"
            raise InputError(
                f"Row 0 of {label} has {width} values, but row {i} {found}. Give every row a "
                "value for each column, with null for one that is missing.",
                "ragged_rows",
            )
    names = _numbered(label, width)
    return Table(names, False, len(rows), lambda i: [row[i] for row in rows])


def _from_records(rows: Sequence[Any], label: str) -> Table:
    from wmelm_core.preprocessing.columns.records import columns_of_records

    names, values = columns_of_records(rows, label)
    return Table(names, True, len(rows), values)


def _from_mapping(columns: Mapping[Any, Any], label: str) -> Table:
    names = [str(name) for name in columns]
    values = [
        value if hasattr(value, "__len__") and not isinstance(value, str) else [value]
        for value in columns.values()
    ]
    for name, value in zip(names, values, strict=True):
        if len(value) != len(values[0]):
            raise InputError(
                f"In {label}, column {quote(names[0])} has {len(values[0])} values, but column "
                f"{quote(name)} has {len(value)}. Give each column a value for every row.",
                "ragged_rows",
            )
    n_rows = len(values[0]) if values else 0
    return Table(names, True, n_rows, values.__getitem__)


def _from_polars(data: Any, label: str) -> Table:
    if hasattr(data, "collect"):
        data = data.collect()
    if hasattr(data, "columns"):
        return Table(data.columns, True, data.height, data.to_series)
    names = [data.name] if data.name else _numbered(label, 1, flat=True)
    return Table(names, bool(data.name), len(data), lambda _: data, flat=label != "X")


def _from_pandas(data: Any, label: str) -> Table:
    flat = data.ndim == 1 and label != "X"
    frame = data.to_frame() if data.ndim == 1 else data
    labels = list(frame.columns)
    named = labels != list(range(len(labels)))
    names = [str(name) for name in labels] if named else _numbered(label, len(labels), flat)
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        message = f"{label} has more than one column called {quote(twice)}. Rename all but one."
        raise InputError(message, "ambiguous_column")
    return Table(names, named, len(frame), lambda i: frame.iloc[:, i], flat=flat)
