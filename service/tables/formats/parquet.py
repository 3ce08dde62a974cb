"""Parquet files."""

import io
from collections.abc import Generator
from pathlib import Path
from typing import IO, Any

import polars as pl

from service.tables.context import Cells, Context, chunk_rows, reading
from service.tables.options import check_size
from service.tables.source import as_stream
from wmelm_core.columns.names import listed

# Field numbers from the format's parquet.thrift: in the footer, a row group, a column chunk, its
# details, and a page's header.
ROW_GROUPS = 4
COLUMNS, ROWS = 1, 3
DETAILS = 3
PACKED, FIRST_PAGE, DICTIONARY_PAGE = 7, 9, 11
PAGE_UNPACKED, PAGE_PACKED, PAGE_KINDS = 2, 3, (5, 7, 8)


def read_parquet(data: bytes | Path, context: Context) -> Cells:
    context.notes["format"] = "parquet"
    with reading("Parquet"):
        groups = _row_groups(data)
        file = pl.scan_parquet(data, glob=False, hive_partitioning=False)
        types = file.collect_schema()
    names = flat_columns(types, context)
    context.limits.check_shape(sum(rows for rows, _ in groups), len(names))
    sizes = [max(size, 8 * rows * len(names)) for rows, size in groups]
    check_size(sum(sizes), context.max_bytes)
    check_size(max(sizes, default=0), context.limits.max_memory_bytes, "A row group")
    file = file.select(pl.selectors.by_index([types.names().index(name) for name in names]))

    def chunks() -> Generator[pl.DataFrame]:
        """Whole row groups at a time, so that none is decoded twice and none is read ahead."""
        step, start, stop = chunk_rows(len(names)), 0, 0
        with reading("Parquet"):
            for i, (rows, _) in enumerate(groups or [(0, 0)], 1):
                stop += rows
                if i >= len(groups) or (stop - start >= step and not context.whole):
                    yield file.slice(start, stop - start).collect()
                    start = stop

    return Cells(names, chunks())


def flat_columns(types: pl.Schema, context: Context) -> list[str]:
    """The columns that hold one value a row."""
    nested = [name for name, dtype in types.items() if dtype.is_nested()]
    if nested:
        context.remark(f"Left out {listed(nested)}, whose cells are lists or records.")
    return [name for name, dtype in types.items() if not dtype.is_nested()]


def _row_groups(data: bytes | Path) -> list[tuple[int, int]]:
    """The rows and unpacked bytes of each group, which Polars does not tell before unpacking."""
    with as_stream(data) as stream:
        stream.seek(-8, io.SEEK_END)
        length, mark = int.from_bytes(stream.read(4), "little"), stream.read(4)
        if mark != b"PAR1":
            raise ValueError("it has no footer")
        stream.seek(-8 - length, io.SEEK_END)
        footer = _thrift(io.BytesIO(stream.read(length)), 12)
        return [
            (_count(group[ROWS]), sum(_unpacked(stream, part[DETAILS]) for part in group[COLUMNS]))
            for group in footer[ROW_GROUPS]
        ]


def _unpacked(stream: IO[bytes], details: dict[int, Any]) -> int:
    """The bytes in one column's pages, by their own headers."""
    start = details.get(DICTIONARY_PAGE) or details[FIRST_PAGE]
    end, size = stream.seek(start) + details[PACKED], 0
    while stream.tell() < end:
        page = _thrift(stream, 12)
        counts = [n for kind in PAGE_KINDS for n in page.get(kind, {}).values() if type(n) is int]
        size += max(map(_count, [page[PAGE_UNPACKED], *counts]))
        stream.seek(_count(page[PAGE_PACKED]), io.SEEK_CUR)
    return size


def _count(number: int) -> int:
    """Given a negative count, Polars would ask for exabytes, and that ends the process."""
    if number < 0:
        raise ValueError("a count is negative")
    return number


def _thrift(stream: IO[bytes], kind: int) -> Any:
    """One value in Thrift's compact protocol. A struct comes as a dict by field number."""
    if kind in (4, 5, 6):
        number = _varint(stream)
        return (number >> 1) ^ -(number & 1)
    if kind == 12:
        fields, field = {}, 0
        while head := stream.read(1)[0]:
            field = field + (head >> 4) if head >> 4 else _thrift(stream, 4)
            fields[field] = head & 15 == 1 if head & 15 < 3 else _thrift(stream, head & 15)
        return fields
    if kind in (9, 10):
        head = stream.read(1)[0]
        length = _varint(stream) if head >> 4 == 15 else head >> 4
        return [_thrift(stream, head & 15) for _ in range(length)]
    size = _varint(stream) if kind == 8 else {1: 1, 2: 1, 3: 1, 7: 8}[kind]
    if len(stream.read(size)) < size:
        raise ValueError("its footer ends early")
    return None


def _varint(stream: IO[bytes]) -> int:
    number = 0
    for shift in range(0, 63, 7):
        byte = stream.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            break
    return number
