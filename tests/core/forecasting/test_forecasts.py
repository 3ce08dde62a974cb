import numpy as np
import pandas as pd
import pytest

from tests.core.forecasting.tables import dated, fitted, held, noise, rmse
from wmelm_core import AutoELMRegressor


def test_the_calendar_goes_on_beside_another_input():
    x, _, at = dated(2 * 8760, "h")
    x["load"] = noise(len(x), 1)
    truth = 100 + 20 * np.sin(2 * np.pi * at.hour / 24) - 40 * (at.day_of_week > 4) + 5 * x.load
    y = truth + 2 * noise(len(x))
    model = fitted(x, y, ahead=2000)
    assert rmse(model.predict(x[-2000:]), truth[-2000:]) < 0.5
    assert model.metrics_["rmse"] == pytest.approx(2, rel=0.1)
    assert 0.86 < held(model, x[-2000:], y[-2000:]) < 0.94
    assert model.report_["forecast"]["seasons"] == ["day", "week"]


@pytest.mark.parametrize("zone", ["+09:00", "America/New_York"])
def test_the_calendar_is_that_of_local_time(zone):
    x, _, at = dated(24 * 60, "h", "2024-01-01", tz=zone)  # before the clocks go forward
    model = fitted(x, 10 * np.sin(2 * np.pi * at.hour / 24) + 0.3 * noise(len(x)))
    local = ["2024-03-05 06:00", "2024-03-12 06:00", "2024-03-12 12:00"]
    assert model.predict({"date": local}) == pytest.approx([10, 10, 0], abs=0.3)
    universal = pd.to_datetime(local).tz_localize(zone).tz_convert("UTC")
    assert model.predict({"date": pd.Series(universal)}) == pytest.approx([10, 10, 0], abs=0.3)


@pytest.mark.parametrize("proportional", [False, True])
def test_seasons_go_on_from_the_trend(proportional):
    x, t, at = dated(144, "MS", "2010-01-01")
    season = np.array([-3, -4, 0, 1, 2, 5, 9, 8, 2, -2, -8, -10])[at.month - 1]
    truth = 100 * np.exp(t / 120) * (1 + season / 40) if proportional else 50 + 2 * t + 3 * season
    model = fitted(x, truth * (1 + 0.005 * noise(144)), ahead=24)
    assert rmse(model.predict(x[-24:]) / truth[-24:], 1) < 0.012
    on_log = sum(part["weight"] for part in model.report_["parts"] if "log" in part["name"])
    assert (on_log > 0.5) == proportional
    decade, century = model.predict({"date": ["2030-06-01", "2130-06-01"]})
    assert truth[-7] < decade < century < 2 * decade  # the trend is damped


def test_intervals_widen_as_a_walk_does_and_hold_their_share():
    x, _, at = dated(460)
    shares, ratios = [], []
    for seed in range(20):
        y = np.cumsum(noise(460, seed)) + 5 * (at.day_of_week == 2).to_numpy()
        model = fitted(x, y, ahead=60)
        lower, upper = model.predict_interval(x[-60:])
        shares.append(held(model, x[-60:], y[-60:]))
        ratios.append((upper - lower)[48] / (upper - lower)[0])
    assert 0.82 < np.mean(shares) < 0.97
    assert 4 < np.median(ratios) < 10  # the root of 49


def test_the_report_gives_the_backtest_apart_from_the_error_between_dates():
    x, _, at = dated(600)
    model = fitted(x, np.cumsum(noise(600)) + 8 * (at.day_of_week > 4))
    report = model.report_["forecast"]
    first, *_, last = report["backtest"]
    assert (first["steps"], report["step"], report["input"]) == (1, 86400, "date")
    assert first["rmse"] < first["last_season_rmse"] < last["rmse"]
    assert report["between_dates"]["rmse"] < 1 < 3 < model.metrics_["rmse"]
    assert model.report_["validation"]["held_out"] == "later dates"
    days = pd.to_timedelta([-700, -300, 1, 150, 250], "D")
    assert model.outside({"date": pd.Series(x.date.max() + days)}).tolist() == [0, 4]


def test_uneven_stamps_in_any_order_with_a_gap_and_blanks():
    days = np.sort(np.random.default_rng(0).uniform(0, 70, 1500))
    x = pd.DataFrame({"date": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")})
    truth = 5 * np.cos(2 * np.pi * days) + days / 10
    gap, later = abs(days - 30) < 4, days > 63
    known = np.random.default_rng(0).permutation(np.flatnonzero(~gap & ~later))
    table = x.iloc[known].copy()
    table.iloc[:3] = pd.NaT
    model = fitted(table, (truth + 0.5 * noise(1500))[known])
    assert rmse(model.predict(x[gap | later]), truth[gap | later]) < 0.2


@pytest.mark.parametrize("shops", [["a", "b", "c"], [11, 12, 13]])
def test_each_series_has_its_own_level_trend_and_season(shops):
    x, t, at = dated(300)
    truths = [
        20 + t / 10 + 5 * (at.day_of_week == 0),
        200 - t / 5 - 9 * (at.day_of_week > 4),
        0 * t + 7.0,
    ]
    x = pd.concat([x.assign(shop=shop, truth=y) for shop, y in zip(shops, truths, strict=True)])
    x = x.sort_values("date")
    truth = x.pop("truth").to_numpy()
    model = fitted(x, truth + 0.5 * noise(900), ahead=90)
    assert rmse(model.predict(x[-90:]), truth[-90:]) < 0.25
    assert model.report_["forecast"]["series_by"] == ["shop"]
    new = model.answer(x[-1:].assign(shop=type(shops[0])(99)), 0.9)
    assert new.outside.tolist() == [0]
    assert new.lower[0] < 10 < 130 < new.upper[0]


def test_a_series_of_three_rows_among_long_ones_gets_no_trend():
    x, _, _ = dated(100)
    x = pd.concat([x.assign(shop="a"), x.assign(shop="b"), x[-3:].assign(shop="new")])
    model = fitted(x, np.r_[noise(100), 9 + noise(100, 1), 19, 20, 21])
    assert model.predict({"date": ["2021-06-01"], "shop": ["new"]}) == pytest.approx(20, abs=0.5)


def test_series_whose_stamps_never_coincide():
    x, t, at = dated(1500, "53min")
    x["probe"] = np.random.default_rng(0).choice(["in", "out"], 1500)
    truth = np.where(
        x.probe == "in", t / 100, 4 * np.sin(2 * np.pi * (at.hour + at.minute / 60) / 24)
    )
    model = fitted(x, truth + 0.3 * noise(1500), ahead=150)
    assert rmse(model.predict(x[-150:]), truth[-150:]) < 0.2


def test_the_ensemble_learns_what_inputs_do_together():
    x, t, at = dated(700)
    x["price"], x["sun"] = np.random.default_rng(0).uniform(-1, 1, (2, 700))
    truth = 50 + t / 20 + 6 * (at.day_of_week > 4) + 12 * x.price * x.sun
    model = fitted(x, truth + 0.5 * noise(700), ahead=60)
    assert rmse(model.predict(x[-60:]), truth[-60:]) < 0.7
    assert len(model.outside(x[-60:])) < 3
    assert model.outside(x[-1:].assign(price=9.0)).tolist() == [0]


def test_a_slow_input_whose_effect_depends_on_the_hour():
    x, t, at = dated(1200, "h")
    x["heat"] = 8 * np.sin(t / 40) + noise(1200, 1)
    truth = 50 + 3 * x.heat * np.sin(2 * np.pi * at.hour / 24)
    model = fitted(x, truth + noise(1200), ahead=150)
    assert rmse(model.predict(x[-150:]), truth[-150:]) < 1.5


def test_an_exact_series_with_a_pay_day():
    x, t, at = dated(400)
    y = 5 + t / 10 + 2 * (at.day_of_week > 4) + 6 * at.is_month_end
    assert fitted(x, y, ahead=40).predict(x[-40:]) == pytest.approx(y[-40:].to_numpy(), abs=0.05)


def test_holidays_are_learnt_and_a_wild_reading_is_not():
    x, _, at = dated(1461, start="2020-01-01")
    thanksgiving = (at.month == 11) & (at.day_of_week == 3) & at.day.between(22, 28)
    truth = 100.0 - 30 * thanksgiving - 50 * ((at.month == 12) & (at.day == 25))
    y = truth + noise(1461)
    y[900] = 5000
    model = fitted(x, y, ahead=60)
    assert abs(model.predict(x[-60:]) - truth[-60:]).max() < 3
    assert model.report_["wild_rows"] == [900]
    y[900] = 130
    assert fitted(x, y, outliers="keep").report_["wild_rows"] == []


def test_a_forecast_stays_in_the_targets_range():
    x, t, at = dated(200)
    y = np.random.default_rng(0).poisson((20 - t / 10.1) * (at.day_of_week < 5))
    later = dated(400)[0][200:]
    assert fitted(x, y).predict_interval(later)[0].min() == 0
    assert fitted(x, y, target_range=[1, None]).predict(later).min() == 1


def test_an_update_moves_the_forecast_on():
    x, t, at = dated(400)
    truth = 30 + 5.0 * (at.day_of_week > 4) + 20 * (t >= 340)
    y = truth + 0.5 * noise(400)
    model = fitted(x, y, ahead=100).partial_fit(x[300:370], y[300:370])
    assert rmse(model.predict(x[370:]), truth[370:]) < 0.5
    assert model.report_["forecast"]["last"] == x.date[369].timestamp()
    assert not model.report_["update"]["retrain"]
    assert model.predict(x[370:]) == pytest.approx(fitted(x, y, ahead=30).predict(x[370:]))


def test_a_jump_between_known_dates_stays_sharp():
    x, t, _ = dated(300)
    truth, known = 5.0 * (t > 140), t % 5 > 0
    model = fitted(x[known], (truth + 0.2 * noise(300))[known])
    others = ~known & (t != 140)
    assert rmse(model.predict(x[others]), truth[others]) < 0.06


@pytest.mark.parametrize("n", [12, 13, 30])
@pytest.mark.parametrize("shape", ["line", "spike", "noise"])
def test_short_and_degenerate_series_give_finite_answers(n, shape):
    x, t, _ = dated(n + 3, "YS", "1990-01-01")
    y = {"line": 2.0 * t, "spike": 1.0 * (t == 4), "noise": noise(n + 3)}[shape]
    with np.errstate(all="raise", under="ignore"):
        answer = fitted(x, y, ahead=3).answer(x, 0.9, gradient=True)
    assert np.isfinite([answer.lower, answer.upper, answer.gradients[:, 0]]).all()
    assert shape != "line" or answer.predictions == pytest.approx(y, abs=0.3)


@pytest.mark.parametrize(
    ("start", "step", "period"), [(1990, 1 / 12, 1), (0, 1, 7), (0, 0.1, 1.73)]
)
def test_an_even_plain_number_with_a_period_goes_on(start, step, period):
    t = np.arange(200)
    x, phase = (start + step * t)[:, None].round(3), 2 * np.pi * step * t / period
    truth = 20 + t / 20 + 3 * np.sin(phase) + np.cos(2 * phase)
    model = fitted(x, truth + 0.2 * noise(200), ahead=24)
    assert rmse(model.predict(x[-24:]), truth[-24:]) < 0.3
    assert model.report_["forecast"]["period"] == pytest.approx(period, rel=0.003)
    assert (model.report_["validation"]["held_out"] == "later dates") == (period != 1.73)
    edge = model.predict(x[-25] + [[-1e-7], [1e-7]])
    assert edge[0] == pytest.approx(edge[1], abs=1e-4)


def test_gradients_are_those_of_the_predictions():
    x, t, at = dated(600, "h")
    x["heat"] = 20 + 5 * noise(600, 1)
    y = 50 + t / 50 + 6 * np.sin(2 * np.pi * at.hour / 24) + 0.7 * x.heat + 0.1 * noise(600)
    model = fitted(x, y, ahead=48)
    seconds = x.date[-48:].map(pd.Timestamp.timestamp) + 600
    rows = np.column_stack([seconds, x.heat[-48:]])
    slopes = model.gradient(rows)
    expected = (model.predict(rows + np.r_[30, 0]) - model.predict(rows - np.r_[30, 0])) / 60
    assert slopes[:, 0] == pytest.approx(expected, abs=2e-6)
    assert slopes[:, 1] == pytest.approx(0.7, abs=0.06)


def test_several_targets_weights_and_the_confidence_band():
    x, t, at = dated(200)
    truth = np.column_stack([t / 10 + 4 * (at.day_of_week == 1), 9.0 * (at.day_of_week > 4)])
    y, w = truth + 0.5 * noise((200, 2)), np.ones(200)
    y[50:60], w[50:60] = 1000, 0
    model = AutoELMRegressor().fit(x[:180], y[:180], w[:180])
    assert rmse(model.predict(x[180:]), truth[180:]) < 0.25
    kinds = "confidence", "prediction"
    band, interval = (np.ptp(model.predict_interval(x[180:], kind=k), axis=0) for k in kinds)
    assert (band < interval).all()
