import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from wmelm_core.rows import Rows
from wmelm_core.validation import folds


def grouped_rows(groups, y=None, n_classes=0):
    n = len(groups)
    y = np.zeros(n) if y is None else y
    return Rows(np.zeros((n, 1)), y, np.ones(n), n_classes, groups=np.array(groups))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(-9, 9), min_size=2, max_size=60).filter(lambda g: len(set(g)) > 1))
def test_folds_cover_the_rows_and_split_no_group(groups):
    rows = grouped_rows(groups)
    dealt = folds.make_folds(rows, np.random.default_rng(0))
    assert len(dealt) == (len(set(groups)) if len(set(groups)) <= 10 else 5)
    assert sorted(np.concatenate(dealt)) == list(range(len(rows)))
    assert sum(len(set(rows.groups[fold])) for fold in dealt) == len(set(groups))


def test_the_groups_of_a_rare_class_go_to_different_folds():
    groups = np.repeat(np.arange(50), 4)
    rows = grouped_rows(groups, (groups % 10 == 0).astype(float), n_classes=2)
    assert all(rows.y[fold].sum() == 4 for fold in folds.make_folds(rows, np.random.default_rng(0)))


def test_a_large_table_holds_out_one_fold_only_if_that_has_many_groups():
    rng, numbers = np.random.default_rng(0), np.arange(40_000)
    assert len(folds.make_folds(grouped_rows(numbers % 20), rng)) == 5
    (held,) = folds.make_folds(grouped_rows(numbers % 2000), rng)
    assert len(held) == 4000 and len(set(held % 2000)) == 200
