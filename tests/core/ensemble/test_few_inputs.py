"""The ensemble for curves and surfaces, on each of its paths."""

import time
from dataclasses import replace

import numpy as np
import pytest

from tests.core.sampling import error, sample
from wmelm_core.ensemble import few_inputs, few_inputs_large
from wmelm_core.layers import base
from wmelm_core.rows import Rows
from wmelm_core.run import Run


@pytest.fixture
def run():
    return Run(np.random.default_rng(0))


def curve(x):
    return np.sin(9 * x) + 0.6 * (x > 0.4)


def surface(x, y):
    return np.sin(5 * x) * y + 2 * np.exp(-200 * ((x - 0.6) ** 2 + (y - 0.3) ** 2))


def volume(x, y, z):
    return x * y + np.tanh(10 * (z - x))


# The function, rows, inputs, and the error to beat when the noise is 0.1.
PATHS = {
    "curve": (curve, 1000, 1, 0.025),
    "surface": (surface, 1200, 2, 0.025),
    "volume": (volume, 1000, 3, 0.03),
    "long curve": (curve, 80_000, 1, 0.01),
    "large surface": (surface, 80_000, 2, 0.006),
}


@pytest.mark.parametrize("path", PATHS)
def test_a_fit_is_accurate_honest_and_reported(run, path):
    (f, n, d, bound), heard = PATHS[path], []
    data = sample(f, n, d)
    fit = few_inputs.fit(data, "auto", replace(run, progress=heard.append))
    assert error(fit.layers, f, d) < bound
    assert 0.094 < np.std(data.y[fit.held_rows] - fit.held_values) < 0.112
    assert np.ptp(data.x[fit.held_rows], axis=0).min() > 0.95

    report, n_nodes = fit.report, sum(layer.n_nodes for layer in fit.layers)
    assert report["noise"] == pytest.approx(0.1, rel=0.1)
    assert sum(report["wavelets"].values()) == sum(report["nodes_per_level"].values()) == n_nodes
    assert report["history"][0]["rmse"] > 3 * report["history"][-1]["rmse"]
    assert report["history"][-1]["nodes"] == n_nodes
    assert len(heard) > 10
    assert 0 <= min(heard) < 0.5 < max(heard) <= 1
    assert len(base.penalty(fit.layers)) < 3000
    for layer in fit.layers:
        layer.check(d, 1)


@pytest.mark.parametrize("path", ["curve", "large surface"])
def test_a_seed_gives_one_fit_on_any_number_of_threads(monkeypatch, run, path):
    data, fits = sample(*PATHS[path][:3]), []
    for threads in "13":
        monkeypatch.setenv("WMELM_THREADS", threads)
        fit = few_inputs.fit(data, "auto", Run(np.random.default_rng(1)))
        fits.append(base.values(fit.layers, data.x[:500]))
    np.testing.assert_array_equal(*fits)


@pytest.mark.parametrize("path", ["curve", "long curve", "large surface"])
def test_a_fit_out_of_time_is_still_of_use(run, path):
    f, n, d, _ = PATHS[path]
    fit = few_inputs.fit(sample(f, n, d), "auto", replace(run, deadline=0))
    assert error(fit.layers, f, d) < 0.1


def test_growth_can_be_cancelled(run):
    def progress(fraction):
        if fraction > 0.5:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        few_inputs.fit(sample(curve, 300), "auto", replace(run, progress=progress))


@pytest.mark.parametrize("n", [30, 3000])
def test_b_splines_can_be_asked_for(run, n):
    fit = few_inputs.fit(sample(np.exp, n), "bspline", run)
    assert list(fit.report["wavelets"]) == ["bspline"]
    assert error(fit.layers, np.exp) < 0.5 / n**0.5


def test_b_splines_fit_few_rows_of_three_inputs(run):
    x = run.rng.random((200, 3))
    y = np.sin(3 * x).sum(axis=1)
    fit = few_inputs.fit(Rows(x, y - y.mean(), np.ones(200)), "bspline", run)
    assert np.std(y[fit.held_rows] - fit.held_values) < 0.5 * y.std()


def test_plateaus_with_corners_get_trees(run):
    def f(x, y):
        return 1.0 * ((x > 0.3) ^ (y > 0.6) ^ (x > 0.7))

    fit = few_inputs.fit(sample(f, 1200, 2), "auto", run)
    assert "trees" in fit.report["wavelets"]
    assert error(fit.layers, f, 2) < 0.09


def test_many_rows_at_a_few_settings_are_fitted(run):
    data = sample(np.zeros_like, 25_000)
    data.x[:] = (3 * data.x).round() / 3
    data.y[:] += curve(data.x[:, 0])
    fitted = base.values(few_inputs.fit(data, "auto", run).layers, data.x)[:, 0]
    assert abs(fitted - curve(data.x[:, 0])).max() < 0.03


def chirp(x):
    return np.sin(120 * x**2)


def test_many_rows_of_a_wave_get_wavelets(run):
    fit = few_inputs.fit(sample(chirp, 80_000), "auto", run)
    assert "morlet" in fit.report["wavelets"] and error(fit.layers, chirp) < 0.004


def test_the_error_does_not_step_up_past_the_ensembles_last_row(monkeypatch):
    def hills(x, y, z):
        return np.sin(5 * x * y) * np.cos(4 * z) + np.exp(-3 * (x - z) ** 2)

    monkeypatch.setattr(few_inputs, "MAX_ROWS", 1000)
    data, errors = sample(hills, 1500, 3), []
    for n in 1000, 1001, 1500:
        fit = few_inputs.fit(data.take(slice(n)), "auto", Run(np.random.default_rng(0)))
        errors.append(error(fit.layers, hills, 3))
        assert 0.09 < np.std(data.y[fit.held_rows] - fit.held_values) < 0.12
        assert sum(part["weight"] for part in fit.report["parts"]) == pytest.approx(1)
    alone = few_inputs_large.fit(data, "auto", Run(np.random.default_rng(0)))
    assert max(errors[1:]) < 1.3 * errors[0] < error(alone.layers, hills, 3)


def test_a_long_solve_is_not_begun_without_the_time_for_it(run):
    hurried = replace(run, deadline=time.monotonic() + 1)
    fit = few_inputs.fit(sample(curve, 19_000), "auto", hurried)
    assert fit.report["parts"][0]["name"] == few_inputs_large.SPLINES


@pytest.mark.parametrize("seed", range(4))
def test_noise_is_not_taken_for_fine_detail(run, seed):
    data = sample(lambda x, y: 0 * x, 400, 2, noise=1, seed=seed)
    fit = few_inputs.fit(data, "auto", run)
    assert base.values(fit.layers, data.x).std() < 0.3
    assert fit.report["noise"] > 0.85
