import numpy as np
import pytest

from wmelm_core.preprocessing.outliers import missing_codes, outlying_targets
from wmelm_core.rows import Rows


def found(x, y):
    return outlying_targets(Rows(x, y, np.ones(len(y)))).tolist()


@pytest.mark.parametrize(
    ("n_rows", "n_inputs"), [(20, 1), (300, 1), (1000, 2), (1000, 3), (500, 8), (40_000, 2)]
)
def test_isolated_readings_are_found_in_any_table(n_rows, n_inputs):
    rng = np.random.default_rng(1)
    x = rng.random((n_rows, n_inputs))
    y = np.sin(3 * x).sum(axis=1) + 0.05 * rng.normal(size=n_rows)
    assert found(x, y) == []
    y[[3, 17]] = 80, -9999
    assert found(x, y) == [3, 17]


def test_a_spike_within_the_range_of_the_data_is_found():
    x = np.linspace(0, 1, 400)[:, None]
    y = np.sin(6 * x[:, 0]) + 0.01 * np.random.default_rng(0).normal(size=400)
    y[210] += 0.4
    assert found(x, y) == [210]


@pytest.mark.parametrize(("n_rows", "n_inputs"), [(400, 1), (4000, 2), (50_000, 1)])
@pytest.mark.parametrize(
    "shape",
    [lambda r: 100.0 * (r < 0.2), lambda r: 100 * np.exp(-((r / 0.015) ** 2))],
    ids=["jump", "peak"],
)
def test_jumps_and_narrow_peaks_survive(n_rows, n_inputs, shape):
    rng = np.random.default_rng(2)
    x = rng.random((n_rows, n_inputs))
    y = shape(np.linalg.norm(x - 0.4, axis=1)) + 0.05 * rng.normal(size=n_rows)
    assert found(x, y) == []


@pytest.mark.parametrize("n_inputs", [1, 6])
def test_rare_events_are_signal(n_inputs):
    rng = np.random.default_rng(3)
    y = (rng.random(1000) < 0.02) * rng.lognormal(size=1000)
    assert found(rng.random((1000, n_inputs)), y) == []


def test_rough_ground_is_kept_but_a_reading_far_beyond_it_is_not():
    rng = np.random.default_rng(4)
    x = rng.random((5000, 2))
    y = np.sin(3 * x).sum(axis=1) + 0.05 * rng.standard_t(3, len(x))
    y[7] = 60
    assert 7 in found(x, y) and len(found(x, y)) <= 3


@pytest.mark.parametrize(("n_rows", "n_inputs"), [(300, 1), (1000, 2), (500, 6)])
def test_a_long_tail_is_kept_but_a_reading_beyond_it_is_not(n_rows, n_inputs):
    rng = np.random.default_rng(5)
    x = rng.random((n_rows, n_inputs))
    for y in rng.lognormal(0, 1.5, n_rows), 1.0 * rng.poisson(0.2, n_rows):
        assert found(x, y) == []
        y[9] = 100 * y.max()
        assert found(x, y) == [9]


def test_the_top_standard_of_a_dilution_series_is_kept():
    x, y = 2.0 ** np.arange(12)[:, None], 0.1 * np.random.default_rng(6).normal(size=12)
    y[-1] = 50
    assert found(x, y) == []


def test_a_whole_set_point_is_kept():
    x = np.repeat(np.indices((6, 6)).reshape(2, -1).T, 2, axis=0).astype(float)
    y = 0.1 * np.random.default_rng(7).normal(size=72)
    y[40:42] += 30
    assert found(x, y) == []


@pytest.mark.parametrize("code", [-9999, -999.9, 9999, -32768, np.float32(-3.4e38)])
def test_codes_are_found_in_runs_and_among_counts(code):
    y = 1.0 * np.random.default_rng(8).poisson(0.5, 100)
    y[20:45] = code
    assert missing_codes(y).tolist() == list(range(20, 45))


def test_a_real_reading_may_look_like_a_code():
    prices = np.array([150, 480, 999, 2500, 4000, 9999.0])
    assert not len(missing_codes(prices)) and not len(missing_codes(prices - 1149))
    assert missing_codes(np.r_[100 * prices, -9999]).tolist() == [6]


def test_powers_of_ten_are_not_taken_for_runs_of_nines():
    assert not len(missing_codes(np.geomspace(10, 1e9, 9).round().repeat(3)))


def test_set_points_whose_readings_overlap_are_kept():
    value = np.linspace(0, 1, 9).repeat(20)
    reading = np.exp(5 * value) + np.random.default_rng(0).normal(0, 0.7, 180)
    assert not len(outlying_targets(Rows(reading[:, None], value, np.ones(180))))
