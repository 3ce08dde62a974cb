import numpy as np
import pytest

from wmelm_core import ELMRegressor, WMELMRegressor

RNG = np.random.default_rng(0)
X, NEW = RNG.random((1200, 3)), RNG.uniform(0.05, 0.95, (300, 3))


def waves(x):
    return np.cos(5 * x).prod(axis=1)


@pytest.mark.parametrize("wavelet", ["gaussian", "morlet", "bspline"])
@pytest.mark.parametrize("n_inputs", [1, 2, 3])
def test_levels_fit_with_each_wavelet(wavelet, n_inputs):
    x, new = X[:, :n_inputs], NEW[:, :n_inputs]
    model = WMELMRegressor(growth="levels", wavelet=wavelet, tol=0.01).fit(x, waves(x))
    assert model.score(new, waves(new)) > 0.98
    assert model.report_["nodes_per_level"]["1"] == 2**n_inputs
    assert model.n_nodes_ == sum(model.report_["nodes_per_level"].values())


def test_levels_stop_as_soon_as_the_error_is_under_the_threshold():
    x, y = X[:, :1], np.sin(6 * X[:, 0]) + 0.1 * np.sin(60 * X[:, 0])
    loose, tight = (WMELMRegressor(growth="levels", tol=tol).fit(x, y) for tol in (0.5, 0.01))
    assert loose.n_nodes_ < tight.n_nodes_
    assert np.std(tight.predict(x) - y) <= 0.01 * y.std()
    assert tight.report_["reached_tol"]


def test_levels_do_not_chase_noise_that_keeps_the_threshold_out_of_reach():
    y = waves(X[:, :1]) + 0.2 * RNG.normal(size=len(X))
    model = WMELMRegressor(growth="levels", tol=0.01).fit(X[:, :1], y)
    assert not model.report_["reached_tol"]
    assert np.std(model.predict(NEW[:, :1]) - waves(NEW[:, :1])) < 0.04


def test_the_plain_elm_grows_by_fives_and_validates_honestly():
    y = waves(X[:, :2]) + 0.1 * RNG.normal(size=len(X))
    model = ELMRegressor(max_nodes=150).fit(X[:, :2], y)
    assert [step["nodes"] for step in model.report_["history"]] == list(range(5, 151, 5))
    assert model.score(NEW[:, :2], waves(NEW[:, :2])) > 0.99
    assert model.metrics_["rmse"] == pytest.approx(0.1, rel=0.1)
