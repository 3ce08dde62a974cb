import numpy as np
from numpy.testing import assert_allclose

from tests.core.layers.contract import assert_layer_is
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
