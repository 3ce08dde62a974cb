import numpy as np
import pytest

from wmelm_core.numerics import smc
from wmelm_core.run import Run


def test_the_samples_follow_a_known_posterior_along_a_narrow_ridge():
    def log_likelihood(z):
        return -(((z[:, 0] + z[:, 1] - 1) / 0.001) ** 2) / 2

    z = smc.sample(log_likelihood, (600, 3), 10, Run(np.random.default_rng(0)))
    np.testing.assert_allclose(z.mean(axis=0), [0.5, 0.5, 0], atol=0.15)
    np.testing.assert_allclose(z.std(axis=0), [0.707, 0.707, 1], rtol=0.15)
    assert (z[:, 0] + z[:, 1]).std() == pytest.approx(0.001, rel=0.2)
