import numpy as np

from wmelm_core.preprocessing.duplicates import merge_duplicates
from wmelm_core.rows import Rows


def test_copies_become_one_row_with_their_weight():
    x = np.random.default_rng(0).random((30, 2))
    rows = Rows(x, x[:, 0], np.ones(30)).take(np.r_[0, 0, 0:30, 5])
    merged, origin = merge_duplicates(rows)
    np.testing.assert_array_equal(merged.x, x)
    assert merged.w.tolist() == [3, 1, 1, 1, 1, 2] + [1] * 24
    np.testing.assert_array_equal(rows.x[origin], x)


def test_rows_that_are_equal_by_chance_are_kept():
    rng = np.random.default_rng(0)
    x = rng.integers(6, size=(2000, 2)).astype(float)
    for y in (x[:, 0] * x[:, 1], rng.integers(2, size=2000).astype(float)):
        assert len(merge_duplicates(Rows(x, y, np.ones(2000)))[0]) == 2000
