import numpy as np
import pytest

from tests.core.layers.contract import assert_layer_follows, assert_values_at_any_size
from wmelm_core.learners.ridgelets.layer import Ridgelets, wavelet


def random_ridgelets(rng, d, k):
    networks, p, q = rng.integers(1, 7), rng.integers(1, 60), rng.choice([0, 5, 32])
    shapes = (p, d + 1), (q, 1 + p), (p + q, k)
    return Ridgelets(*(rng.normal(size=(networks, *shape)) for shape in shapes), 1.0)


def plain_ridgelets(layer, x):
    out, ones = 0, np.ones(len(x))
    for first, second, weights in zip(layer.first, layer.second, layer.weights, strict=True):
        g = wavelet(np.c_[x, ones] @ first.T)
        out = out + np.c_[g, wavelet(np.c_[ones, g] @ second.T)] @ weights
    return out


def test_values_follow_the_formula_at_any_size():
    assert_values_at_any_size(random_ridgelets, plain_ridgelets)


@pytest.mark.parametrize(("seed", "k"), [(0, 1), (2, 1), (5, 3), (7, 3)])
def test_the_layer_follows_its_formula(seed, k):
    rng = np.random.default_rng(seed)
    assert_layer_follows(random_ridgelets(rng, 4, k), plain_ridgelets, rng.random((30, 4)), k)
