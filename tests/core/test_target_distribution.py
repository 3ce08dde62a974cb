"""Skewed, bounded and wide-ranging targets, as users meet them."""

import numpy as np
import onnxruntime
import pytest

from wmelm_core import AutoELMClassifier, AutoELMRegressor, InputError, RLELMRegressor
from wmelm_core.export import to_onnx
from wmelm_core.model import statistics

# A long tail can hide a weak signal, and the model then says so.
pytestmark = pytest.mark.filterwarnings("ignore:The model predicts .* no better than its mean")

U = np.linspace(0, 1, 200)[:, None]
LAWS = {
    "binary": lambda x, rng: 1.0 * (rng.random(len(x)) < 0.4 * x),
    "counts": lambda x, rng: 1.0 * rng.poisson(0.4 * x),
    "claims": lambda x, rng: (rng.random(len(x)) < 0.4 * x) * rng.gamma(2, 500, len(x)),
    "lognormal": lambda x, rng: np.exp(x + 1.5 * rng.normal(size=len(x))),
    "large counts": lambda x, rng: 1.0 * rng.poisson(20 + 10 * x),
    "percentages": lambda x, rng: 100 * rng.beta(2 + 20 * x, 0.5),
    "skewed curve": lambda x, rng: 3 * np.sin(6 * x) + rng.exponential(size=len(x)),
}


def drawn(law, n_rows, n_inputs=1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((n_rows, n_inputs))
    return x, LAWS[law](x[:, 0], rng)


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def diode(x):
    return 1e-12 * np.exp(20 * x[:, 0])


def exported(model, x):
    session = onnxruntime.InferenceSession(to_onnx(model.model_).SerializeToString())
    return session.run(["predictions"], {"X": x})[0]


def assert_exports_and_gradients_agree(model, x):
    np.testing.assert_allclose(exported(model, x), model.predict(x), rtol=1e-6, atol=1e-18)
    rise = (model.predict(x + 1e-6) - model.predict(x - 1e-6)) / 2e-6
    np.testing.assert_allclose(model.gradient(x)[:, 0], rise, rtol=1e-2, atol=1e-18)


@pytest.mark.parametrize("n_inputs", [1, 2, 5])
@pytest.mark.parametrize("law", ["binary", "counts", "claims", "lognormal"])
def test_predictions_are_means_and_no_event_is_dropped(law, n_inputs):
    x, y = drawn(law, 1000, n_inputs)
    model = AutoELMRegressor().fit(x, y)
    assert model.predict(x).mean() == pytest.approx(y.mean(), rel=0.05)
    assert model.report_["n_wild_rows"] == 0
    assert model.metrics_["rmse"] == pytest.approx(y.std(), rel=0.1)
    assert model.predict_interval(3 * x - 1)[0].min() >= 0


def test_predictions_stay_means_through_updates():
    x, y = drawn("lognormal", 2400)
    model = AutoELMRegressor().fit(x[:1200], y[:1200])
    for rows in np.split(np.arange(1200, 2400), 4):
        model.partial_fit(x[rows], y[rows])
        assert model.report_["update"]["rows_set_aside"] == 0
    assert model.predict(x).mean() == pytest.approx(y.mean(), rel=0.05)


@pytest.mark.parametrize(
    ("law", "limits"),
    [
        ("lognormal", [0, None]),
        ("large counts", [0, None]),
        ("percentages", [0, 100]),
        ("skewed curve", [None, None]),
    ],
)
def test_each_end_misses_its_share_and_stays_in_range(law, limits):
    model = AutoELMRegressor().fit(*drawn(law, 1500))
    x, y = drawn(law, 5000, seed=1)
    lower, upper = model.predict_interval(x)
    assert model.report_["target_range"] == limits
    assert [np.mean(y < lower), np.mean(y > upper)] == pytest.approx([0.05, 0.05], abs=0.02)
    far = 40 * x - 20
    for kind in ("prediction", "confidence"):
        lower, upper = model.predict_interval(far, kind=kind)
        assert (lower <= model.predict(far)).all() and (model.predict(far) <= upper).all()
        assert limits[0] is None or lower.min() >= limits[0]
        assert limits[1] is None or upper.max() <= limits[1]


def test_the_lower_end_is_zero_where_zeros_are_common():
    model = AutoELMRegressor().fit(*drawn("counts", 1000))
    x, y = drawn("counts", 5000, seed=1)
    lower, upper = model.predict_interval(x)
    assert not lower.any() and np.mean(y > upper) == pytest.approx(0.05, abs=0.025)


def test_intervals_hold_their_share_on_few_rows():
    x, y = drawn("skewed curve", 1000, seed=99)
    models = (AutoELMRegressor().fit(*drawn("skewed curve", 21, seed=seed)) for seed in range(6))
    held = [np.mean((a <= y) & (y <= b)) for a, b in (m.predict_interval(x) for m in models)]
    assert 0.85 <= np.mean(held) <= 0.98 and min(held) > 0.7


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (U, 2 * U[:, 0] + 1 + 0.05 * noise(200)),
        (U, 2 * U[:, 0]),
        (np.arange(1.0, 21)[:, None], 3.0 * np.arange(1, 21)),
        (0.5 + np.repeat(U[::39], 5, 0) + 5e-4 * noise((30, 1)), np.repeat(range(0, 101, 20), 5)),
    ],
    ids=["noisy line", "line from zero", "whole numbers", "set points from 0 to 100"],
)
def test_readings_that_happen_to_be_positive_go_below_zero(x, y):
    model = AutoELMRegressor().fit(x, y)
    assert model.report_["target_range"] == [None, None] and model.predict([[-2.0]])[0] < 0


@pytest.mark.parametrize("kind", [AutoELMRegressor, RLELMRegressor])
def test_a_given_range_holds_everywhere_and_after_updates(kind):
    y = 2 * U[:, 0] + 0.05 * noise(200)
    model, x = kind(target_range=(0.5, np.inf)).fit(U, y), np.array([[-1.0], [0.1], [0.7]])
    assert model.predict(x) == pytest.approx([0.5, 0.5, 1.4], abs=0.03)
    assert model.predict_interval(x)[0].min() == 0.5
    assert_exports_and_gradients_agree(model, x)
    model.partial_fit(U[:30], y[:30])
    assert model.report_["target_range"] == model.model_.params["target_range"] == [0.5, None]


@pytest.mark.parametrize("limits", [[1, 0], [0], [0, np.nan], "positive"])
def test_a_range_that_is_none_is_refused(limits):
    with pytest.raises(InputError, match="target_range"):
        AutoELMRegressor(target_range=limits).fit(U, U[:, 0])


def test_a_classifier_has_no_range():
    assert set(AutoELMClassifier().get_params()) == {"random_state", "time_limit"}


def test_real_rows_widen_an_inferred_range_but_a_code_does_not():
    x, y = drawn("percentages", 1000)
    model = AutoELMRegressor().fit(x[:900], y[:900])
    model.partial_fit(x[900:950], np.r_[-9999, y[901:950]])
    assert model.report_["target_range"] == [0, 100]
    assert model.report_["update"]["rows_set_aside"] == 1
    model.partial_fit(x[950:], np.r_[103, y[951:]])
    assert model.report_["target_range"] == [0, None] and not model.report_["update"]["regrown"]
    assert model.predict_interval([[0.9]], 0.99)[1][0] > 100


def test_outliers_can_be_kept():
    y = np.sin(6 * U[:, 0]) + 0.1 * noise(200)
    y[[50, 120]] = 500, -9999
    assert AutoELMRegressor().fit(U, y).report_["wild_rows"] == [50, 120]
    assert AutoELMRegressor(outliers="keep").fit(U, y).report_["wild_rows"] == []


@pytest.fixture(scope="module")
def decades():
    return AutoELMRegressor().fit(U, diode(U) * (1 + 0.01 * noise(200)))


def test_decades_are_fitted_on_a_log_scale(decades):
    x = np.random.default_rng(1).random((2000, 1))
    y = diode(x) * (1 + 0.01 * noise(2000, 1))
    lower, upper = decades.predict_interval(x)
    assert decades.report_["target_scale"] == "log"
    assert np.median(abs(decades.predict(x) / diode(x) - 1)) < 0.003
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.9, abs=0.05)
    assert 1e-4 < np.median(decades.predict(x, return_std=True)[1] / diode(x)) < 0.005
    assert_exports_and_gradients_agree(decades, np.array([[-0.5], [0.1], [0.9], [3.0]]))


def test_a_log_scale_grows_no_faster_than_a_line(decades):
    x = np.array([[1.2], [2.0], [3.0], [4.0], [1e6], [-1e6]])
    predicted, (lower, upper) = decades.predict(x), decades.predict_interval(x)
    assert predicted[3] - predicted[2] == pytest.approx(predicted[2] - predicted[1])
    assert np.isfinite([lower, upper]).all() and lower.min() >= 0
    assert lower[0] <= predicted[0] and diode(x[:1])[0] < 1.1 * upper[0]


@pytest.mark.parametrize(
    ("kind", "n_rows", "n_inputs"),
    [(AutoELMRegressor, 25_000, 1), (AutoELMRegressor, 500, 5), (RLELMRegressor, 300, 2)],
)
def test_decades_with_many_rows_or_inputs(kind, n_rows, n_inputs):
    x = np.random.default_rng(0).random((n_rows + 500, n_inputs))
    mean = diode(x) * np.exp(np.sin(3 * x[:, -1]))
    model = kind().fit(x[500:], mean[500:] * (1 + 0.01 * noise(n_rows)))
    assert np.median(abs(model.predict(x[:500]) / mean[:500] - 1)) < 0.01


def test_a_log_scale_comes_back_to_the_mean_and_takes_updates(monkeypatch):
    monkeypatch.setattr(statistics, "MAX_ROWS", 100)  # so that no update can train afresh
    x = np.random.default_rng(0).random((6000, 1))
    y = diode(x) * np.exp(0.5 * noise(6000) - 0.125)
    y[[5, 3005]] = 500, -9999
    model = AutoELMRegressor().fit(x[:3000], y[:3000]).partial_fit(x[3000:], y[3000:])
    assert model.report_["wild_rows"] == [5] and model.report_["update"]["rows_set_aside"] == 1
    assert np.mean(model.predict(U) / diode(U)) == pytest.approx(1, abs=0.06)


def test_decades_under_even_noise_stay_on_the_plain_scale():
    y = 1e4 * np.exp(-12 * U[:, 0]) + 8 + 2 * noise(200)
    assert AutoELMRegressor().fit(U, y).report_["target_scale"] == "linear"


@pytest.mark.parametrize("n_inputs", [1, 2])
def test_many_rows_of_rare_events_are_not_taken_for_detail(n_inputs):
    x, y = drawn("claims", 45_000, n_inputs)
    model = AutoELMRegressor().fit(x[:35_000], y[:35_000]).partial_fit(x[35_000:], y[35_000:])
    assert np.mean((model.predict(x) - 400 * x[:, 0]) ** 2) ** 0.5 < 25
