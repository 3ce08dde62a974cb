"""The charts show what the model does."""

import numpy as np
import pytest

from service.page.charts import CHARTS, Study
from service.page.charts.labels import labels
from wmelm_core.estimators import as_estimator
from wmelm_core.pipeline.training import train
from wmelm_core.settings import Recipe

RNG = np.random.default_rng(0)
A, B, C = RNG.uniform(size=(3, 200))


def study(X, y, target=None, **recipe):
    return Study.of(train(X, y, None, Recipe.parse(**{"algorithm": "elm"} | recipe)), target)


def data(chart, panel=0, layer=0):
    values = chart.panels[panel]["layer"][layer]["data"]["values"]
    return {key: np.array([row[key] for row in values]) for key in values[0]}


def test_a_curve_is_the_chosen_targets_prediction_with_its_interval():
    both = study({"a": A}, {"up": A, "down": -A + 0.01 * B}, "Down")
    curve = data(CHARTS["fit"](both))
    answer = both.model.answer(curve["x"][:, None], 0.9)
    assert curve["predicted"] == pytest.approx(answer.predictions[:, 1])
    assert curve["upper"] == pytest.approx(answer.upper[:, 1])


def test_a_forecast_goes_past_the_last_date_with_years_on_its_axis():
    months = np.arange("2010-01", "2018-05", dtype="M8[M]").repeat(2)
    X = {"month": months.astype("M8[D]"), "shop": ["north", "south"] * 100}
    y = np.tile([10, 50], 100) + 5 * (months.astype(int) % 12 == 11) + A
    chart = CHARTS["fit"](study(X, y, algorithm="auto"))
    assert [panel["title"]["text"] for panel in chart.panels] == ["shop north", "shop south"]
    band = data(chart, panel=1)
    dates = band["x"].astype("M8[ms]").astype("M8[D]")
    assert dates[0] == months[-1] and dates[-1] > np.datetime64("2020-03")
    assert (band["lower"] < band["predicted"]).all() and (band["predicted"] < band["upper"]).all()
    assert band["predicted"].max() == pytest.approx(55.5, abs=0.5)
    assert "%Y" in chart.panels[0]["layer"][0]["encoding"]["x"]["axis"]["format"]


def test_the_form_and_the_answers_show_dates_in_the_models_zone():
    stamps = [f"2024-03-{day:02} 06:00+09:00" for day in range(1, 30)]
    zoned = study({"at": stamps}, np.arange(29.0))
    assert zoned.form()[0]["typical"] == "2024-03-15 06:00:00"
    best = as_estimator(zoned.model).optimize("min")
    assert best.x["at"] == "2024-03-01 06:00:00"


def test_a_far_flung_input_does_not_squash_the_axis():
    assert data(CHARTS["fit"](study({"a": [*A, 9999]}, [*A, 0])))["x"].max() <= 1


def test_a_map_holds_each_cells_prediction_and_is_blank_far_from_the_data():
    cells = data(CHARTS["fit"](study({"a": A, "b": A * B}, 2 * A + A * B)))
    a, b = (cells["x"] + cells["x2"]) / 2, (cells["y"] + cells["y2"]) / 2
    assert cells["value"][b < a] == pytest.approx((2 * a + b)[b < a], abs=0.05)
    assert (b - a).max() < 0.5


def test_effects_come_in_order_of_importance_and_follow_each_kind_of_input():
    site = np.where(C > 0.5, "north", "south")
    day = np.datetime64("2024-01-01") + (B * 100).astype(int)
    X = {"day": day, "site": site, "a": np.where(np.arange(200) % 20, A, np.nan)}
    mixed = study(X, 20 * np.nan_to_num(X["a"]) + 3 * (C > 0.5) + B)
    effects = CHARTS["effects"](mixed)
    a, sites, days = (data(effects, panel) for panel in range(3))
    assert np.polyfit(a["x"], a["effect"], 1)[0] == pytest.approx(20, abs=0.5)
    by_site = dict(zip(sites["x"], sites["effect"], strict=True))
    assert by_site["north"] - by_site["south"] == pytest.approx(3, abs=0.2)
    assert str(np.datetime64(int(days["x"][0]), "ms")).startswith("2024-01")
    typical = {each["name"]: [each["typical"]] for each in mixed.form()}
    assert typical["day"][0].startswith("2024-0") and not len(mixed.model.answer(typical).outside)


def test_the_confusion_matrix_adds_up_to_the_accuracy():
    answers = np.digitize(A + 0.3 * B, [0.4, 0.9])
    classes = study({"a": A}, answers, algorithm="auto", task="classification")
    cells = data(CHARTS["fit"](classes))
    right = cells["rows"][cells["actual"] == cells["predicted"]].sum() / cells["rows"].sum()
    assert right == pytest.approx(classes.model.metrics["accuracy"])


def test_a_map_of_classes_holds_each_cells_class():
    answers = np.where(A > B, "below", "above")
    cells = data(
        CHARTS["regions"](study({"a": A, "b": B}, answers, algorithm="auto", task="classification"))
    )
    assert set(cells["value"][cells["x"] > cells["y"] + 0.2]) == {"below"}
    assert set(cells["value"][cells["x"] < cells["y"] - 0.2]) == {"above"}


def test_a_narrow_node_sits_at_a_peak_in_the_users_units():
    peak = np.exp(-(((A - 0.7) / 0.02) ** 2)) + 0.02 * B
    nodes = data(CHARTS["nodes"](study({"a": 100 + 10 * A}, peak, algorithm="wm-elm")))
    narrow = nodes["x"][nodes["width"] < 0.3]
    assert np.abs(narrow - 107).min() < 0.3


def test_a_duration_of_days_is_not_drawn_on_a_clock():
    spans = study({"a": (A * 1e6).astype("timedelta64[s]")}, A)
    assert CHARTS["fit"](spans).panels[0]["layer"][0]["encoding"]["x"]["type"] == "quantitative"


def test_a_constant_target_still_has_axes():
    constant = study({"a": A, "b": B, "c": C}, np.full(200, 4.2))
    charts = {name: make(constant) for name, make in CHARTS.items()}
    low, high = charts["fit"].panels[0]["layer"][0]["encoding"]["x"]["scale"]["domain"]
    assert low < 4.2 < high and charts["growth"] is None


def test_the_confidence_band_lies_within_the_prediction_band():
    curve = data(CHARTS["fit"](study({"a": A}, A + 0.3 * B)))
    assert (curve["lower"] < curve["curve lower"]).all()
    assert (curve["curve lower"] < curve["predicted"]).all()
    assert (curve["curve upper"] < curve["upper"]).all()


def test_residuals_are_held_out_errors_along_the_only_input():
    line = study({"a": A}, A + 0.3 * B)
    dots = data(CHARTS["residuals"](line))
    assert np.sqrt(np.mean(dots["residual"] ** 2)) == pytest.approx(line.model.metrics["rmse"])
    assert (
        np.corrcoef(dots["residual"], B[np.argsort(A)][dots["x"].argsort().argsort()])[0, 1] > 0.9
    )


@pytest.mark.parametrize(
    ("x", "kind"),
    [(10 ** (4 * A), "log"), (np.r_[0, 10 ** (4 * A[1:])], "symlog"), (1e4 * A, None)],
)
def test_an_axis_is_logarithmic_where_the_data_spans_decades(x, kind):
    chart = CHARTS["fit"](study({"dose": x}, 3 * x))
    encoding = chart.panels[0]["layer"][0]["encoding"]
    assert [encoding[axis]["scale"].get("type") for axis in "xy"] == [kind, kind]
    curve = data(chart)
    assert curve["x"].max() == pytest.approx(x.max())
    assert ((curve["x"] < 100).mean() > 0.4) == bool(kind)
    assert kind != "log" or curve["lower"].min() > 0


def test_a_confusion_matrix_of_many_classes_counts_every_row():
    many = study({"a": A}, (25 * A).astype(int), algorithm="auto", task="classification")
    cells = data(CHARTS["fit"](many))
    assert cells["rows"].sum() == 200 and "(6 others)" in cells["actual"]


@pytest.mark.parametrize(
    "names",
    [
        [f"sensor_temperature_channel_{i:02}" for i in range(15)],
        [f"{i:02}_sensor_temperature_channel" for i in range(15)],
        [f"temperature_at_the_inlet_of_{part}_in_degrees_celsius" for part in ("pump", "oven")],
    ],
)
def test_long_labels_are_shortened_and_still_differ(names):
    assert len(set(labels(names))) == len(names) and max(map(len, labels(names))) <= 24


def test_the_node_at_a_jump_is_narrow_and_sits_on_it():
    jump = study(
        {"a": A, "b": B}, 3 * (A + 0.3 * B > 0.6) + np.sin(3 * B) + 0.05 * C, algorithm="wm-elm"
    )
    nodes = data(CHARTS["nodes"](jump))
    narrowest = nodes["width"].argmin()
    assert nodes["width"][narrowest] < 0.05
    assert (nodes["x"] + 0.3 * nodes["y"])[narrowest] == pytest.approx(0.6, abs=0.03)


def test_a_small_calibration_shows_every_reading_and_not_only_the_held_out_ones():
    dose = np.geomspace(0.01, 1000, 60)
    signal = (1 + 500 * dose / (dose + 20)) * np.exp(0.2 * A[:60])
    dots = data(CHARTS["fit"](study({"dose": dose}, signal, algorithm="auto")), layer=2)
    assert dots["x"] == pytest.approx(dose) and dots["actual"] == pytest.approx(signal)


def test_an_outlier_does_not_squash_the_curve():
    coded = study({"a": A}, np.r_[-9999, (A + 0.1 * B)[1:]])
    assert CHARTS["fit"](coded).panels[0]["layer"][0]["encoding"]["y"]["scale"]["domain"][0] > -1
