"""Arrow's many column types as Polars numbers, dates, times, booleans, text or categories."""

import json

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import types

from wmelm_core.preprocessing.columns.cells.dates import MONTHS
from wmelm_core.preprocessing.columns.cells.objects import to_series as from_objects
from wmelm_core.preprocessing.columns.cells.offsets import in_zone

WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
# NumPy's units for the pandas frequencies that it spells differently.
UNITS = {"H": "h", "T": "m", "min": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def is_flat(dtype: pa.DataType) -> bool:
    """Whether a column of this type holds one value a row."""
    if types.is_dictionary(dtype) or types.is_run_end_encoded(dtype):
        return is_flat(dtype.value_type)
    dtype = getattr(dtype, "storage_type", dtype)
    return not (types.is_nested(dtype) or types.is_interval(dtype))


def to_series(array: pa.Array, field: pa.Field) -> pl.Series:
    """`field` is the column as the file declares it. Repeated text is shared, not copied."""
    array.validate(full=True)  # Polars trusts the offsets and the UTF-8 that it is given
    if types.is_run_end_encoded(array.type):
        rows = np.arange(len(array)) + array.offset
        runs = np.searchsorted(array.run_ends.to_numpy(), rows, side="right")
        return to_series(array.values, field).gather(runs)
    if types.is_dictionary(array.type):
        values = to_series(array.dictionary, field)
        if types.is_dictionary(field.type) and values.dtype == pl.String:
            values = values.cast(pl.Categorical)
        return values.gather(pl.Series(array.indices))
    if frequency := _period_frequency(field):
        ordinals = pl.Series(getattr(array, "storage", array))
        starts = _period_starts(ordinals.fill_null(0).to_numpy(), frequency)
        return pl.Series(starts.astype("M8[us]")).set(ordinals.is_null(), None)
    if isinstance(array.type, pa.UuidType):
        return from_objects("", array.to_pylist()).cast(pl.String)
    array = getattr(array, "storage", array)
    if types.is_decimal(array.type):
        return pl.Series(array.cast(pa.string())).cast(pl.Float64)  # by text, to round correctly
    if types.is_timestamp(array.type) and array.type.tz:
        return in_zone(pl.Series(array.cast(pa.timestamp(array.type.unit))), array.type.tz)
    series = pl.Series(array.cast(pa.float32()) if types.is_float16(array.type) else array)
    if series.dtype != pl.Binary:
        return series
    try:
        return series.cast(pl.String)
    except pl.exceptions.ComputeError:
        return series.bin.encode("hex")


def _period_frequency(field: pa.Field) -> str | None:
    """Such as "M" or "Q-DEC". The type is an extension only once pandas has registered it."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return field.type.freq
    metadata = field.metadata or {}
    is_period = metadata.get(b"ARROW:extension:name") == b"pandas.period"
    return json.loads(metadata[b"ARROW:extension:metadata"])["freq"] if is_period else None


def _period_starts(ordinals: np.ndarray, frequency: str) -> np.ndarray:
    """When each period begins. pandas counts periods from 1970, and names them by their end."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    if unit in ("Y", "A", "Q"):
        months = ordinals * (3 if unit == "Q" else 12) + MONTHS.index(end.lower()) - 11
        return months.astype("M8[M]")
    if unit == "W":
        return (ordinals * 7 + WEEKDAYS.index(end.lower()) - 10).astype("M8[D]")
    if unit == "B":
        return np.busday_offset(np.array(0, "M8[D]"), ordinals)
    return ordinals.astype(f"M8[{UNITS.get(unit, unit)}]")
