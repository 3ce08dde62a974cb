"""Parquet files."""

from collections.abc import Generator
from pathlib import Path

import orjson
import polars as pl

from service.formats.tables.binary.row_groups import row_groups
from service.formats.tables.context import Cells, Context, chunk_rows, reading
from service.formats.tables.options import check_size
from service.formats.tables.source import as_stream


def read_parquet(data: bytes | Path, context: Context) -> Cells:
    context.notes["format"] = "parquet"
    with reading("Parquet"):
        with as_stream(data) as stream:
            groups = row_groups(stream)
        file = pl.scan_parquet(data, glob=False, hive_partitioning=False)
        file = _with_pandas_index(file, pl.read_parquet_metadata(data), sum(n for n, _ in groups))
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


def _with_pandas_index(file: pl.LazyFrame, metadata: dict[str, str], n_rows: int) -> pl.LazyFrame:
    """pandas saves an evenly spaced index, such as years, only as a note of its range."""
    for index in orjson.loads(metadata.get("pandas", "{}")).get("index_columns", []):
        if isinstance(index, dict) and index["name"] not in (None, *file.collect_schema()):
            name, start, step = str(index["name"]), index["start"], index["step"]
            if len(range(start, index["stop"], step)) == n_rows:
                values = pl.col(name).cast(pl.Int64) * step + start
                file = file.with_row_index(name).with_columns(values)
    return file


def flat_columns(types: pl.Schema, context: Context) -> list[str]:
    """The columns that hold one value a row."""
    nested = [name for name, dtype in types.items() if dtype.is_nested()]
    if nested:
        context.without_columns(nested)
    return [name for name, dtype in types.items() if not dtype.is_nested()]
