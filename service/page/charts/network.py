"""The network itself: how it grew, and where its nodes sit."""

import numpy as np

from service.page.charts import marks
from service.page.charts.marks import Chart, input_axis, layer, number_axis, panel, placed, rows
from service.page.charts.study import Study
from wmelm_core.rows import glance

MOST_NODES = 3000
LOG_RANGE = 8  # an axis whose values differ by more than this factor is logarithmic


def growth(study: Study) -> Chart | None:
    history = study.report.get("history", [])
    if len(history) < 2:
        return None
    measure, name = ("log_loss", "log loss") if study.model.classes else ("rmse", "RMSE")
    sizes, errors = (np.array([step[key] for step in history]) for key in ("nodes", measure))
    encoding = {"x": number_axis("nodes", "nodes"), "y": number_axis("error", name)}
    for axis, values in zip(encoding.values(), (sizes, errors), strict=True):
        if 0 < LOG_RANGE * values.min() < values.max():
            axis["scale"] = {"type": "log", "nice": False, "padding": 8}
    extras = {"tooltip": marks.tooltip("nodes", "error"), "order": {"field": "step"}}
    steps = rows(step=range(len(history)), nodes=sizes, error=errors)
    line = layer("line", steps, encoding | extras, strokeWidth=2, point=len(history) < 40)
    title = "Error as the network grew"
    return Chart(title, f"{name[0].upper()}{name[1:]} against the number of nodes.", [panel(title, marks.MEDIUM, line)])


def nodes(study: Study) -> Chart | None:
    if study.k or study.dimensions not in (1, 2) or (found := study.model.places()) is None:
        return None
    domains = np.array([study.span(feature) for feature in range(len(study.inputs))])
    centres, halves = (glance(array, MOST_NODES) for array in found)
    widths = np.exp(np.log(2 * halves / np.ptp(domains, axis=1)).mean(axis=1)).clip(1e-6, 1)
    x = input_axis("x", study.inputs[0], study.span(0))
    width = {"field": "width", "type": "quantitative", "scale": {"type": "log"}}
    percent = {"format": ".2~%", "tickCount": 4}
    order = np.argsort(-widths)  # narrow nodes on top
    places = {name: placed(described, column[order]) for name, described, column in zip("xy", study.inputs, centres.T, strict=False)}
    data = rows(**places, width=widths[order])
    if study.dimensions == 1:
        y = width | {"title": "width, of the range", "axis": percent}
        drawn = layer("circle", data, {"x": x, "y": y}, size=marks.dot_size(len(widths)), opacity=0.55, clip=True)
        caption = "Narrow nodes gather at jumps and fine detail."
    else:
        y = input_axis("y", study.inputs[1], study.span(1))
        colour = width | {"scale": {"type": "log", "range": [marks.ORANGE, "#9dbcf2"], "interpolate": "lab"}, "legend": percent}
        size = width | {"scale": {"type": "log", "range": [10, 110]}, "legend": None}
        drawn = layer("circle", data, {"x": x, "y": y, "color": colour, "size": size}, opacity=0.6, clip=True)
        caption = "Narrow nodes gather at edges and fine detail."
    return Chart("Where the nodes sit", caption, [panel("Where the nodes sit", marks.MEDIUM, drawn)])
