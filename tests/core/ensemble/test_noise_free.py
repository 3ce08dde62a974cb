"""Runs of a simulator, and tables that must not be taken for them."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import qmc, spearmanr

from wmelm_core import AutoELMRegressor

LOW, HIGH = [1, 20, 0.1, 300, 2, -1], [3, 50, 0.4, 400, 9, 1]


def runs(n_rows, seed=0):
    x = qmc.scale(qmc.LatinHypercube(6, seed=seed).random(n_rows), LOW, HIGH)
    a, b, c, d, e, f = x.T
    return x, a**2 * b / np.sqrt(c * d) * (1 + np.sin(f) / 5) + e / a


def fit(x, y):
    return AutoELMRegressor(random_state=0).fit(x, y)


def is_kriged(model):
    return [part["name"] for part in model.report_["parts"]] == ["kriging"]


@pytest.fixture(scope="module")
def surrogate():
    return fit(*runs(50))


def test_few_runs_give_an_accurate_surrogate_with_honest_errors(surrogate):
    x, y = runs(1000, seed=1)
    error = np.std(surrogate.predict(x) - y)
    assert is_kriged(surrogate) and error < 0.025 * y.std()
    assert 0.5 < surrogate.metrics_["rmse"] / error < 2
    lower, upper = surrogate.predict_interval(x, 0.9)
    assert np.mean((lower <= y) & (y <= upper)) > 0.75


def test_the_deviation_and_the_interval_vanish_at_the_runs_and_follow_the_error(surrogate):
    (old, _), (x, y) = runs(50), runs(1000, seed=1)
    predicted, std = surrogate.predict(x, return_std=True)
    assert surrogate.predict(old, return_std=True)[1].mean() < 0.1 * std.mean()
    assert spearmanr(std, abs(predicted - y)).statistic > 0.25
    assert_allclose(np.ptp(surrogate.predict_interval(x), axis=0), 3.6 * std, rtol=0.2)


def test_the_box_of_the_design_is_inside_and_little_more(surrogate):
    x, span = runs(1000, seed=1)[0], np.subtract(HIGH, LOW)
    assert len(surrogate.outside(x)) < 10
    assert len(surrogate.outside(np.add(LOW, span / 2) + 0.6 * np.diag(span))) == 6


def test_new_runs_are_passed_through():
    x, y = runs(45)
    model = fit(x[:40], y[:40]).partial_fit(x[40:], y[40:])
    assert_allclose(model.predict(x), y, atol=1e-3 * y.std())


@pytest.mark.parametrize("n_inputs", [1, 2, 6])
def test_noisy_rows_are_smoothed_and_not_kriged(n_inputs):
    rng = np.random.default_rng(n_inputs)
    x = rng.random((80, n_inputs))
    assert not is_kriged(fit(x, np.sin(4 * x[:, 0]) + 0.1 * rng.normal(size=80)))


def test_a_jump_or_a_wild_run_goes_to_the_ensemble():
    x = np.linspace(0, 1, 200)[:, None]
    assert not is_kriged(fit(x, np.sin(4 * x[:, 0]) + (x[:, 0] > 0.6)))
    assert fit(x, np.sin(4 * x[:, 0]) + 50 * (np.arange(200) == 70)).report_["wild_rows"] == [70]


def test_the_gradient_of_a_blend_with_trees_follows_its_trend():
    rng = np.random.default_rng(0)
    x, new = rng.random((400, 4)), rng.uniform(0.1, 0.9, (300, 4))
    model = fit(x, np.floor(5 * x[:, 0]) + (x[:, 1] > 0.5) + 0.1 * rng.normal(size=400))
    assert sum(part["weight"] for part in model.report_["parts"] if "trees" in part["name"]) > 0.3
    assert model.gradient(new)[:, 0].mean() == pytest.approx(5, rel=0.2)


def test_a_category_is_kriged_with_the_numbers():
    def table(n_rows):
        rng = np.random.default_rng(n_rows)
        (a, b), code = rng.random((2, n_rows)), rng.integers(3, size=n_rows)
        X = pl.DataFrame({"a": a, "b": b, "alloy": np.array(["u", "v", "w"])[code]})
        return X, np.sin(4 * a) * np.array([1, 2, 0.5])[code] + b**2

    model, (X, y) = fit(*table(60)), table(300)
    assert is_kriged(model) and np.std(model.predict(X) - y) < 0.02
    assert model.metrics_["rmse"] < 0.02


def test_hardly_more_runs_than_inputs_do_not_pass_for_an_exact_fit():
    model, (x, y) = fit(*runs(13)), runs(300, seed=1)
    assert model.metrics_["rmse"] > 0.2 * np.std(model.predict(x) - y)
