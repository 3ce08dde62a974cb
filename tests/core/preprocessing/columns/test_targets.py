import numpy as np
import pandas as pd
import polars as pl
import pytest

from wmelm_core.errors import InputError, LimitError
from wmelm_core.preprocessing.columns import read_targets


@pytest.mark.parametrize(
    ("y", "names", "flat"),
    [
        ([1, None], ["y"], True),
        (np.array([[1], [np.nan]]), ["y0"], False),
        (pd.Series([1, None], name="t", dtype="Int64"), ["t"], True),
        (pl.DataFrame({"t": ["1", "NA"]}), ["t"], True),
        ([[1, 2], [None, 3]], ["y0", "y1"], False),
    ],
)
def test_targets_keep_their_names_and_gaps(y, names, flat):
    targets = read_targets(y, "regression")
    assert (targets.names, targets.flat) == (names, flat)
    np.testing.assert_array_equal(targets.values[:, 0], [1, np.nan])


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["yes ", "Yes", None, "Yes", "Yes"], ["Yes", "yes "]),
        (["NA", "EU", None, "EU", "EU"], ["EU", "NA"]),
        (pd.Series(["x", " x", np.nan, " x", " x"]), [" x", "x"]),
        (["none", "-", "", "-", "-"], ["-", "none"]),
        (["1", "01", None, "01", "01"], ["01", "1"]),
        ([10, 9, None, 9, 9], [9, 10]),
        (pd.Series([10, 9, None, 9, 9]), [9, 10]),
        (pd.Series([10, 9, None, 9, 9], dtype="Int64").astype("category"), [9, 10]),
        ([True, False, None, False, False], [False, True]),
    ],
)
def test_labels_keep_their_type(y, classes):
    targets = read_targets(y, "classification")
    assert [(type(label), label) for label in targets.classes.tolist()] == [
        (type(label), label) for label in classes
    ]
    np.testing.assert_array_equal(targets.values[:, 0], [1, 0, np.nan, 0, 0])


@pytest.mark.parametrize(
    ("y", "task", "words"),
    [
        (["cat", "dog"], "regression", "Row 0 .*'cat'.*'classification'"),
        ([1, 2, "abc"], "regression", "Row 2 .*'abc'.*missing_values"),
        ([1, np.inf], "regression", "Row 1 .*inf"),
        ([1, True], "regression", "Row 1 .*True"),
        ([1, 0.5], "classification", "Row 1 .*0.5.*'regression'"),
        ([[0, 1]], "classification", "one target"),
        (None, "regression", "y is None"),
    ],
)
def test_a_bad_target_is_explained(y, task, words):
    with pytest.raises(InputError, match=words):
        read_targets(y, task)


def test_too_many_classes_are_refused():
    with pytest.raises(LimitError, match="1,001 classes"):
        read_targets(np.arange(1001), "classification")
