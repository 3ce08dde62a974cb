"""Metrics and intervals describe the places between grid lines and survey lines."""

import numpy as np
import pytest

from wmelm_core import AutoELMRegressor, ELMRegressor, RLELMRegressor, WMELMRegressor

rng = np.random.default_rng(0)
FREQUENCIES = rng.normal(size=(2, 200)) * np.exp(rng.uniform(0, 4, 200))
PHASES, HEIGHTS = rng.uniform(0, 7, 200), 1 / np.linalg.norm(FREQUENCIES, axis=0).clip(3)
SURVEY = np.c_[rng.random(1200), np.repeat(np.linspace(0, 1, 12), 100)]


def rough(x):
    return np.cos(x @ FREQUENCIES + PHASES) @ HEIGHTS


def smooth(x):
    return np.sin(5 * x[:, 0]) * np.cos(4 * x[:, 1]) + x[:, -1] ** 2


def grid(*sides):
    return np.indices(sides).reshape(len(sides), -1).T / np.subtract(sides, 1)


@pytest.mark.parametrize(
    ("kind", "x", "f", "noise", "n_lines"),
    [
        (AutoELMRegressor, SURVEY, rough, 0.01, 12),
        (AutoELMRegressor, SURVEY, smooth, 0.2, 12),
        (AutoELMRegressor, SURVEY[::2], rough, 0, 12),
        (AutoELMRegressor, grid(26, 30), rough, 0, 26),
        (AutoELMRegressor, grid(5, 5, 5, 5), smooth, 0, 5),
        (RLELMRegressor, SURVEY, rough, 0.01, 12),
        (ELMRegressor, SURVEY, rough, 0.01, 12),
    ],
)
def test_the_reported_error_is_that_between_the_lines(kind, x, f, noise, n_lines):
    rng = np.random.default_rng(1)
    model = kind(random_state=0).fit(x, f(x) + rng.normal(0, noise, len(x)))
    assert model.report_["validation"].items() >= {"held_out": "lines", "lines": n_lines}.items()
    new = rng.random((2000, x.shape[1]))
    y, (lower, upper) = f(new) + rng.normal(0, noise, 2000), model.predict_interval(new)
    most = 1.7 if noise else 2.2  # a fine grid without noise gives 1.5 to 2.1, by the seed
    assert 0.6 < model.metrics_["rmse"] / np.mean((model.predict(new) - y) ** 2) ** 0.5 < most
    assert (
        np.mean((lower <= y) & (y <= upper)) > 0.74
    )  # sparse lines give 0.75 to 0.79, by the seed
    assert len(model.outside(new)) < 20


@pytest.mark.parametrize("seed", [0, 7, 9, 12])
def test_nothing_swings_between_precise_lines(seed):
    x = np.c_[np.tile(np.linspace(0, 1, 120), 8), np.repeat(np.linspace(0, 1, 8), 120)]
    rng = np.random.default_rng(1)
    model = AutoELMRegressor(random_state=seed).fit(x, smooth(x) + rng.normal(0, 0.003, len(x)))
    new = rng.random((1000, 2))
    assert np.std(model.predict(new) - smooth(new)) < 0.01


def test_intervals_hold_between_the_lines_of_a_noise_free_grid():
    def f(x):
        return np.exp(x[:, 0] * x[:, 1]) / (1 + 3 * x[:, 2])

    x = grid(7, 7, 7)
    new = np.random.default_rng(0).random((1000, 3))
    lower, upper = AutoELMRegressor().fit(x, f(x)).predict_interval(new)
    assert np.mean((lower <= f(new)) & (f(new) <= upper)) > 0.75
    assert np.mean(upper - lower) < 0.01


def test_a_network_that_errs_more_than_the_process_between_the_lines_says_so():
    def ripples(x):
        return smooth(x) + 0.2 * np.sin(31 * x[:, 1] + 20 * x[:, 0])

    rng = np.random.default_rng(0)
    x, new = np.c_[rng.random(4000), np.repeat(np.linspace(0, 1, 20), 200)], rng.random((1000, 2))
    model = WMELMRegressor(wavelet="bspline", random_state=0)
    model.fit(x, ripples(x) + rng.normal(0, 0.01, len(x)))
    assert model.metrics_["rmse"] > 0.6 * np.std(model.predict(new) - ripples(new))
