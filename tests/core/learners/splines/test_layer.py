import numpy as np
import pytest
from scipy.interpolate import NdBSpline

from tests.core.layers.contract import assert_layer_follows
from wmelm_core.learners.splines.layer import (
    SplineLattice,
    add_lattices,
    lattice_values,
    transposed_product,
)


def random_lattice(rng, d):
    return SplineLattice(rng.normal(size=(34, 66, 6)[:d]), 0.1)


def plain_lattice(layer, x):
    knots = tuple(np.arange(-2, size + 1) / (size - 2) for size in layer.weights.shape)
    return NdBSpline(knots, layer.weights, 2)(x)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_layer_follows_its_formula(d):
    rng = np.random.default_rng(0)
    assert_layer_follows(random_lattice(rng, d), plain_lattice, rng.random((150, d)))


def test_two_lattices_add_up_to_one():
    rng = np.random.default_rng(0)
    first, second, x = rng.normal(size=(4, 18)), rng.normal(size=(10, 3)), rng.random((50, 2))
    np.testing.assert_allclose(
        lattice_values(x, add_lattices(first, second)),
        lattice_values(x, first) + lattice_values(x, second),
    )


def test_the_transposed_product_is_the_transpose():
    rng = np.random.default_rng(0)
    weights, x, amounts = rng.normal(size=(6, 10, 4)), rng.random((50, 3)), rng.normal(size=50)
    transposed = np.vdot(transposed_product(x, amounts, weights.shape), weights)
    assert transposed == pytest.approx(amounts @ lattice_values(x, weights))
