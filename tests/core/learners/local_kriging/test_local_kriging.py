import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RBFInterpolator

from wmelm_core import AutoELMRegressor
from wmelm_core.ensemble import few_inputs
from wmelm_core.learners.local_kriging import tiles
from wmelm_core.learners.local_kriging.fitting import LocalKriging
from wmelm_core.learners.splines.layer import lattice_values
from wmelm_core.rows import Rows


def terrain(x):
    """Ridges of every width, which run one way on the left and another on the right."""
    rng = np.random.default_rng(0)
    across = abs(x[:, :1] - 0.5) + x[:, 1:2]
    rates, phases = np.geomspace(3, 300, 40), rng.uniform(0, 7, 40)
    return np.sin(across * rates + phases + 3 * np.sin(5 * x[:, 1:2] + phases)) @ rates**-0.8


@pytest.mark.parametrize("k", [7, 48])
def test_a_tile_is_kriged_as_a_dense_solve_would(rng, k):
    x, y, w = rng.random((k, 3)), rng.normal(size=k), rng.uniform(0.5, 2, k)
    metrics, offsets = 2 * np.eye(3) + rng.normal(size=(2, 3, 3)) / 3, rng.random((3, 5))
    kernels = tiles.Kernels(metrics, np.array([0.0, 0.9]), np.array([1e-3, 0.1]))
    given = x, y, w, np.arange(k)[None], np.zeros((1, 3)), offsets, kernels
    found, scores = tiles.krige(*given, False)
    for index, (metric, smoothness, noise) in enumerate(zip(*kernels, strict=True)):
        r = np.linalg.norm((np.vstack([x, offsets.T])[:, None] - x) @ metric, axis=2)
        covariance = (1 + smoothness * r) * np.exp(-r) + tiles.MEAN_VARIANCE
        weights = np.linalg.solve(covariance[:k] + np.diag(noise / w), y - y.mean())
        assert_allclose(found[0, index], y.mean() + covariance[k:] @ weights, atol=1e-7)
    assert_allclose(tiles.krige(*given, True)[0][0, 0], tiles.averaged(found[0].T, scores))


@pytest.mark.parametrize("d", [2, 3])
def test_the_lattice_holds_the_kriged_surface_and_the_fallback_far_from_the_rows(rng, run, d):
    x = rng.random((3000, d)) * ([0.1] + [1] * (d - 1))
    rows = Rows(x, np.sin(9 * x[:, 1]) + x[:, 0], np.ones(3000))
    kriging = LocalKriging.of(rows, np.eye(d)).with_best_kernel(rows)
    weights = kriging.lattice(np.full([3] * d, 7.0), 1, run)
    assert np.std(lattice_values(x, weights) - rows.y) < 0.02
    assert_allclose(lattice_values(np.full((1, d), 0.99), weights), 7, atol=1e-3)


@pytest.mark.parametrize("max_rows", [1000, 20_000])
def test_ridges_are_followed_better_than_by_a_local_spline(monkeypatch, rng, max_rows):
    monkeypatch.setattr(few_inputs, "MAX_ROWS", max_rows)
    x, new = rng.random((5000, 2)), rng.random((2000, 2))
    model = AutoELMRegressor().fit(x, terrain(x))
    error = np.std(model.predict(new) - terrain(new))
    assert error < 0.95 * np.std(RBFInterpolator(x, terrain(x), neighbors=30)(new) - terrain(new))
    assert model.metrics_["rmse"] == pytest.approx(error, rel=0.25)
