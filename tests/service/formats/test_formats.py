import datetime as dt
import io
import json
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.formats.tables import ReadOptions, read_table, rows_to_frame
from tests.service.formats.styles import FORMATS, make_table, saved, workbook
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns import Schema

AB = {"a": [1, 3], "b": [2.5, None]}


def read(data, **options):
    return read_table(data, ReadOptions(**options)).frame.to_dict(as_series=False)


def npy(array, **options):
    return saved(lambda out: np.save(out, array, **options))


def zipped(**files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return out.getvalue()


def test_a_sheet_is_read_exactly_whatever_surrounds_it():
    rows = [
        ["Bench run"],
        [],
        ["tiny", 2015, "at"],
        [1.23456789012345e-12, 1.234, dt.time(6, 30)],
        [],
        [2e-12, "n/a", dt.time(7)],
        [3e-12, 1 / 3e9, dt.time(8)],
        ["Total", 1.234],
    ]
    data = workbook(notes=[["Read me first"]], data=rows, other=[["p", "q"], [1, 2]])
    columns = read(data)
    assert columns["tiny"] == [1.23456789012345e-12, 2e-12, 3e-12]
    assert columns["2015"] == [1.234, None, pytest.approx(1 / 3e9, rel=1e-14)]
    assert columns["at"] == ["06:30:00", "07:00:00", "08:00:00"]
    assert read(data, sheet="OTHER") == read(data, sheet=3) == {"p": [1], "q": [2]}
    with pytest.raises(InputError, match="The sheets are 'notes', 'data', 'other'"):
        read(data, sheet="more")


def test_numbers_typed_as_text_in_a_sheet_follow_its_decimal_mark():
    data = workbook(data=[["a", "b"], ["0,5", "4.058"], ["1.234,5", 1.234]])
    assert read(data) == {"a": [0.5, 1234.5], "b": [4058, 1.234]}


def test_a_boolean_among_a_sheets_numbers_is_a_fault():
    with pytest.raises(InputError, match=r"Row 2 .*'true'"):
        Schema.learn(read(workbook(data=[["a", "b"], [1, 2], [2, 3], [3, True]])))


@pytest.mark.parametrize(
    "document",
    [
        [{"a": 1, "b": 2.5}, {"A ": 3}],
        [["a", "b"], [1, 2.5], [3, None]],
        AB,
        {"a": {"0": 1, "1": 3}, "b": {"0": 2.5, "1": None}},
        {"columns": ["a", "b"], "index": [0, 1], "data": [[1, 2.5], [3, None]]},
        {"count": 2, "rows": [{"a": 1, "b": 2.5}, {"a": 3, "b": None}]},
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_json_in_its_usual_shapes(document, encoding):
    assert read(json.dumps(document, indent=1).encode(encoding)) == AB


@pytest.mark.parametrize(
    ("X", "words"),
    [
        ([[1, 2], [3, float("nan")]], "Row 1 .*'b': nan"),
        ([{"a": "u", "b": 1}, {"a": float("inf"), "b": 2}], "Row 1 .*'a': inf"),
        ([[1, 2], [True, 4]], "Row 1 .*'a': True"),
        ([[1, 2], [3, {}]], "Row 1 .*'b': {}"),
        ([[1, 2], [3]], "row 1 has 1"),
        ([{"a": 1}, [2]], r"row 1 is \[2\]"),
        ([[1, 2, 3]], "has 3 values, but each row needs 2"),
        ([1, 2], "flat list"),
        ("1,2", "list of rows"),
    ],
)
def test_faults_in_json_rows_are_named(X, words):
    with pytest.raises(InputError, match=words):
        rows_to_frame(X, ["a", "b"])


def test_keys_that_a_model_does_not_use_may_hold_anything():
    schema = Schema.learn({"a": [1, 2]})
    assert rows_to_frame([{"tags": [1], "a": 5}], schema=schema).rows() == [(5,)]


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "f2", ">i2", "u1"])
@pytest.mark.parametrize("order", "CF")
def test_npy_of_any_real_type(dtype, order):
    array = np.array([[1, 2], [3, 4]], dtype=dtype, order=order)
    assert read(npy(array)) == {"column_1": [1, 3], "column_2": [2, 4]}


def test_structured_npy_has_names():
    array = np.array([(1, "é", "2024-01-31")], dtype=[("a", "i4"), ("k", "U2"), ("t", "M8[D]")])
    assert read(npy(array)) == {"a": [1], "k": ["é"], "t": [dt.datetime(2024, 1, 31)]}


def test_arrow_with_dictionaries_and_lists():
    frame = pl.DataFrame({"k": pl.Series(["u", "v"], dtype=pl.Categorical), "l": [[1], [2]]})
    for write in (frame.write_ipc, frame.write_ipc_stream, frame.write_parquet):
        assert read(saved(write)) == {"k": ["u", "v"]}


def test_an_index_that_pandas_saved_as_a_range_is_a_column():
    index = {"kind": "range", "name": "year", "start": 1990, "stop": 2000, "step": 5}
    metadata = {"pandas": json.dumps({"index_columns": [index]})}
    data = saved(pl.DataFrame(AB).write_parquet, metadata=metadata)
    assert read(data) == {"year": [1990, 1995], **AB}


def test_a_zip_of_one_table():
    assert read(zipped(table="a,b\n1,2.5\n3,")) == AB


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (npy(np.array([{}]), allow_pickle=True), "type object"),
        (npy(np.ones((2, 2)))[:-1], "cut short"),
        (b"%PDF-1.7 ...", "PDF"),
        (bytes(range(256)) * 4, "neither text"),
        (zipped(a="1", b="2"), "zip of 2 files"),
        (b'[{"a": 1},', "not valid JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[[1, NaN]]", "Row 0 .*nan"),
    ],
    ids=range(8),
)
def test_what_is_no_table_is_refused(data, words):
    with pytest.raises(InputError, match=words):
        read_table(data)


FILES = [write(make_table(1)) for write in FORMATS.values()] + [npy(np.eye(3))]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, len(FILES) - 1), st.floats(0, 1))
def test_a_file_cut_short_gives_an_error_or_fewer_rows(which, share):
    data = FILES[which]
    try:
        table = read_table(data[: int(share * len(data))])
    except InputError:
        return
    assert table.frame.height <= 12
