"""Updates whose rows differ from the old ones: drift, outliers, and the rows' numbers."""

import copy

import numpy as np
import pytest
from pytest import approx

from wmelm_core import AutoELMRegressor, ELMRegressor, ModelWarning, RetrainWarning
from wmelm_core.model import statistics
from wmelm_core.pipeline.updating import absorb, summarise


def draw(count, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((count, 1))
    return x, np.sqrt(x[:, 0] + 1) + 0.01 * rng.normal(size=count)


@pytest.fixture(scope="module", params=["rows kept", "rows reduced"])
def fitted(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "rows reduced":
            patch.setattr(statistics, "MAX_ROWS", 100)
        return AutoELMRegressor().fit(*draw(2000, 0))


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


@pytest.mark.parametrize(("count", "shift"), [(200, 0.3), (200, 0.04), (5, 0.3), (50, 100)])
def test_an_update_that_meets_drift_says_so_and_shows_the_new_error(model, count, shift):
    x, y = draw(count, 1)
    with pytest.warns(RetrainWarning):
        model.partial_fit(x, y + shift)
    update = model.report_["update"]
    assert update["retrain"] and update["reason"] in model.warnings_[0]
    assert model.metrics_["rmse"] == approx(shift, rel=0.1)
    assert model.report_["validation"]["baseline"]["rmse"] == approx(y.std())
    assert update["rows_set_aside"] == model.report_["n_wild_rows"] == 0


@pytest.mark.parametrize("where", ["last rows", "one end", "every third"])
def test_drift_in_a_part_of_the_rows_is_no_outliers(model, where):
    (x, y), rows = draw(400, 1), np.arange(400)
    part = {"last rows": rows >= 370, "one end": x[:, 0] > 0.92, "every third": rows % 3 == 0}
    with pytest.warns(RetrainWarning):
        model.partial_fit(x, y + 0.3 * part[where])
    assert model.report_["update"]["rows_set_aside"] == 0
    assert model.metrics_["rmse"] == approx(0.3 * part[where].mean() ** 0.5, rel=0.1)


def test_the_warning_stands_once_through_later_updates(model):
    x, y = draw(200, 1)
    for rows in [(x, y + 0.3), draw(20, 2), draw(4500, 3)]:
        with pytest.warns(RetrainWarning):
            model.partial_fit(*rows)
        assert len(model.warnings_) == 1 and model.report_["n_wild_rows"] == 0


@pytest.mark.parametrize(("every", "value"), [(4, -9999), (25, 2)])
def test_fill_values_and_scattered_spikes_are_no_drift(model, every, value):
    x, y = draw(400, 1)
    y[::every] = value
    before = model.metrics_
    model.partial_fit(x, y)
    assert model.report_["update"]["rows_set_aside"] == 400 // every
    assert model.metrics_ == before
    assert abs(model.predict(x) - np.sqrt(x[:, 0] + 1)).max() < 0.005


def test_an_update_that_is_all_set_aside_says_so_until_the_next(model):
    with pytest.warns(ModelWarning, match="set aside"):
        model.partial_fit([[0.5]], [9.0])
    assert not model.partial_fit(*draw(20, 1)).warnings_


def test_a_small_calibration_notices_a_shift_but_not_more_of_the_same():
    x = np.repeat(np.arange(6.0), 5)[:, None]
    y, again = 2 * x[:, 0] + 0.02 * np.random.default_rng(0).normal(size=(2, 30))
    model = AutoELMRegressor().fit(x, y)
    assert not copy.copy(model).partial_fit(x, again).report_["update"]["retrain"]
    with pytest.warns(RetrainWarning):
        assert model.partial_fit(x, again + 0.5).metrics_["rmse"] == approx(0.5, rel=0.1)


@pytest.mark.parametrize("n_targets", [1, 2])
def test_outliers_keep_their_numbers_through_regrowth(n_targets):
    x, y = draw(210, 0)
    y[[7, 62, 85]], y[[2, 70]] = 500, np.nan
    y = np.c_[y, np.where(np.arange(210) == 30, 500, x[:, 0] + draw(210, 0)[1])][:, :n_targets]
    model = ELMRegressor().fit(x[:60], y[:60]).partial_fit(x[60:80], y[60:80]).model_
    model = absorb(model, summarise(model, x[80:83], y[80:83]) + summarise(model, x[83:], y[83:]))
    assert model.report["update"]["regrown"] and model.report["update"]["first_row"] == 80
    reports = model.report.get("targets", {"y0": model.report}).values()
    assert [r["wild_rows"] for r in reports] == [np.flatnonzero(t == 500).tolist() for t in y.T]
