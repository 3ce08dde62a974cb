import gzip

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from service.formats.tables import Limits, context, read_table, scan_table, source
from service.formats.tables.text import blocks, parser
from tests.service.formats.styles import FORMATS, Style, make_table, saved, workbook
from wmelm_core.errors import InputError, LimitError


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 1000)
    monkeypatch.setattr(context, "CHUNK_CELLS", 200)


WRITERS = FORMATS | {
    "german": Style(";", (",", "."), "%d.%m.%Y", above=("Title", ""), below=("", "The end")).write,
    "spaces": Style(" ", newline="\r", encoding="utf-16", gzipped=True).write,
    "npy": lambda frame: saved(lambda out: np.save(out, np.arange(600.0).reshape(150, 4))),
}


@pytest.mark.parametrize("form", WRITERS)
def test_chunks_add_up_to_the_whole(form, small_chunks, tmp_path):
    path = tmp_path / "table[1]*"
    path.write_bytes(WRITERS[form](make_table(3, n_rows=150)))
    whole, scan = read_table(path), scan_table(path)
    chunks = list(scan)
    assert len(chunks) > 1
    assert_frame_equal(pl.concat(chunks), whole.frame, check_exact=True)
    assert_frame_equal(pl.concat(scan), whole.frame, check_exact=True)
    assert scan.notes == whole.notes
    assert scan.notes["rows"] == 150


def test_blocks_do_not_end_inside_a_quoted_cell(small_chunks):
    frame = pl.DataFrame({"x": np.arange(300.0), "k": ["one\ntwo\nthree"] * 300})
    assert_frame_equal(pl.concat(scan_table(FORMATS["csv"](frame))), frame)


def test_a_late_fault_is_placed_in_the_whole_file(small_chunks):
    start = b"x,y\n" + b"1.5,2\n" * 900
    with pytest.raises(InputError, match=r"Row 900 .*'y': 'abc'"):
        list(scan_table(start + b"1,abc\n"))
    with pytest.raises(InputError, match="Line 902 has 1 fields"):
        list(scan_table(start + b"1\n2,3\n"))
    assert pl.concat(scan_table(start + b"1,abc\n").select(["x"])).height == 901
    assert read_table(start + b"1,abc\n").frame["y"].tail(2).to_list() == ["2", "abc"]


@pytest.mark.parametrize("start", ["x,k\n" + "1,a\n" * 900, "x,y\n" + "1,2\n" * 900])
def test_a_letter_long_after_plain_ascii_is_never_garbled(start, small_chunks):
    assert read_table(f"{start}2,é\n".encode()).frame.row(-1) == (2, "é")
    assert read_table(f"{start}2,é\n".encode("cp1252")).frame.row(-1) == (2, "é")
    with pytest.raises(InputError, match="Set `encoding`"):
        read_table(f"é{start}".encode() + "2,é\n".encode("cp1252"))


def test_a_file_that_is_packed_too_well_is_refused_early(small_chunks, monkeypatch):
    monkeypatch.setattr(source, "QUICK_BYTES", 10_000)
    monkeypatch.setattr(source, "MOST_PACKED", 2)
    scan = scan_table(gzip.compress(b"1,2\n" * 10_000) * 10_000)
    with pytest.raises(LimitError, match="times its size"):
        list(scan)
    assert scan.notes["rows"] < 200_000


def test_a_column_that_fills_up_late_keeps_its_meaning(small_chunks):
    frame = pl.concat(scan_table(b"x;y;k\n" + b"1,5;;\n" * 900 + b"2;1.234;odd\n"))
    assert frame.row(-1) == (2, "1234.0", "odd")


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("limits", "words"),
    [(Limits(max_rows=11), "rows"), (Limits(max_columns=1), "columns"), (Limits(50), "bytes")],
)
def test_limits_hold_in_every_format(form, limits, words):
    with pytest.raises(LimitError, match=f"{words} or more"):
        list(scan_table(FORMATS[form](make_table(0)), limits=limits))


BULKY = pl.DataFrame({"k": [f"{i}{'a' * 100_000}" for i in range(20)]})


@pytest.mark.parametrize(
    "write",
    [
        lambda: gzip.compress(FORMATS["csv"](BULKY)),
        lambda: gzip.compress(FORMATS["json"](BULKY)),
        lambda: FORMATS["parquet"](BULKY),
        lambda: FORMATS["arrow file"](BULKY),
        lambda: saved(BULKY.write_ipc_stream, compression="lz4"),
        lambda: saved(pl.DataFrame({"x": np.zeros(200_000)}).write_parquet),
        lambda: workbook(data=[[f"{i}{'a' * 30_000}"] for i in range(40)]),
        lambda: workbook(data=[["a"], *[[]] * 5000, [None] * 500 + [1]]),
    ],
)
def test_a_small_file_that_unpacks_past_the_limit_is_refused(write):
    data = write()
    assert len(data) < 100_000
    with pytest.raises(LimitError, match="once unpacked"):
        read_table(data, limits=Limits(max_memory_bytes=1_000_000))


def test_odd_rows_in_a_large_block_keep_their_order_and_line_numbers(monkeypatch):
    monkeypatch.setattr(parser, "PIECE_BYTES", 100)
    text = "x,k\n" + "".join(f'{i},"a\nb"\n# note\n,\n{i}.5,c,\n\n' for i in range(100))
    assert read_table(text.encode()).frame["x"].to_list() == [i / 2 for i in range(200)]
    with pytest.raises(InputError, match="Line 602 has 1 fields"):
        read_table(f"{text}7\n8,d\n".encode())
