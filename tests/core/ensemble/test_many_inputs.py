"""What the ensembles for tables learn, and how they behave while they do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wmelm_core import AutoELMClassifier, AutoELMRegressor, RLELMRegressor
from wmelm_core.ensemble import many_inputs, ridgelets_only, screening
from wmelm_core.layers import base
from wmelm_core.learners.gaussian_process.ard import fitting as bells
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.settings import RLELMParams
from wmelm_core.validation import folds


def wave(x):
    return np.sin(2 * x[:, 0] + 3 * x[:, 1] - x[:, 2])


def draw(truth, n, d=6, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((n, d))
    return x, truth(x) + noise * rng.normal(size=n)


def error(model, truth, d=6):
    x = np.random.default_rng(99).uniform(0.02, 0.98, (2000, d))
    return np.sqrt(np.mean((model.predict(x) - truth(x)) ** 2))


def weights(model):
    return {part["name"]: part["weight"] for part in model.report_["parts"]}


def test_ridgelets_prune_nodes_and_ignore_useless_columns():
    model = RLELMRegressor(n_nodes=40).fit(*draw(wave, 1000, 20))
    assert error(model, wave, 20) < 0.035
    assert model.feature_importances_[3:].sum() < 0.002
    assert model.n_nodes_ < 0.75 * 6 * 40


@pytest.mark.parametrize("d", [1, 4])
def test_the_swarm_improves_on_its_start(d):
    def truth(x):
        return np.sin(5 * x.mean(axis=1) * np.sqrt(d))

    model = RLELMRegressor(search="pso", n_nodes=5, n_steps=40).fit(*draw(truth, 500, d, 0.02))
    history = model.report_["parts"][0]["history"]
    assert history[-1]["rmse"] < history[0]["rmse"]
    assert error(model, truth, d) < 0.25


def test_thresholds_on_top_of_a_wave_need_trees():
    def truth(x):
        return wave(x) + (x[:, 3] > 0.4) * (x[:, 4] < 0.7)

    model = AutoELMRegressor().fit(*draw(truth, 700))
    assert error(model, truth) < 0.1
    assert sum(weight for name, weight in weights(model).items() if "trees" in name) > 0.1
    assert model.report_["history"][-1]["nodes"] == model.n_nodes_


@pytest.mark.parametrize("exact_rows", [100, 2000])
def test_a_noise_free_table_is_fitted_closely(monkeypatch, exact_rows):
    monkeypatch.setattr(bells, "EXACT_ROWS", exact_rows)
    assert error(AutoELMRegressor().fit(*draw(wave, 600, noise=0)), wave) < 1e-3


@pytest.mark.filterwarnings("ignore:The model predicts .* no better")  # the target is noise
def test_pure_noise_gives_a_flat_model_and_an_honest_score():
    models = [AutoELMRegressor().fit(*draw(lambda x: 0, 150, 20, 1.0, seed)) for seed in range(3)]
    assert np.mean([error(model, lambda x: 0, 20) for model in models]) < 0.2
    assert np.mean([model.metrics_["r2"] for model in models]) < 0.02


@pytest.mark.parametrize("seed", range(4))
def test_a_line_through_a_dozen_rows_is_not_flattened(seed):
    x = np.repeat(np.arange(6.0), 2)
    model = RLELMRegressor(random_state=seed).fit(x[:, None], 10 + 2 * x + np.tile([1, -1], 6))
    assert_allclose(model.predict([[0], [5]]), [10, 20], atol=0.4)


def test_more_columns_than_rows():
    def truth(x):
        return 3 * x[:, 7] - 2 * x[:, 90]

    assert error(AutoELMRegressor().fit(*draw(truth, 70, 150)), truth, 150) < 0.3


def test_a_wide_table_is_screened_within_each_fold():
    def truth(x):
        return 4 * x[:, 700] + 6 * (x[:, 31] - 0.5) ** 2

    model = AutoELMRegressor().fit(*draw(truth, 150, 1200))
    assert error(model, truth, 1200) < 0.08
    assert model.metrics_["rmse"] == pytest.approx(0.11, abs=0.03)
    assert model.feature_importances_[[31, 700]].sum() > 0.99
    beyond = np.full((2, 1200), 0.5)
    beyond[:, 700] = 2, 3
    assert np.diff(model.predict(beyond)) == pytest.approx(4, rel=0.3)


@pytest.mark.filterwarnings("ignore:The model predicts .* no better")  # the target is noise
def test_screening_does_not_flatter_pure_noise():
    assert AutoELMRegressor().fit(*draw(lambda x: 0, 60, 1000, 1.0)).metrics_["r2"] < 0.1


def test_a_signal_spread_over_a_wide_table_is_not_screened_away():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(400, 3))
    x, y = hidden @ rng.normal(size=(3, 600)) + 4 * rng.normal(size=(400, 600)), hidden[:, 0]
    assert AutoELMRegressor().fit(x[:120], y[:120]).score(x[120:], y[120:]) > 0.9


def test_screening_finds_an_input_that_only_interacts_with_a_strong_one():
    x, y = draw(lambda x: 2 * x[:, 9] + 4 * (x[:, 9] - 0.5) * (x[:, 77] - 0.5), 200, 2000)
    columns = screening.screened(x, y[:, None], np.ones(200), np.arange(200))
    assert {9, 77} <= set(columns) and len(columns) < 16


def test_a_wide_table_takes_classes():
    x, y = draw(lambda x: x[:, 5] - x[:, 200], 600, 300, 0.02)
    assert AutoELMClassifier().fit(x[:120], y[:120] > 0).score(x[120:], y[120:] > 0) > 0.9


def test_folds_are_fitted_only_until_enough_rows_are_held_out(monkeypatch):
    monkeypatch.setattr(many_inputs, "HELD_OUT_ROWS", 250)
    model = AutoELMRegressor().fit(*draw(wave, 500))
    assert model.report_["held_out_rows"] == 300
    assert_allclose(model.metrics_["rmse"], 0.11, rtol=0.2)


def test_a_faint_direction_among_collinear_inputs_is_found():
    rng = np.random.default_rng(0)
    hidden = rng.uniform(-1, 1, (900, 2))
    x = hidden * [1, 0.003] @ rng.normal(size=(2, 12))
    y = np.cos(3 * hidden[:, 1])
    model = RLELMRegressor().fit(x[:500], y[:500])
    assert np.std(model.predict(x[500:]) - y[500:]) < 0.1


@pytest.mark.parametrize("offsets", [(3, 0), (0, 0, 0, 0, -1)])
def test_probabilities_are_calibrated(offsets):
    rng = np.random.default_rng(0)
    x = rng.random((3000, 4))
    logits = offsets + 2 * np.sin(4 * x[:, :2] @ rng.normal(size=(2, len(offsets))))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    model = AutoELMClassifier().fit(x[:800], labels[:800])
    truth = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    chances = model.predict_proba(x[800:])
    assert abs(chances - truth[800:]).mean() < 0.05
    loss = -np.log(chances[np.arange(2200), labels[800:]]).mean()
    assert model.metrics_["log_loss"] == pytest.approx(loss, abs=0.08)


def test_a_class_of_one_row_does_no_harm():
    x, y = draw(wave, 100)
    labels = np.r_[2, y[1:] > 0.5]
    assert AutoELMClassifier().fit(x, labels).metrics_["accuracy"] > 0.8


def some_rows(n=300):
    x, y = draw(lambda x: wave(x) + (x[:, 3] > 0.5), n)
    return Rows(x, (y - y.mean()) / y.std(), np.ones(n))


ENSEMBLES = [
    (lambda rows, _, run: many_inputs.fit(rows, run), None),
    (ridgelets_only.fit, RLELMParams()),
]
each_ensemble = pytest.mark.parametrize(
    ("fit", "params"), [*ENSEMBLES, (ridgelets_only.fit, RLELMParams(search="pso", n_steps=3))]
)


@each_ensemble
def test_one_seed_gives_one_model_whatever_the_threads(monkeypatch, fit, params):
    data, values = some_rows(), []
    for threads in "14":
        monkeypatch.setenv("WMELM_THREADS", threads)
        values.append(base.values(fit(data, params, Run(np.random.default_rng(0))).layers, data.x))
    assert_array_equal(*values)


@each_ensemble
def test_ridgelets_and_blends_take_classes(fit, params):
    data = some_rows()
    data = Rows(data.x, 1.0 * (data.y > 0), data.w, 2)
    found = fit(data, params, Run(np.random.default_rng(0)))
    assert np.mean(found.held_values.argmax(axis=1) == data.y[found.held_rows]) > 0.7


@each_ensemble
def test_a_fit_out_of_time_returns_what_it_has(fit, params):
    data = some_rows()
    found = fit(data, params, Run(np.random.default_rng(0), deadline=0))
    assert np.std(base.values(found.layers, data.x)[:, 0] - data.y) < 0.9
    assert all(len(part["history"]) == 1 for part in found.report["parts"])


@each_ensemble
def test_progress_is_heard_and_can_cancel(fit, params):
    heard = []

    def listen(done):
        heard.append(done)
        if done > 0.6:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        fit(some_rows(), params, Run(np.random.default_rng(0), listen))
    assert len(heard) > 1 and 0 <= min(heard) < 0.6 < max(heard) <= 1


def test_a_large_table_holds_out_one_fold(monkeypatch):
    monkeypatch.setattr(folds, "CROSS_FITTED_ROWS", 100)
    monkeypatch.setattr(bells, "EXACT_ROWS", 100)
    model = AutoELMRegressor().fit(*draw(wave, 1000))
    assert model.report_["held_out_rows"] == 100
    assert_allclose(model.metrics_["rmse"], 0.1, rtol=0.25)
    assert error(model, wave) < 0.04


def test_ridgelets_alone_fit_a_noise_free_table_closely():
    assert error(RLELMRegressor(n_nodes=16).fit(*draw(wave, 300, 4, noise=0)), wave, 4) < 1e-3


@pytest.mark.parametrize("noise", [0.01, 0.5])
def test_nearly_equal_inputs_get_no_huge_opposite_slopes(noise):
    x, y = draw(wave, 150, 4, noise)
    twins = np.c_[x, x[:, 0] + 1e-6 * (y - wave(x)) / noise]  # their difference is the noise
    assert abs(RLELMRegressor().fit(twins, y).gradient(twins)).max() < 300
