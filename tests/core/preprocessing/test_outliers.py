import numpy as np
import pytest

from wmelm_core.preprocessing.outliers import outlying_targets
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
