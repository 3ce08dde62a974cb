"""The stored means, each against its formula in plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from wmelm_core.layers import base
from wmelm_core.learners.gaussian_process.ard.layer import ARDProcess
from wmelm_core.learners.gaussian_process.multiscale.layer import MultiscaleProcess


def ard(rng, m, d, k):
    scales = 9 * rng.random((3, d)) * (np.arange(d) != 1)  # the second input is irrelevant
    layer = ARDProcess(rng.random((d, m)), scales, rng.random(3), rng.normal(size=(m, k)))

    def formula(x):
        gap, (a0, a1, a2) = x[:, None] - layer.centres.T, scales
        r = np.sqrt(gap**2 @ a1)
        p0, p1, p2 = (1 / (1 + z / 8) for z in (gap**2 @ a0, r, abs(gap) @ a2))
        return np.tensordot(layer.heights, [p0**8, p1**8 * (1 + r * p1), p2**8], 1) @ layer.weights

    return layer, formula


def multiscale(rng, m, d, k):
    metric, variances = np.triu(rng.uniform(1, 3, (d, d))), 0.3 ** np.arange(7)
    layer = MultiscaleProcess(metric, variances, rng.random((m, d)), rng.normal(size=m))

    def formula(x):
        squares = cdist(x @ metric, layer.centres @ metric, "sqeuclidean")
        matrix = sum(v * np.exp(-(4**j) * squares) for j, v in enumerate(variances))
        return matrix @ layer.weights[:, None]

    return layer, formula


# Centres, inputs and outputs, on both sides of the sizes at which the loops and updates cut off.
CASES = [(ard, 1, 1, 1), (ard, 33, 4, 3), (ard, 300, 5, 2), (ard, 256, 9, 1)]
CASES += [(multiscale, 300, 1, 1), (multiscale, 600, 2, 1), (multiscale, 5, 3, 1)]


@pytest.fixture(params=CASES, ids=lambda case: "-".join(map(str, [case[0].__name__, *case[1:]])))
def case(request):
    (make, m, d, k), rng = request.param, np.random.default_rng(0)
    return *make(rng, m, d, k), rng.random((37, d)), k


def test_values_follow_the_formula(case):
    layer, formula, x, k = case
    x[:2] = [[0], [1]]
    assert_allclose(base.values([layer], x, k), formula(x), atol=1e-9)


def test_the_gradient_matches_finite_differences(case):
    layer, formula, x, k = case
    rises = [formula(x + step) - formula(x - step) for step in 1e-7 * np.eye(x.shape[1])]
    assert_allclose(base.gradient([layer], x, k), np.stack(rises, 2) / 2e-7, rtol=1e-4, atol=1e-4)


def test_moving_the_weights_adds_the_hidden_columns(case):
    layer, formula, x, k = case
    delta = np.random.default_rng(1).normal(size=(len(layer.penalty), k))
    moved = base.values([layer.moved(delta)], x, k)
    assert_allclose(moved, formula(x) + layer.hidden(x) @ delta, atol=1e-6)


def test_a_field_of_the_wrong_size_is_refused(case):
    layer, _, x, k = case
    d = x.shape[1]
    layer.check(d, k)
    for name, array in layer.__getstate__().items():
        with pytest.raises(ValueError):
            replace(layer, **{name: array[: 0 if name == "variances" else -1]}).check(d, k)
    for shape in (d + 1, k), (d, k + 1):
        with pytest.raises(ValueError):
            layer.check(*shape)
