"""Decoding in pieces gives what decoding at once does."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.formats import json_faults, json_rows
from service.problems import Problem
from wmelm_core.errors import LimitError

NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9, 9)
CELLS = NUMBERS | st.none() | st.booleans() | st.text('],}["\\ ', max_size=6)
LISTS = st.one_of(
    st.lists(item, min_size=1, max_size=30)
    for item in (
        NUMBERS,
        st.lists(NUMBERS, min_size=2, max_size=2),
        st.lists(CELLS, max_size=3),
        st.dictionaries(st.sampled_from(["a", "},", "X"]), CELLS),
    )
)


@pytest.fixture(autouse=True, scope="module")
def tiny_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "PIECE_BYTES", 12)
        yield


def typed(value):
    """So that true differs from 1, but 1 does not from 1.0."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return json.loads(json.dumps(value), parse_int=lambda s: str(float(s)), parse_float=str)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(LISTS, st.sampled_from([None, 1]), st.permutations(["X", "model_id", "other"]))
def test_pieces_change_nothing(rows, indent, order):
    members = {"X": rows, "model_id": '"X":[', "other": [[1, 2], [3, 4]] * 3}
    body = json.dumps({name: members[name] for name in order}, indent=indent).encode()
    found = json_rows.decode_request(body)
    assert {name: typed(value) for name, value in found.items()} == typed(members)
    columns = {"y": rows, "X": {"a": rows, "b": rows}}
    found = json_rows.decode_request(json.dumps(columns, indent=indent).encode())
    assert {name: typed(value) for name, value in found.items()} == typed(columns)
    assert typed(json_rows.decode_list(json.dumps(rows, indent=indent).encode())) == typed(rows)


@pytest.mark.parametrize("ending", ["", "]", ",]}", ",,1]}", "]}}", " 1]}"])
@pytest.mark.parametrize("count", range(20, 28))
def test_pieces_hide_no_fault(ending, count):
    with pytest.raises(Problem, match="not valid JSON"):
        json_rows.decode_request(f'{{"X": [{",".join("1" * count)}{ending}'.encode())


@pytest.mark.parametrize(
    ("gap", "place"), [("\n", "line 42, column 4"), ("", "line 1, column 291")]
)
def test_a_fault_after_many_pieces_is_at_its_own_line_and_column(gap, place):
    body = gap.join(['{"X": [', *["[1, 2],"] * 40, "[1 2]]}"])
    with pytest.raises(Problem, match=place):
        json_rows.decode_request(body.encode())


@pytest.mark.parametrize("first", ["X", "y"])
def test_only_short_pieces_reach_the_slow_decoder(monkeypatch, first):
    def slow(text):
        assert len(text) < len(json.dumps(cells))
        return json_faults.decode_leniently(text)

    monkeypatch.setattr(json_rows, "decode_leniently", slow)
    cells = [1.5, float("nan"), -float("inf"), "NaN"] * 20
    document = {first: [1.5] * 80} | {"y": cells, "NaN_count": {"Infinity": cells}}
    body = json.dumps(document).encode()
    assert json.dumps(json_rows.decode_request(body), default=list) == body.decode()
    for broken, fault in (body[:-2], "cut off"), (body[:-2] + b" 1}}", "expected"):
        column = len(body) - (fault == "cut off")
        with pytest.raises(Problem, match=f"{fault}.* at line 1, column {column}"):
            json_rows.decode_request(broken)


def test_a_long_member_that_cannot_be_cut_is_refused(monkeypatch):
    monkeypatch.setattr(json_rows, "_ITEM_BYTES", 100)
    with pytest.raises(LimitError):
        json_rows.decode_request(json.dumps({"a": {"b": {"c": [1] * 50}}}).encode())
