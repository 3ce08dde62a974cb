import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.core.layers.contract import assert_layer_follows
from wmelm_core.layers import base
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


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([1, 5, 33, 600]), st.integers(1, 9), st.integers(1, 3))
def test_values_follow_the_formula_at_any_size(seed, n, d, k):
    rng = np.random.default_rng(seed)
    layer, x = random_ridgelets(rng, d, k), rng.random((n, d)).round(2)
    assert_allclose(base.values([layer], x, k), plain_ridgelets(layer, x), atol=1e-9)


@pytest.mark.parametrize(("seed", "k"), [(0, 1), (2, 1), (5, 3), (7, 3)])
def test_the_layer_follows_its_formula(seed, k):
    rng = np.random.default_rng(seed)
    assert_layer_follows(random_ridgelets(rng, 4, k), plain_ridgelets, rng.random((30, 4)), k)
