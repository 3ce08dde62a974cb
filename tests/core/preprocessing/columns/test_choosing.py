from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest

from wmelm_core.errors import InputError, LimitError
from wmelm_core.preprocessing.columns import Schema, levels

N = 60
RNG = np.random.default_rng(0)
REAL = RNG.random(N)
STEPS = np.arange(N)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("Unnamed: 0", STEPS, "row number"),
        ("", RNG.permutation(100)[:N], "row number"),
        ("Unnamed: 0.1", STEPS, "row number"),
        ("host", [f"10.0.{i}.1" for i in STEPS], "identifier"),
        ("key", [UUID(int=7**40 + i) for i in range(N)], "identifier"),
        ("index", STEPS, "row number"),
        ("Sample No.", STEPS + 1, "row number"),
        ("PassengerId", STEPS + 1, "identifier"),
        ("customer_id", RNG.integers(10**6, size=N), "identifier"),
        ("code", [f"A{i}x" for i in STEPS], "identifier"),
        ("ticket", [f"PC {i}" if i % 3 == 0 else str(3400 + i) for i in STEPS], "identifier"),
        (
            "notes",
            [f"the probe was moved {i} times" if i < 5 else None for i in STEPS],
            "free text",
        ),
        ("flag", ["odd"] + [None] * (N - 1), "nearly empty"),
        ("c", [7.7] * (N - 1) + [None], "constant"),
        ("c", ["Oslo", "oslo "] * (N // 2), "constant"),
        ("c", [None] * N, "empty"),
        ("c", ["NA"] * N, "empty"),
    ],
)
def test_columns_that_teach_nothing_are_left_out_and_not_asked_for(name, values, reason):
    schema = Schema.learn({name: values, "real": REAL})
    assert schema.left_out == [{"column": name, "reason": reason}]
    assert schema.encode({"real": [0.5]}).matrix.tolist() == [[0.5]]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("year", STEPS + 1960),
        ("Unnamed: 0", STEPS + 1960),
        ("time", STEPS),
        ("x", STEPS + 1),
        ("column_1", STEPS),
        ("index", REAL + 1),
        ("acid", STEPS),
        ("store_id", STEPS % 4),
        ("treated", [1, None] * (N // 2)),
    ],
)
def test_real_inputs_are_kept_however_even(name, values):
    assert Schema.learn({name: values, "real": REAL}).features == [name, "real"]


@pytest.mark.parametrize("values", [["1", "2", "3+"] * 5, pd.Series(pd.cut(REAL, 3))])
def test_short_lists_of_ranges_are_categories(values):
    assert Schema.learn({"a": values}).roles == ("level",) * 3


def test_yes_and_no_are_true_and_false():
    schema = Schema.learn({"a": ["yes", "no"] * 3})
    assert schema.encode({"a": [True, False]}).matrix.tolist() == [[1], [0]]


def test_a_counter_is_kept_in_an_array_or_as_the_only_input():
    assert Schema.learn(np.column_stack([STEPS, REAL])).width == 2
    assert Schema.learn({"index": STEPS, "unit": ["m"] * N}).features == ["index"]


@pytest.mark.parametrize(
    "values",
    [
        ["1.5", "2.5", "abc"],
        ["12 kg"] * 5 + ["0.1", "0.7", "0.3"] * 5,
        [f"{i}.5 kg" for i in range(20)],
        ["2024-01-01", "2024-01-02", "soon"],
    ],
)
def test_amounts_never_become_categories_silently(values):
    with pytest.raises(InputError, match=r"is not a (number|date).*`categorical`"):
        Schema.learn({"a": values})


def test_a_categorical_type_makes_numbers_labels():
    frame = pd.DataFrame({"doors": pd.Categorical(["2", "4", "5more", "2"] * 2)})
    assert Schema.learn(frame).describe()[0]["levels"] == ["2", "4", "5more"]


@pytest.mark.parametrize("repeats", [1, 50])
def test_labels_match_up_to_case_spacing_and_type(repeats):
    schema = Schema.learn(
        pl.DataFrame({"k": pl.Series(["1", "2", "Café"] * 2).cast(pl.Categorical)})
    )
    for values, slot in [
        ([1, 1], 0),
        ([1.0], 0),
        (np.array([2.0]), 1),
        (["02", "2.0", 2], 1),
        ([" CAFÉ ", "cafe\u0301"], 2),
    ]:
        encoded = schema.encode({"k": list(values) * repeats})
        assert (encoded.matrix == np.eye(3)[slot]).all()
        assert not encoded.warnings


def test_an_unseen_label_gets_the_average_and_is_reported():
    encoded = Schema.learn({"k": list("aabc") * 2}).encode({"k": ["b", "z", None]})
    assert encoded.matrix.tolist() == [[0, 1, 0], [0.5, 0.25, 0.25], [0.5, 0.25, 0.25]]
    assert encoded.unsupported.tolist() == [1, 2]
    assert "'z'" in encoded.warnings[0]


def test_many_levels_take_few_columns_and_keep_their_effect():
    rng = np.random.default_rng(1)
    codes = rng.integers(300, size=15_000)
    X = {"shop": [f"shop {code}" for code in codes]}
    y = rng.normal(size=300)[codes]
    schema = Schema.learn(X, y[:, None])
    matrix = schema.encode(X).matrix
    assert schema.width <= 64
    assert (matrix.sum(axis=1) == 1).all()
    assert (y - matrix @ (matrix.T @ y / matrix.sum(axis=0))).std() < 0.25

    noise = rng.normal(size=(len(y), 1))
    assert (
        Schema.learn(X, noise).inputs[0].slots.tolist() == Schema.learn(X).inputs[0].slots.tolist()
    )


def test_many_categories_share_a_bounded_width():
    labels = [f"v{chr(97 + i % 26)}{chr(97 + i // 26)}" for i in range(60)] * 3
    assert Schema.learn({f"c{i}": labels for i in range(20)}).width <= 1024


def test_too_many_levels_are_refused(monkeypatch):
    monkeypatch.setattr(levels, "MOST_LEVELS", 10)
    with pytest.raises(LimitError, match="26 categories"):
        Schema.learn({"k": [chr(97 + i) for i in range(26)] * 3})
