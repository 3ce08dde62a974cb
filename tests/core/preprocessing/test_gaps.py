import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from wmelm_core.preprocessing.gaps import squeeze


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(100, 10_000), min_size=1, max_size=4))
def test_the_squeeze_rises_and_is_straight_within_each_cluster(gaps):
    u = np.linspace(0, 1, 50)
    x = np.concatenate([start + u for start in np.cumsum([0, *gaps])])
    y = np.tile(np.sin(6 * u), len(gaps) + 1)
    warp = squeeze(np.c_[x / x.max(), np.linspace(0, 1, len(x))], y)
    warp.check(2)
    steps = np.diff(warp(np.c_[x / x.max(), x * 0])[:, 0].reshape(-1, 50))
    np.testing.assert_allclose(steps, steps.mean(), rtol=1e-6)
    assert steps.sum() > 0.7
    everywhere = np.tile(np.linspace(0, 1, 500)[:, None], 2)
    assert (np.diff(warp(everywhere)[:, 0]) > 0).all()
    np.testing.assert_allclose(warp(everywhere)[:, 1], everywhere[:, 1], atol=1e-12)


def test_readings_around_set_points_are_left_alone():
    rng = np.random.default_rng(0)
    x = np.repeat([0.01, 0.3, 0.6, 0.99], 50) + 0.001 * rng.normal(size=200)
    assert squeeze(x[:, None], np.sin(3 * x) + 0.05 * rng.normal(size=200)) is None
