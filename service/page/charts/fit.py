"""The fit beside the data: a curve, a map, predicted against actual, or a confusion matrix."""

import numpy as np

from service.page.charts import marks
from service.page.charts.marks import Chart, input_axis, layer, number_axis, panel, placed, rows
from service.page.charts.study import Study, span

INTERVAL = 0.9
CURVE_POINTS = 1500  # more than one a pixel, so that a jump stands upright
MAP_CELLS = 150, 72  # square cells of about five pixels
MOST_CLASSES = 20  # in a confusion matrix; its cells must have room for a number


def fit(study: Study) -> Chart:
    if study.model.classes:
        return _confusion(study, study.model.classes)
    if study.dimensions == 1:
        return _curve(study)
    return _map(study) if study.dimensions == 2 else _predicted_against_actual(study, marks.LARGE)


def agreement(study: Study) -> Chart | None:
    """Predicted against actual, for a map, which cannot show how close the fit is."""
    if study.model.classes or study.dimensions != 2:
        return None
    return _predicted_against_actual(study, marks.MEDIUM)


def _curve(study: Study) -> Chart:
    [described], domain = study.inputs, study.span(0)
    grid = np.linspace(*domain, CURVE_POINTS)
    answer = study.model.answer(grid[:, None], INTERVAL)
    predicted, lower, upper = map(study.column, (answer.predictions, answer.lower, answer.upper))
    actual = study.sample.actual[:, study.k]
    heights = span(np.concatenate([actual, lower, upper]))
    x = input_axis("x", described, domain)
    y = number_axis("predicted", study.target, marks.padded(heights))
    line = rows(x=placed(described, grid), predicted=predicted, lower=lower, upper=upper)
    dots = rows(x=placed(described, study.values(0)), actual=actual)
    band = {"x": x, "y": y | {"field": "lower"}, "y2": {"field": "upper"}}
    band["tooltip"] = marks.tooltip("predicted", "lower", "upper")
    size = marks.dot_size(len(actual))
    title = f"{marks.short(study.target)} against {marks.short(described['name'])}"
    layers = (
        layer("area", line, band, opacity=0.16, clip=True),
        layer("circle", dots, {"x": x, "y": y | {"field": "actual"}}, color=marks.SOFT, opacity=0.5, size=size, clip=True),
        layer("line", line, {"x": x, "y": y}, strokeWidth=2, strokeJoin="round", clip=True),
    )
    caption = f"The fit, its {INTERVAL:.0%} interval, and {len(dots['values']):,} rows of the data."
    return Chart(title, caption, [panel(title, marks.LARGE, *layers)])


def _map(study: Study) -> Chart:
    domains = study.span(0), study.span(1)
    edges = [np.linspace(*ends, cells + 1) for ends, cells in zip(domains, MAP_CELLS, strict=True)]
    i, j = np.indices(MAP_CELLS).reshape(2, -1)
    left, right, bottom, top = edges[0][i], edges[0][i + 1], edges[1][j], edges[1][j + 1]
    answer = study.model.answer(np.column_stack([left + right, bottom + top]) / 2)
    predicted = study.column(answer.predictions).copy()
    predicted[answer.outside] = np.nan
    actual = study.sample.actual[:, study.k]

    across, up = study.inputs
    axes = {"x": input_axis("x", across, domains[0]), "y": input_axis("y", up, domains[1])}
    scale = {"scheme": "viridis", "domain": span(np.concatenate([predicted, actual])), "clamp": True}
    colour = {"field": "predicted", "type": "quantitative", "scale": scale, "title": marks.short(study.target)}
    cells = rows(x=placed(across, left), x2=placed(across, right), y=placed(up, bottom), y2=placed(up, top), predicted=predicted)
    dots = rows(x=placed(across, study.values(0)), y=placed(up, study.values(1)), actual=actual)
    # An outline in the cell's own colour closes the hairline seams between cells.
    surface = {"x2": {"field": "x2"}, "y2": {"field": "y2"}, "fill": colour, "stroke": colour | {"legend": None}}
    readings = {"fill": colour | {"field": "actual"}, "tooltip": marks.tooltip("actual")}
    size = marks.dot_size(len(actual))
    layers = (
        layer("rect", cells, axes | surface | {"tooltip": marks.tooltip("predicted")}, strokeWidth=1, clip=True),
        layer("circle", dots, axes | readings, size=size, opacity=1, stroke="white", strokeOpacity=0.55, strokeWidth=0.7, clip=True),
    )
    title = f"{marks.short(study.target)} over {marks.short(across['name'])} and {marks.short(up['name'])}"
    caption = f"The fit, and {len(dots['values']):,} rows of the data in the same colours."
    caption += " It is blank far from any data." if len(answer.outside) else ""
    return Chart(title, caption, [panel(title, marks.LARGE, *layers)])


def _predicted_against_actual(study: Study, height: int) -> Chart:
    actual, predicted = study.sample.actual[:, study.k], study.sample.predicted[:, study.k]
    domain = marks.padded(span(np.concatenate([actual, predicted])))
    axes = {
        "x": number_axis("actual", f"actual {study.target}", domain),
        "y": number_axis("predicted", "predicted", domain),
    }
    dots = rows(actual=actual, predicted=predicted)
    size = marks.dot_size(len(actual))
    layers = (
        layer("line", rows(actual=domain, predicted=domain), axes, color=marks.GREY, strokeWidth=1),
        layer("circle", dots, axes | {"tooltip": marks.tooltip("actual", "predicted")}, size=size, opacity=0.5, clip=True),
    )
    title = "Predicted against actual"
    caption = f"{len(dots['values']):,} held-out rows. A perfect fit lies on the line."
    return Chart(title, caption, [panel(title, height, *layers)])


def _confusion(study: Study, classes: list[object]) -> Chart:
    codes = np.hstack([study.sample.actual, study.sample.predicted])
    actual, predicted = codes[np.isfinite(codes).all(axis=1)].astype(int).T
    commonest = np.argsort(-np.bincount(actual, minlength=len(classes)), kind="stable")
    shown = np.sort(commonest[:MOST_CLASSES])
    counts = (actual == shown[:, None]).astype(int) @ (predicted[:, None] == shown)
    shares = counts / np.maximum((actual == shown[:, None]).sum(axis=1, keepdims=True), 1)
    labels = marks.labels(classes[code] for code in shown)
    i, j = np.indices(counts.shape).reshape(2, -1)
    cells = rows(actual=labels[i], predicted=labels[j], rows=counts.ravel(), share=shares.ravel())
    axes = {
        "x": marks.label_axis("predicted", "predicted", labelAngle=0 if len(shown) < 6 else -40),
        "y": marks.label_axis("actual", f"actual {study.target}"),
    }
    blues = {"domain": [0, 1], "range": ["#f1f5fc", marks.BLUE], "interpolate": "rgb"}
    shade = {"field": "share", "type": "quantitative", "scale": blues, "legend": None}
    ink = {"condition": {"test": "datum.share > 0.6", "value": "white"}, "value": marks.INK}
    faint = {"condition": {"test": "datum.rows == 0", "value": 0.3}, "value": 1}
    layers = (
        layer("rect", cells, axes | {"color": shade}, stroke="white", strokeWidth=2),
        layer("text", cells, axes | {"text": {"field": "rows"}, "color": ink, "opacity": faint}, fontSize=14 if len(shown) < 9 else 10),
    )
    caption = f"{len(actual):,} held-out rows, shaded by their share of the actual class."
    caption += f" The {MOST_CLASSES} commonest classes." if len(classes) > MOST_CLASSES else ""
    return Chart("Confusion matrix", caption, [panel("Confusion matrix", marks.LARGE, *layers)])
