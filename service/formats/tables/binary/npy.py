"""NumPy's .npy files. Arrays of objects are refused, so nothing is ever unpickled."""

import io
import math
import warnings
from collections.abc import Generator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.lib import format as npy

from service.formats.tables.context import Cells, Context, chunk_rows, reading
from service.formats.tables.options import Limits, check_size
from service.formats.tables.source import Source
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.cells.objects import to_series

HEADER_READERS = {1: npy.read_array_header_1_0, 2: npy.read_array_header_2_0}
HEADER_BYTES = 1 << 20  # room for the names of ten thousand fields
PLAIN_TYPES = ("<f4", "<f8", "<i4", "<i8")


def _read_header(stream: Any) -> tuple[int, tuple[int, ...], bool, np.dtype]:
    """The format's version, and the array's shape, whether it is in Fortran order, and its type."""
    with reading("a .npy array"), warnings.catch_warnings(action="ignore"):  # about Python 2
        major, _ = npy.read_magic(stream)
        return major, *HEADER_READERS[min(major, 2)](stream, max_header_size=HEADER_BYTES)


@lru_cache(maxsize=256)  # a client sends the same header with request after request
def _plain_header(header: bytes) -> tuple[tuple[int, ...], np.dtype] | None:
    try:
        _, shape, by_column, dtype = _read_header(io.BytesIO(header))
    except InputError:
        return None
    is_rows = len(shape) in (1, 2) and min(shape) > 0 and math.prod(shape[1:]) <= Limits.max_columns
    return (shape, dtype) if is_rows and not by_column and dtype.str in PLAIN_TYPES else None


def plain_array(data: bytes | Path) -> np.ndarray | None:
    """A view of `data` if it is an npy file of plain numbers, which need no table reader."""
    if not (isinstance(data, bytes) and data.startswith(npy.magic(1, 0))):
        return None
    end = 10 + int.from_bytes(data[8:10], "little")  # the header's length follows the magic
    if not (header := _plain_header(data[:end])):
        return None
    shape, dtype = header
    if len(data) - end != math.prod(shape) * dtype.itemsize:
        return None
    return np.frombuffer(data, dtype, offset=end).reshape(shape)


def read_npy(source: Source, context: Context) -> Cells:
    context.notes["format"] = "npy"
    major, shape, by_column, dtype = _read_header(source)
    # Version 3 differs from 2 only in having its field names in UTF-8.
    names = [
        name.encode("latin-1").decode(errors="replace") if major > 2 else name
        for name in dtype.names or ()
    ]
    kinds = {dtype[name].kind for name in dtype.names} if dtype.names else {dtype.kind}
    if (
        len(shape) not in ((1,) if names else (1, 2))
        or min(shape) < 0
        or not kinds <= set("biufUSMm")
    ):
        raise InputError(
            f"The array has shape {shape} and type {str(dtype)[:200]}. Send one or two dimensions "
            "of real numbers, or a structured array of numbers, text and dates.",
            "unsupported_format",
        )
    width = len(names) or math.prod(shape[1:])
    context.limits.check_shape(shape[0], width)
    if not width or not dtype.itemsize:
        raise InputError("The array has no columns.", "empty_file")
    limit = context.limits.max_memory_bytes if by_column else context.max_bytes
    check_size(math.prod(shape) * dtype.itemsize, limit)

    def chunks() -> Generator[pl.DataFrame]:
        row_bytes = math.prod(shape[1:]) * dtype.itemsize
        in_one = by_column or context.whole
        step = max(shape[0], 1) if in_one else chunk_rows(max(width, row_bytes // 8))
        for start in range(0, max(shape[0], 1), step):
            part = (min(step, shape[0] - start), *shape[1:])
            data = source.read(size := part[0] * row_bytes)
            with reading("a .npy array"):
                if len(data) < size:
                    raise ValueError(f"it should have {shape[0]:,} rows")
            array = np.frombuffer(data, dtype).reshape(part, order="F" if by_column else "C")
            columns = (
                [array[name] for name in dtype.names] if dtype.names else array.reshape(-1, width).T
            )
            yield pl.DataFrame([_series(str(i), column) for i, column in enumerate(columns)])

    return Cells(names or None, chunks())


def _series(name: str, column: np.ndarray) -> pl.Series:
    if column.dtype.kind == "f":
        return pl.Series(name, column.astype(np.float64))
    return to_series(name, column.astype(column.dtype.newbyteorder("=")))
