"""Many targets share one basis, and a few keep a model each."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from service.page.charts import Study
from tests.lifecycle.test_switches import live
from wmelm_core import AutoELMRegressor, ELMRegressor, InputError, RetrainWarning
from wmelm_core.learners.gaussian_process.kriging.prior import Form
from wmelm_core.learners.shared_basis import smoother
from wmelm_core.learners.shared_basis.loadings import smoothed
from wmelm_core.learners.shared_basis.smoother import Smoother, likeliest_kernel
from wmelm_core.pipeline import shared_updating, sharing
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.rows import Rows
from wmelm_core.settings import Recipe

NOISE = 0.05


def spectra(n_rows, n_targets=300, noise=NOISE, seed=0):
    """A peak whose height and place are the first two inputs."""
    rng = np.random.default_rng(seed)
    x, channels = rng.random((n_rows, 3)), np.linspace(0, 1, n_targets)
    y = (1 + x[:, :1]) * np.exp(-(((channels - 0.3 - 0.4 * x[:, 1:2]) / 0.2) ** 2))
    return x, y + noise * rng.normal(size=y.shape)


def rmse(model, x, y):
    return np.sqrt(np.mean((model.predict(x) - y) ** 2))


@pytest.fixture(scope="module")
def fitted():
    return AutoELMRegressor().fit(*spectra(120))


def test_sharing_beats_fitting_each_alone(fitted):
    (x, y), (new, truth), some = spectra(120), spectra(200, noise=0, seed=1), [60, 150, 230]
    alone = AutoELMRegressor().fit(x, y[:, some])
    assert alone.model_.shared is None and fitted.model_.shared is not None
    assert np.std(fitted.predict(new)[:, some] - truth[:, some]) < rmse(alone, new, truth[:, some])


@pytest.mark.parametrize("noise", [0, NOISE])
def test_metrics_and_intervals_hold(noise):
    model = AutoELMRegressor().fit(*spectra(150, 40, noise))
    found = model.evaluate(*spectra(400, 40, noise, seed=1))["metrics"]
    assert 0.8 < found["coverage"] < 0.97
    assert found["rmse"] < 1.2 * noise + 1e-3
    assert model.metrics_["rmse"] == pytest.approx(found["rmse"], rel=0.1, abs=1e-4)


def test_the_confidence_band_holds_the_true_spectra(fitted):
    x, truth = spectra(200, noise=0, seed=1)
    lower, upper = fitted.predict_interval(x, kind="confidence")
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.8
    assert np.mean(upper - lower) < 2 * NOISE


def test_one_targets_network_answers_as_the_whole_does(fitted):
    x = np.random.default_rng(0).uniform(-0.5, 1.5, (30, 3))
    answer = fitted.answer(x, 0.9, gradient=True)
    for target in (0, 140, 299):
        network = fitted.model_.networks[target]
        predicted = network.predict(x)[:, 0]
        ends = network.interval(x, predicted, 0.9, np.zeros(len(x)))
        assert_allclose(predicted, answer.predictions[:, target], atol=1e-8)
        assert_allclose(ends, [answer.lower[:, target], answer.upper[:, target]], atol=1e-7)
        assert_allclose(network.gradient(x)[:, 0], answer.gradients[:, target], atol=1e-5)


def test_questions_take_any_target(fitted):
    name = fitted.model_.targets[150]
    best = fitted.optimize("max", target=name).x
    assert best["x0"] > 0.9 and best["x1"] == pytest.approx(0.5, abs=0.05)
    assert fitted.sensitivity(target=name).total["x2"] < 0.01


def test_the_report_is_small(fitted):
    assert len(json.dumps(fitted.report_)) < 350 * len(fitted.model_.targets)


def test_each_target_has_its_own_importance(fitted):
    x = np.random.default_rng(0).random((80, 2))
    two = AutoELMRegressor().fit(x, np.c_[10 * x[:, 0] + 1, 1000 * x[:, 1] ** 2]).model_
    for target, name in enumerate(two.targets):
        assert two.report["targets"][name]["importance"][f"x{target}"] > 0.99
        assert Study.of(two, name).importance[target] > 0.99
    assert fitted.report_["targets"][fitted.model_.targets[60]]["importance"]["x1"] > 0.7


@pytest.mark.parametrize("centres", [100, 1000])
def test_its_whole_life(monkeypatch, centres):
    monkeypatch.setattr(smoother, "MAX_CENTRES", centres)
    monkeypatch.setattr(smoother, "MIN_CENTRES", centres)
    assert live([spectra(n, 20, seed=n) for n in (150, 30, 100)], {}).shared is not None


def test_the_ensemble_takes_over_components_that_jump():
    def table(n_rows, seed):
        x, y = spectra(n_rows, 20, seed=seed)
        return x, 0.2 * y + (x[:, 2:] > 0.5) * np.linspace(1, 2, 20)

    model = live([table(n, n) for n in (200, 30, 100)], {}, 0.15)
    assert len(model.shared.parts) > len(model.shared.clusters)


def test_gaps_codes_and_constant_channels_are_borne():
    x, y = spectra(120)
    y[np.random.default_rng(0).random(y.shape) < 0.05], y[:, 7] = np.nan, 3.0
    y[5], y[6, 100] = np.nan, -9999
    model, (new, truth) = AutoELMRegressor().fit(x, y), spectra(100, noise=0, seed=1)
    truth[:, 7] = 3.0
    assert rmse(model, new, truth) < NOISE / 2
    assert_allclose(model.predict(new)[:, 7], 3.0)
    assert (model.report_["rows_without_target"], model.report_["basis"]["coded_cells"]) == (1, 1)


def test_metrics_are_for_new_groups():
    (x, y), groups = spectra(120, 20), np.arange(120) // 10
    x[:, 2] = groups / 12
    y += np.random.default_rng(0).permutation(np.linspace(-0.5, 0.5, 12))[groups, None]
    model = AutoELMRegressor().fit(x, y, groups=groups)
    assert model.report_["validation"]["held_out"] == "groups"
    assert model.metrics_["rmse"] > 3 * NOISE


def test_an_update_says_when_the_rows_contradict_the_old():
    model, (x, y) = AutoELMRegressor().fit(*spectra(80, 20)), spectra(80, 20, seed=1)
    with pytest.warns(RetrainWarning, match="contradict"):
        model.partial_fit(x, y + 1)
    assert model.metrics_["rmse"] == pytest.approx(1, rel=0.1)


def test_an_update_keeps_a_sample_of_too_many_rows(monkeypatch):
    monkeypatch.setattr(shared_updating, "MAX_CELLS", 100 * 23)
    model = AutoELMRegressor().fit(*spectra(80, 20)).partial_fit(*spectra(80, 20, seed=1))
    assert (model.model_.n_rows, model.report_["update"]["rows_set_aside"]) == (160, 60)


def test_which_targets_share():
    def shares(x, y):
        return sharing.should_share(Rows(x, y, np.ones(len(x))), Schema.learn(x), Recipe.parse())

    x, unrelated = spectra(200)[0], np.random.default_rng(0).random((200, sharing.MAX_SEPARATE + 1))
    related = [shares(*spectra(200, sharing.FEW_TARGETS + more)) for more in (0, 1)]
    assert related == [shares(x, unrelated[:, 1:]), shares(x, unrelated)] == [False, True]


def test_too_many_targets_for_a_model_each_are_refused():
    with pytest.raises(InputError, match="share one basis"):
        ELMRegressor().fit(*spectra(20))


@pytest.mark.parametrize("centres", [8, 40])
def test_held_out_residuals_are_those_of_fits_without_the_rows(monkeypatch, centres):
    monkeypatch.setattr(smoother, "MAX_CENTRES", centres)
    monkeypatch.setattr(smoother, "MIN_CENTRES", centres)
    x, y = spectra(40, 3)
    rows, blocks = Rows(x, y, np.linspace(0.5, 1.5, 40)), [np.arange(3), np.arange(3, 20)]
    solver = Smoother.of(likeliest_kernel(rows, Form(noisy=True)), rows, blocks)
    weights, held = solver.solve(y, np.full(3, 0.01))
    kernel = solver.kernel
    between = kernel.hidden(x)
    matrix = between @ np.linalg.solve(
        kernel.hidden(kernel.centres) + 1e-9 * np.eye(centres), between.T
    )
    noisy = matrix + np.diag(0.01 / rows.w)
    assert_allclose(between @ weights, matrix @ np.linalg.solve(noisy, y), atol=1e-5)
    for out in [*blocks, [30]]:
        rest = np.delete(np.arange(40), out)
        wanted = matrix[np.ix_(out, rest)] @ np.linalg.solve(noisy[np.ix_(rest, rest)], y[rest])
        assert_allclose(held[out], y[out] - wanted, atol=1e-5)


def test_loadings_are_smoothed_only_where_their_order_means_something():
    rng = np.random.default_rng(0)
    wave = np.sin(np.linspace(0, 9, 400)) + 2 * (np.arange(400) > 250)
    truth = np.array([wave, rng.permutation(wave)])
    noisy = truth + 0.05 * rng.normal(size=truth.shape)
    found = smoothed(noisy, np.full(truth.shape, 0.05))
    assert np.std(found[0] - truth[0]) < 0.035
    assert_allclose(found[1], noisy[1])
