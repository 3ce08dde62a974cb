import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from tests.core.learners.gaussian_process.processes import drawn, multiscale
from wmelm_core.learners.gaussian_process.ard.likelihood import Likelihood
from wmelm_core.learners.gaussian_process.multiscale.approximations import Blocks, Projection
from wmelm_core.learners.gaussian_process.multiscale.likelihood import fit_kernel
from wmelm_core.learners.gaussian_process.solvers import Basis
from wmelm_core.rows import Rows
from wmelm_core.validation.cross_validation import CrossValidation


def wave(rng, n, d):
    """A noisy wave along the first input. The others do not matter."""
    x = rng.random((n, d))
    return Rows(x, np.sin(12 * x[:, 0]) + 0.1 * rng.normal(size=n), np.ones(n))


def test_a_single_block_has_the_exact_likelihood(run):
    data, covariance = drawn(kernel := multiscale(5, 1, 0), 100)
    lower = np.linalg.cholesky(covariance)
    expected = np.linalg.solve(lower, data.y), lower.diagonal()
    assert_allclose(Blocks(data, 1000, run.rng).innovations(kernel), expected, atol=1e-8)


def test_the_projection_has_the_likelihood_of_all_the_rows():
    data, covariance = drawn(kernel := multiscale(9, 0.5, 3), 800)
    projection = Projection(data, Basis.pivoted(kernel, data.x, data.w, 150))
    errors, deviations = projection.innovations(kernel)
    assert errors @ errors == pytest.approx(data.y @ np.linalg.solve(covariance, data.y), abs=8)
    log_det = np.linalg.slogdet(covariance)[1] + np.log(data.w).sum()
    assert 2 * np.log(deviations).sum() == pytest.approx(log_det, abs=8)


def test_the_multiscale_kernel_finds_the_noise_and_the_irrelevant_input(run):
    kernel = fit_kernel(wave(run.rng, 700, 2), run)
    scales = np.linalg.norm(kernel.metric, axis=1)
    assert kernel.noise == pytest.approx(0.1, rel=0.1)
    assert kernel.smooth
    assert scales[0] > 10 * scales[1]


def test_the_ard_kernel_finds_the_irrelevant_inputs(run):
    likelihood = Likelihood.of(CrossValidation.of(wave(run.rng, 200, 5), run.rng))
    theta = likelihood.optimised(likelihood.prior_mean, np.arange(200), 100, 50, run)
    kernel = likelihood.kernel(theta)
    relevance = kernel.variances @ kernel.scales
    assert relevance[0] > 100 * relevance[1:].max()


@pytest.mark.parametrize("groups", [None, np.arange(45) % 4], ids=["rows", "groups"])
def test_the_ard_gradient_matches_finite_differences(run, groups):
    rng, rows = run.rng, np.arange(45)
    (x, to_ranks), y, w = (
        rng.normal(size=(2, 45, 5)),
        rng.normal(size=(45, 2)),
        rng.uniform(0.5, 2, 45),
    )
    likelihood = Likelihood(x, to_ranks, y, w, None, None, groups)
    theta = rng.normal(size=len(likelihood.prior_mean)) / 2
    differences = approx_fprime(theta, lambda at: likelihood.loss(at, rows)[0])
    assert_allclose(likelihood.loss(theta, rows)[1], differences, atol=1e-4)
