"""Encoding a cell at a time gives what encoding by columns does, or leaves the rows to that."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wmelm_core.preprocessing.columns import ParseOptions, Schema
from wmelm_core.preprocessing.columns.plain_rows import MOST_ROWS

COLUMNS = {
    "load": [1.5, None, 3.0, 4.5, 2.0, 8.0] * 3,
    "unit": ["bar"] * 18,
    "count": [3, 1, 4, 1, 5, 9] * 3,
    "site": ["north", "south", "east", "north", None, "south"] * 3,
    "on": [True, False, True, True, False, False] * 3,
    "day": [f"2024-01-{day:02}T06:00" for day in (1, 2, 3, 14, 15, 31)] * 3,
    "grade": pl.Series(["1", "2", "3"] * 6, dtype=pl.Categorical),
}
SCHEMA = Schema.learn(pl.DataFrame(COLUMNS))
USUAL = COLUMNS | {"grade": ["1", 2, 3]}
ODD = [None, True, 7, 2.0, 10**400, float("nan"), float("inf"), "", "3", " North", [1], {"a": 1}]
ROW = {name: cells[0] for name, cells in USUAL.items()}
FORMS = {
    "records": lambda rows: rows,
    "lists": lambda rows: [list(row.values()) for row in rows],
    "inputs alone": lambda rows: [[row[name] for name in SCHEMA.features] for row in rows],
    "columns": lambda rows: {name: [row[name] for row in rows] for name in ROW},
    "one object": lambda rows: rows[0],
}


def by_columns(schema, X):
    """A subclass of list or dict is never plain."""
    return schema.encode(type("Table", (type(X),), {})(X))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(
        st.fixed_dictionaries({name: st.sampled_from(cells) for name, cells in USUAL.items()}),
        min_size=1,
        max_size=3,
    ),
    st.dictionaries(st.sampled_from(list(ROW)), st.sampled_from(ODD), max_size=1),
    st.sampled_from(list(FORMS)),
)
def test_both_ways_agree(rows, odd, form):
    X = FORMS[form]([ROW | row for row in [rows[0] | odd, *rows[1:]]])
    plain = SCHEMA.encode_plain(X)
    assert plain or odd
    if plain:
        matrix, unsupported, warnings = by_columns(SCHEMA, X)
        assert np.array_equal(plain.matrix, matrix) and not len(unsupported) and not warnings


def test_a_flat_list_is_plain_for_one_input():
    schema = Schema.learn(np.array([[0.1], [0.7], [0.3]]))
    assert schema.encode_plain([1, 2.5]).matrix.tolist() == [[1.0], [2.5]]
    assert replace(schema, habits=ParseOptions(missing_values=("1",))).encode_plain([1]) is None


@pytest.mark.parametrize(
    "X",
    [
        [],
        {},
        [1.5, 2.5],
        [ROW, list(ROW.values())],
        [list(ROW.values()), list(ROW.values())[1:]],
        [{name.upper(): cell for name, cell in ROW.items()}],
        FORMS["columns"]([ROW]) | {"unit": ["bar", "bar"]},
        [ROW] * (MOST_ROWS + 1),
    ],
)
def test_other_forms_are_left_to_the_columns(X):
    assert SCHEMA.encode_plain(X) is None and SCHEMA.encode_plain([ROW] * MOST_ROWS)
