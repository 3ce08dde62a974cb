"""A forecast and its band, after the latest rows."""

import numpy as np

from service.page.charts import axes, marks
from service.page.charts.labels import short
from service.page.charts.marks import Chart, Spec, layer, panel, rows
from service.page.charts.study import Study
from wmelm_core.forecasting.forecast import Forecast
from wmelm_core.model.forecaster import Forecaster
from wmelm_core.model.sample import HeldRows
from wmelm_core.rows import Rows, subsample
from wmelm_core.stored import Floats

INTERVAL = 0.9
MOST_SERIES, MOST_ROWS = 6, 1200
PAST_STEPS, PAST_HORIZONS = 300, 3  # the past that is shown is the longer of these


def forecast(study: Study) -> Chart | None:
    """None unless the model is judged by its forecasts."""
    network, past = study.model.networks[study.k], study.model.memories[study.k].past
    about = study.own_findings
    if not (isinstance(network, Forecaster) and isinstance(past, Rows) and about.forecast):
        return None
    if about.validation.get("held_out") != "later dates":
        return None
    found, which = network.forecast, network.forecast.which(past.x)
    counts = np.bincount(which + 1, minlength=len(found.series) + 1)[1:]
    shown = np.sort(np.argsort(-counts, kind="stable")[: min(MOST_SERIES, (counts > 0).sum())])
    height = marks.LARGE if len(shown) == 1 else marks.MEDIUM
    panels = [
        _panel(study, network, number, past.take(which == number), about.forecast.horizon, height)
        for number in shown
    ]
    caption = f"The latest rows, and the forecast with its {INTERVAL:.0%} interval."
    if len(study.inputs) > 1 + len(_key_features(study, found)):
        caption += " Ahead, the other inputs are at their recent medians."
    if len(found.series) > len(shown):
        caption += f" The {len(shown)} longest of {len(found.series):,} series."
    return Chart(f"Forecast of {short(study.target)}", caption, panels)


def _panel(
    study: Study, network: Forecaster, number: int, past: Rows, horizon: float, height: int
) -> Spec:
    column, series = network.forecast.column, network.forecast.series[number]
    start = series.last - max(PAST_STEPS * series.step, PAST_HORIZONS * horizon)
    order = np.argsort(past.x[:, column], kind="stable")
    past = past.take(subsample(order[past.x[order, column] >= start], MOST_ROWS))
    steps = subsample(np.arange(1, max(round(horizon / series.step), 1) + 1), MOST_ROWS)
    ahead = np.tile(np.quantile(past.x, 0.5, axis=0, method="lower"), (len(steps), 1))
    ahead[:, column] = series.last + series.step * steps
    x = np.vstack([past.x, ahead])
    predicted = network.predict(x)[:, 0]
    later = slice(len(past) - 1, None)
    lower, upper = network.interval(x[later], predicted[later], INTERVAL, np.zeros(len(steps) + 1))

    feature = study.model.schema.source[column]
    described, times = study.inputs[feature], study.local(feature, x[:, column])
    axis = axes.input_axis("x", described, (float(times[0]), float(times[-1])))
    times = axes.placed(described, times)
    y = axes.covering("predicted", study.target, np.r_[past.y, lower, upper])
    known = rows(x=times[: len(past)], predicted=predicted[: len(past)], actual=past.y)
    future = rows(x=times[later], predicted=predicted[later], lower=lower, upper=upper)
    band: Spec = {"x": axis, "y": y | {"field": "lower"}, "y2": {"field": "upper"}}
    band["tooltip"] = marks.tooltip("predicted", "lower", "upper")
    line = {"strokeJoin": "round", "clip": True}
    layers = (
        layer("area", future, band, color=marks.ORANGE, opacity=0.2, clip=True),
        marks.dots(known, {"x": axis, "y": y | {"field": "actual"}}, color=marks.SOFT),
        layer("line", known, {"x": axis, "y": y}, strokeWidth=1.2, **line),
        layer("line", future, {"x": axis, "y": y}, color=marks.ORANGE, strokeWidth=1.6, **line),
    )
    name = _series_name(study, network.forecast, past.x[:1])
    title = {"title": {"text": name, "fontSize": 13}} if name else {}
    return panel(f"Forecast of {name or short(study.target)}", height, *layers) | title


def _key_features(study: Study, found: Forecast) -> list[str]:
    return [study.model.features[i] for i in np.unique(study.model.schema.source[found.keys])]


def _series_name(study: Study, found: Forecast, row: Floats) -> str:
    cells = HeldRows(row, row, row).decoded(study.model.schema).inputs
    labels = ((name, cells[name][0]) for name in _key_features(study, found))
    return short(", ".join(f"{k} {v:g}" if type(v) is float else f"{k} {v}" for k, v in labels))
