"""What every layer must do, checked against its formula in plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from wmelm_core.layers import base


def assert_layer_follows(layer, plain, x, n_outputs=1):
    """`plain(layer, x)` gives the values, (n, k) or (n,)."""
    n, d = x.shape

    def expected(x):
        return plain(layer, x).reshape(n, n_outputs)

    corners = np.vstack([np.zeros(d), np.ones(d), x[2:]])
    for rows in (x, corners):
        assert_allclose(base.values([layer], rows, n_outputs), expected(rows), atol=1e-7)
    rises = np.stack([expected(x + step) - expected(x - step) for step in 1e-7 * np.eye(d)], 2)
    assert_allclose(base.gradient([layer], x, n_outputs), rises / 2e-7, rtol=1e-4, atol=1e-4)

    delta = np.random.default_rng(1).normal(size=(len(layer.penalty), n_outputs))
    change = base.values([layer.moved(delta)], x, n_outputs) - expected(x)
    assert_allclose(change, layer.hidden(x) @ delta, atol=1e-6)
    assert (layer.penalty > 0).all()

    assert_allclose(base.values([layer.scaled(3)], x, n_outputs), 3 * expected(x), atol=1e-6)

    layer.check(d, n_outputs)
    for shape in (d + 1, n_outputs), (d, n_outputs + 1):
        with pytest.raises(ValueError):
            layer.check(*shape)
    for name, array in layer.__getstate__().items():
        if isinstance(array, np.ndarray):
            with pytest.raises(ValueError):
                replace(layer, **{name: array[:-1]}).check(d, n_outputs)


def assert_layer_is(layer, dense, x):
    """`dense` maps rows to the hidden matrix; the layer's weights start at zero."""
    delta = np.random.default_rng(0).normal(size=(len(layer.penalty), 1))
    layer = layer.moved(delta)
    layer.check(x.shape[1], 1)
    assert_allclose(sparse.csr_array(layer.hidden(x)).toarray(), dense(x), atol=1e-9)
    assert_allclose(base.values([layer], x), dense(x) @ delta, atol=1e-9)
    rises = [(dense(x + step) - dense(x - step)) @ delta for step in 1e-7 * np.eye(x.shape[1])]
    assert_allclose(base.gradient([layer], x)[:, 0], np.hstack(rises) / 2e-7, rtol=1e-4, atol=1e-4)


def assert_values_at_any_size(make, plain):
    """`make(rng, d, k)` gives a layer. The rows straddle each switch by size, and have ties."""

    @settings(max_examples=20, deadline=None, derandomize=True, database=None)
    @given(
        st.integers(0, 999), st.sampled_from([1, 5, 33, 600]), st.integers(1, 9), st.integers(1, 3)
    )
    def check(seed, n, d, k):
        rng = np.random.default_rng(seed)
        layer, x = make(rng, d, k), rng.random((n, d)).round(2)
        layer.check(d, k)
        assert_allclose(base.values([layer], x, k), plain(layer, x), atol=1e-9)

    check()
