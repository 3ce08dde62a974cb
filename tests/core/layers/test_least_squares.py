import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from wmelm_core.layers import base
from wmelm_core.layers.least_squares import GrowingSolve, normal_equations
from wmelm_core.layers.linear import Linear
from wmelm_core.learners.paper.dyadic import Dyadic


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 12), min_size=1, max_size=5))
def test_adding_subnetworks_equals_a_fresh_solve(sizes):
    rng = np.random.default_rng(sizes)
    hidden, y = rng.normal(size=(40, sum(sizes))), rng.normal(size=(40, 1))
    ridges = 10 ** rng.uniform(-4, 1, len(sizes))
    solve = GrowingSolve()
    for end, size, ridge in zip(np.cumsum(sizes), sizes, ridges, strict=True):
        new = hidden[:, end - size : end]
        solve = solve.extended(new.T @ hidden[:, :end], new.T @ y, ridge)
    fresh = np.linalg.solve(hidden.T @ hidden + np.diag(np.repeat(ridges, sizes)), hidden.T @ y)
    assert_allclose(solve.weights(), fresh, atol=1e-7)


def test_blockwise_sums_equal_the_dense_ones():
    rng = np.random.default_rng(0)
    x, y, w = rng.random((5000, 2)), rng.normal(size=(5000, 1)), rng.random(5000)
    layers = [Linear(np.zeros((3, 1))), Dyadic.empty("bspline", 4, 2)]
    hidden = base.hidden(layers, x).toarray()
    gram, moment = normal_equations(layers, x, y, w)
    assert_allclose(gram, hidden.T * w @ hidden, atol=1e-9)
    assert_allclose(moment, hidden.T * w @ y, atol=1e-9)
