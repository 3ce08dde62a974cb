from dataclasses import replace

import numpy as np
import pytest

from tests.core.layers.contract import assert_layer_follows, assert_values_at_any_size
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


def test_values_follow_the_formula_at_any_size():
    assert_values_at_any_size(random_trees, plain_trees)


@pytest.mark.parametrize(("seed", "k"), [(0, 1), (2, 1), (5, 3), (7, 3)])
def test_the_layer_follows_its_formula(seed, k):
    rng = np.random.default_rng(seed)
    assert_layer_follows(random_trees(rng, 4, k), plain_trees, rng.random((30, 4)), k)


def test_with_a_step_the_gradient_is_that_of_the_trend():
    rng = np.random.default_rng(3)
    layer, x = replace(random_trees(rng, 4, 2), step=0.05), rng.uniform(0.05, 0.95, (30, 4))
    rises = [plain_trees(layer, x + h) - plain_trees(layer, x - h) for h in 0.05 * np.eye(4)]
    np.testing.assert_allclose(base.gradient([layer], x, 2), np.stack(rises, 2) / 0.1, atol=1e-9)


def test_trees_of_the_most_leaves_follow_the_formula(rng):
    shape, x = (11, 255), rng.random((700, 3))
    parents = rng.integers(np.arange(255).clip(1), size=shape)
    parents[1, 100:] = UNUSED
    indices = np.array([parents, rng.integers(3, size=shape), rng.integers(600, size=shape)])
    edges = np.sort(rng.random((3, 600)))
    layer = Trees(edges, *indices.astype(np.uint16), rng.normal(size=(*shape, 2)), 1.0)
    np.testing.assert_allclose(base.values([layer], x, 2), plain_trees(layer, x), atol=1e-12)


@pytest.mark.parametrize("field", ["inputs", "cuts"])
def test_a_split_beyond_the_edges_is_refused(field):
    layer = random_trees(np.random.default_rng(0), 4, 1)
    with pytest.raises(ValueError, match="does not exist"):
        replace(layer, **{field: getattr(layer, field) + 30}).check(4, 1)
