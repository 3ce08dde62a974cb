"""With `groups`, the model, its metrics and its intervals are for new groups."""

import io

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from wmelm_core import (
    AutoELMClassifier,
    AutoELMRegressor,
    ELMRegressor,
    ModelWarning,
    RLELMRegressor,
    WMELMRegressor,
)
from wmelm_core.ensemble import few_inputs
from wmelm_core.errors import InputError
from wmelm_core.learners.gaussian_process.ard import fitting as ard

U = np.linspace(0, 1, 200)
SINE = np.sin(2 * np.pi * U)


def rmse(errors):
    return np.mean(np.square(errors)) ** 0.5


def drifting_runs(count, rng):
    """(count, 200): the sine, plus AR(1) noise of correlation 0.9 and deviation 0.1."""
    shocks = rng.normal(0, 0.1 * 0.19**0.5, (count, 300))
    return SINE + lfilter([1], [1, -0.9], shocks)[:, 100:]


def subjects(count, n_inputs, rng):
    """Eight rows for each subject, who has nearly fixed inputs and an effect of deviation 1."""
    groups = np.repeat(np.arange(count), 8)
    x = rng.random((count, n_inputs))[groups] + rng.normal(0, 0.01, (len(groups), n_inputs))
    return x, 3 * x[:, 0] + rng.normal(size=count)[groups] + rng.normal(0, 0.05, len(x)), groups


@pytest.mark.parametrize("kind", [WMELMRegressor, RLELMRegressor])
def test_drifting_noise_is_not_taken_for_the_curve(kind):
    rng = np.random.default_rng(0)
    runs, groups = drifting_runs(5, rng), np.repeat(range(5), 200)
    model = kind(random_state=0).fit(np.tile(U, 5)[:, None], runs.ravel(), groups=groups)
    assert rmse(model.predict(U[:, None]) - SINE) < 0.05  # half the noise of one run
    lower, upper = model.predict_interval(U[:, None])
    new = drifting_runs(50, rng)
    assert 0.84 < np.mean((lower <= new) & (new <= upper)) < 0.97
    assert model.report_["validation"].items() >= {"held_out": "groups", "groups": 5}.items()


@pytest.mark.parametrize(
    ("model", "n_inputs"),
    [
        (AutoELMRegressor(), 2),
        (AutoELMRegressor(), 5),
        (WMELMRegressor(wavelet="morlet"), 2),
        (WMELMRegressor(growth="levels"), 2),
        (RLELMRegressor(), 5),
        (ELMRegressor(), 5),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:The model predicts .* no better")  # true of the plain ELM here
def test_metrics_and_intervals_are_for_new_subjects(model, n_inputs):
    rng = np.random.default_rng(1)
    x, y, groups = subjects(50, n_inputs, rng)
    model.set_params(random_state=0).fit(x, y, groups=groups)
    x, y, _ = subjects(300, n_inputs, rng)
    real, (lower, upper) = rmse(model.predict(x) - y), model.predict_interval(x)
    assert real < 1.4 and 0.7 < model.metrics_["rmse"] / real < 1.4
    assert 0.78 < np.mean((lower <= y) & (y <= upper)) < 0.99  # 50 subjects give 0.89 ± 0.07


def test_the_methods_for_many_rows_hold_groups_out_too(monkeypatch):
    monkeypatch.setattr(few_inputs, "MAX_ROWS", 100)
    monkeypatch.setattr(ard, "EXACT_ROWS", 100)
    x, y, groups = subjects(80, 1, np.random.default_rng(2))
    model = AutoELMRegressor(random_state=0).fit(x, y, groups=groups)
    assert "splines" in [part["name"] for part in model.report_["parts"]]
    assert 0.8 < model.metrics_["rmse"] < 1.25
    assert rmse(model.predict(U[:, None]) - 3 * U) < 0.4


@pytest.mark.filterwarnings("ignore:The model predicts .* no better")  # the labels are random
def test_a_classifier_is_not_credited_for_recognising_subjects():
    rng = np.random.default_rng(0)
    x, _, groups = subjects(40, 4, rng)
    labels = rng.permutation(40)[groups] % 2
    with pytest.warns(ModelWarning, match="no better"):
        model = AutoELMClassifier(random_state=0).fit(x, labels, groups=groups)
    assert model.metrics_["accuracy"] < 0.7


def test_a_precise_curve_survives_few_groups_of_unequal_size():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat([0, 1, 2], [30, 40, 130]))
    y = SINE + rng.normal(0, 0.01, 200)
    model = AutoELMRegressor(random_state=0).fit(U[:, None], y, groups=groups)
    assert rmse(model.predict(U[:, None]) - SINE) < 0.005


def test_runs_of_a_calibration_give_its_curve_between_the_set_points():
    rng = np.random.default_rng(0)
    x, groups = np.tile(np.linspace(0, 1, 6), 16)[:, None], np.repeat(range(8), 12)
    y = np.exp(2 * x[:, 0]) + rng.normal(0, 0.05, 8)[groups] + rng.normal(0, 0.002, 96)
    model = AutoELMRegressor(random_state=0).fit(x, y, groups=groups)
    assert rmse(model.predict(U[:, None]) - np.exp(2 * U)) < 0.04
    assert 0.03 < model.metrics_["rmse"] < 0.08
    assert model.report_["validation"]["held_out"] == "groups"


@pytest.mark.filterwarnings("ignore:The model predicts .* no better")  # true of the plain ELM here
def test_a_named_column_is_the_same_as_labels_and_no_input():
    x, y, groups = subjects(10, 1, np.random.default_rng(0))
    y += 20 * x[:, 0]
    frame = pd.DataFrame({"who": [f"p{9 - group}" for group in groups], "x": x[:, 0]})
    named = ELMRegressor(random_state=0).fit(frame, y, groups="who")
    beside = ELMRegressor(random_state=0).fit(frame[["x"]], y, groups=groups)
    assert named.report_["left_out"] == [{"column": "who", "reason": "groups"}]
    assert np.array_equal(named.predict(frame[["x"]]), beside.predict(frame[["x"]]))


def test_groups_outlive_saving_and_regrowth():
    x, y, groups = subjects(40, 1, np.random.default_rng(0))
    y += 20 * x[:, 0]
    joblib.dump(ELMRegressor().fit(x[:76], y[:76], groups=groups[:76]), file := io.BytesIO())
    model = joblib.load(io.BytesIO(file.getvalue()))
    model.partial_fit(x[76:], y[76:], groups=groups[76:].astype(str))  # group 9 is in both parts
    assert model.report_["update"]["regrown"] and model.report_["validation"]["groups"] == 40


def test_equal_rows_of_different_groups_are_not_merged():
    x, y = np.tile(U, 2)[:, None], np.tile(SINE, 2)
    assert ELMRegressor().fit(x, y, groups=np.repeat([1, 2], 200)).report_["copied_rows"] == 0


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, 2, 3], "3 labels; give one for each of the 4 rows"),
        ([1, 2, np.nan, 2], "Row 2 .* no group label"),
        (["a", " ", "b", "b"], "Row 1 .* no group label"),
        ([5, 5, 5, 5], "one group"),
        (np.ones((4, 2)), "2 columns"),
        (2, "a label for each row"),
        ("run", "no column 'run'"),
    ],
)
def test_bad_groups_are_refused_with_the_cause(groups, message):
    with pytest.raises(InputError, match=message):
        ELMRegressor().fit(U[:4, None], U[:4], groups=groups)


def test_a_row_without_a_target_needs_no_label():
    model = ELMRegressor().fit(U[:5, None], [1, 2, 3, 4, None], groups=[1, 1, 2, 2, None])
    assert model.report_["validation"]["groups"] == 2


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([1, 1, 2, 3, 30]), min_size=2, max_size=6).filter(
        lambda s: sum(s) > 2
    ),
    st.sampled_from([1, 2, 4]),
    st.sampled_from([AutoELMRegressor, AutoELMRegressor, RLELMRegressor, ELMRegressor]),
    st.booleans(),
)
@pytest.mark.filterwarnings("ignore::wmelm_core.estimators.ModelWarning")
def test_groups_of_any_sizes_give_finite_answers(sizes, n_inputs, kind, on_levels):
    rng, groups = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    x = rng.random((len(groups), n_inputs))
    x = np.argsort(x, axis=0) % 4 / 3 if on_levels else x
    model = kind(random_state=0).fit(x, x[:, 0] ** 2 + rng.normal(0, 0.1, len(x)), groups=groups)
    assert np.isfinite([*model.predict_interval(x)]).all() and np.isfinite(model.metrics_["rmse"])


def test_a_category_that_names_the_groups_is_not_encoded_by_their_targets():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(150), 25)
    X = {"site": [f"site {group}" for group in groups], "x": rng.random(len(groups))}
    y = 5 * X["x"] + rng.normal(size=150)[groups] + rng.normal(0, 0.1, len(groups))
    model = ELMRegressor(random_state=0, max_nodes=100).fit(X, y, groups=groups)
    assert model.metrics_["rmse"] > 0.9
