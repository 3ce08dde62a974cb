import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from wmelm_core.numerics.subsets import fewest


def alike(rng, n, m):
    return rng.normal(size=(n, 3)) @ rng.normal(size=(3, m)) + 0.1 * rng.normal(size=(n, m))


def test_each_column_is_the_one_that_a_dense_search_would_add(rng):
    columns, weights, root = alike(rng, 50, 20), rng.normal(size=(20, 2)), rng.normal(size=(5, 20))
    kept, new = fewest(columns, weights, root.T @ root, 0.3)
    stacked = np.vstack([columns, root])

    def solved(subset):
        return np.linalg.lstsq(stacked[:, subset], stacked @ weights, rcond=None)

    assert 3 < len(kept) < 16
    for size, column in enumerate(kept):
        others = np.setdiff1d(range(20), kept[:size])
        assert column == min(others, key=lambda other: solved([*kept[:size], other])[1].sum())
    assert_allclose(new, solved(kept)[0])


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 999), st.integers(1, 60), st.sampled_from([0, 1e-12, 1e-3, 1, 1e3]))
def test_the_change_is_within_what_is_allowed(seed, m, allowed):
    rng = np.random.default_rng(seed)
    columns, weights = alike(rng, 40, m)[:, rng.integers(m, size=m)], rng.normal(size=(m, 2))
    columns[:, 0] = 0
    kept, new = fewest(columns, weights, rng.choice([0, 0.01]), allowed)
    assert len(set(kept)) == len(new) > 0
    assert np.sum((columns[:, kept] @ new - columns @ weights) ** 2) / 40 <= allowed + 1e-20
