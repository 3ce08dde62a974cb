import numpy as np
import pytest
from numpy.testing import assert_allclose

from wmelm_core.learners.linear import ridge_path
from wmelm_core.learners.paper import rl_elm as rl_elm


@pytest.mark.parametrize("shape", [(40, 5), (8, 30)])
def test_the_ridge_path_solves_each_penalty(rng, shape):
    x, y, w = rng.normal(size=shape), rng.normal(size=(shape[0], 2)), rng.random(shape[0])
    design = np.c_[np.ones(len(x)), x]
    weighted, ridges = design.T * w / w.sum(), np.array([1, 1e-3])
    for ridge, found in zip(ridges, ridge_path(x, y, w, ridges)[0], strict=True):
        penalty = np.diag([0, *[ridge] * shape[1]])
        assert_allclose(found, np.linalg.solve(weighted @ design + penalty, weighted @ y))


@pytest.mark.parametrize("shape", [(40, 5), (8, 30)])
def test_the_ridge_evidence_is_that_of_a_gaussian(rng, shape):
    x, y, ridges = rng.normal(size=shape), rng.normal(size=(shape[0], 1)), np.array([1, 0.01])
    x, y, n = x - x.mean(axis=0), y - y.mean(), len(x)
    for ridge, found in zip(ridges, ridge_path(x, y, np.ones(n), ridges)[1], strict=True):
        covariance = np.eye(n) + x @ x.T / (n * ridge)
        misfit = np.vdot(y, np.linalg.solve(covariance, y)) / n
        assert -2 * found == pytest.approx(
            (n - 1) * np.log(misfit) + np.linalg.slogdet(covariance)[1]
        )
