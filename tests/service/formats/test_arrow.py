"""Parquet and Arrow files of every column type, and ones that unpack to far more than they are."""

import datetime as dt
import gzip
import io
import struct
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


def xls(n_rows):
    """A workbook in the old format, whose one column repeats a text of 8,000 characters."""

    def record(kind, content=b""):
        return struct.pack("<HH", kind, len(content)) + content

    begin, end = record(0x809, struct.pack("<HH12x", 0x600, 5)), record(0x0A)
    texts = record(0xFC, struct.pack("<IIHB", n_rows, 1, 8000, 0) + b"a" * 8000)
    sheet = record(0x85, struct.pack("<IHBB", len(begin + texts + end) + 13, 0, 1, 0) + b"s")
    cells = (record(0xFD, struct.pack("<HHHI", row, 0, 0, 0)) for row in range(n_rows))
    book = b"".join([begin, sheet, texts, end, begin, *cells, end])
    # A compound file with sectors of 4 kB: the table of their chains, the directory, and the book.
    count, last, free = -(-len(book) // 4096), -2, -1
    head = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack("<16x5H6x", 62, 4, 0xFFFE, 12, 6)
    head += struct.pack("<118i", 1, 1, 1, 0, 4096, last, 0, last, 0, 0, *[free] * 108)
    chains = struct.pack(f"<{count + 2}i", -3, last, *range(3, count + 2), last)
    entries = b"".join(
        struct.pack("<64sHBB3i36xiQ", name.encode("utf-16-le"), 2 * len(name) + 2, *fields)
        for name, *fields in [
            ("Root Entry", 5, 1, free, free, 1, last, 0),
            ("Workbook", 2, 1, free, free, free, 2, len(book)),
        ]
    )
    sectors = head.ljust(4096, b"\0"), chains.ljust(4096, b"\xff"), entries.ljust(4096, b"\0")
    return b"".join([*sectors, book.ljust(4096 * count, b"\0")])


REPEATS = {
    "xls": lambda: xls(5000),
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


def test_an_old_workbook_is_tried_in_bounded_memory(monkeypatch):
    assert read_table(xls(5)).frame[-1, 0] == "a" * 8000
    with pytest.raises(InputError, match="damaged"):
        read_table(xls(5)[:9000])
    monkeypatch.setattr("service.formats.tables.binary.workbook.CalamineWorkbook", None)
    with pytest.raises(LimitError, match="takes 1,000,001 bytes or more"):
        read_table(xls(30_000), limits=Limits(max_memory_bytes=1_000_000))


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_footer_that_understates_its_pages_is_not_believed(version):
    def varint(size):
        return bytes([2 * size & 127 | 128, 2 * size >> 7 & 127 | 128, 2 * size >> 14])

    table = pa.table({"x": np.zeros(100_000)})
    data = parquet(table, use_dictionary=False, compression="zstd", data_page_version=version)
    metadata = pq.read_metadata(io.BytesIO(data))
    size, footer = metadata.row_group(0).total_byte_size, len(data) - metadata.serialized_size - 8
    data = data[:footer] + data[footer:].replace(varint(size), varint(10_000))
    assert pq.read_metadata(io.BytesIO(data)).row_group(0).total_byte_size == 10_000
    with pytest.raises(LimitError, match="A row group takes 800,"):
        list(scan_table(data, limits=Limits(max_memory_bytes=500_000)))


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
