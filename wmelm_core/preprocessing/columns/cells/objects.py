"""Python, NumPy and pandas values as one Polars series."""

import datetime as dt
from decimal import Decimal
from enum import Enum
from numbers import Integral, Real
from pathlib import PurePath
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl

from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.cells.offsets import in_zone, with_offsets
from wmelm_core.preprocessing.columns.faults import CellError, not_a_cell, not_finite

NOTHING = ("NoneType", "NAType", "NaTType")  # by name, since pandas may not be installed


def to_series(name: str, values: Any) -> pl.Series:
    """A column of one type keeps it. A mixed one becomes text, typed later as a file's is."""
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "iloc"):
        if values.dtype == "category":
            levels = _from_objects(name, list(values.cat.categories)).cast(pl.String)
            codes = pl.Series(values.cat.codes.to_numpy()).replace(-1, None)
            return levels.gather(codes).cast(pl.Categorical)
        if getattr(values.dtype, "tz", None) is not None:
            return _with_zone(name, values)
        native = isinstance(values.dtype, np.dtype) and values.dtype.kind != "O"
        values = values.to_numpy() if native else values.to_numpy(object, na_value=None)
    if isinstance(values, np.ndarray):
        if values.dtype.kind == "c":
            raise InputError(f"Complex data not supported: column {name!r}. Split it in two.")
        if values.ndim == 1 and values.dtype.kind in "biu":
            return pl.Series(name, np.ascontiguousarray(values))
        if values.ndim == 1 and values.dtype.kind in "mM":
            return pl.Series(name, values.astype(f"{values.dtype.kind}8[us]"))
        values = values.tolist()
    return _from_objects(name, list(values))


def _with_zone(name: str, values: Any) -> pl.Series:
    """A pandas column of dates in a time zone."""
    universal, local = values.dt.tz_convert(None), values.dt.tz_localize(None)
    moments, zone = to_series(name, universal), values.dtype.tz
    if key := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return in_zone(moments, key)
    offsets = (local - universal).dt.total_seconds().to_numpy()
    return with_offsets(moments, offsets) if np.nansum(abs(offsets)) else in_zone(moments, "UTC")


def _from_objects(name: str, values: list[Any]) -> pl.Series:
    types = set(map(type, values)) - {type(None)}
    if not types:
        return pl.Series(name, values, dtype=pl.Float64)
    if types == {int}:
        series = pl.Series(name, values, pl.Int64, strict=False)
        if series.null_count() == values.count(None):
            return series
    if types == {bool}:
        return pl.Series(name, values, dtype=pl.Boolean)
    if types <= {int, float, bool} and bool in types:
        row = next(row for row, value in enumerate(values) if type(value) is bool)
        fault = "is a boolean among numbers. Write it as a number, or as null if it is missing."
        raise CellError(row, name, values[row], fault, "not_a_number")
    if types <= {int, float}:
        try:
            return pl.Series(name, np.array(values, dtype=np.float64))
        except OverflowError:
            row = max(range(len(values)), key=lambda i: abs(values[i] or 0))
            raise not_finite(row, name, float("inf")) from None
    if types == {str}:
        try:
            return pl.Series(name, values, dtype=pl.String)
        except (UnicodeError, TypeError):
            pass  # half of a surrogate pair, which `_plain` escapes
    plain = [_plain(row, name, value) for row, value in enumerate(values)]
    types = set(map(type, plain)) - {type(None)}
    if types <= {int, float, bool}:
        return _from_objects(name, plain)
    return pl.Series(name, [None if value is None else str(value) for value in plain], pl.String)


def _plain(row: int, name: str, value: Any) -> str | float | bool | None:
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if type(value).__name__ in NOTHING:
        return None
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real | Decimal):
        return None if value != value else float(value)
    if isinstance(value, dt.date | dt.time):
        zone = getattr(getattr(value, "tzinfo", None), "key", None)
        return value.isoformat() + (f"[{zone}]" if zone and isinstance(value, dt.date) else "")
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if isinstance(value, UUID | PurePath | Enum) or type(value).__name__ == "Interval":
        return str(value)
    if type(value).__name__ == "Period":
        return value.start_time.isoformat()
    raise not_a_cell(row, name, value)
