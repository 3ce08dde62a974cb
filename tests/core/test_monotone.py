"""Monotone fits hold their directions everywhere, and cost little where the truth does too."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.optimize import isotonic_regression

from tests.lifecycle.test_switches import draw, live
from wmelm_core import AutoELMRegressor, ELMRegressor, InputError
from wmelm_core.layers import base
from wmelm_core.learners.monotone import fitting, lattice, sigmoids
from wmelm_core.learners.monotone.layer import SigmoidProducts
from wmelm_core.model import statistics
from wmelm_core.pipeline.training import train
from wmelm_core.pipeline.updating import absorb, summarise
from wmelm_core.settings import Recipe

DIRECTIONS = [(1,), (0, -1), (1, -1, 1), (1, 0, -1, 0, 1)]
seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def named(directions):
    words = {1: "increasing", -1: "decreasing"}
    return {f"x{i}": words[sign] for i, sign in enumerate(directions) if sign}


def be_quick(patch):
    patch.setattr(sigmoids, "STEPS", 12)
    patch.setattr(fitting, "SIGMOID_POINTS", 800)
    patch.setattr(fitting, "TREE_POINTS", 1500)


@cache
def models(directions):
    """Fitted to a target that turns back in every input, and then updated in both ways."""
    rng = np.random.default_rng(0)
    x = rng.random((300, len(directions)))
    y = np.sin(9 * x).sum(axis=1) + x @ directions + (x[:, 0] > 0.5) + 0.1 * rng.normal(size=300)
    recipe = Recipe.parse(params={"monotone": named(directions)})
    with pytest.MonkeyPatch.context() as patch:
        be_quick(patch)
        first = train(x[:200], y[:200], None, recipe)
        regrown = absorb(first, summarise(first, x[200:], y[200:]))
        patch.setattr(statistics, "MAX_ROWS", 100)
        reweighted = absorb(first, summarise(first, x, y - 2 * x @ directions))
    assert regrown.report["update"]["regrown"] and not reweighted.report["update"]["regrown"]
    return first, regrown, reweighted


@pytest.mark.parametrize("directions", DIRECTIONS)
@seeded
@given(data=st.data())
def test_no_prediction_turns_back_within_the_data_or_beyond(directions, data):
    values = st.floats(0, 1) | st.floats(-1e3, 1e3)
    start = data.draw(arrays(float, len(directions), elements=values))
    axis = data.draw(st.sampled_from(np.flatnonzero(directions).tolist()))
    x = np.tile(start, (403, 1))
    x[:, axis] = np.sort(np.r_[-1e6, np.linspace(-0.2, 1.2, 400), start[axis], 1e6])
    for model in models(directions):
        answer = model.answer(x, gradient=True)
        assert (directions[axis] * np.diff(answer.predictions) >= -1e-10).all()
        assert (directions[axis] * answer.gradients[:, axis] >= -1e-10).all()


@seeded
@given(
    arrays(float, (4, 3, 5), elements=st.floats(-9, 9)),
    arrays(np.int64, 3, elements=st.integers(-1, 1)),
)
def test_any_lattice_is_put_in_order(values, directions):
    found = lattice.ordered(values, np.ones(values.shape), directions)
    for axis, sign in enumerate(directions):
        assert (sign * np.diff(found, axis=axis) >= 0).all()


def test_ordering_a_line_is_isotonic_regression():
    values, w = np.random.default_rng(0).random((2, 50))
    wanted = isotonic_regression(values, weights=w, increasing=False).x
    assert_allclose(lattice.ordered(values, w, np.array([-1])), wanted)


def test_the_gradient_of_sigmoid_products_matches_differences():
    rng = np.random.default_rng(0)
    layers = [SigmoidProducts(*(rng.normal(size=size) for size in [(2, 3, 5), (2, 1, 5), (5, 1)]))]
    x = rng.random((9, 3))
    rises = [base.values(layers, x + h) - base.values(layers, x - h) for h in 1e-6 * np.eye(3)]
    assert_allclose(base.gradient(layers, x)[:, 0], np.hstack(rises) / 2e-6, atol=1e-7)


@pytest.mark.parametrize("n_inputs", [1, 2, 5])
def test_it_is_as_accurate_where_the_truth_is_monotone(n_inputs):
    rng = np.random.default_rng(1)
    x, new = rng.random((2, 300, n_inputs))
    y, truth = (np.tanh(5 * each[:, 0]) * (1 + each[:, -1]) for each in (x, new))
    y += 0.1 * rng.normal(size=300)
    free, held = (AutoELMRegressor(monotone=m).fit(x, y) for m in (None, {"x0": "increasing"}))
    assert np.std(held.predict(new) - truth) < 1.1 * np.std(free.predict(new) - truth)


@pytest.mark.parametrize("estimator", [AutoELMRegressor, ELMRegressor])
def test_metrics_and_intervals_are_those_of_the_constrained_model(estimator):
    rng = np.random.default_rng(0)
    x, new = rng.random((2, 300, 1))
    y, actual = (
        np.sin(4 * each[:, 0]) ** 2 + each[:, 0] + 0.05 * rng.normal(size=300) for each in (x, new)
    )
    model = estimator(monotone={"x0": "increasing"}).fit(x, y)
    found = model.evaluate(new, actual)["metrics"]
    assert model.metrics_["rmse"] == pytest.approx(found["rmse"], rel=0.2)
    assert model.metrics_["rmse"] > 2 * model.report_["unconstrained"]["rmse"]
    assert 0.82 < found["coverage"] < 0.98


@pytest.mark.parametrize("n_inputs", [lattice.MAX_INPUTS, lattice.MAX_INPUTS + 1])
def test_its_whole_life(monkeypatch, n_inputs):
    be_quick(monkeypatch)
    tables = [draw(n, n_inputs, n) for n in (200, 50, 100)]
    live(tables, {"params": {"monotone": {"x1": "increasing"}}})


def test_it_holds_within_each_category_and_beside_gaps():
    rng = np.random.default_rng(0)
    dose, kinds = 10 ** rng.uniform(-3, 1, 150), rng.choice(["u", "v"], 150)
    y = np.exp(np.log(dose) + np.sin(3 * np.log(dose)) + (kinds == "u") + rng.normal(0, 0.1, 150))
    table = pl.DataFrame({"Dose": np.r_[np.nan, dose[1:]], "kind": kinds})
    with pytest.MonkeyPatch.context() as patch:
        be_quick(patch)
        model = AutoELMRegressor(monotone={"dose": "increasing"}).fit(table, y)
    for kind in "uv":
        sweep = pl.DataFrame({"Dose": np.geomspace(1e-5, 1e3, 999), "kind": kind})
        assert (np.diff(model.predict(sweep)) >= 0).all()


@pytest.mark.parametrize(
    ("monotone", "message"),
    [
        ({"dos": "increasing"}, "no input. Did you mean 'dose'"),
        ({"kind": "increasing"}, "category"),
        ({"dose": "up"}, "'increasing' or 'decreasing'"),
        ("increasing", "dictionary"),
    ],
)
def test_a_bad_setting_is_explained(monotone, message):
    table = pl.DataFrame({"dose": np.linspace(0, 1, 12), "kind": list("uv" * 6)})
    with pytest.raises(InputError, match=message):
        AutoELMRegressor(monotone=monotone).fit(table, np.arange(12.0) ** 2)
