"""What each input does to the prediction."""

from collections import Counter

import numpy as np

from service.page.charts import axes, marks
from service.page.charts.labels import labels, short
from service.page.charts.marks import Chart, Spec, layer, panel, rows
from service.page.charts.study import Study
from wmelm_core.preprocessing.columns.features import Category
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats

MOST_INPUTS, MOST_BARS = 12, 20
BAR = 16  # pixels
LEGEND_WIDTH = 34  # characters that fit across a small panel
MOST_LEVELS = 10
STEPS = 120  # along an input: about one for every two pixels
AVERAGED_ROWS = 50  # rows that each curve averages over


def effects(study: Study) -> Chart | None:
    """Partial dependence: the mean prediction over sampled rows, as one input is swept."""
    classes = study.model.classes
    if study.dimensions == 1 and not classes:
        return None
    sweeps = {feature: _sweep(study, feature) for feature in _by_importance(study, MOST_INPUTS)}
    if classes:
        lines = study.commonest_classes(len(marks.COLOURS))[len(classes) == 2 :]
        names = labels(classes[line] for line in lines)
        title = "probability" if len(lines) > 1 else f"P({names[0]})"
    else:
        lines, names, title = np.array([study.k]), labels([study.target]), study.target
    means = np.concatenate([mean[:, lines].ravel() for _, mean in sweeps.values()])
    y = axes.covering("effect", title, means, study.floor and axes.floor_of(means))
    panels = [
        _effect(study, feature, settings, mean[:, lines], names, y, first=not place)
        for place, (feature, (settings, mean)) in enumerate(sweeps.items())
    ]
    caption = "The average prediction as one input moves and the others stay as they are."
    if len(study.inputs) > MOST_INPUTS:
        caption += f" The {MOST_INPUTS} that matter most."
    if any(len(study.inputs[feature].get("levels", ())) > MOST_LEVELS for feature in sweeps):
        caption += f" Up to {MOST_LEVELS} labels of each."
    return Chart("Each input's effect", caption, panels)


def importance(study: Study) -> Chart | None:
    if len(study.inputs) < 2:
        return None
    order = _by_importance(study, MOST_BARS)
    names = labels(study.model.features[feature] for feature in order)
    percent = {"format": ".0%", "tickCount": 5}
    encoding = {
        "x": {"field": "share", "type": "quantitative", "title": None, "axis": percent},
        "y": axes.label_axis("input", None),
        "tooltip": marks.tooltip("share"),
    }
    thickness = {"band": min(0.7, 0.12 * len(names))}
    data = rows(input=names, share=study.importance[order])
    bars = layer("bar", data, encoding, cornerRadiusEnd=3, height=thickness)
    caption = "Each input's share in what moves the predictions."
    caption += f" The {MOST_BARS} that matter most." if len(study.inputs) > MOST_BARS else ""
    height = max(marks.MEDIUM, BAR * len(names))
    return Chart("Importance", caption, [panel("Each input's importance", height, bars)])


def _by_importance(study: Study, most: int) -> list[int]:
    return np.argsort(-study.importance, kind="stable")[:most].tolist()


def _sweep(study: Study, feature: int) -> tuple[np.ndarray, Floats]:
    """The values that an input is set to, and the mean outputs at each."""
    schema = study.model.schema
    columns, given = np.flatnonzero(schema.source == feature), schema.inputs[feature]
    if isinstance(given, Category):
        counts = Counter(cell or "" for cell in study.sample.inputs[given.name])
        shown = np.sort(np.argsort([-counts[x] for x in given.levels], kind="stable")[:MOST_LEVELS])
        settings = labels(given.levels[level] or "(none)" for level in shown)
        encoded = given.slots[shown, None] == np.arange(len(columns))
    else:
        settings = study.grid(feature, STEPS)
        encoded = np.outer(settings, columns == columns[0])  # its "missing" flag stays 0
    x = np.tile(subsample(study.model.held.x, AVERAGED_ROWS), (len(settings), 1, 1))
    x[:, :, columns] = encoded[:, None, :]
    outputs = study.model.outputs(x.reshape(-1, schema.width))
    return settings, outputs.reshape(*x.shape[:2], -1).mean(axis=1)


def _effect(
    study: Study,
    feature: int,
    settings: np.ndarray,
    means: Floats,
    names: np.ndarray,
    y: Spec,
    first: bool,
) -> Spec:
    described = study.inputs[feature]
    encoding: Spec = {"y": y, "tooltip": marks.tooltip("effect")}
    if len(names) > 1:
        columns = max(LEGEND_WIDTH // (max(map(len, names)) + 4), 1)
        legend = {"orient": "top", "columns": columns, "symbolType": "circle"}
        colour = {"field": "line", "type": "nominal", "title": None, "sort": None}
        encoding["color"] = colour | {"legend": legend if first else None}
    if described["kind"] == "category":
        encoding["x"] = axes.label_axis("x", described["label"], **axes.across(settings))
        mark, style = "circle", {"size": 70, "opacity": 1}
    else:
        encoding["x"] = study.input_axis("x", feature)
        mark, style, settings = "line", {"strokeWidth": 2}, axes.placed(described, settings)
    data = rows(
        x=np.repeat(settings, len(names)), line=np.tile(names, len(settings)), effect=means.ravel()
    )
    height = marks.SMALL if len(study.inputs) > 2 else marks.MEDIUM
    title = f"The effect of {short(described['name'])}"
    return panel(title, height, layer(mark, data, encoding, **style))
