"""Labels, named inputs and words among numbers reach the model as they were given."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.preprocessing.columns.alignment import require_aligned
from wmelm_core.stored import from_plain, to_plain

N = 120
RNG = np.random.default_rng(0)
REAL, NOISE = RNG.random(N), RNG.normal(size=N)
STEPS = np.arange(N)
WHOLE = RNG.integers(1000, size=N)
LOOKALIKES = [
    ["AA", "Aa", "aa"],
    ["mW", "MW"],
    ["1.1", "1.10", "1.2"],
    ["NO", "0"],
    ["007", "7"],
    ["NA", None, "EU"],
]


def learn(column, y, **options):
    return Schema.learn({"a": column, "real": REAL}, y[:, None], **options)


def patterns(schema, cells):
    encoded = schema.encode({"a": cells, "real": [0.5] * len(cells)})
    assert not encoded.warnings
    return [tuple(row[:-1]) for row in encoded.matrix.tolist()]


@pytest.mark.parametrize("labels", LOOKALIKES)
def test_spellings_are_kept_apart_where_the_target_tells_them_apart(labels):
    codes = STEPS % len(labels)
    schema = learn([labels[code] for code in codes], 3 * codes + 100 * REAL + NOISE)
    assert len(set(patterns(from_plain(to_plain(schema)), labels))) == len(labels)


@pytest.mark.parametrize("labels", LOOKALIKES)
def test_spellings_are_always_kept_apart_in_a_categorical_type(labels):
    cells = labels * (N // len(labels))
    for column in (pd.Series(cells, dtype="category"), pl.Series(cells, dtype=pl.Categorical)):
        assert len(set(patterns(learn(column, NOISE), labels))) == len(labels)


def test_only_the_spellings_that_differ_in_the_target_are_kept_apart():
    labels = ["mW", "MW", "Volt", "volt ", "Volt"]
    schema = learn(labels * (N // 5), 9.0 * (STEPS % 5 == 1) + NOISE)
    assert schema.describe()[0]["levels"] == ["MW", "mW", "Volt"]
    assert len(set(patterns(schema, ["VOLT", "Volt"]))) == 1
    assert "'mw'" in schema.encode({"a": ["mw"], "real": [0.5]}).warnings[0]


def test_numbers_that_are_spelt_in_two_ways_stay_numbers():
    schema = learn(["1.1", "1.10", "2", "2.0"] * (N // 4), 5.0 * (STEPS % 4 > 1) + NOISE)
    assert schema.roles == ("number", "number")


@pytest.mark.parametrize("name", ["NO", "ID", "line", "sample_id"])
@pytest.mark.parametrize("effect", [WHOLE / 300, np.cos(WHOLE / 80) * 2, WHOLE // 100 % 3])
def test_numbers_with_a_suspect_name_are_used_if_the_target_depends_on_them(name, effect):
    X = {name: WHOLE, "real": REAL}
    assert Schema.learn(X, 50 * REAL + effect + 0.2 * NOISE).features == [name, "real"]
    assert Schema.learn(X, 50 * REAL + NOISE).features == ["real"]


@pytest.mark.parametrize("numbers", [STEPS, 3 * STEPS[::-1], STEPS % 70, RNG.permutation(N)])
def test_a_row_number_stays_out_though_the_table_was_sorted_by_the_target(numbers):
    assert Schema.learn({"ID": numbers, "real": REAL}, numbers + NOISE).features == ["real"]


@pytest.mark.parametrize(
    "column", [STEPS, [f"lot {i % 100}" for i in STEPS], [1.0, 2.0] + [None] * (N - 2)]
)
def test_a_required_column_is_used_whatever_it_looks_like(column):
    X = {"ID": column, "real": REAL}
    assert Schema.learn(X, NOISE).features == ["real"]
    assert Schema.learn(X, NOISE, required=["ID"]).features == ["ID", "real"]


@pytest.mark.parametrize("word", ["T", "trace", "<0.1", "n.d."])
def test_a_recurring_word_among_numbers_gets_a_mark(word):
    schema = learn([word if i % 20 == 0 else round(x, 2) for i, x in enumerate(REAL)], NOISE)
    assert schema.words_among_numbers() == [{"column": "a", "words": [word], "read_as": "marks"}]
    fill = schema.inputs[0].fill
    assert patterns(schema, [0.3, f" {word.upper()}"]) == [(0.3, 0), (fill, 1)]
    assert patterns(schema, [0.3]) == [(0.3, 0)]
    assert schema.encode({"a": [None], "real": [0.5]}).unsupported.tolist() == [0]
    with pytest.raises(InputError, match="'other' is not a number"):
        patterns(schema, ["other"])


def test_each_word_and_a_gap_have_marks_of_their_own():
    cells = [{0: "T", 1: "snow", 2: None}.get(i % 20, x) for i, x in enumerate(REAL)]
    marks = [row[1:] for row in patterns(learn(cells, NOISE), [0.3, None, "snow", "T"])]
    assert marks == [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)]


@pytest.mark.parametrize("times", [1, 2, 6])
def test_a_word_in_a_short_list_of_whole_numbers_makes_a_category(times):
    schema = Schema.learn({"a": [3, 4, 6, 8] * 20 + ["rotary"] * times})
    assert schema.words_among_numbers() == [
        {"column": "a", "words": ["rotary"], "read_as": "category"}
    ]


@pytest.mark.parametrize(
    "cells", [[3, 4, 6, 8] * 50, REAL.tolist(), [*REAL.tolist(), *["T"] * 6]], ids=len
)
def test_a_lone_typo_in_a_long_column_stays_an_error(cells):
    with pytest.raises(InputError, match=f"Row {len(cells)} .*'four' is not a number"):
        Schema.learn({"a": [*cells, "four"]})


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(4), list("abca"), pd.MultiIndex.from_product([[1, 2], ["a", "b"]])]
)
def test_one_index_in_two_orders_is_refused(index):
    y = pd.Series([1.0, 2, 3, 4], index=index)
    X, shuffled = y.to_frame("a"), y.iloc[[2, 0, 3, 1]]
    require_aligned(X=X, y=y, sample_weight=None)
    require_aligned(X=X, y=shuffled.to_numpy(), sample_weight=y.set_axis([5, 6, 7, 8]))
    for arguments in (
        {"X": X, "y": shuffled},
        {"X": X, "y": y.to_numpy(), "sample_weight": shuffled},
        {"X": X.to_numpy(), "y": y, "sample_weight": shuffled},
        {"X": {"a": y, "b": shuffled}},
    ):
        with pytest.raises(InputError, match="same index in different orders"):
            require_aligned(**arguments)


def test_a_new_word_among_a_few_whole_numbers_given_as_text_is_an_unseen_label():
    encoded = Schema.learn({"a": ["4", "6", "8"] * 20}).encode({"a": ["8", "rotary"]})
    assert encoded.matrix[:, 0].tolist() == [8, 6]
    assert "'rotary' in row 1" in encoded.warnings[0]
    with pytest.raises(ValueError, match="is not a number"):
        Schema.learn({"a": [4, 6, 8] * 20}).encode({"a": ["8", "rotary"]})
