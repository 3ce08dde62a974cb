"""The fit beside the data: a forecast, a curve, a map, predicted against actual, or classes."""

import numpy as np

from service.page.charts import forecast, maps, marks
from service.page.charts.marks import Chart, input_axis, layer, number_axis, panel, placed, rows
from service.page.charts.study import Study, span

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


def _curve(study: Study) -> Chart:
    [described], domain, values = study.inputs, study.span(0), study.values(0)
    # Add the sampled inputs to the grid, since a peak may be narrower than a grid step.
    grid = np.union1d(np.linspace(*domain, CURVE_POINTS), values[~np.isnan(values)].clip(*domain))
    answer = study.model.answer(grid[:, None], INTERVAL)
    predicted, lower, upper = map(study.column, (answer.predictions, answer.lower, answer.upper))
    actual = study.sample.actual[:, study.k]
    x = input_axis("x", described, domain)
    y = number_axis("predicted", study.target, marks.padded(span(np.r_[actual, predicted], np.inf)))
    line = rows(x=placed(described, grid), predicted=predicted, lower=lower, upper=upper)
    dots = rows(x=placed(described, values), actual=actual)
    band: marks.Spec = {"x": x, "y": y | {"field": "lower"}, "y2": {"field": "upper"}}
    band["tooltip"] = marks.tooltip("predicted", "lower", "upper")
    layers = (
        layer("area", line, band, opacity=0.18, clip=True),
        marks.dots(dots, {"x": x, "y": y | {"field": "actual"}}, color=marks.SOFT),
        layer("line", line, {"x": x, "y": y}, strokeWidth=2, strokeJoin="round", clip=True),
    )
    title = f"{marks.short(study.target)} against {marks.short(described['name'])}"
    caption = f"The fit, its {INTERVAL:.0%} interval, and {len(dots['values']):,} rows of the data."
    return Chart(title, caption, [panel(title, marks.LARGE, *layers)])


def _against_actual(study: Study, height: int) -> Chart:
    actual, predicted = study.sample.actual[:, study.k], study.sample.predicted[:, study.k]
    domain = marks.padded(span(np.r_[actual, predicted], np.inf))
    axes = {
        "x": number_axis("actual", f"actual {study.target}", domain),
        "y": number_axis("predicted", "predicted", domain),
    }
    dots = rows(actual=actual, predicted=predicted)
    layers = (
        layer("line", rows(actual=domain, predicted=domain), axes, color=marks.GREY, strokeWidth=1),
        marks.dots(dots, axes | {"tooltip": marks.tooltip("actual", "predicted")}),
    )
    title = "Predicted against actual"
    caption = f"{len(dots['values']):,} held-out rows. A perfect fit lies on the line."
    return Chart(title, caption, [panel(title, height, *layers)])


def _confusion(study: Study, classes: list[object]) -> Chart:
    codes = np.hstack([study.sample.actual, study.sample.predicted])
    actual, predicted = codes[np.isfinite(codes).all(axis=1)].astype(int).T
    shown = study.commonest_classes(MOST_CLASSES)
    counts = (actual == shown[:, None]).astype(int) @ (predicted[:, None] == shown)
    shares = counts / np.maximum((actual == shown[:, None]).sum(axis=1, keepdims=True), 1)
    labels = marks.labels(classes[code] for code in shown)
    i, j = np.indices(counts.shape).reshape(2, -1)
    cells = rows(actual=labels[i], predicted=labels[j], rows=counts.ravel(), share=shares.ravel())
    axes = {
        "x": marks.label_axis("predicted", "predicted", **marks.across(labels)),
        "y": marks.label_axis("actual", f"actual {study.target}"),
    }
    blues = {"domain": [0, 1], "range": ["#f1f5fc", marks.BLUE], "interpolate": "rgb"}
    shade = {"field": "share", "type": "quantitative", "scale": blues, "legend": None}
    count = {
        "text": {"field": "rows"},
        "color": {"condition": {"test": "datum.share > 0.6", "value": "white"}, "value": marks.INK},
        "opacity": {"condition": {"test": "datum.rows == 0", "value": 0.3}, "value": 1},
    }
    layers = (
        layer("rect", cells, axes | {"color": shade}, stroke="white", strokeWidth=2),
        layer("text", cells, axes | count, fontSize=14 if len(shown) < 7 else 11),
    )
    caption = f"{len(actual):,} held-out rows, shaded by their share of the actual class."
    caption += f" The {MOST_CLASSES} commonest classes." if len(classes) > MOST_CLASSES else ""
    height = marks.LARGE if len(shown) > 4 else marks.MEDIUM
    return Chart("Confusion matrix", caption, [panel("Confusion matrix", height, *layers)])
