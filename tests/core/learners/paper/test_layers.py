"""The compiled kernels against the formulae, node by node on every row."""

from itertools import product

import numpy as np
import pytest
from scipy.interpolate import BSpline

from tests.core.layers.contract import assert_layer_is
from wmelm_core.learners.paper.dyadic import Dyadic
from wmelm_core.learners.paper.sigmoids import Sigmoids

WAVELETS = {
    "gaussian": lambda t: -t * np.exp(-t * t / 2),
    "morlet": lambda t: np.cos(1.75 * t) * np.exp(-t * t / 2),
    "bspline": lambda t: np.nan_to_num(BSpline.basis_element([-1, 0, 1, 2], False)(t)),
}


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
