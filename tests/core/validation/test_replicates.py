import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wmelm_core import AutoELMRegressor
from wmelm_core.rows import Rows
from wmelm_core.validation.replicates import find_replicates


@pytest.mark.parametrize(("n_inputs", "jitter"), [(2, 0), (5, 0), (5, 0.005)])
def test_specimens_that_were_read_thrice_are_held_out_whole(n_inputs, jitter):
    rng = np.random.default_rng(0)
    x, new = rng.random((100, n_inputs)), rng.random((1000, n_inputs))
    y, new_y = (2 * v[:, 0] + v[:, 1] + 0.5 * rng.normal(size=len(v)) for v in (x, new))
    x = x.repeat(3, axis=0) + jitter * rng.normal(size=(300, n_inputs))
    model = AutoELMRegressor().fit(x, y.repeat(3) + 0.02 * rng.normal(size=300))
    lower, upper = model.predict_interval(new, 0.9)
    assert model.metrics_["rmse"] == pytest.approx(0.5, rel=0.2)
    assert 0.82 < np.mean((lower <= new_y) & (new_y <= upper)) < 0.97
    assert model.report_["validation"]["settings"] == 100


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 999), st.integers(1, 6), st.integers(30, 400), st.booleans())
def test_independent_rows_have_no_replicates(seed, n_inputs, n_rows, steps):
    rng = np.random.default_rng(seed)
    x = rng.random((n_rows, n_inputs))
    y = np.floor(4 * x[:, 0]) if steps else x[:, 0] + 0.1 * rng.normal(size=n_rows)
    assert find_replicates(Rows(x, y, np.ones(n_rows))) is None


def test_bursts_of_a_real_signal_are_not_replicates():
    t = (np.arange(5)[:, None] / 5 + np.linspace(0, 0.002, 40)).ravel()
    assert find_replicates(Rows(t[:, None], t + np.sin(6000 * t), np.ones(200))) is None


def test_replicates_weigh_as_much_as_their_number_unless_they_share_an_error():
    rng = np.random.default_rng(0)
    counts = np.tile([1, 9], 60)
    x = np.linspace(0, 1, 120).repeat(counts)[:, None]
    for shared, ratio in (0, 9), (3, 1.1):
        y = shared * rng.normal(size=120).repeat(counts) + rng.normal(size=600)
        w = find_replicates(Rows(x, y, np.ones(600))).pooled().w
        assert w[1] / w[0] == pytest.approx(ratio, rel=0.6)


def test_set_points_are_found_though_half_of_their_readings_overlap(rng):
    value = np.linspace(0, 1, 9).repeat(20)
    reading = np.exp(5 * value) + rng.normal(0, 1, 180)
    assert len(find_replicates(Rows(reading[:, None], value, np.ones(180))).settings) == 9


def test_the_counts_of_a_spectrum_are_no_set_points(rng):
    x = np.linspace(0, 1, 5000)
    rate = 30 + sum(900 / (1 + ((x - at) / 0.003) ** 2) for at in (0.2, 0.5, 0.7))
    assert find_replicates(Rows(x[:, None], 1.0 * rng.poisson(rate), np.ones(5000))) is None
