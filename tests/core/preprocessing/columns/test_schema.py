import datetime as dt
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns import ParseOptions, Schema, find_column
from wmelm_core.stored import from_plain, to_plain

COLUMNS = {
    "load": [1.5, None, 3.0, 4.5, 2.0, 8.0],
    "count": [3, 1, 4, 1, 5, 9],
    "site": ["north", "south", "east", "north", None, "south"],
    "on": [True, False, True, True, False, False],
    "day": [dt.datetime(2024, 1, day, 6) for day in (1, 2, 3, 14, 15, 31)],
}
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
FORMS = {
    "polars": pl.DataFrame(COLUMNS),
    "pandas": pd.DataFrame(COLUMNS),
    "nullable pandas": pd.DataFrame(COLUMNS).convert_dtypes(),
    "object pandas": pd.DataFrame(COLUMNS).astype(object),
    "categorical pandas": pd.DataFrame(COLUMNS).astype({"site": "category"}),
    "text": pl.DataFrame(COLUMNS).cast(pl.String),
    "records": RECORDS,
    "columns": COLUMNS,
}


def test_a_clean_array_is_its_own_matrix():
    X = np.random.default_rng(0).random((100, 3))
    schema = Schema.learn(X)
    assert schema.features == ["x0", "x1", "x2"]
    assert not schema.named
    assert schema.encode(X).matrix is X
    for other in (np.asfortranarray(X), X.tolist(), pd.DataFrame(X)):
        matrix = schema.encode(other).matrix
        assert matrix.flags.c_contiguous
        np.testing.assert_array_equal(matrix, X)


def test_arrays_need_no_data_frame_library():
    code = (
        "import sys, numpy; from wmelm_core.preprocessing.columns import Schema, read_targets;"
        "X = numpy.eye(3); Schema.learn(X).encode(X); read_targets(X[0]);"
        "sys.exit(bool({'polars', 'pandas'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_matrix(form):
    reference = Schema.learn(FORMS["polars"])
    assert reference.roles == ("number", "missing", "number", *["level"] * 5, "number")
    assert reference.source.tolist() == [0, 0, 1, 2, 2, 2, 2, 3, 4]
    expected = reference.encode(FORMS["polars"]).matrix
    assert expected[1].tolist() == [3.0, 1, 1, 0, 0, 0, 1, 0, 1704175200]
    for schema in (reference, Schema.learn(FORMS[form])):
        encoded = schema.encode(FORMS[form])
        np.testing.assert_array_equal(encoded.matrix, expected)
        assert not encoded.warnings


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.permutations(list(COLUMNS)), st.sampled_from([str.upper, str.title, " {} ".format]))
def test_column_order_case_and_extras_change_nothing(order, respell):
    schema = Schema.learn(COLUMNS)
    later = {"extra": [[1]] * 6} | {respell(name): COLUMNS[name] for name in order}
    np.testing.assert_array_equal(schema.encode(later).matrix, schema.encode(COLUMNS).matrix)


def test_names_like_those_of_arrays_are_still_matched():
    schema = Schema.learn(pl.DataFrame({"x1": [1, 2], "x0": [5, 9]}))
    assert schema.encode(pl.DataFrame({"x0": [7], "x1": [3]})).matrix.tolist() == [[3, 7]]


def test_a_model_without_names_takes_a_frame_by_position_and_says_so():
    encoded = Schema.learn(np.eye(2)).encode({"b": [1.0], "a": [2.0]})
    assert encoded.matrix.tolist() == [[1, 2]]
    assert "position" in encoded.warnings[0]


def test_an_array_may_have_or_lack_the_unused_columns():
    schema = Schema.learn(np.array([[1, 7.7, 2], [3, 7.7, 5]]))
    assert schema.left_out == [{"column": "x1", "reason": "constant"}]
    for row in ([1, 7.8, 2], [1, np.inf, 2], [1, 2]):
        assert schema.encode(np.array([row], dtype=float)).matrix.tolist() == [[1, 2]]


def test_a_value_that_training_never_lacked_is_filled_and_reported():
    encoded = Schema.learn({"a": [1.0, 2, 9]}).encode({"a": [5, None]})
    assert encoded.matrix.tolist() == [[5], [2]]
    assert encoded.unsupported.tolist() == [1]
    assert "'a' has no value in row 1" in encoded.warnings[0]


def test_missing_value_codes_hold_for_arrays_too():
    schema = replace(Schema.learn(np.eye(3)), habits=ParseOptions(missing_values=("-200",)))
    assert schema.encode(np.array([[-200.0, 1, 1]])).matrix.tolist() == [[0, 1, 1]]


@pytest.mark.parametrize("stage", ["learn", "encode"])
@pytest.mark.parametrize(
    ("cell", "code", "shown"),
    [
        (np.inf, "not_finite", "inf"),
        (10**400, "not_finite", "inf"),
        ("1e999", "not_finite", "inf"),
        (True, "not_a_number", "True"),
        ("abc", "not_a_number", "'abc'"),
        ("<0.5", "not_a_number", "'<0.5'"),
        ([1], "invalid_cell", "[1]"),
    ],
)
def test_a_bad_cell_is_named(stage, cell, code, shown):
    rows = [{"a": 1, "b": 2.5}, {"a": 2, "b": 3.5}, {"a": 3, "b": cell}]
    act = Schema.learn if stage == "learn" else Schema.learn(rows[:2]).encode
    with pytest.raises(InputError) as caught:
        act(rows)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.code == code
    assert f"Row 2 (counting from 0), column 'b': {shown}" in str(error)


@pytest.mark.parametrize(
    ("X", "code", "words"),
    [
        ([[1, 2], [3]], "ragged_rows", "row 1 has 1"),
        ([[1, 2], 3], "ragged_rows", "row 1 is just 3"),
        ([[1, 2, 3]], "wrong_width", "X has 3 features.*'alpha', 'b'"),
        ([1, 2], "wrong_width", "Reshape your data"),
        ([{"alpah": 1, "b": 2}], "missing_column", "no column 'alpha'.*Did you mean 'alpah'"),
        ([{"Alpha": 1, "ALPHA": 1, "b": 2}], "ambiguous_column", "'Alpha', 'ALPHA'"),
        (np.ones((1, 2, 2)), "invalid_shape", "3 dimensions"),
        (np.ones((1, 2), complex), "invalid_data", "Complex data not supported"),
        (sparse.csr_array(np.eye(2)), "invalid_shape", "Sparse"),
        (np.array([[1, 1], [1, np.inf]]), "not_finite", "Row 1 .*'b'"),
    ],
)
def test_a_bad_shape_is_explained(X, code, words):
    with pytest.raises(InputError, match=words) as caught:
        Schema.learn({"alpha": [1, 2], "b": [3, 5]}).encode(X)
    assert caught.value.code == code


@pytest.mark.parametrize("X", [np.empty((0, 2)), np.empty((3, 0)), np.ones(3), []])
def test_training_needs_rows_and_columns(X):
    with pytest.raises(InputError, match=r"minimum of 1|Reshape your data"):
        Schema.learn(X)


def test_a_saved_schema_encodes_alike_and_a_damaged_one_is_refused():
    schema = Schema.learn(COLUMNS)
    loaded = from_plain(to_plain(schema))
    loaded.check()
    np.testing.assert_array_equal(loaded.encode(COLUMNS).matrix, schema.encode(COLUMNS).matrix)
    load, _, site, *_ = schema.inputs
    for inputs in [(replace(site, slots=site.slots + 9),), (replace(load, name="z"),), (load,) * 2]:
        with pytest.raises(ValueError, match="input"):
            replace(schema, inputs=inputs).check()


def test_a_column_is_found_by_any_spelling_or_by_position():
    names = ["Body Mass (g) ", "T", "t", "2015"]
    assert find_column("body_mass (G)", names) == "Body Mass (g) "
    assert [find_column(name, names) for name in ("t", "2015", "2")] == ["t", "2015", "T"]
    with pytest.raises(InputError, match=r"Did you mean 'Body Mass \(g\) '"):
        find_column("body mass", names)
    with pytest.raises(InputError, match="no column '3'"):
        find_column("3", ["1", "2", "4"])


def test_named_tuples_and_numbered_columns_are_matched_in_any_order():
    frame = pd.DataFrame({"a": [1.0, 2], "b": [3.0, 4]})
    rows = list(frame[["b", "a"]].itertuples())
    assert Schema.learn(frame).encode(rows).matrix.tolist() == [[1, 3], [2, 4]]
    frame.columns = [0, 1]
    assert Schema.learn(frame).encode(frame[[1, 0]]).matrix.tolist() == [[1, 3], [2, 4]]


def test_two_numbers_beside_a_table_are_no_input():
    schema = Schema.learn({"x": np.arange(20.0), "note": [4.2, 1.2] + [None] * 18})
    assert schema.left_out == [{"column": "note", "reason": "nearly empty"}]
