import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import wmelm_core
from wmelm_core import (
    AutoELMClassifier,
    AutoELMRegressor,
    ELMRegressor,
    InputError,
    RLELMRegressor,
    WMELMRegressor,
)

CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Weights are relative precisions, not counts, and held-out rows are drawn at random."
    ),
}


@parametrize_with_checks(
    [ELMRegressor(), WMELMRegressor(), RLELMRegressor(), AutoELMRegressor(), AutoELMClassifier()],
    expected_failed_checks=lambda estimator: CANNOT_APPLY,
)
@pytest.mark.filterwarnings("ignore:The model predicts .* no better")  # many checks fit noise
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_the_exports_are_pinned():
    regressors = {f"{name}ELMRegressor" for name in ("", "WM", "RL", "Auto")}
    others = {"AutoELMClassifier", "InputError", "ModelWarning", "RetrainWarning"}
    assert set(wmelm_core.__all__) == regressors | others
    assert all(getattr(wmelm_core, name) for name in wmelm_core.__all__)


@pytest.mark.parametrize(("n_inputs", "machine"), [(1, "wm-elm"), (3, "wm-elm"), (5, "auto")])
def test_auto_says_which_machine_it_picked(n_inputs, machine):
    x = np.random.default_rng(0).random((80, n_inputs))
    assert AutoELMRegressor().fit(x, x.sum(axis=1)).algorithm_ == machine


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (WMELMRegressor(wavelet="haar"), "wavelet.*'haar'"),
        (WMELMRegressor(tol=-1), "tol.*-1"),
        (ELMRegressor(n_nodes=10**9), "n_nodes.*1000000000"),
        (ELMRegressor(random_state=-1), "seed.*-1"),
        (WMELMRegressor(growth="levels"), "one to three inputs; got 4"),
    ],
)
def test_a_bad_setting_is_named_with_its_value(estimator, words):
    x = np.random.default_rng(0).random((20, 4))
    with pytest.raises(InputError, match=words):
        estimator.fit(x, x[:, 0])


def test_several_targets_may_lack_different_rows():
    x = np.linspace(0, 1, 100)[:, None]
    y = pd.DataFrame({"rise": 2 * x[:, 0], "fall": 1000 - 500 * x[:, 0]})
    y.loc[::3, "rise"] = y.loc[::5, "fall"] = np.nan
    model = AutoELMRegressor().fit(x, y)
    np.testing.assert_allclose(model.predict([[0.5]]), [[1, 750]], rtol=1e-3)
    np.testing.assert_allclose(model.gradient([[0.5]]), [[[2], [-500]]], rtol=1e-2)
    assert set(model.metrics_["targets"]) == {"rise", "fall"}
    assert model.report_["rows_without_target"] == 7
    assert model.model_.n_rows == 93


def test_a_pickle_holds_no_class_of_ours_but_the_estimator():
    x = np.linspace(0, 1, 30)[:, None]
    model = ELMRegressor().fit(x, x[:, 0] ** 2)
    content = pickle.dumps(model)
    assert content.count(b"wmelm_core.") == 1
    np.testing.assert_array_equal(pickle.loads(content).predict(x), model.predict(x))


def test_importance_goes_to_the_inputs_that_matter():
    x = np.random.default_rng(0).random((300, 6))
    model = AutoELMRegressor().fit(x, 3 * x[:, 4] + x[:, 1])
    np.testing.assert_allclose(model.feature_importances_, [0, 0.1, 0, 0, 0.9, 0], atol=0.04)


def test_a_few_missing_inputs_do_not_spoil_a_surface():
    rng = np.random.default_rng(0)
    x, new = rng.random((600, 2)), rng.uniform(0.05, 0.95, (200, 2))
    y = np.sin(5 * x[:, 0]) * np.cos(4 * x[:, 1]) + 0.01 * rng.normal(size=600)
    x[rng.random(x.shape) < 0.05] = np.nan
    model = AutoELMRegressor().fit(x, y)
    assert model.algorithm_ == "wm-elm"
    assert np.std(model.predict(new) - np.sin(5 * new[:, 0]) * np.cos(4 * new[:, 1])) < 0.01
    lower, upper = model.predict_interval([[0.3, 0.2], [0.3, np.nan]])
    assert upper[1] - lower[1] > 5 * (upper[0] - lower[0])
