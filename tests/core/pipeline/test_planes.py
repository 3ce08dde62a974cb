import numpy as np
import pytest

from wmelm_core import AutoELMRegressor


def relative_error(x, y):
    predicted = AutoELMRegressor().fit(x[:200], y[:200]).predict(x[200:])
    return np.std(predicted - y[200:]) / y.std()


def test_a_total_of_parts_that_span_decades_stays_a_sum(rng):
    x = 10 ** rng.uniform(0, 4, (400, 1)) * rng.uniform(0.2, 1, (400, 6))
    assert relative_error(x, x.sum(axis=1) * rng.normal(1, 1e-3, 400)) < 0.004


@pytest.mark.filterwarnings("ignore:.*alone predicts")
def test_squeezing_a_gap_leaves_a_plane_of_correlated_inputs(rng):
    x = rng.random((400, 5))
    x[::40, 0] += 50
    x[:, 1] += x[:, 0] * rng.random(400)
    y = x @ [-1, 2, 1, 1, 1]
    assert relative_error(x, y + 0.01 * rng.normal(size=400)) < 0.003
