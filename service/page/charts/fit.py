"""The fit beside the data: a forecast, a curve, a map, predicted against actual, or classes."""

import numpy as np

from service.page.charts import axes, forecast, maps, marks
from service.page.charts.labels import labels, short
from service.page.charts.marks import Chart, Spec, layer, panel, rows
from service.page.charts.study import Study
from wmelm_core.queries.surface import Surface

INTERVAL = 0.9
CURVE_POINTS = 1500  # more than one a pixel, so that a jump stands upright
MOST_CLASSES = 20  # in a confusion matrix; its cells must have room for a number


def fit(study: Study) -> Chart:
    if study.model.classes:
        return _confusion(study, study.model.classes)
    if chart := forecast.forecast(study):
        return chart
    if study.dimensions == 1:
        return _curve(study)
    return maps.surface(study) if study.dimensions == 2 else _against_actual(study, marks.LARGE)


def agreement(study: Study) -> Chart | None:
    """Predicted against actual, for a model whose `fit` is a map and so hides the errors."""
    if study.model.classes or study.dimensions != 2:
        return None
    return _against_actual(study, marks.MEDIUM)


def residuals(study: Study) -> Chart | None:
    """Against the input if there is one, and else against the prediction."""
    if study.model.classes:
        return None
    actual, predicted = study.sample.actual[:, study.k], study.sample.predicted[:, study.k]
    errors, name = actual - predicted, "actual − predicted"
    if study.floor and not (actual <= 0).any():
        errors, name = 100 * errors / actual, "residual, % of actual"
    if study.dimensions == 1:
        [values] = np.array([*study.sample.inputs.values()], dtype=float)
        x, along = study.input_axis("x", 0), axes.placed(study.inputs[0], values)
    else:
        x = axes.covering("x", f"predicted {study.target}", np.r_[actual, predicted], study.floor)
        along = axes.drawable(x, predicted)
    y = axes.covering("residual", name, np.r_[errors, -errors])
    dots = rows(x=along, residual=errors)
    layers = (
        marks.dots(dots, {"x": x, "y": y, "tooltip": marks.tooltip("residual")}),
        layer("rule", rows(residual=[0]), {"y": y}, color=marks.GREY),
    )
    caption = f"{len(dots['values']):,} held-out rows. A pattern is something that the fit missed."
    return Chart("Residuals", caption, [panel("Residuals", marks.MEDIUM, *layers)])


def _curve(study: Study) -> Chart:
    [described], values = study.inputs, study.values(0)
    # Add the sampled inputs to the grid, since a peak may be narrower than a grid step.
    grid = np.union1d(study.grid(0, CURVE_POINTS), values[~np.isnan(values)].clip(*study.span(0)))
    model = Surface.of(study.model, study.target, at=None).model  # of this target alone
    reading, curve = (
        model.answer(grid[:, None], INTERVAL, interval_kind=kind)
        for kind in ("prediction", "confidence")
    )
    actual, predicted = study.actual, reading.predictions.ravel()
    x = study.input_axis("x", 0)
    y = axes.covering("predicted", study.target, np.r_[actual, predicted], study.floor)
    bounds = {"lower": reading.lower, "upper": reading.upper}
    bounds |= {"curve lower": curve.lower, "curve upper": curve.upper}
    columns = {"predicted": predicted} | bounds
    drawn = {name: axes.drawable(y, np.ravel(np.asarray(ends))) for name, ends in columns.items()}
    line = rows(x=axes.placed(described, grid), **drawn)
    dots = rows(x=axes.placed(described, values), actual=actual)

    def band(lower: str, upper: str, opacity: float) -> Spec:
        ends = {"y": y | {"field": lower}, "y2": {"field": upper}}
        encoding = {"x": x, **ends, "tooltip": marks.tooltip(*columns)}
        return layer("area", line, encoding, opacity=opacity, clip=True)

    layers = (
        band("lower", "upper", 0.16),
        band("curve lower", "curve upper", 0.3),
        marks.dots(dots, {"x": x, "y": y | {"field": "actual"}}, color=marks.SOFT),
        layer("line", line, {"x": x, "y": y}, strokeWidth=1.6, strokeJoin="round", clip=True),
    )
    title = f"{short(study.target)} against {short(described['name'])}"
    caption = (
        f"The fit and {len(dots['values']):,} rows. {INTERVAL:.0%} intervals: pale for a new "
        "reading (prediction), and darker for the curve (confidence)."
    )
    return Chart(title, caption, [panel(title, marks.LARGE, *layers)])


def _against_actual(study: Study, height: int) -> Chart:
    actual, predicted = study.sample.actual[:, study.k], study.sample.predicted[:, study.k]
    x = axes.covering("actual", f"actual {study.target}", np.r_[actual, predicted], study.floor)
    both, ends = (
        {"x": x, "y": x | {"field": "predicted", "title": "predicted"}},
        x["scale"]["domain"],
    )
    dots = rows(actual=actual, predicted=axes.drawable(x, predicted))
    layers = (
        layer("line", rows(actual=ends, predicted=ends), both, color=marks.GREY, strokeWidth=1),
        marks.dots(dots, both | {"tooltip": marks.tooltip("actual", "predicted")}),
    )
    title = "Predicted against actual"
    caption = f"{len(dots['values']):,} held-out rows. A perfect fit lies on the line."
    return Chart(title, caption, [panel(title, height, *layers)])


def _confusion(study: Study, classes: list[object]) -> Chart:
    pairs = np.hstack([study.sample.actual, study.sample.predicted])
    codes = pairs[np.isfinite(pairs).all(axis=1)].astype(int)
    shown = study.commonest_classes(MOST_CLASSES - (len(classes) > MOST_CLASSES))
    pooled = len(classes) - len(shown)
    names = labels([*(classes[code] for code in shown), *[f"({pooled} others)"] * bool(pooled)])
    places = np.full(len(classes), len(shown))
    places[shown] = np.arange(len(shown))
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, tuple(places[codes].T), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    i, j = np.indices(counts.shape).reshape(2, -1)
    cells = rows(actual=names[i], predicted=names[j], rows=counts.ravel(), share=shares.ravel())
    both = {
        "x": axes.label_axis("predicted", "predicted", **axes.across(names)),
        "y": axes.label_axis("actual", f"actual {study.target}"),
    }
    strength = {"domain": [0, 1], "range": [0.06, 1]}
    shade = {"field": "share", "type": "quantitative", "scale": strength, "legend": None}
    count = {
        "text": {"field": "rows"},
        "color": {"condition": {"test": "datum.share > 0.7", "value": "white"}, "value": marks.INK},
        "opacity": {"condition": {"test": "datum.rows == 0", "value": 0.3}, "value": 1},
    }
    size = {"expr": f"clamp(wide / {2 * len(names)}, 7, {14 if len(names) < 7 else 11})"}
    layers = (
        layer("rect", cells, both | {"fillOpacity": shade}, stroke=marks.PAPER, strokeWidth=2),
        layer("text", cells, both | count, fontSize=size),
    )
    caption = f"{len(codes):,} held-out rows, shaded by their share of the actual class."
    caption += f" The {pooled} rarest classes count as one." if pooled else ""
    height = marks.LARGE if len(names) > 4 else marks.MEDIUM
    return Chart("Confusion matrix", caption, [panel("Confusion matrix", height, *layers)])
