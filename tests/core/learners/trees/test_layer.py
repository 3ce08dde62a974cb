from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.core.layers.contract import assert_layer_follows
from wmelm_core.layers import base
from wmelm_core.learners.trees.layer import UNUSED, Trees


def random_trees(rng, d, k):
    shape = rng.integers(1, 40), rng.integers(2, 12)
    edges = np.sort(rng.random((d, rng.integers(1, 30))).round(2))
    edges[0, rng.integers(1, edges.shape[1] + 1) :] = 2
    parents = rng.integers(np.arange(shape[1]).clip(1), size=shape)
    parents[0, rng.integers(1, shape[1]) :] = UNUSED
    indices = parents, rng.integers(d, size=shape), rng.integers(edges.shape[1], size=shape)
    return Trees(edges, *np.array(indices, np.uint16), rng.normal(size=(*shape, k)), 1.0)


def plain_trees(layer, x):
    out = 0
    for parents, inputs, cuts, weights in zip(
        layer.parents, layer.inputs, layer.cuts, layer.weights, strict=True
    ):
        leaves = np.zeros(len(x), int)
        for s in range(1, len(parents)):
            leaves[(leaves == parents[s]) & (x[:, inputs[s]] > layer.edges[inputs[s], cuts[s]])] = s
        out = out + weights[leaves]
    return out


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([1, 5, 33, 600]), st.integers(1, 9), st.integers(1, 3))
def test_values_follow_the_formula_at_any_size(seed, n, d, k):
    rng = np.random.default_rng(seed)
    layer, x = random_trees(rng, d, k), rng.random((n, d)).round(2)
    assert_allclose(base.values([layer], x, k), plain_trees(layer, x), atol=1e-9)


@pytest.mark.parametrize(("seed", "k"), [(0, 1), (2, 1), (5, 3), (7, 3)])
def test_the_layer_follows_its_formula(seed, k):
    rng = np.random.default_rng(seed)
    assert_layer_follows(random_trees(rng, 4, k), plain_trees, rng.random((30, 4)), k)


@pytest.mark.parametrize("field", ["inputs", "cuts"])
def test_a_split_beyond_the_edges_is_refused(field):
    layer = random_trees(np.random.default_rng(0), 4, 1)
    with pytest.raises(ValueError, match="does not exist"):
        replace(layer, **{field: getattr(layer, field) + 30}).check(4, 1)
