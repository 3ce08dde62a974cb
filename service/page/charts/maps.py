"""A model of two inputs, as colour over their plane, with the data on top in the same colours."""

from typing import Any

import numpy as np

from service.page.charts import marks
from service.page.charts.axes import placed, span
from service.page.charts.labels import labels, short
from service.page.charts.marks import Chart, Spec, layer, panel, rows
from service.page.charts.study import Study
from wmelm_core.model.model import Answer

CELLS = 150, 72  # square cells of about five pixels


def surface(study: Study) -> Chart:
    cells, answer = _plane(study)
    predicted, actual = study.column(answer.predictions).copy(), study.actual
    predicted[answer.outside] = np.nan
    scale = {"scheme": "viridis", "domain": span(np.r_[predicted, actual]), "clamp": True}
    if study.floor:
        scale |= {"type": "log", "domain": (study.floor, float(np.nanmax(actual)))}
    colour = {"type": "quantitative", "scale": scale}
    return _map(study, cells, colour, predicted, actual, blanks=len(answer.outside) > 0)


def regions(study: Study) -> Chart | None:
    """Where a classifier picks each class."""
    classes = study.model.classes
    if not classes or len(classes) > len(marks.COLOURS) or study.dimensions != 2:
        return None
    cells, answer = _plane(study)
    assert answer.probabilities is not None
    names = np.append(labels(classes), np.nan)  # the last is for no class
    picked = answer.probabilities.argmax(axis=1)
    picked[answer.outside] = -1
    actual = np.nan_to_num(study.actual, nan=-1).astype(int)
    colour = {"type": "nominal", "scale": {"domain": names[:-1].tolist()}}
    return _map(study, cells, colour, names[picked], names[actual], len(answer.outside) > 0)


def _plane(study: Study) -> tuple[dict[str, Any], Answer]:
    """The sides of each cell, and the model's answer at its middle."""
    x, y = (study.grid(axis, count + 1) for axis, count in enumerate(CELLS))
    i, j = np.indices(CELLS).reshape(2, -1)
    answer = study.model.answer(np.column_stack([x[i] + x[i + 1], y[j] + y[j + 1]]) / 2)
    x, y = map(placed, study.inputs, (x, y))
    return {"x": x[i], "x2": x[i + 1], "y": y[j], "y2": y[j + 1]}, answer


def _map(
    study: Study, cells: dict[str, Any], colour: Spec, predicted: Any, actual: Any, blanks: bool
) -> Chart:
    target, (across, up) = short(study.target), study.inputs
    axes: Spec = {name: study.input_axis(name, i) for i, name in enumerate("xy")}
    axes["fill"] = colour = colour | {"field": "value", "title": target}
    numbers = colour["type"] == "quantitative"
    axes["tooltip"] = marks.tooltip("value") if numbers else [{"field": "value"}]
    sides = {"x2": {"field": "x2"}, "y2": {"field": "y2"}}
    # Half a pixel more on every side closes the hairline seams between cells.
    overlap = {"xOffset": -0.5, "x2Offset": 0.5, "yOffset": 0.5, "y2Offset": -0.5}
    ground = [layer("rect", rows(**cells, value=predicted), axes | sides, clip=True, **overlap)]
    if not numbers:  # pale regions, so that dots of the same class stand out
        whole = {"x": 0, "x2": "width", "y": 0, "y2": "height"}
        ground.append(layer("rect", rows(one=[1]), {}, fill=marks.PAPER, opacity=0.72, **whole))
    dots = rows(x=placed(across, study.values(0)), y=placed(up, study.values(1)), value=actual)
    readings = marks.dots(dots, axes, opacity=1, stroke="white", strokeOpacity=0.5, strokeWidth=0.6)
    title = f"{target} over {short(across['name'])} and {short(up['name'])}"
    caption = f"The fit, and {len(dots['values']):,} rows of the data in the same colours."
    caption += " It is blank far from any data." if blanks else ""
    return Chart(title, caption, [panel(title, marks.LARGE, *ground, readings)])
