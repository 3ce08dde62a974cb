from itertools import pairwise, product

import numpy as np
import pytest
from numpy.polynomial.legendre import legvander
from scipy.stats import multivariate_normal

from tests.core.sampling import error, sample
from wmelm_core.learners.changepoints.curve import Curve
from wmelm_core.learners.changepoints.fitting import fit_changepoints, fit_partition
from wmelm_core.learners.changepoints.layer import ORDER
from wmelm_core.learners.changepoints.partition import Partition, Prior


def plain_segment(found, first, last):
    """The evidence, and the mean at the knots, by dense Gaussian algebra."""
    curve, prior, knots = found.curve, found.prior, found.knots
    rows = slice(found.cuts[first], found.cuts[last])
    at = np.r_[curve.x[rows], knots[first + 1 : last + 1]]
    basis = legvander(2 * (at - knots[first]) / (knots[last + 1] - knots[first]) - 1, ORDER - 1)
    y, total, mean = curve.y[rows], 0, 0
    for degree, chance in enumerate(prior.degrees):
        signal = (basis * prior.variances * (np.arange(ORDER) <= degree)) @ basis[: len(y)].T
        covariance = signal[: len(y)] + np.diag(prior.noise / curve.w[rows])
        evidence = chance * multivariate_normal(cov=covariance).pdf(y)
        total += evidence
        mean += evidence * signal[len(y) :] @ np.linalg.solve(covariance, y)
    return total, mean / total


@pytest.mark.parametrize("seed", range(3))
def test_the_mean_equals_a_sum_over_every_partition(seed):
    rng = np.random.default_rng(seed)
    curve = Curve(np.sort(rng.random(12)), rng.normal(size=12), rng.uniform(0.5, 2, 12), 12, 0.0)
    prior = Prior(0.3, 2.0, rng.dirichlet(np.ones(ORDER)), rng.uniform(0.2, 1, ORDER))
    found = Partition(curve, np.array([0, 1, 4, 6, 7, 12]), np.zeros(5, np.int64), prior)

    odds, means, choices = [], [], np.array(list(product([False, True], repeat=4)))
    for breaks in choices:
        ends = np.flatnonzero(np.r_[True, breaks, True])
        evidences, parts = zip(
            *(plain_segment(found, *pair) for pair in pairwise(ends)), strict=True
        )
        odds.append(np.prod(evidences) * np.prod(prior.rate * np.diff(found.knots[1:-1])[breaks]))
        means.append(np.concatenate(parts))
    np.testing.assert_allclose(found.layer().coefs[:, 0], np.average(means, 0, odds), atol=1e-5)
    np.testing.assert_allclose(found.breaks[1:], np.average(choices, 0, odds), atol=1e-5)


def test_jumps_are_placed_between_the_right_rows(run):
    data = sample(lambda x: x + 1.5 * (x > 0.3) - (x > 0.62), 3000)
    jumps = fit_partition(Curve.of(data), run).jumps()
    np.testing.assert_allclose(jumps[:, 2], [1.5, -1], atol=0.05)
    assert (abs(jumps[:, 0] - [0.3, 0.62]) <= jumps[:, 1] / 2).all()
    assert (jumps[:, 1] < 0.003).all()


def test_a_corner_is_no_jump(run):
    def f(x):
        return 3 * abs(x - 0.4)

    found = fit_partition(Curve.of(sample(f, 1000)), run)
    assert not len(found.jumps())
    assert error([found.layer()], f) < 0.015


def test_repeated_rows_tell_the_noise(run):
    data = sample(np.sin, 2000, noise=0.2)
    data.x[:] = data.x.round(1)
    assert fit_partition(Curve.of(data), run).prior.noise ** 0.5 == pytest.approx(0.2, rel=0.1)


def test_loud_noise_is_weighted_down_and_not_fitted(run):
    data = sample(np.sin, 1500, noise=0)
    data.y[:] += run.rng.normal(size=1500) * np.where(data.x[:, 0] > 0.6, 0.5, 0.05)
    found, precision = fit_changepoints(data, run)
    assert precision[data.x[:, 0] < 0.5].mean() > 30 * precision[data.x[:, 0] > 0.7].mean()
    assert error([found.layer()], np.sin) < 0.04
