import numpy as np

from tests.core.sampling import error, sample
from wmelm_core.learners.splines import fitting
from wmelm_core.learners.splines.bins import Bins
from wmelm_core.learners.splines.layer import SplineLattice


def test_the_levels_fit_detail_and_leave_noise(run):
    def f(x, y):
        return np.sin(9 * x * y) + np.exp(-4000 * ((x - 0.3) ** 2 + (y - 0.6) ** 2))

    weights = fitting.fit(sample(f, 40_000, 2), np.ones(2), run)
    assert error([SplineLattice(weights, 1.0)], f, 2) < 0.02
    weights = fitting.fit(sample(lambda x, y: 0 * x, 40_000, 2), np.ones(2), run)
    assert error([SplineLattice(weights, 1.0)], lambda x, y: 0, 2) < 0.003


def test_the_levels_stay_bounded_between_noise_free_rows(run):
    data = sample(lambda x, y: 1.0 * (x + y > 1.7), 20_000, 2, noise=0)
    assert abs(fitting.fit(data, np.ones(2), run)).max() < 4


def test_a_bin_that_is_all_but_fitted_keeps_its_scatter():
    x, r = np.linspace(0, 1, 500)[:, None], np.random.default_rng(0).normal(size=500)
    bins = Bins.of(x, np.ones(500), r, np.array([1024])).with_residuals(1e-9 * r, np.array([1024]))
    np.testing.assert_allclose(bins.scatter, (1e-9 * r) ** 2)
