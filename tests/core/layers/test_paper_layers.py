"""The compiled kernels against the formulae, node by node on every row."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.interpolate import BSpline

from wmelm_core.layers import base
from wmelm_core.layers.gated import Gated
from wmelm_core.layers.linear import Linear
from wmelm_core.layers.warp import Warp, Warped
from wmelm_core.learners.paper.dyadic import Dyadic
from wmelm_core.learners.paper.sigmoids import Sigmoids

WAVELETS = {
    "gaussian": lambda t: -t * np.exp(-t * t / 2),
    "morlet": lambda t: np.cos(1.75 * t) * np.exp(-t * t / 2),
    "bspline": lambda t: np.nan_to_num(BSpline.basis_element([-1, 0, 1, 2], False)(t)),
}


def assert_layer_is(layer, dense, x):
    """`dense` maps rows to the hidden matrix; the layer's weights start at zero."""
    delta = np.random.default_rng(0).normal(size=(len(layer.penalty), 1))
    layer = layer.moved(delta)
    layer.check(x.shape[1], 1)
    assert_allclose(sparse.csr_array(layer.hidden(x)).toarray(), dense(x), atol=1e-9)
    assert_allclose(base.values([layer], x), dense(x) @ delta, atol=1e-9)
    rises = [(dense(x + step) - dense(x - step)) @ delta for step in 1e-7 * np.eye(x.shape[1])]
    assert_allclose(base.gradient([layer], x)[:, 0], np.hstack(rises) / 2e-7, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("wavelet", WAVELETS)
@pytest.mark.parametrize(("level", "n_inputs"), [(1, 1), (6, 1), (1, 2), (5, 2), (2, 3)])
def test_a_level_is_products_of_shifted_wavelets(wavelet, level, n_inputs):
    shifts = np.array(list(product(range(2**level), repeat=n_inputs)))
    assert_layer_is(
        Dyadic.empty(wavelet, level, n_inputs),
        lambda x: WAVELETS[wavelet](2**level * x[:, None] - shifts).prod(axis=2),
        np.random.default_rng(1).random((40, n_inputs)),
    )


def test_sigmoids_are_tanh():
    rng = np.random.default_rng(2)
    inputs, biases = 30 * rng.normal(size=(3, 21)), rng.normal(size=21)
    layer = Sigmoids(inputs, biases, np.zeros(21), 1.0)
    assert_layer_is(layer, lambda x: np.tanh(x @ inputs + biases), rng.random((40, 3)))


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
