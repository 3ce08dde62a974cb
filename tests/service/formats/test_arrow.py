"""Parquet and Arrow files of every column type, and ones that unpack to far more than they are."""

import datetime as dt
import gzip
import io
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from service.formats.tables import Limits, read_table, scan_table, source
from tests.service.formats.styles import saved, workbook
from wmelm_core.errors import InputError, LimitError


def parquet(table, **options):
    return saved(lambda out: pq.write_table(table, out, **options))


def ipc(table, new=pa.ipc.new_stream, compression=None):
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with new(out := io.BytesIO(), table.schema, options=options) as writer:
        writer.write_table(table)
    return out.getvalue()


def read(data):
    return read_table(data).frame.to_dict(as_series=False)


NOON = dt.datetime(2024, 1, 31, 12, tzinfo=dt.UTC)
ID = uuid.UUID(int=7)
COLUMNS = {
    "bytes": (pa.array([b"north", None]), "north"),
    "other bytes": (pa.array([b"\xff", None], pa.binary(1)), "ff"),
    "offset zone": (
        pa.array([NOON, None], pa.timestamp("s", "+05:30")),
        "2024-01-31 17:30:00+05:30",
    ),
    "named zone": (pa.array([NOON, None], pa.timestamp("s", "Asia/Tokyo")), NOON),
    "decimal256": (pa.array([Decimal("0.3"), None], pa.decimal256(50, 20)), 0.3),
    "uuid": (pa.array([ID.bytes, None], pa.uuid()), str(ID)),
    "json": (pa.array(["{}", None], pa.json_()), "{}"),
    "half": (pa.array([np.float16(1.5), None], pa.float16()), 1.5),
    "view": (pa.array(["a", None], pa.string_view()), "a"),
    "category": (pa.array(["a", None]).dictionary_encode(), "a"),
    "time": (pa.array([dt.time(6), None], pa.time32("s")), dt.time(6)),
    "duration": (pa.array([5, None], pa.duration("s")), dt.timedelta(seconds=5)),
    "null": (pa.nulls(2), None),
}


@pytest.mark.parametrize("write", [parquet, ipc])
@pytest.mark.parametrize("kind", COLUMNS)
def test_every_flat_type_is_read(kind, write):
    array, first = COLUMNS[kind]
    assert read(write(pa.table({"k": array}))) == {"k": [first, None]}
    assert read(write(pa.table({"k": array[:0]}))) == {"k": []}


def test_run_end_encoded_columns():
    runs = pa.RunEndEncodedArray.from_arrays([2, 3], ["a", "b"])
    assert read(ipc(pa.table({"k": runs}))) == {"k": ["a", "a", "b"]}


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_every_encoding_of_parquet(encoding):
    table = pa.table({"k": ["ab", "ac"], "x": pa.array([Decimal(1), Decimal("2.5")])})
    encodings = {"k": encoding, "x": "BYTE_STREAM_SPLIT"}
    data = parquet(table, use_dictionary=False, column_encoding=encodings)
    assert read(data) == {"k": ["ab", "ac"], "x": [1, 2.5]}


@pytest.mark.parametrize("write", [parquet, ipc])
def test_flat_columns_beside_nested_ones_keep_their_rows_and_names(write):
    arrays = [pa.array([{"b": 1, "c": 2}]), pa.array([3]), pa.array([[4]]), pa.array([5])]
    table = read_table(write(pa.table(arrays, names=["a", "a.b", "l", "a.b"])))
    assert table.frame.to_dict(as_series=False) == {"a.b": [3], "a.b (2)": [5]}
    assert table.notes["remark_kinds"] == ["columns_left_out", "choice"]
    with pytest.raises(InputError, match="no column of single values"):
        read(write(pa.table({"l": [[1]]})))


@pytest.mark.parametrize("frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-WED", "D", "min"])
def test_a_pandas_period_is_its_start(frequency):
    periods = pd.period_range("2024-01-31", periods=3, freq=frequency)
    frame = pd.DataFrame({"p": periods})
    frame.attrs["gain"] = float("nan")
    assert read(saved(frame.to_parquet)) == {"p": list(periods.start_time)}


def repeated(n_rows=2000):
    return pa.DictionaryArray.from_arrays(np.zeros(n_rows, np.int32), ["a" * 20_000])


def plain():
    return pa.table({"k": repeated().dictionary_decode()})


REPEATS = {
    "dictionary page": lambda: parquet(plain()),
    "gzipped": lambda: gzip.compress(parquet(plain())),
    "category": lambda: parquet(pa.table({"k": repeated()})),
    "prefixes": lambda: parquet(plain(), use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"),
    "fixed width": lambda: parquet(plain().cast(pa.schema({"k": pa.binary(20_000)}))),
    "dictionary": lambda: ipc(pa.table({"k": repeated()})),
    "runs": lambda: ipc(pa.table({"k": pa.RunEndEncodedArray.from_arrays([2000], ["a" * 20_000])})),
    "zstd": lambda: ipc(plain(), pa.ipc.new_file, "zstd"),
    "shared strings": lambda: workbook(data=[["a" * 20_000]] * 2000),
}


@pytest.mark.parametrize("form", REPEATS)
def test_a_long_text_counts_for_every_cell_that_repeats_it(form, monkeypatch):
    data = REPEATS[form]()
    with pytest.raises(LimitError, match="once unpacked"):
        list(scan_table(data, limits=Limits(max_bytes=10_000_000)))
    monkeypatch.setattr(source, "QUICK_BYTES", 1_000_000)
    with pytest.raises(LimitError, match="times its size"):
        list(scan_table(data))


def test_short_labels_may_repeat_any_number_of_times(monkeypatch):
    monkeypatch.setattr(source, "QUICK_BYTES", 1000)
    assert len(read(parquet(pa.table({"k": ["north by north-west"] * 100_000})))["k"]) == 100_000


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_a_batch_is_refused_before_it_is_decompressed(new, compression):
    data = bytearray(ipc(pa.table({"x": np.zeros(200_000)}), new, compression))
    start = data.rindex((1_600_000).to_bytes(8, "little"))
    data[start + 12 : start + 20] = b"\xff" * 8  # so that decompressing it would fail
    with pytest.raises(InputError, match="damaged"):
        read_table(bytes(data))
    with pytest.raises(LimitError, match="A batch takes 1,600,000"):
        read_table(bytes(data), limits=Limits(max_memory_bytes=1_000_000))
