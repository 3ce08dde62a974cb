import numpy as np
import pytest
from scipy.spatial.distance import cdist

from wmelm_core.preprocessing.scaling import MinMaxScaler
from wmelm_core.uncertainty.support import OUTSIDE, Support


@pytest.mark.parametrize("n_inputs", [1, 2, 3, 7])
@pytest.mark.parametrize("radii", [1.0, 2.0])
def test_the_distance_equals_a_search_of_every_anchor(n_inputs, radii):
    rng = np.random.default_rng(n_inputs)
    support = Support.of(rng.random((2000, n_inputs)) ** 3 / 2, np.ones(n_inputs, bool), None)
    new = rng.random((3000, n_inputs)) ** 4
    expected = (cdist(new, support.anchors.T).min(axis=1) - radii * support.radius).clip(0)
    assert 0 < np.count_nonzero(expected) < len(new)
    found = support.add_distance(new, radii, np.zeros(len(new)))
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_entering_the_box_equals_the_formula():
    rng = np.random.default_rng(0)
    box = MinMaxScaler.around(rng.random((50, 3)), np.array([True, False, True]))
    x, slopes = rng.uniform(-0.3, 1.3, (500, 3)), rng.normal(size=(2, 3))
    u = (x[:, box.columns] - box.low) * box.per_span
    unit, out, past = box.enter(x, slopes, 1)
    np.testing.assert_allclose(unit, u.clip(0, 1))
    np.testing.assert_allclose(out[:, 0], (np.where(u < 0, *slopes) * (u - unit)).sum(axis=1))
    beyond = np.maximum(box.limits[0] - u, u - box.limits[1]).clip(0).sum(axis=1)
    np.testing.assert_allclose(past, beyond, atol=1e-6)


@pytest.mark.parametrize("n_rows", [40, 200, 300, 3000])
@pytest.mark.parametrize("n_inputs", [1, 2, 3, 30])
def test_rows_like_the_training_rows_are_rarely_outside(n_rows, n_inputs):
    rng = np.random.default_rng(0)
    support = Support.of(rng.random((n_rows, n_inputs)), np.ones(n_inputs, bool), None)
    distances = support.add_distance(rng.random((2000, n_inputs)), OUTSIDE, np.zeros(2000))
    assert np.mean(distances > 0) < 0.02
