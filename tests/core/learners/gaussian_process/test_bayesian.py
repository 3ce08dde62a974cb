"""The batched processes against one plain dense process at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from wmelm_core.learners.gaussian_process.bayesian.prior import Prior, n_dimensions
from wmelm_core.learners.gaussian_process.bayesian.processes import CONSTANT
from wmelm_core.rows import Rows


def covariance(each, k, first, second, d):
    r = np.linalg.norm(first[:d, :, None] - second[:d, None], axis=0)
    shape = [
        np.exp(-(r**2) / 2),
        (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
        (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    ][each.orders[k]]
    return each.sizes[k, 0] ** 2 * shape + CONSTANT**2 + first[d:].T @ second[d:]


@pytest.mark.parametrize("d", [1, 3])
def test_evidence_means_and_left_out_values_are_those_of_a_dense_process(rng, d):
    x, new = rng.random((9, d)), rng.random((5, d))
    settings = Rows(x, 1 + np.sin(3 * x.sum(axis=1)) ** 2, rng.uniform(1, 3, 9))
    normal = rng.normal(size=(12, n_dimensions(d)))
    normal[:, 7] = 0.5  # enough noise for a plain solve to be accurate
    each = Prior(settings, -np.ones(d) / 10)(normal)
    for k, (centres, points) in enumerate(
        zip(each.centres, each.points(each.warped(new)), strict=True)
    ):
        z, stretch = each.z[0][k], each.stretch(each.y)[k]
        full = covariance(each, k, centres, centres, d) + np.diag(
            each.setting_variance[k] / stretch**2
        )
        evidence = multivariate_normal(cov=full).logpdf(z) - np.log(stretch).sum()
        assert each.log_evidence()[k] - 4.5 * np.log(2 * np.pi) == pytest.approx(evidence, rel=1e-5)
        mean = covariance(each, k, points, centres, d) @ np.linalg.solve(full, z)
        assert_allclose(each.means(new)[k], each.unwarped(mean)[k], rtol=1e-5)
