import numpy as np
import pytest

from wmelm_core import AutoELMRegressor, ELMRegressor, ModelWarning, RLELMRegressor, WMELMRegressor
from wmelm_core.pipeline.training import train
from wmelm_core.settings import Recipe

X = np.random.default_rng(0).random((80, 5))
Y = np.sin(4 * X[:, 0]) + X[:, 1] * X[:, 4]


@pytest.mark.parametrize(
    ("asked", "n_inputs", "fitted"),
    [("auto", 2, "wm-elm"), ("auto", 5, "auto"), ("wm-elm", 5, "auto"), ("rl-elm", 5, "rl-elm")],
)
def test_the_record_names_what_was_fitted_and_gives_it_again(asked, n_inputs, fitted):
    x = X[:, :n_inputs]
    model = train(x, Y, None, Recipe.parse(asked, seed=3))
    again = train(x, Y, None, Recipe.parse(model.algorithm, model.params, seed=model.seed))
    assert model.algorithm == fitted and not model.warnings
    np.testing.assert_array_equal(again.predict(x), model.predict(x))


def test_the_report_names_the_learners():
    noisy = Y + np.random.default_rng(1).normal(0, 0.3, len(Y))
    names = {part["name"] for part in AutoELMRegressor().fit(X, noisy).report_["parts"]}
    assert {"linear", "ridgelets", "gaussian process", "residual trees"} <= names


@pytest.mark.parametrize(
    ("estimator", "n_inputs", "setting"),
    [
        (WMELMRegressor(wavelet="morlet"), 5, "wavelet='morlet'"),
        (WMELMRegressor(tol=0.1), 1, "tol=0.1"),
        (RLELMRegressor(n_particles=5), 5, "n_particles=5"),
        (ELMRegressor(n_nodes=5, max_nodes=9), 1, "max_nodes=9"),
    ],
)
def test_a_setting_that_cannot_apply_is_not_ignored_in_silence(estimator, n_inputs, setting):
    with pytest.warns(ModelWarning, match=f"{setting} had no effect"):
        estimator.fit(X[:, :n_inputs], Y)
    assert len(estimator.warnings_) == 1
