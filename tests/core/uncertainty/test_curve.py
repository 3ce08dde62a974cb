"""The standard deviation of the curve, and the confidence band."""

import numpy as np
import pytest

from tests.core.saved.write import FOLDER
from wmelm_core import AutoELMClassifier, AutoELMRegressor, ELMRegressor
from wmelm_core.errors import InputError
from wmelm_core.model import statistics
from wmelm_core.model.saving import load_npz


def wave(x):
    return np.sin(5 * x[:, 0]) + x[:, -1]


def noisy(n_rows, n_inputs, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((n_rows, n_inputs))
    return x, wave(x) + 0.2 * rng.normal(size=n_rows), rng.random((400, n_inputs))


@pytest.mark.parametrize("n_inputs", [1, 2, 5])
def test_the_band_holds_the_true_curve_and_leaves_out_the_noise(n_inputs):
    held = []
    for seed in range(3):
        x, y, new = noisy(200, n_inputs, seed)
        model = AutoELMRegressor(random_state=0).fit(x, y)
        lower, upper = model.predict_interval(new, 0.9, kind="confidence")
        held.append(np.mean((lower <= wave(new)) & (wave(new) <= upper)))
        assert np.mean(upper - lower) < 0.6 * np.ptp(model.predict_interval(new), axis=0).mean()
    assert np.mean(held) > 0.8


@pytest.mark.parametrize("kept_rows", [30_000, 100])
def test_the_deviation_falls_with_the_rows_whether_or_not_they_are_kept(monkeypatch, kept_rows):
    monkeypatch.setattr(statistics, "MAX_ROWS", kept_rows)
    sizes = []
    for n_rows in (150, 2400):
        x, y, new = noisy(n_rows, 1)
        sizes.append(ELMRegressor(random_state=0).fit(x, y).predict(new, return_std=True)[1].mean())
    assert 0.1 < sizes[1] / sizes[0] < 0.5


def test_without_noise_it_vanishes_at_the_runs_of_any_algorithm():
    x, _, new = noisy(40, 2)
    model = ELMRegressor(random_state=0).fit(x, wave(x))
    at_runs, between = (model.predict(rows, return_std=True)[1] for rows in (x, new))
    assert np.median(at_runs) < 0.3 * np.median(between)


def test_it_has_the_shape_of_the_predictions_and_grows_beyond_the_data():
    x, y, _ = noisy(100, 1)
    model = ELMRegressor(random_state=0).fit(x, np.column_stack([y, 10 * y, 0 * y]))
    predicted, std = model.predict([[0.5], [3.0]], return_std=True)
    assert predicted.shape == std.shape == (2, 3)
    assert std[0, 1] == pytest.approx(10 * std[0, 0], rel=0.05)
    assert std[1, 0] > 5 * std[0, 0] and std[0, 2] < 1e-6


def test_the_band_lies_within_the_prediction_interval_across_a_gap():
    x, y, new = noisy(100, 1)
    kept = abs(x[:, 0] - 0.5) > 0.15
    model = AutoELMRegressor().fit(x[kept], y[kept])
    lower, upper = model.predict_interval(new, 0.99)
    inner = np.array(model.predict_interval(new, 0.99, kind="confidence"))
    assert (lower <= inner).all() and (inner <= upper).all()


def test_what_has_no_band_is_refused():
    x, y, _ = noisy(30, 1)
    with pytest.raises(InputError, match="'prediction' or 'confidence'"):
        ELMRegressor().fit(x, y).predict_interval(x, kind="credible")
    with pytest.raises(InputError, match="classifier"):
        AutoELMClassifier().fit(x, y > 0.5).model_.curve_std(x)


@pytest.mark.parametrize("name", ["curve", "table", "rows-reduced"])
def test_a_released_model_has_a_band_within_its_interval(name):
    model = load_npz((FOLDER / "0.1.0" / f"{name}.npz").read_bytes())
    x = model.held.x[:50]
    std, predicted = model.curve_std(x)[:, 0], model.outputs(x)[:, 0]
    lower, upper = model.networks[0].interval(x, predicted, 0.9, np.zeros(len(x)))
    assert (std > 0).all() and std.mean() < np.mean(upper - lower) / 3


def test_it_is_even_along_a_log_axis():
    dose = np.geomspace(0.01, 1000, 60)
    y = np.log(dose) + np.random.default_rng(0).normal(0, 0.3, 60)
    std = AutoELMRegressor().fit(dose[:, None], y).predict(dose[5:-5, None] * 1.1, return_std=True)
    assert std[1].max() < 4 * std[1].min()
