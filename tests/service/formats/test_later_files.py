"""A file for prediction is read with what the model knows of its training file."""

import numpy as np
import pytest

from service.formats.tables import ReadOptions, read_table, remember, rows_to_frame, scan_table
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns import Schema


def trained(text, target="y", **options):
    table = read_table(text.encode(), ReadOptions(**options))
    return remember(Schema.learn(table.frame.drop(target)), table.notes)


def encoded(schema, text):
    return schema.encode(read_table(text.encode(), schema=schema).frame).matrix.tolist()


PLAIN = trained("y,id,a,b\n1,1,0.5,7\n2,2,1.5,8\n3,3,2.5,9")


@pytest.mark.parametrize(
    "text",
    ["B , A\n2,1", "Run,4\na,b\n1,2", "1,2", "9,1,2", "5,9,1,2", ",9,1,2", "a,b,y,note\n1,2,,"],
)
def test_one_row_with_or_without_header_target_and_unused_columns(text):
    assert encoded(PLAIN, text) == [[1, 2]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1,2,3,4,5", "5 columns and no header.*'a', 'b'"),
        ("a,c\n1,2", "no column 'b'"),
        ("c,d\n1,2", "no column 'a'"),
        ("a,b,a\n1,2,3", "more than one column called 'a'"),
        ("a,b\nabc,def\n1,2", "Row 0 .*'abc'"),
        ("a,b\ntrue,2", "Row 0 .*'true'"),
        ("a\tb\n1,234\t2", "`decimal`"),
    ],
)
def test_a_later_file_that_does_not_fit_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        encoded(PLAIN, text)


def test_a_decimal_mark_carries_over_only_to_files_with_the_same_separator():
    german = trained("a;b;y\n1.234,5;0,5;1\n2,5;1,5;2")
    assert encoded(german, "a;b\n1.234;1,234") == [[1234, 1.234]]
    assert encoded(german, "a,b\n1.234,2") == [[1.234, 2]]
    assert encoded(PLAIN, "a;b\n1,234;2") == [[1.234, 2]]


def test_years_as_names_are_found_above_one_row():
    assert encoded(trained("2014,2015,y\n1,2,3\n4,5,6"), "2015,2014\n7,8") == [[8, 7]]


def test_labels_alone_are_neither_header_nor_total():
    schema = trained("M,1\nF,2\nTotal,3\nM,4", target="column_2")
    assert encoded(schema, "M") == [[0, 1, 0]]
    assert len(encoded(schema, "F\nM")) == 2
    assert len(encoded(schema, "M,1\nF,2\nTotal,3")) == 3


def test_missing_value_codes_carry_over_to_files_and_json():
    schema = trained("a,y\n1,1\n-200,2\n3,3\n5,4", missing_values="-200")
    assert encoded(schema, "a\n-200") == [[3, 1]]
    np.testing.assert_array_equal(schema.encode(rows_to_frame([-200], ["a"])).matrix, [[3, 1]])


@pytest.mark.parametrize(
    ("rows", "word"),
    [("1,2\n,\n3,4", "empty"), ("1,2\n# x\n3,4", "comments"), ("1,2\n3,4\n\n,\n", None)],
)
def test_rows_that_get_no_answer_are_remarked_on(rows, word):
    scan = scan_table(f"a,b\n{rows}".encode(), schema=PLAIN)
    assert sum(map(len, scan)) == 2
    assert [word in remark for remark in scan.left_out] == [True] * bool(word)
