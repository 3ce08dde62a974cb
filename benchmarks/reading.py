"""Time the table reader beside Polars alone, on the same bytes: `python -m benchmarks.reading`.

Polars is told the separator and decimal mark, and checks nothing. The reader finds them itself.
"""

import argparse
import gzip
import io
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from service.formats.tables import read_table

COLUMNS = 10
REPEATS = 3

Case = tuple[str, int, bytes, Callable[[bytes], pl.DataFrame]]


def saved(write: Callable[..., Any], **options: Any) -> bytes:
    out = io.BytesIO()
    write(out, **options)
    return out.getvalue()


def cases(n_rows: int) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_rows, COLUMNS))
    exact = pl.DataFrame(values)
    frame = pl.DataFrame(values.round(4))
    csv = saved(frame.write_csv)
    mixed = frame.with_columns(
        column_0=pl.Series(np.datetime64("2020-01-01", "ms") + 60_000 * np.arange(n_rows)),
        column_1=pl.Series(rng.choice(["north", "south", "east"], n_rows)),
        column_9=pl.when(pl.col("column_9") < 2).then("column_9"),
    )
    yield "CSV, 17 digits", n_rows, saved(exact.write_csv), pl.read_csv
    yield "CSV, 4 decimals", n_rows, csv, pl.read_csv
    yield (
        "CSV with dates, labels and gaps",
        n_rows,
        saved(mixed.write_csv),
        lambda data: pl.read_csv(data, try_parse_dates=True),
    )
    yield (
        "Semicolons and decimal commas",
        n_rows,
        saved(frame.write_csv, separator=";", decimal_comma=True),
        lambda data: pl.read_csv(data, separator=";", decimal_comma=True),
    )
    spaced = csv.replace(b",", b" ")
    yield "Spaces", n_rows, spaced, lambda data: pl.read_csv(data, separator=" ")
    yield "CSV, gzipped", n_rows, gzip.compress(csv, 1), pl.read_csv
    yield "Parquet", n_rows, saved(exact.write_parquet), pl.read_parquet
    yield "Arrow", n_rows, saved(exact.write_ipc), pl.read_ipc
    npy = saved(lambda out: np.save(out, values))
    yield "npy", n_rows, npy, lambda data: pl.DataFrame(np.load(io.BytesIO(data)))
    few = frame.head(n_rows // 10)
    yield "JSON objects", len(few), saved(few.write_json), pl.read_json
    fewer = frame.head(n_rows // 50)
    yield "xlsx", len(fewer), saved(fewer.write_excel), pl.read_excel


def timed(read: Callable[[bytes], pl.DataFrame], data: bytes, n_rows: int) -> float:
    """Seconds of CPU time, summed over all threads."""
    start = time.process_time()
    frame = read(data)
    assert frame.shape == (n_rows, COLUMNS)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    print("| File | Rows | MB | wmelm (CPU ms) | Polars (CPU ms) | Ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, n_rows, data, peer in cases(parser.parse_args().rows):
        readers = (lambda data: read_table(data).frame, peer)
        runs = [[timed(read, data, n_rows) for read in readers] for _ in range(REPEATS)]
        ours, theirs = np.min(runs, axis=0)
        print(
            f"| {name} | {n_rows:,} | {len(data) / 1e6:.0f} | {ours * 1e3:.0f} "
            f"| {theirs * 1e3:.0f} | {ours / theirs:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
