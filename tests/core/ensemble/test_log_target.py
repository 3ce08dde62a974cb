import numpy as np
import pytest
from numpy.testing import assert_allclose

from wmelm_core import AutoELMRegressor
from wmelm_core.ensemble import log_target
from wmelm_core.layers import base
from wmelm_core.learners import linear
from wmelm_core.rows import Rows
from wmelm_core.validation.cross_validation import CrossValidation


def prices(n, seed):
    """The inputs, the mean price and a price with proportional noise."""
    rng = np.random.default_rng(seed)
    x = rng.random((n, 8))
    mean = np.exp(x @ np.linspace(1.2, 0.3, 8) + 0.3 * np.sin(4 * x[:, 0]))
    return x, mean, mean * rng.gamma(100, 0.01, n)


def line_on_its_best_scale(x, y):
    cv = CrossValidation.of(Rows(x, y / y.std(), np.ones(len(y))), np.random.default_rng(0))
    return cv, log_target.fit(cv, linear.fit(cv).out_of_fold, lambda cv, _: linear.fit(cv))


def test_the_layers_predict_means_in_the_targets_units():
    x, _, y = prices(2000, 0)
    cv, (found,) = line_on_its_best_scale(x, y)
    assert found.name == "log linear"
    assert_allclose(base.values(found.layers, x), found.outputs[-1], atol=1e-9)
    assert abs(found.out_of_fold.mean()) < 1e-9
    assert cv.losses(found.out_of_fold).mean() < 0.6 * cv.losses(linear.fit(cv).out_of_fold).mean()
    shifted = line_on_its_best_scale(x, y - 100)[1][0]
    assert_allclose(shifted.out_of_fold, found.out_of_fold, atol=1e-9)


def test_even_noise_keeps_the_plain_scale(rng):
    x = rng.random((500, 4))
    assert not line_on_its_best_scale(x, x.sum(axis=1) + 0.3 * rng.normal(size=500))[1]


def test_prices_gain_from_it_and_still_learn_from_new_rows(monkeypatch):
    (x, _, y), (new, mean, later) = prices(250, 1), prices(2000, 2)
    model = AutoELMRegressor().fit(x, y)
    error = np.std(model.predict(new) - mean)
    assert model.predict(new).mean() == pytest.approx(mean.mean(), rel=0.02)
    monkeypatch.setattr(log_target, "MIN_GAIN", np.inf)
    assert error < 0.85 * np.std(AutoELMRegressor().fit(x, y).predict(new) - mean)
    model.partial_fit(new[:100], later[:100])
    assert np.std(model.predict(new) - mean) < 1.1 * error


def test_a_skewed_target_that_is_smoother_as_it_is_loses_nothing(rng, monkeypatch):
    x = rng.lognormal(0, 0.7, (900, 5))
    y = np.hypot(x[:, 0], x[:, 1]) * rng.normal(1, 0.01, 900)

    def error():
        return np.std(AutoELMRegressor().fit(x[:400], y[:400]).predict(x[400:]) - y[400:])

    with_log = error()
    monkeypatch.setattr(log_target, "MIN_GAIN", np.inf)
    assert with_log < 1.1 * error()
