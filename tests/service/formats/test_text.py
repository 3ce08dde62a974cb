import datetime as dt

import pytest
from pydantic import ValidationError

from service.formats.tables import ReadOptions, read_table
from service.formats.tables.text import parser
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns import Schema

XY = {"x": [1, 3, 5], "y": [2.5, 4, 6]}
NAMELESS = {"column_1": XY["x"], "column_2": XY["y"]}


@pytest.fixture(autouse=True, params=[0, parser.FEW_BYTES], ids=["parsed", "split"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(parser, "FEW_BYTES", request.param)


def read(text, **options):
    return read_table(text.encode(), ReadOptions(**options)).frame.to_dict(as_series=False)


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\nx;y\n1;2,5\n3;4\n5;6",
        "x,y\r\r\n1,2.5\r\r\n3,4\r\r\n5,6\r\r\n",
        "x,y\n1,2.5,\n3,4,\n5,6,\n",
        "x,y,\n1,2.5\n3,4\n5,6\n",
        "x,y\n[s],[m]\n1,2.5\n3,4\n5,6\n",
        "x,y\ns,kPa\n1,2.5\n3,4\n5,6\n",
        "x,y\nseconds,metres\n1,2.5\n3,4\n5,6\n",
        "".join(f"Channel {i},0.5,2\n" for i in range(8)) + "\nx,y\n" + "1,2.5\n3,4\n5,6\n",
        "Inputs,\nx,y\n1,2.5\n3,4\n5,6\n",
        "Run 7, March\nx,y\n1,2.5\n3,4\n5,6\n",
        "Rate,100\nGain,2\n\nx,y\n1,2.5\n3,4\n5,6\n",
        "# x,y\n1,2.5\n# recalibrated\n3,4\n5,6\n",
        "x,y\n1,2.5\n3,4\n5,6\nTotal,12.5\n",
        "x,y\n1,2.5\nx,y\n3,4\n5,6\n",
        "x,y\n1,2.5\n3,4\n5,6\n\nmean,4.2\nsd,1.8\n",
        "x,y\n1,2.5\n3,4\n5,6\n\nx: the time (s)\ny: the load\n\nSome agency, 2001, 2020\n",
        "".join(f"Setting number {i}: 5\n" for i in range(60))
        + "x\ty\n1\t2.5\n3\t4\n5\t6\n>>End<<",
        '"Run seven\n\nx,y\n1,2.5\n3,4\n5,6\n',
        "```csv\nx,y\n1,2.5\n3,4\n5,6\n```\n",
        "| x | y |\n|---|---|\n| 1 | 2.5 |\n| 3 | 4 |\n| 5 | 6 |\n",
        "# x y\n1 2.5\n3 4\n5 6\n",
        "  x     y\n---  ----\n  1\t 2.5\n  3     4\n  5     6  \n(3 rows)\n",
        "A fit of 2 terms\n b1 = 5 0.1\n\nData:  x   y\n 1 .25E1\n 3 4E0\n 5 6\n",
    ],
)
def test_what_stands_around_a_table_is_passed_over(text):
    assert read(text) == XY


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("1,2.5\n3,4\n5,6", NAMELESS),
        ("Run seven,\n,\n1,2.5\n3,4\n5,6", NAMELESS),
        ("Hilltop\n12.3 45.6 700 m\n1 2.5\n3 4\n5 6", NAMELESS),
        ("# a note\n1\t2.5\n3\t4\n5\t6", NAMELESS),
        ("1 2,5\n3 4\n5 6", NAMELESS),
        ("M,1\nF,2\nI,3", {"column_1": ["M", "F", "I"], "column_2": [1, 2, 3]}),
        (
            '1  2\t"a b"\n3  4\t"c"',
            {"column_1": [1, 3], "column_2": [2, 4], "column_3": ["a b", "c"]},
        ),
        ("land,2015,2016\nA,1,2\nB,3,4", {"land": ["A", "B"], "2015": [1, 3], "2016": [2, 4]}),
        ("0,1\n.5,.6\n.7,.8\n.1,.2", {"0": [0.5, 0.7, 0.1], "1": [0.6, 0.8, 0.2]}),
        ("a,b\nu,v\nw,v", {"a": ["u", "w"], "b": ["v", "v"]}),
        ("x\n1,5\n2,25", {"x": [1.5, 2.25]}),
        ("home town\nNew York\nSt Ives", {"home town": ["New York", "St Ives"]}),
        ("load kW   y\n1   2\n3   4", {"load kW": [1, 3], "y": [2, 4]}),
        (",x\n0,5\n1,6", {"Unnamed: 0": [0, 1], "x": [5, 6]}),
        (
            '"x"\t"y"\n"1"\t5\t1\n"2"\t6\t1\n"3"\t7\t1',
            {"Unnamed: 0": [1, 2, 3], "x": [5, 6, 7], "y": [1] * 3},
        ),
        ("a,a\n1,2", {"a": [1], "a (2)": [2]}),
        ('"T\n(C)",k\n1,"a\nb"\n2,5" pipe', {"T (C)": [1, 2], "k": ["a\nb", '5" pipe']}),
        ("#,y\n#DIV/0!,1\n2,3", {"#": [None, 2], "y": [1, 3]}),
        ("x,y\n1,2\nNA,NA\n,\n3,4", {"x": [1, None, 3], "y": [2, None, 4]}),
        ('x\n1\n""\n\n3', {"x": [1, None, 3]}),
        ("k,y\nGood,1\nPoor,2\nAverage,3", {"k": ["Good", "Poor", "Average"], "y": [1, 2, 3]}),
        ("k,y\n007,TRUE\n12,false", {"k": ["007", "12"], "y": [True, False]}),
        ("x;y\n1,234;5,678\n2,345;6,789", {"x": [1.234, 2.345], "y": [5.678, 6.789]}),
        ("x;y\n1.234;0,5\n567;2", {"x": [1234, 567], "y": [0.5, 2]}),
        (
            "a,b,c\n1,2,3\n.1,.2,\n.1,.2,\n.1,.2,",
            {"a": [1, 0.1, 0.1, 0.1], "b": [2, 0.2, 0.2, 0.2], "c": [3, None, None, None]},
        ),
        ("size,y\n1 x 2 m,1\n2 x 3 m,2", {"size": ["1 x 2 m", "2 x 3 m"], "y": [1, 2]}),
        ('x k y\n1 "a,b" 2\n3 "c,d" 4', {"x": [1, 3], "k": ["a,b", "c,d"], "y": [2, 4]}),
        ("k,2024-01-01,2024-02-01\na,1,2", {"k": ["a"], "2024-01-01": [1], "2024-02-01": [2]}),
        ("k,y\na,1\nb,3\nTotal,4\nMean,2", {"k": ["a", "b"], "y": [1, 3]}),
        ("x,y\n", {"x": [], "y": []}),
    ],
)
def test_headers_are_told_from_data(text, columns):
    assert read(text) == columns


def test_further_rows_of_a_header_are_left_out_with_a_remark():
    table = read_table(b"open,low,high\nACME,ACME,ACME\n2,1,3\n5,4,7\n")
    assert table.frame.columns == ["open", "low", "high"]
    assert table.notes["remarks"] == ["Left out 'ACME ACME ACME' below the header."]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("name", ["T (°C)", "Größe", "price €", "año", "plain"])
def test_the_encoding_is_found(name, encoding):
    assert read_table(f"{name},y\n1,2\n3,4\n".encode(encoding)).frame.columns == [name, "y"]


@pytest.mark.parametrize(
    ("last", "n_rows"),
    [(",55,27.5", 10), ("All,55,27.5", 10), (",,27.5", 10), (",5.5,27.5", 10), ("a,55,3", 11)],
)
def test_totals_are_known_by_their_sums(last, n_rows):
    rows = "".join(f"a,{i},{i / 2}\n" for i in range(1, 11))
    table = read_table(f"k,x,y\n{rows}{last}".encode())
    assert table.frame.height == table.notes["rows"] == n_rows
    assert len(table.notes["remarks"]) == (n_rows == 10)


def test_a_series_that_doubles_is_no_total():
    assert len(read("x,y\n" + "".join(f"{2**i},{2**i}\n" for i in range(20)))["x"]) == 20


@pytest.mark.parametrize("gap", ["", "NA", "nan", "NAN", "#N/A"])
def test_a_gap_is_null_wherever_it_first_comes(gap):
    for n_above in (1, 100):
        assert read("x,y\n" + "1,2\n" * n_above + f"3,{gap}\n4,5\n")["y"][-2:] == [None, 5]


@pytest.mark.parametrize("label", ["a", '"a,b"', '"a\nb"', '5" pipe'])
def test_a_short_line_is_refused_however_cells_are_quoted(label):
    rows = f"1,{label},2\n" * 50
    assert len(read(f"x,k,y\n{rows}\n{rows}")["y"]) == 100
    with pytest.raises(InputError, match="has 2 fields"):
        read(f"x,k,y\n{rows}1,{label}\n{rows}")


def test_a_fraction_after_many_whole_numbers_is_kept():
    assert read("x,y\n" + "1,2\n" * 2000 + "1.5,NA\n")["x"][-1] == 1.5


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,y,z\n1,2,3\n4,5\n6,7,8", "Line 3 has 2 fields, but the header names 3"),
        ("x,y,z\n1,2,3\n4,5", "Line 3 has 2 fields"),
        ("x,y,z\n1,2\n3,4,5\n6,7,8", "Line 2 has 2 fields"),
        ("1,2\n3,4,5\n6,7,8", "Line 1 has 2 fields"),
        ("Title\n\nx,y\n1,2\n3,4,5\n6,7", "Line 5 has 3 fields.*quotes"),
        ("x,y\n1,5,2\n7,5,3\n4,5,1", "Line 2 has 3 fields"),
        ('x,y\n1,a\n2,"b\n3,c', "Line 3 has a quoted cell"),
        ('x,y\n1,"a\n\nb"\n\n2,c\n3\n4,d', "Line 7 has 1 fields"),
        ("x,y\nabc,2\n3,4\n5,6", "Row 0 .*'x': 'abc' is not a number"),
        ("x,y\n1,2\nabc,def\n3,4\n5,6", "Row 1 .*'x': 'abc'"),
        ("x,y\n1,2\n3,4\nabc,", "Row 2 .*'x': 'abc'"),
        ("abc,1,7\n2,3,1\n4,5,2", "Row 0 .*'column_1': 'abc'"),
        ("site,y\nA,ND\nB,1.5\nC,2.5", "Row 0 .*'y': 'ND'"),
        ("site,y\nA,broken\nB,1.5\nA,2.5", "Row 0 .*'y': 'broken'"),
        ("x,y\n<1,<2\n3,4\n5,6", "Row 0 .*'x': '<1'"),
        ("x;y\n1,5;1\n2,5;2\noops;3", "Row 2 .*'oops'"),
        ("x,y\n1,2\n3,1e999", "Row 1 .*'y': inf"),
        ("x;y\n1.234;1\n567;2", "'1.234'.*`decimal`"),
        ("x\ty\n974\t1\n1.011\t2", "'1.011'.*`decimal`"),
        ("a,b,c\n" + "1,2,3\n" * 9 + "\nx,y\n" + "1,2\n" * 50, "than one table.*`skip_rows` to 11"),
        ("a,b\n" + "1,2\n" * 9 + "\nx,y,z\n" + "1,2,3\n" * 50, "than one table.*line 12"),
        ('x,y\n"1,234",1\n567,2', "'1,234'.*`decimal`"),
        ("x,y\n01/02/2024,1\n01/03/2024,2", "'01/02/2024'.*`date_order`"),
        ("", "empty"),
        ("\n \n", "empty"),
    ],
)
def test_a_fault_is_named_and_never_passed_over(text, words):
    with pytest.raises(InputError, match=words):
        Schema.learn(read_table(text.encode()).frame)


@pytest.mark.parametrize(
    ("text", "options", "first"),
    [
        ("x;y\n1.234;1", {"decimal": ","}, [1234]),
        ("x;y\n1.234;1", {"decimal": "point"}, [1.234]),
        ("x,y\n01/02/2024,1", {"date_order": "DMY"}, [dt.datetime(2024, 2, 1)]),
        ("x;y\n-200,0;1\nerr;2\n0,5;3", {"missing_values": "-200,err"}, [None, None, 0.5]),
        ("x,y\n-9.99,1\n2,2", {"missing_values": [-9.99]}, [None, 2]),
        ("x,y\n10115,1\n2,2", {"categorical": "X"}, ["10115", "2"]),
        ("1,7\n3,4", {"header": True}, [3]),
        ("a,b\nc,d", {"header": False}, ["a", "c"]),
        ("1,2\n3,4\nx,y\n5,6", {"skip_rows": 2}, [5]),
        ("x:y\n1:2", {"separator": ":"}, [1]),
    ],
)
def test_options_settle_what_a_file_leaves_open(text, options, first):
    assert next(iter(read(text, **options).values())) == first


def test_another_code_page_takes_an_option():
    data = "Давление,y\n1,2\n".encode("cp1251")
    assert "`encoding`" in read_table(data).notes["remarks"][0]
    assert read_table(data, ReadOptions(encoding="cp1251")).frame.columns == ["Давление", "y"]
    with pytest.raises(InputError, match=r"'utf-8' codec .* Set `encoding`"):
        read_table(data, ReadOptions(encoding="utf8"))


@pytest.mark.parametrize(
    "options",
    [{"encoding": "zip"}, {"encoding": "idna"}, {"separator": "ab"}, {"missing_values": "[1"}],
)
def test_a_bad_option_is_refused(options):
    with pytest.raises(ValidationError):
        ReadOptions(**options)


@pytest.mark.parametrize(("total", "n_rows"), [(6, 6), (7, 8)])
def test_subtotals_are_left_out_only_if_they_add_up(total, n_rows):
    rows = "".join(f"{k},1,1\n{k},2,2\n{k},3,3\n{k} Total,,{total}\n" for k in "AB")
    assert len(read(f"k,x,y\n{rows}")["k"]) == n_rows


@pytest.mark.parametrize(
    "text",
    [
        '{"0": {"x": 1, "y": 2.5}, "1": {"x": 3, "y": 4}, "2": {"x": 5, "y": 6}}',
        '[{"x": 1, "y": 2.5, "tags": ["a"]}, {"x": 3, "y": 4, "tags": []}, {"x": 5, "y": 6}]',
    ],
)
def test_json_rows_may_be_numbered_or_hold_lists(text):
    assert read(text) == XY
