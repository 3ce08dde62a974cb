"""Files as instruments, spreadsheets and statistics offices write them."""

import datetime as dt
import io

import pytest
import xlsxwriter

from service.formats.tables import ReadOptions, read_table, remember
from tests.service.formats.exports import EXPORTS, Y
from tests.service.formats.styles import workbook
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns import Schema


def read(data, **options):
    return read_table(data, ReadOptions(**options)).frame.to_dict(as_series=False)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_reads_the_same_for_training_and_for_prediction(name):
    text, target = EXPORTS[name]
    table = read_table(text.encode())
    assert table.frame[target].to_list() == Y
    schema = remember(Schema.learn(table.frame.drop(target)), table.notes)
    later = read_table(text.replace("\n", "\r\n").encode("cp1252"), schema=schema).frame
    assert later[target].to_list() == Y
    assert (schema.encode(later).matrix == schema.encode(table.frame).matrix).all()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("a last heading with no cells", "end before 'Comment'"),
        ("scope with settings beside", "settings beside the first rows"),
        ("circuit simulator with steps", "comments among the rows"),
        ("flags", "flags beside figures"),
        ("footnotes", "from 'Symbol legend:'"),
        ("a comment below the header", "'# first day' below the header"),
    ],
)
def test_what_is_left_out_gets_a_remark(name, words):
    assert words in " ".join(read_table(EXPORTS[name][0].encode()).notes["remarks"])


def test_a_heading_for_the_labels_is_no_row():
    columns = read(b"TIME,2019,2020\nGEO,,\na,1,2\nb,3,5\n")
    assert columns == {"TIME": ["a", "b"], "2019": [1, 3], "2020": [2, 5]}


def test_a_colon_is_no_value_and_labels_keep_their_letters():
    columns = read(b"room,x,y\n1 b,:,1\n2 c,: z,2\n1 d,3 p,3\n")
    assert columns == {"room": ["1 b", "2 c", "1 d"], "x": [None, None, 3], "y": [1, 2, 3]}


@pytest.mark.parametrize("last", ["7,8,9", "7"])
def test_lines_may_end_early_only_where_no_line_has_a_value(last):
    with pytest.raises(InputError, match="fields, but the header names 3"):
        read(f"x,y,z\n1,2\n3,4\n5,6\n1,3\n{last}\n".encode())


def test_a_second_table_below_a_note_is_not_dropped():
    with pytest.raises(InputError, match="Line 12"):
        read(("x,y\n" + "1,2\n" * 9 + "The peaks\n" + "1,2,3\n" * 6).encode())


@pytest.mark.parametrize(
    ("separator", "mark", "codes", "expected"),
    [
        (";", ",", "-999,0", [None, -9999, 0, 1.5]),
        ("\t", ",", "-999,0,-9999,0", [None, None, 0, 1.5]),
        (";", ",", "-999; -9999", [None, None, 0, 1.5]),
        (";", ",", "-999,-9999", [None, None, 0, 1.5]),
        (";", ",", "-999;0", [None, -9999, None, 1.5]),
        (",", ".", "-999,0", [None, -9999, None, 1.5]),
        (",", ".", '["-999,0"]', [None, -9999, 0, 1.5]),
    ],
)
def test_missing_values_follow_the_files_decimal_mark(separator, mark, codes, expected):
    text = "x|y\n-999.0|1\n-9999.0|2\n0.0|3\n1.5|4\n".replace("|", separator).replace(".", mark)
    assert read(text.encode(), missing_values=codes)["x"] == expected


@pytest.mark.parametrize(
    "notes",
    [
        [["Source: the office"]],
        [["Notes"], ["All figures are rounded to one place"]],
        [[], ["Notes"], [1, "Provisional"], [], ["Printed:", dt.date(2024, 1, 1)]],
    ],
)
def test_notes_below_a_sheets_table_are_left_out(notes):
    data = workbook(data=[["site", "x", "y"], ["a", 1, 2], ["b", 3, 4], ["c", 5, 7], *notes])
    assert read(data) == {"site": ["a", "b", "c"], "x": [1, 3, 5], "y": [2, 4, 7]}


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize(("style", "days"), [("h:mm", 0.75), ("h:mm", 1.5), ("[h]:mm", 70.5)])
def test_a_sheets_times_and_durations_are_seconds(date_1904, style, days):
    with xlsxwriter.Workbook(out := io.BytesIO(), {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["t", 0.25, 0.5, days], book.add_format({"num_format": style}))
        sheet.write_column(0, 1, ["y", 1, 2, 4])
    frame = read_table(out.getvalue()).frame[["t"]]
    schema = Schema.learn(frame)
    assert schema.inputs[0].holds == "time"
    assert schema.encode(frame).matrix[:, 0].tolist() == [21600, 43200, days * 86400]


def test_a_merged_cell_fills_the_rows_that_it_spans():
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B2:E2", "Bench run")
        for cells, value in {"B3:B4": "site", "C3:C4": "dose", "D3:E3": "Load"}.items():
            sheet.merge_range(cells, value)
        for cells, value in {"B5:B6": "north", "B7:B8": "south", "C5:C8": 2.5}.items():
            sheet.merge_range(cells, value)
        sheet.write_column("D4", ["low", 1, 2, 3, 5])
        sheet.write_column("E4", ["high", 6, 7, 8, 9])
    assert read(out.getvalue()) == {
        "site": ["north", "north", "south", "south"],
        "dose": [2.5] * 4,
        "low": [1, 2, 3, 5],
        "high": [6, 7, 8, 9],
    }
