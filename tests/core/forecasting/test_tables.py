"""Tables and curves that are no series, and what they take from a date or a period."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from tests.core.forecasting.tables import dated, fitted, noise, rmse
from wmelm_core import AutoELMClassifier
from wmelm_core.errors import InputError
from wmelm_core.export import to_onnx
from wmelm_core.forecasting.periods import find_period, grid_step
from wmelm_core.forecasting.screening import helpful_calendar
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.rows import Rows


def exported(model, rows):
    session = onnxruntime.InferenceSession(to_onnx(model.model_).SerializeToString())
    predictions, outside = session.run(["predictions", "outside"], {"X": rows})
    return predictions, np.flatnonzero(outside).tolist()


@pytest.fixture(scope="module")
def sales():
    """Several rows at each time, with many inputs."""
    rng = np.random.default_rng(0)
    x = dated(200, "31h", tz="Europe/Oslo")[0].sample(800, replace=True, random_state=0)
    x[list("abcd")], at = rng.random((800, 4)), x.date.dt
    truth = 3 * x.a * x.b + 2 * (at.day_of_week > 4) + np.sin(2 * np.pi * at.hour / 24)
    return fitted(x, truth + 0.1 * noise(800), ahead=200), x[-200:], truth[-200:]


def test_a_table_with_several_rows_a_date_gains_its_calendar(sales):
    model, x, truth = sales
    assert model.report_["calendar"] == {"date": ["day", "week"]}
    assert model.report_["validation"]["held_out"] == "rows"
    assert rmse(model.predict(x), truth) < 0.1


def test_the_calendar_is_in_the_export_and_the_gradient(sales):
    model, x, _ = sales
    rows = model.model_.schema.encode(x).matrix + np.r_[600, 0, 0, 0, 0]
    predictions, outside = exported(model, rows)
    assert predictions == pytest.approx(model.predict(rows), abs=1e-5)
    assert outside == model.outside(rows).tolist()
    change = model.predict(rows + np.r_[0.1, 0, 0, 0, 0]) - model.predict(rows)
    assert np.quantile(abs(model.gradient(rows)[:, 0] - change / 0.1), 0.9) < 1e-7


def test_a_calendar_that_does_not_help_is_not_added():
    x, t, _ = dated(3000, "7h")
    schema = Schema.learn(x)
    for y in (noise(3000), np.sin(t / 300) + 0.1 * noise(3000)):
        assert not helpful_calendar(Rows(schema.encode(x).matrix, y, np.ones(3000)), schema)


def test_a_classifier_gets_the_calendar_and_a_backtest():
    x, _, at = dated(1000, "h")
    busy = (at.hour.between(9, 17) & (at.day_of_week < 5)).to_numpy()
    model = AutoELMClassifier().fit(x[:830], (busy ^ (noise(1000) > 1.645))[:830])
    assert np.mean(model.predict(x[830:]) == busy[830:]) > 0.97
    assert model.report_["validation"]["held_out"] == "later dates"
    assert model.metrics_["accuracy"] == pytest.approx(0.94, abs=0.04)
    assert len(model.outside(x[830:])) < 5
    assert model.outside({"date": ["2022-01-01"]}).tolist() == [0]


def test_a_periodic_curve_is_exported_with_its_continuation():
    x = np.linspace(0, 6, 150)[:, None]
    model = fitted(x, 5 + np.sin(5 * x[:, 0]) + 0.05 * noise(150))
    rows = np.r_[np.linspace(-1, 12, 250), 6.01, 1e3][:, None]
    predictions, outside = exported(model, rows)
    assert predictions == pytest.approx(model.predict(rows), abs=1e-6)
    assert outside == model.outside(rows).tolist()
    rows = rows[rows[:, 0] > 6]
    slopes = (model.predict(rows + 1e-6) - model.predict(rows)) / 1e-6
    assert model.gradient(rows)[:, 0] == pytest.approx(slopes, abs=0.01)


def test_a_trend_without_seasons_is_the_ensembles_up_to_the_last_date():
    x, t, _ = dated(250)
    x["a"], x["b"] = np.random.default_rng(0).uniform(-1, 1, (2, 250))
    truth = t / 50 + x.a**2 + x.a * x.b
    model = fitted(x, truth + 0.05 * noise(250), ahead=30)
    assert model.model_.networks[0].interpolates
    assert rmse(model.predict(x[-30:]), truth[-30:]) < 0.1
    rows = model.model_.schema.encode(x).matrix * np.r_[1, 1.05, 1]
    predictions, outside = exported(model, rows)
    assert predictions == pytest.approx(model.predict(rows), abs=1e-5)
    assert outside == model.outside(rows).tolist()


def test_the_export_of_a_dated_forecast_is_refused_with_the_reason():
    x, _, at = dated(100)
    with pytest.raises(InputError, match="it forecasts by a calendar"):
        to_onnx(fitted(x, at.day_of_week + 0.1 * noise(100)).model_)


@pytest.mark.parametrize("seed", range(5))
def test_no_period_is_found_where_there_is_none(seed):
    u, e = np.linspace(0, 1, 400), noise(400, seed)
    peaks = sum(np.exp(-(((u - at) / 0.01) ** 2)) for at in np.random.default_rng(seed).random(6))
    for y in (e, np.cumsum(e), np.sin(60 * u**2) + 0.1 * e, peaks, np.sin(12 * u), np.exp(3 * u)):
        assert find_period(u, y, u[1]) is None


def test_only_an_even_grid_has_a_step():
    months = pd.date_range("2000", periods=100, freq="MS")
    years = (months.year + (months.day_of_year - 1) / 365).to_numpy()
    assert grid_step(np.delete(years, [5, 6, 40])) == pytest.approx(1 / 12, rel=1e-3)
    assert grid_step(np.sort(np.random.default_rng(0).random(100))) is None
