import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicHermiteSpline

from tests.core.layers.contract import assert_layer_follows, assert_layer_is
from wmelm_core.layers import base
from wmelm_core.layers.exponential import Exponential
from wmelm_core.layers.gated import Gated
from wmelm_core.layers.linear import Linear
from wmelm_core.layers.warp import Warp, Warped


def test_a_warped_layer_sees_evenly_spread_inputs():
    x = np.random.default_rng(3).uniform(0.1, 1, (500, 2)) ** [4, 1]
    warp = Warp.to_ranks(x)
    assert_allclose(np.quantile(warp(x), [0.25, 0.5], axis=0).T, [[0.25, 0.5]] * 2, atol=0.02)
    layer = Warped(warp, (Linear(np.zeros((3, 1))),))
    assert_layer_is(layer, lambda x: np.c_[np.ones(len(x)), warp(x)], x)


def test_a_gated_layer_serves_only_complete_rows():
    x = np.random.default_rng(4).random((40, 3))
    layer = Gated(np.array([2]), np.array([0]), True, (Linear(np.zeros((2, 1))),))
    assert_layer_is(layer, lambda x: np.c_[np.ones(len(x)), x[:, 2]] * (x[:, :1] < 0.5), x)


@pytest.mark.parametrize("n_rows", [1, 128, 300])
def test_a_warp_is_a_hermite_curve_along_each_input(rng, n_rows):
    warp, x = (
        Warp.to_ranks(rng.random((99, 3)) ** 3, np.array([1, 0, 0.5])),
        rng.random((n_rows, 3)),
    )
    for axis, curve in enumerate(map(CubicHermiteSpline, warp.knots, warp.heights, warp.slopes)):
        assert_allclose(warp(x)[:, axis], curve(x[:, axis]), atol=1e-12)
        assert_allclose(warp.slope(x)[:, axis], curve(x[:, axis], 1), atol=1e-9)


@pytest.mark.parametrize("updated", [False, True])
def test_an_exponential_follows_its_formula_on_both_sides_of_its_knee(rng, updated):
    def plain(layer, x):
        z = layer.shift + base.values(layer.layers, x)
        return layer.factor * np.where(z < 0, np.exp(z), 1 + z) + base.values(layer.corrections, x)

    layer = Exponential((Linear(np.c_[[0.5, 2, 1]]),), -2.0, 1.5)
    assert_layer_follows(
        layer.moved(np.ones((3, 1))) if updated else layer, plain, rng.random((40, 2))
    )
