"""Kriging's compiled loops against its plain formula."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from tests.core.layers.contract import assert_layer_follows
from wmelm_core.layers.onnx_graph import Graph
from wmelm_core.learners.gaussian_process import onnx
from wmelm_core.learners.gaussian_process.kriging.fitting import FORMS
from wmelm_core.learners.gaussian_process.kriging.layer import Kriging
from wmelm_core.learners.gaussian_process.kriging.likelihood import Likelihood
from wmelm_core.rows import Rows

RNG = np.random.default_rng(0)
X, NEW = RNG.random((21, 3)), RNG.uniform(0.01, 0.99, (30, 3))
Y = np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2]
ROWS = Rows(X, Y - Y.mean(), RNG.uniform(0.5, 2, 21), origin=np.array([-0.3, 0.5, -2, -3]))


def some_theta(likelihood):
    theta = likelihood.prior.starts[1] + 0.01 * np.arange(12)
    theta[-2] = -6
    return theta


def layer_of(form):
    likelihood = Likelihood.of(ROWS, form)
    process = likelihood.process(some_theta(likelihood))
    parts = likelihood.prior.axes, (process.hyper,), process.weights[None], np.ones(1), 1.0
    return Kriging(ROWS.x, ROWS.y, ROWS.w, *parts)


def plain_kernel(layer, first, second):
    hyper, axes = layer.hypers[0], layer.axes
    u, v = (
        np.expm1(hyper.powers * np.log((x - axes.origin.T) / axes.least.T) / axes.span.T)
        / np.expm1(hyper.powers)
        for x in (first, second)
    )
    gaps = hyper.rates * abs(u[:, None] - v)
    r = np.sqrt(5) * gaps
    correlations = (1 + r + r**2 / 3) * np.exp(-r) if hyper.matern else np.exp(-(gaps**2) / 2)
    product = (1 - hyper.shares + hyper.shares * correlations).prod(axis=2)
    return 1 + hyper.slope * (u - 0.5) @ (v - 0.5).T + product


def plain_posterior(layer, x):
    hyper, y = layer.hypers[0], layer.y
    z = y if hyper.pole is None else np.log(y - hyper.pole)
    among = plain_kernel(layer, layer.x, layer.x) + np.diag(hyper.nugget / layer.w)
    between, alpha = plain_kernel(layer, x, layer.x), np.linalg.solve(among, z - z.mean())
    mean = z.mean() + between @ alpha
    left = plain_kernel(layer, x, x) - between @ np.linalg.solve(among, between.T)
    variance = left.diagonal() * (alpha @ (z - z.mean())) / len(z)
    if hyper.pole is None:
        return mean, variance
    return hyper.pole + np.exp(mean), variance * np.exp(2 * mean)


@pytest.mark.parametrize("form", FORMS)
def test_the_layer_follows_its_formula(form):
    layer = layer_of(form)
    assert_layer_follows(layer, lambda layer, x: plain_posterior(layer, x)[0], NEW)
    assert_allclose(layer.variances(NEW)[0], plain_posterior(layer, NEW)[1], rtol=1e-6)

    graph = Graph()
    graph.output("y", onnx.kriging(layer, graph.input("x", float, [30, 3])), float, [30, 1])
    session = onnxruntime.InferenceSession(graph.finish({}).SerializeToString())
    assert_allclose(session.run(None, {"x": NEW})[0], layer.hidden(NEW), atol=1e-9)


@pytest.mark.parametrize("form", FORMS)
def test_the_gradient_of_the_loss_matches_finite_differences(form):
    likelihood = Likelihood.of(ROWS, form)
    theta = some_theta(likelihood)
    expected = approx_fprime(theta, lambda theta: likelihood.loss(theta)[0], 1e-7)
    assert_allclose(likelihood.loss(theta)[1], expected, rtol=1e-3, atol=1e-3)


def test_leaving_a_row_out_equals_a_solve_without_it():
    layer = layer_of(FORMS[0])
    others = replace(layer, w=np.r_[1e-12, layer.w[1:]])
    expected = plain_posterior(others, X[:1])[0]
    assert_allclose(layer.processes[0].left_out()[:1], expected, atol=1e-6)
