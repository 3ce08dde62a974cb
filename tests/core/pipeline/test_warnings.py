"""The baseline, and what a fit warns of."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from wmelm_core import AutoELMClassifier, AutoELMRegressor, ELMRegressor, InputError, ModelWarning
from wmelm_core.pipeline.leaks import leak_warnings
from wmelm_core.pipeline.metrics import roc_auc
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.rows import Rows

N = 200
RNG = np.random.default_rng(0)
A, B, NOISE = RNG.random(N), RNG.random(N), RNG.normal(size=N)
PRICE = (1000 + 500 * A + 40 * NOISE).round(2)


def test_each_target_has_the_baseline_of_its_mean():
    y = pd.DataFrame({"p": PRICE, "q": B + 0.01 * NOISE})
    model = ELMRegressor().fit(np.c_[A, B], y)
    for name, report in model.report_["targets"].items():
        baseline = report["validation"]["baseline"]
        assert baseline["rmse"] == approx(y[name].std(), rel=0.1) and baseline["r2"] == approx(0)
    assert model.report_["validation"] == model.report_["targets"]["p"]["validation"]


def test_a_rare_class_has_its_roc_auc_and_the_majority_beside_the_accuracy():
    x = RNG.normal(size=(600, 2))
    y = RNG.random(600) < 1 / (1 + np.exp(3.8 - 1.5 * x[:, 0]))
    model = AutoELMClassifier().fit(x, y)
    share, baseline = y.mean(), model.report_["validation"]["baseline"]
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    assert baseline == approx(
        {"accuracy": 1 - share, "log_loss": entropy, "roc_auc": 0.5}, abs=0.01
    )
    assert model.metrics_["roc_auc"] == approx(roc_auc_score(y, x[:, 0]), abs=0.06)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_roc_auc_is_that_of_scikit_learn_with_ties_and_weights(n_classes):
    codes = RNG.integers(n_classes, size=N)
    counts = RNG.integers(1, 4, (N, n_classes)) + np.eye(n_classes)[codes]
    chances = counts / counts.sum(axis=1, keepdims=True)
    areas = [roc_auc_score(codes == k, chances[:, k], sample_weight=A) for k in range(n_classes)]
    assert roc_auc(codes, chances, A) == approx(np.mean(areas), abs=1e-3)
    assert roc_auc(np.zeros(N), chances, A) is None


@pytest.mark.parametrize(("kind", "y"), [(AutoELMRegressor, NOISE), (AutoELMClassifier, NOISE > 0)])
def test_a_model_no_better_than_its_baseline_says_so_unless_the_rows_are_too_few(kind, y):
    with pytest.warns(ModelWarning, match="no better than"):
        assert len(kind().fit(np.c_[A, B][:60], y[:60]).warnings_) == 1
    assert not kind().fit(np.c_[A, B][:20], y[:20]).warnings_


def test_a_weak_but_real_effect_and_a_constant_get_no_warning():
    x = RNG.random((1500, 1))
    assert ELMRegressor().fit(x, x[:, 0] + RNG.normal(size=1500)).metrics_["r2"] < 0.1
    assert not ELMRegressor().fit(x, np.full(1500, 4.2)).warnings_


def test_a_leak_is_named():
    with pytest.warns(ModelWarning, match="'fee' is 0.03 times the target 'price'"):
        ELMRegressor().fit({"a": A, "fee": 0.03 * PRICE}, {"price": PRICE})


def leaks(X, y, n_classes=0):
    schema = Schema.learn(X)
    return leak_warnings("y", Rows(schema.encode(X).matrix, y, np.ones(N), n_classes), schema)


@pytest.mark.parametrize(
    ("column", "y"),
    [
        (PRICE, PRICE),
        (-1e-9 * PRICE, PRICE),
        ((0.03 * PRICE).round(2), PRICE),
        ((0.035 * PRICE.round()).round(2), PRICE.round()),
        (PRICE / 7, PRICE.round()),
        ((0.03 * PRICE).astype(np.float32), PRICE),
        (np.where(B < 0.2, np.nan, 0.03 * PRICE), PRICE),
        ((5 * A).round(), (5 * A).round()),
    ],
)
def test_a_copy_or_multiple_is_a_leak_however_it_was_rounded(column, y):
    [warning] = leaks({"a": A, "leak": column}, y)
    assert "'leak'" in warning


def test_a_copy_of_the_class_is_a_leak():
    codes = (3 * A).astype(int)
    assert leaks({"b": B, "word": np.array(["p", "q", "r"])[codes]}, codes * 1.0, 3)
    assert not leaks({"b": B, "a": A}, codes * 1.0, 3)


@pytest.mark.parametrize("noise", [1e-2, 1e-4, 1e-5])
@pytest.mark.parametrize("value", [100 * A, np.arange(N) * 0.5, np.arange(N) % 6 * 20.0])
def test_a_tight_calibration_is_no_leak(value, noise):
    reading = 0.04 * value + noise * NOISE
    assert not leaks({"reading": reading, "room": B}, value)
    assert not leaks({"value": value, "room": B}, reading)


def test_an_exact_line_is_no_leak_with_no_other_input_to_learn_from():
    assert not leaks({"a": A}, 3 * A)
    assert not leaks({"a": A, "b": 2 * A + 1}, 3 * A)


def test_a_fit_that_ran_out_of_time_says_so():
    with pytest.warns(ModelWarning, match="time limit"):
        assert ELMRegressor(time_limit=1e-6).fit(np.c_[A], PRICE).report_["timed_out"]


def test_classes_are_those_given():
    y = np.array(["NA", "EU", " x", "x", "eu"])[(5 * A).astype(int)]
    model = AutoELMClassifier().fit(np.c_[A], pd.Series(y))
    assert model.classes_.tolist() == np.unique(y).tolist() and model.model_.n_rows == N
    assert model.predict([[0.1], [0.5]]).tolist() == ["NA", " x"]


def test_indexes_out_of_step_are_refused_by_fit_and_partial_fit():
    X, y = pd.DataFrame({"a": A}), pd.Series(PRICE)
    model = ELMRegressor().fit(X, y)
    for learn in (model.fit, model.partial_fit):
        for arguments in [(y.sort_values(),), (y, y.sort_values())]:
            with pytest.raises(InputError, match="same index in different orders"):
                learn(X, *arguments)
