"""The compiled layers for tables, each against its formula in plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from wmelm_core.layers import base
from wmelm_core.learners.ridgelets.layer import Ridgelets, wavelet
from wmelm_core.learners.trees.layer import UNUSED, Trees


def some_steps(rng, d, k):
    shape = rng.integers(1, 40), rng.integers(2, 12)
    edges = np.sort(rng.random((d, rng.integers(1, 30))).round(2))
    edges[0, rng.integers(1, edges.shape[1] + 1) :] = 2
    parents = rng.integers(np.arange(shape[1]).clip(1), size=shape)
    parents[0, rng.integers(1, shape[1]) :] = UNUSED
    indices = parents, rng.integers(d, size=shape), rng.integers(edges.shape[1], size=shape)
    return Trees(edges, *np.array(indices, np.uint16), rng.normal(size=(*shape, k)), 1.0)


def plain_steps(layer, x):
    out = 0
    for parents, inputs, cuts, weights in zip(
        layer.parents, layer.inputs, layer.cuts, layer.weights, strict=True
    ):
        cells = np.zeros(len(x), int)
        for s in range(1, len(parents)):
            cells[(cells == parents[s]) & (x[:, inputs[s]] > layer.edges[inputs[s], cuts[s]])] = s
        out = out + weights[cells]
    return out


def some_ridgelets(rng, d, k):
    members, p, q = rng.integers(1, 7), rng.integers(1, 60), rng.choice([0, 5, 32])
    shapes = (p, d + 1), (q, 1 + p), (p + q, k)
    return Ridgelets(*(rng.normal(size=(members, *shape)) for shape in shapes), 1.0)


def plain_ridgelets(layer, x):
    out, ones = 0, np.ones(len(x))
    for first, second, weights in zip(layer.first, layer.second, layer.weights, strict=True):
        g = wavelet(np.c_[x, ones] @ first.T)
        out = out + np.c_[g, wavelet(np.c_[ones, g] @ second.T)] @ weights
    return out


KINDS = [(some_steps, plain_steps), (some_ridgelets, plain_ridgelets)]
each_kind = pytest.mark.parametrize("make", [make for make, _ in KINDS])


@pytest.mark.parametrize(("make", "plain"), KINDS)
@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([1, 5, 33, 600]), st.integers(1, 9), st.integers(1, 3))
def test_values_follow_the_formula(make, plain, seed, n, d, k):
    rng = np.random.default_rng(seed)
    layer, x = make(rng, d, k), rng.random((n, d)).round(2)
    layer.check(d, k)
    assert_allclose(base.values([layer], x, k), plain(layer, x), atol=1e-9)


@each_kind
@pytest.mark.parametrize("seed", range(3))
def test_gradients_match_finite_differences(make, seed):
    rng = np.random.default_rng(seed)
    layer, x = make(rng, 5, 2), rng.random((9, 5))
    rises = [
        base.values([layer], x + step, 2) - base.values([layer], x - step, 2)
        for step in 1e-7 * np.eye(5)
    ]
    assert_allclose(base.gradient([layer], x, 2), np.stack(rises, 2) / 2e-7, atol=1e-4, rtol=1e-5)


@each_kind
@pytest.mark.parametrize(("seed", "k"), [(0, 1), (2, 1), (5, 3), (7, 3)])
def test_moving_adds_the_hidden_columns(make, seed, k):
    rng = np.random.default_rng(seed)
    layer, x = make(rng, 4, k), rng.random((30, 4))
    delta = rng.normal(size=(len(layer.penalty), k))
    expected = base.values([layer], x, k) + layer.hidden(x) @ delta
    assert_allclose(base.values([layer.moved(delta)], x, k), expected, atol=1e-7)


@each_kind
def test_a_layer_of_another_shape_is_refused(make):
    layer = make(np.random.default_rng(0), 4, 2)
    for shape in (3, 2), (4, 1):
        with pytest.raises(ValueError, match="shape"):
            layer.check(*shape)
    with pytest.raises(ValueError, match="shape"):
        replace(layer, weights=layer.weights[1:]).check(4, 2)


@pytest.mark.parametrize("field", ["inputs", "cuts"])
def test_a_step_beyond_the_edges_is_refused(field):
    layer = some_steps(np.random.default_rng(0), 4, 1)
    with pytest.raises(ValueError, match="does not exist"):
        replace(layer, **{field: getattr(layer, field) + 30}).check(4, 1)
