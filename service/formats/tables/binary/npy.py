"""NumPy's .npy files. Arrays of objects are refused, so nothing is ever unpickled."""

import math
import warnings
from collections.abc import Generator

import numpy as np
import polars as pl
from numpy.lib import format as npy

from service.formats.tables.context import Cells, Context, chunk_rows, reading
from service.formats.tables.options import check_size
from service.formats.tables.source import Source
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.cells.objects import to_series

HEADER_READERS = {1: npy.read_array_header_1_0, 2: npy.read_array_header_2_0}
HEADER_BYTES = 1 << 20  # room for the names of ten thousand fields


def read_npy(source: Source, context: Context) -> Cells:
    context.notes["format"] = "npy"
    with reading("a .npy array"):
        major, _ = npy.read_magic(source)
        with warnings.catch_warnings(action="ignore"):  # NumPy warns of files from Python 2
            read_header = HEADER_READERS[min(major, 2)]
            shape, by_column, dtype = read_header(source, max_header_size=HEADER_BYTES)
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
