import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wmelm_core.numerics import cholesky


def gram(n, rank):
    features = np.random.default_rng(0).normal(size=(n, rank))
    return features @ features.T


def test_the_factor_and_its_inverses_agree_with_numpy():
    matrix, noise = gram(30, 30), np.linspace(1, 2, 30)
    total = matrix + np.diag(noise)
    lower, whitener = cholesky.factor(np.triu(matrix), noise), cholesky.whitener(matrix, noise)
    assert_allclose(np.tril(lower), np.linalg.cholesky(total), atol=1e-12)
    assert_allclose(whitener, np.linalg.inv(np.tril(lower)).T, atol=1e-12)
    assert_allclose(np.tril(cholesky.inverse(lower)), np.tril(np.linalg.inv(total)), atol=1e-12)
    assert_array_equal(matrix, gram(30, 30))


@pytest.mark.parametrize("deficit", [1e-14, 1e-9, 1e-5])
def test_a_matrix_that_rounding_made_indefinite_gets_little_more_jitter_than_it_needs(deficit):
    matrix = gram(30, 8) - deficit * np.eye(30)
    with pytest.raises(np.linalg.LinAlgError):
        np.linalg.cholesky(matrix)
    lower = np.tril(cholesky.factor(matrix))
    assert_allclose(lower @ lower.T, matrix, atol=1e4 * deficit)


@pytest.mark.parametrize("value", [2.0, np.nan])
def test_a_matrix_that_is_no_covariance_is_an_error(value):
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        cholesky.factor(np.array([[1, value, 0], [value, 1, 0], [0, 0, 1]]))
