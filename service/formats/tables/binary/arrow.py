"""Parquet and Arrow IPC files, read with pyarrow in record batches of bounded size."""

import io
import json
from collections.abc import Generator, Iterable
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from service.formats.tables.binary.arrow_types import is_flat, to_series
from service.formats.tables.binary.parquet_pages import (
    DELTA_LENGTH,
    DELTA_PREFIX,
    DICTIONARY,
    Pages,
    pages_of,
)
from service.formats.tables.context import Cells, Context, chunk_rows, no_rows, reading
from service.formats.tables.options import check_size
from service.formats.tables.source import as_stream, check_ratio, size_of

FRAME_MAGIC = (0xFD2FB528, 0x184D2204)  # the first four bytes of a zstd and of an LZ4 frame
SCAN_WORDS = 1 << 17  # searched for frames at a time, so that the work stays in the cache
FEWEST_ROWS = 16  # in a batch; fewer would make a large file very slow to read


def read_parquet(data: bytes | Path, context: Context) -> Cells:
    context.notes["format"] = "parquet"
    with reading("Parquet"), as_stream(data) as stream:
        file = pq.ParquetFile(stream)
        metadata, schema = file.metadata, file.schema_arrow
        fields = [schema.field(i) for i in _flat_columns(schema, context)]
        leaves = [
            i
            for i, path in enumerate(file.reader.column_paths)
            if len(path) == 1 and not file.schema.column(i).max_repetition_level
        ]
        groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
        n_rows = sum(group.num_rows for group in groups)
        context.limits.check_shape(n_rows, len(fields))
        columns = [{i: group.column(i) for i in leaves} for group in groups]
        if sum(c.total_compressed_size for each in columns for c in each.values()) > size_of(data):
            raise ValueError("its columns overlap")
        pages = [{i: pages_of(column, stream) for i, column in each.items()} for each in columns]
        sizes = [sum(column.size for column in each.values()) for each in pages]
        check_size(max(sum(sizes), 8 * n_rows * len(fields)), context.max_bytes)
        check_size(max(sizes, default=0), context.limits.max_memory_bytes, "A row group")
        indexes = _range_indexes(metadata, schema.names, n_rows)

    def batches() -> Generator[pa.RecordBatch]:
        with as_stream(data) as stream:
            for number, group in enumerate(groups):
                encoded, row_bytes = _text_layout(pages[number], group.num_rows, file.schema)
                most = max(context.limits.max_memory_bytes // 8 // row_bytes, FEWEST_ROWS)
                reader = pq.ParquetFile(stream, metadata=metadata, read_dictionary=encoded).reader
                yield from reader.iter_batches(min(most, chunk_rows(len(leaves))), [number], leaves)

    def chunks() -> Generator[pl.DataFrame]:
        start = 0
        for frame in _frames(batches(), fields, "Parquet"):
            for place, (name, index) in enumerate(indexes.items()):
                frame.insert_column(place, pl.Series(f"_{name}", index[start:][: frame.height]))
            start += frame.height
            yield frame

    return Cells([*indexes, *(field.name for field in fields)], chunks())


def _text_layout(
    pages: dict[int, Pages], n_rows: int, schema: pq.ParquetSchema
) -> tuple[list[int], int]:
    """The text columns to keep dictionary-encoded, and the bytes to allow for each decoded row.

    Both keep a value that the file stores once from being copied into every row of a large batch.
    """
    encoded, row_bytes = [], 1
    for i, (size, encodings) in pages.items():
        row_bytes += max(schema.column(i).length, 8)
        if schema.column(i).physical_type == "BYTE_ARRAY":
            if encodings & DICTIONARY and not encodings & {DELTA_LENGTH, DELTA_PREFIX}:
                encoded.append(i)
            elif encodings & DICTIONARY or DELTA_PREFIX in encodings:
                row_bytes += size  # any row may repeat all of it
            else:
                row_bytes += size // max(n_rows, 1)
    return encoded, row_bytes


def _range_indexes(metadata: pq.FileMetaData, names: list[str], n_rows: int) -> dict[str, range]:
    """pandas saves an evenly spaced index, such as years, as a range in the metadata."""
    pandas = json.loads((metadata.metadata or {}).get(b"pandas", "{}"))
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in pandas.get("index_columns", [])
        if isinstance(index, dict) and index["name"] not in (None, *names)
    }
    return {name: index for name, index in ranges.items() if len(index) == n_rows}


def read_arrow(data: bytes | Path, context: Context) -> Cells:
    context.notes["format"] = "arrow"
    limit = context.limits.max_memory_bytes
    with reading("Arrow"), _open(data) as stream:
        schema = _open_ipc(_SizeChecked(stream, limit)).schema
        places = _flat_columns(schema, context)

    def batches() -> Generator[pa.RecordBatch]:
        with _open(data) as stream:
            reader = _open_ipc(checked := _SizeChecked(stream, limit))
            if isinstance(reader, pa.ipc.RecordBatchFileReader):
                reader = map(reader.get_batch, range(reader.num_record_batches))
            for batch in reader:
                checked.unpacked = 0
                batch.validate()
                check_size(batch.get_total_buffer_size(), limit, "A batch")
                yield batch.select(places)

    fields = [schema.field(i) for i in places]
    return Cells([field.name for field in fields], _frames(batches(), fields, "Arrow"))


class _SizeChecked(io.RawIOBase):
    """A stream that refuses to hand pyarrow a batch which would decompress past the limits.

    pyarrow does not report that size beforehand. In the file it stands as 8 bytes in front of each
    compressed buffer, and buffers are aligned to 8 bytes.
    """

    def __init__(self, stream: pa.NativeFile, limit: int) -> None:
        self.stream, self.limit, self.unpacked = stream, limit, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self.stream.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        return self.read_buffer(size).to_pybytes()

    def read_buffer(self, size: int) -> pa.Buffer:
        """pyarrow prefers this to `read`, and it copies nothing from an upload in memory."""
        check_size(size, self.limit, "A batch")
        data = self.stream.read_buffer(size)
        words = np.frombuffer(data, "<i8", len(data) // 8)
        for at in range(0, len(words), SCAN_WORDS):
            starts = words[at + 1 : at + 1 + SCAN_WORDS].astype("<u4")
            found = np.flatnonzero((starts == FRAME_MAGIC[0]) | (starts == FRAME_MAGIC[1]))
            self.unpacked += sum(n for n in words[at + found].tolist() if 0 < n < 1 << 48)
        check_size(self.unpacked, self.limit, "A batch")
        check_ratio(self.unpacked, self.stream.size())
        return data


def _open(data: bytes | Path) -> pa.NativeFile:
    return pa.OSFile(str(data)) if isinstance(data, Path) else pa.BufferReader(data)


def _open_ipc(stream: _SizeChecked) -> pa.ipc.RecordBatchFileReader | pa.RecordBatchReader:
    is_file = stream.read(6) == b"ARROW1"
    stream.seek(0)
    return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(pa.PythonFile(stream, "r"))


def _flat_columns(schema: pa.Schema, context: Context) -> list[int]:
    """The positions of the columns that hold one value a row. The others get a remark."""
    places = [i for i, field in enumerate(schema) if is_flat(field.type)]
    if not places:
        raise no_rows("has no column of single values")
    context.limits.check_shape(0, len(places))
    context.skip_nested([field.name for field in schema if not is_flat(field.type)])
    return places


def _frames(
    batches: Iterable[pa.RecordBatch], fields: list[pa.Field], what: str
) -> Generator[pl.DataFrame]:
    """The batches as frames of about a chunk each, with small ones joined. At least one."""

    def frame(columns: Iterable[pa.Array]) -> pl.DataFrame:
        return pl.DataFrame({str(i): to_series(c, fields[i]) for i, c in enumerate(columns)})

    parts: list[pl.DataFrame] = []
    step, n_rows, n_bytes = chunk_rows(len(fields)), 0, 0
    with reading(what):
        for batch in batches:
            for start in range(0, batch.num_rows, step):
                if n_rows >= step or n_bytes >= 8 * step * len(fields):
                    yield pl.concat(parts)
                    parts, n_rows, n_bytes = [], 0, 0
                part = batch.slice(start, step)
                parts.append(frame(part.columns))
                n_rows, n_bytes = n_rows + part.num_rows, n_bytes + part.get_total_buffer_size()
        yield pl.concat(parts) if parts else frame(pa.nulls(0, field.type) for field in fields)
