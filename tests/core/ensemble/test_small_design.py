"""Set points, dilution series and small grids."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wmelm_core import AutoELMRegressor


def column(values):
    return np.asarray(values, float)[:, None]


def held(model, x, y):
    lower, upper = model.predict_interval(x, 0.9)
    return np.mean((lower <= y) & (y <= upper))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("jitter", [0, 0.01])
def test_the_value_comes_from_the_reading_between_set_points(seed, jitter):
    rng = np.random.default_rng(seed)
    set_points, new = np.linspace(0, 100, 6).repeat(5), rng.uniform(0, 100, 1000)
    set_points += jitter * rng.normal(size=30)  # as a reference thermometer reads them
    volts, new_volts = (
        column(0.5 + 0.04 * t + 0.002 * rng.normal(size=len(t))) for t in (set_points, new)
    )
    model = AutoELMRegressor().fit(volts, set_points)
    assert np.std(model.predict(new_volts) - new) == pytest.approx(0.05, rel=0.2)
    assert 0.035 < model.metrics_["rmse"] < 0.09
    assert_allclose(model.gradient(volts), 25, rtol=0.02)
    assert held(model, new_volts, new) > 0.8
    assert model.report_["validation"]["held_out"] == "settings"
    assert len(model.outside(new_volts)) < 5


@pytest.mark.parametrize("blank", [[], [0.0]])
def test_a_dilution_series_has_no_hump_or_sag(blank):
    doses, between = np.r_[blank, 10.0 ** np.arange(-3, 4)].repeat(3), np.geomspace(1e-3, 1e3, 200)
    noise = np.random.default_rng(0).normal(size=len(doses))
    model = AutoELMRegressor().fit(column(doses), 100 * doses / (doses + 1) + noise)
    assert_allclose(model.predict(column(between)), 100 * between / (between + 1), atol=3)
    assert not len(model.outside(column([*between[1:-1], 500])))


@pytest.mark.parametrize("n_rows", [7, 60, 600])
def test_a_power_law_over_decades_is_right_at_the_small_end_too(n_rows):
    x, new = np.geomspace(1e-2, 1e3, n_rows), np.geomspace(2e-2, 500, 50)
    y = 3 * np.log(x) + 0.01 * np.random.default_rng(0).normal(size=n_rows)
    assert_allclose(
        AutoELMRegressor().fit(column(x), y).predict(column(new)), 3 * np.log(new), atol=0.05
    )


@pytest.mark.parametrize("levels", [(5, 6), (7, 6, 6)])
def test_a_grid_is_judged_between_its_lines(levels):
    def truth(u):
        return np.tanh(4 * u[:, 0] - 2) * (1 + u[:, 1]) + u[:, -1] ** 2

    def in_units(u):
        return np.column_stack([10 ** (4 * u[:, 0]), 20 + 60 * u[:, 1:]])

    rng = np.random.default_rng(0)
    grid = np.stack(np.meshgrid(*(np.linspace(0, 1, n) for n in levels)), -1).reshape(
        -1, len(levels)
    )
    new = rng.random((500, len(levels)))
    y, new_y = (truth(u) + 0.01 * rng.normal(size=len(u)) for u in (grid, new))
    model = AutoELMRegressor().fit(in_units(grid), y)
    error = np.std(model.predict(in_units(new)) - new_y)
    assert error < min(0.1, 2 * model.metrics_["rmse"])
    assert held(model, in_units(new), new_y) > 0.75


def test_many_readings_at_each_set_point_give_their_own_scatter():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 7, 6).repeat(100)
    model = AutoELMRegressor().fit(column(x), 2 * x + rng.normal(size=600))
    assert model.metrics_["rmse"] == pytest.approx(1, rel=0.1)
    assert held(model, column(x), 2 * x + rng.normal(size=600)) == pytest.approx(0.9, abs=0.05)


def test_an_update_refits_a_small_design():
    x = np.linspace(0, 10, 6)
    model = AutoELMRegressor().fit(column(x), x**2).partial_fit(column([5]), [25])
    assert model.report_["update"]["regrown"]
    assert_allclose(model.predict([[3.0]]), 9, atol=0.01)


@pytest.mark.filterwarnings("ignore::wmelm_core.ModelWarning")
def test_a_switch_that_does_nothing_gets_the_readings_own_scatter():
    rng = np.random.default_rng(0)
    x, y = column(rng.integers(2, size=1200)), rng.normal(size=1200)
    assert 0.85 < held(AutoELMRegressor().fit(x[:600], y[:600]), x[600:], y[600:]) < 0.95


@pytest.mark.filterwarnings("ignore::wmelm_core.ModelWarning")
def test_settings_with_the_same_mean_predict_it():
    model = AutoELMRegressor().fit(column([0, 1] * 6), [1, 1, 2, 2, 3, 3] * 2)
    assert_allclose(model.predict([[0], [1]]), 2, atol=0.1)


def test_a_lost_reading_costs_the_other_rows_nothing():
    value = np.linspace(0, 100, 6).repeat(5)
    reading = np.sqrt(1 + value / 20) + np.random.default_rng(0).normal(0, 0.002, 30)
    new = column(np.sqrt(1 + np.array([10, 50, 90]) / 20))
    whole = AutoELMRegressor().fit(column(reading), value)
    reading[7] = np.nan
    model = AutoELMRegressor().fit(column(reading), value)
    assert_allclose(model.predict_interval(new), whole.predict_interval(new), atol=0.4)
    assert held(model, column([np.nan] * 2), np.array([10, 90])) == 1
