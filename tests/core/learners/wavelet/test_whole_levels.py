import numpy as np
import pytest

from tests.core.learners.wavelet.sampling import error, sample
from wmelm_core.layers import base
from wmelm_core.layers.warp import Warp
from wmelm_core.learners.gaussian_process import solvers as smoothers
from wmelm_core.learners.gaussian_process.multiscale.kernel import (
    HEIGHT,
    MEAN,
    SCALE,
    STEP,
    MultiscaleKernel,
)
from wmelm_core.learners.gaussian_process.multiscale.likelihood import fit_kernel
from wmelm_core.learners.gaussian_process.multiscale.samples import Projection
from wmelm_core.learners.gaussian_process.solvers import AllCentres, Coarse, FewCentres
from wmelm_core.learners.splines import fitting as cascade
from wmelm_core.learners.splines.bins import Bins
from wmelm_core.learners.splines.layer import SplineLattice


def drawn(run, n, height, scale, step):
    """A spectrum, rows drawn from it, and their dense covariance."""
    data, theta = sample(np.add, n, 2), MEAN.copy()
    theta[[HEIGHT, SCALE, STEP]] = height, scale, step
    spectrum, data.w[:] = (
        MultiscaleKernel(theta, Warp.to_ranks(data.x)),
        run.rng.uniform(0.5, 1.5, n),
    )
    points = spectrum.points(data.x)
    covariance = spectrum.between(points, points) + np.diag(1 / data.w)
    data.y[:] = np.linalg.cholesky(covariance) @ run.rng.normal(size=n)
    return spectrum, data, covariance


@pytest.mark.parametrize(
    ("kind", "n", "shape"),
    [
        (FewCentres, 1200, (5, 1, 2.5)),
        (AllCentres, 300, (5, 1, 0)),
        (AllCentres, 1200, (5, 1, 0)),
        (AllCentres, 1200, (20, 2, 2.5)),
    ],
    ids=["smooth", "one block", "rough", "smooth and quiet"],
)
def test_a_smoother_equals_a_dense_solve(run, kind, n, shape):
    spectrum, data, covariance = drawn(run, n, *shape)
    smoother, inverse = smoothers.solver_for(spectrum, data.x, data.w), np.linalg.inv(covariance)
    assert isinstance(smoother, kind)
    left_out = inverse @ data.y / inverse.diagonal()
    missed = smoother.residuals(data.y[:, None])[:, 0] - left_out
    assert np.median(abs(missed)) < 0.15 * np.median(abs(left_out))
    fitted = base.values(smoother.layers(data.y, run), data.x)[:, 0]
    assert np.std(fitted - (data.y - inverse @ data.y / data.w)) < 0.15  # of the noise


def test_the_projection_has_the_evidence_of_all_the_rows(run):
    spectrum, data, covariance = drawn(run, 800, 9, 0.5, 3)
    errors, spreads = Projection(data, Coarse.of(spectrum, data.x, data.w, 150)).innovations(
        spectrum
    )
    assert errors @ errors == pytest.approx(data.y @ np.linalg.solve(covariance, data.y), abs=8)
    log_det = np.linalg.slogdet(covariance)[1] + np.log(data.w).sum()
    assert 2 * np.log(spreads).sum() == pytest.approx(log_det, abs=8)


def test_the_evidence_finds_the_noise_and_the_idle_input(run):
    spectrum = fit_kernel(sample(lambda x, y: np.sin(12 * x), 700, 2), run)
    scales = np.linalg.norm(spectrum.metric, axis=1)
    assert spectrum.noise == pytest.approx(0.1, rel=0.1)
    assert spectrum.smooth
    assert scales[0] > 10 * scales[1]


def test_the_cascade_fits_detail_and_leaves_noise(run):
    def f(x, y):
        return np.sin(9 * x * y) + np.exp(-4000 * ((x - 0.3) ** 2 + (y - 0.6) ** 2))

    weights = cascade.fit(sample(f, 40_000, 2), np.ones(2), run)
    assert error([SplineLattice(weights, 1.0)], f, 2) < 0.02
    weights = cascade.fit(sample(lambda x, y: 0 * x, 40_000, 2), np.ones(2), run)
    assert error([SplineLattice(weights, 1.0)], lambda x, y: 0, 2) < 0.003


def test_the_cascade_stays_bounded_between_noise_free_rows(run):
    data = sample(lambda x, y: 1.0 * (x + y > 1.7), 20_000, 2, noise=0)
    assert abs(cascade.fit(data, np.ones(2), run)).max() < 4


def test_a_cell_that_is_all_but_fitted_keeps_its_scatter():
    x, r = np.linspace(0, 1, 500)[:, None], np.random.default_rng(0).normal(size=500)
    cells = Bins.of(x, np.ones(500), r, np.array([1024])).with_residuals(1e-9 * r, np.array([1024]))
    np.testing.assert_allclose(cells.scatter, (1e-9 * r) ** 2)
