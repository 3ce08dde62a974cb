"""The network itself: how it grew, and where its nodes sit."""

import math

import numpy as np

from service.page.charts import marks
from service.page.charts.axes import covering, placed
from service.page.charts.labels import labels
from service.page.charts.marks import Chart, Spec, layer, panel, rows
from service.page.charts.study import Study
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats

MOST_NODES = 3000
LOG_RANGE = 8  # an axis whose values differ by more than this factor is logarithmic


def growth(study: Study) -> Chart | None:
    history = [step for step in study.history if None not in (step.nodes, step.error)]
    if len(history) < 2:
        return None
    sizes, errors = np.array([(step.nodes, step.error) for step in history]).T
    name = "Log loss" if study.model.classes else "RMSE"
    name += " of ln y" if study.own_findings.target_scale == "log" else ""
    encoding: Spec = {
        "x": _ranging_axis("nodes", "nodes", sizes),
        "y": _ranging_axis("error", name, errors),
        "order": {"field": "step"},
        "tooltip": marks.tooltip("nodes", "error"),
    }
    encoding["x"]["axis"]["tickMinStep"] = 1
    steps = rows(step=range(len(history)), nodes=sizes, error=errors)
    layers = [layer("line", steps, encoding, strokeWidth=2, point=len(history) < 40)]
    if added := [place for place, step in enumerate(history) if step.part]:
        names = labels(history[place].part for place in added)
        parts = rows(step=added, nodes=sizes[added], error=errors[added], part=names)
        colour = {"field": "part", "type": "nominal", "sort": None, "title": "added"}
        layers.append(marks.dots(parts, encoding | {"color": colour}, size=70, opacity=1))
    title, caption = "Error as the network grew", f"{name} against the number of nodes."
    return Chart(title, caption, [panel(title, marks.MEDIUM, *layers)])


def nodes(study: Study) -> Chart | None:
    if study.k or study.dimensions not in (1, 2) or (found := study.model.places()) is None:
        return None
    low, high = np.array([study.span(feature) for feature in range(len(study.inputs))]).T
    centres, halves = (subsample(array, MOST_NODES) for array in found)
    if not len(centres):
        return None
    widths = (2 * halves / (high - low)).min(axis=1).clip(1e-6, 1)
    order = np.argsort(-widths)  # narrow nodes on top
    columns, axes = {"width": widths[order]}, {}
    for feature, (name, described) in enumerate(zip("xy", study.inputs, strict=False)):
        axes[name] = study.input_axis(name, feature)
        for key, side in ((name, 0), (f"{name}1", -1), (f"{name}2", 1)):
            places = (centres + side * halves).clip(low, high)
            columns[key] = placed(described, places[order, feature])
    data, least = rows(**columns), 0.7 * min(widths.min(), 0.1)
    ticks = {"format": ".4~%", "values": [10.0**-k for k in range(1 - math.ceil(np.log10(least)))]}
    scale = {"type": "log", "domain": [least, 1], "nice": False}
    width = {"field": "width", "type": "quantitative", "scale": scale, "title": "width"}
    if study.dimensions == 1:
        axes["y"] = width | {"axis": ticks, "title": "width, of the range"}
    else:
        shades = {"range": [marks.ORANGE, "#7ea6ee"], "interpolate": "lab"}
        axes["color"] = width | {"scale": scale | shades, "legend": ticks}
    reaches = [
        axes | {name: axes[name] | {"field": f"{name}1"}, f"{name}2": {"field": f"{name}2"}}
        for name in "xy"[: study.dimensions]
    ]
    layers = [layer("rule", data, reach, opacity=0.25, color=marks.BLUE) for reach in reaches]
    title = "Where the nodes sit"
    caption = "Local nodes and their reach. Narrow ones sit at sharp detail."
    dots = marks.dots(data, axes, opacity=0.8, clip=False)
    return Chart(title, caption, [panel(title, marks.MEDIUM, *layers, dots)])


def _ranging_axis(field: str, title: str, values: Floats) -> Spec:
    """Linear, or logarithmic if the values call for it. Zero has a place either way."""
    least = values[values > 0].min(initial=np.inf)
    return covering(field, title, values, float(least) if values.max() > LOG_RANGE * least else 0)
