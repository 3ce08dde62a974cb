"""Axes for numbers, dates and labels.

A numeric axis is logarithmic if it has a `floor`: the least positive value of data that spans
decades. Zero then has a place just below the floor.
"""

import math
from typing import Any

import numpy as np

from service.page.charts.labels import short
from service.page.charts.marks import Spec
from wmelm_core.queries.axes import log_floor
from wmelm_core.stored import Floats

Domain = tuple[float, float]

# An axis leaves out values beyond the central 96% of the data by more than FAR times its range.
FAR = 4
PAD = 0.04  # of an axis, at each end
LETTER = 6.2  # the width of a label's character, in pixels
# For an axis that spans at least so many days. Each shows the year.
DATE_FORMATS = {
    3000: "%Y",
    300: "%b %Y",
    10: "%-d %b %Y",
    0.01: "%-d %b %Y %H:%M",
    0: "%-d %b %Y %X",
}


def span(values: Floats, far: float = FAR) -> Domain:
    """The range that an axis should show."""
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, 1.0
    low, high = np.quantile(values, [0.02, 0.98], method="nearest")
    if high > low and far < np.inf:
        values = values[np.abs(values - np.clip(values, low, high)) <= far * (high - low)]
    pad = 0.0 if np.ptp(values) else 0.01 * abs(values[0]) or 1.0
    return float(values.min() - pad), float(values.max() + pad)


def floor_of(values: Floats) -> float:
    """0 unless the values span decades without the help of a few that lie far above."""
    distinct = np.unique(values[values <= span(values)[1]])
    return log_floor(distinct) if len(distinct) else 0.0


def spaced(domain: Domain, floor: float, count: int) -> Floats:
    """Points that lie evenly along the axis."""
    shift = floor if domain[0] <= 0 else 0.0
    if not floor:
        return np.linspace(*domain, count)
    return np.geomspace(domain[0] + shift, domain[1] + shift, count) - shift


def covering(field: str, title: str | None, values: Floats, floor: float = 0.0) -> Spec:
    """An axis with room for all the values. A logarithmic one stops at zero or near its floor."""
    low, high = span(values, np.inf)
    if not floor:
        return number_axis(field, title, (low - PAD * (high - low), high + PAD * (high - low)))
    pad = max(high / floor, 1) ** PAD
    low = 0.0 if (values == 0).any() else max(low, floor / 2) / pad
    return number_axis(field, title, (low, high * pad), floor)


def drawable(axis: Spec, values: Floats) -> Floats:
    """A logarithmic axis has no place for values of zero or less, so they go to its end."""
    scale = axis["scale"]
    return np.maximum(values, scale["domain"][0]) if "type" in scale else values


def number_axis(field: str, title: str | None, domain: Domain, floor: float = 0.0) -> Spec:
    scale: Spec = {"domain": domain, "nice": False}
    axis: Spec = {"tickCount": {"expr": "min(wide, 2 * high) / 75 + 1"}}
    size = max(map(abs, domain))
    if floor:
        scale |= {"type": "log"} if domain[0] > 0 else {"type": "symlog", "constant": floor}
        axis = {"values": _log_ticks(floor, domain[1]), "labelOverlap": "greedy"}
        axis["format"] = ",.7~r" if floor > 1e-4 and size < 1e7 else "~e"
    elif not 1e-4 < size < 1e7:
        axis["format"] = "~e"
    elif size < 1e4:
        axis["format"] = "f"  # a year takes no comma
    title = title and short(title)
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "axis": axis}


def _log_ticks(floor: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(floor)), math.ceil(math.log10(max(high, floor))) + 1)
    multiples = (1, 2, 5) if len(powers) < 5 else (1,)
    ticks = (float(f"{multiple}e{power}") for power in powers for multiple in multiples)
    return [0.0, *(tick for tick in ticks if tick >= floor / 2)]


def input_axis(field: str, described: Spec, domain: Domain) -> Spec:
    """The axis of a numeric input, whose values have been through `placed`."""
    axis = number_axis(field, described["label"], domain, described["floor"])
    if described["kind"] == "number":
        return axis
    axis["axis"].pop("format", None)
    days = (domain[1] - domain[0]) / 86_400
    dated = next(spelling for least, spelling in DATE_FORMATS.items() if days >= least)
    axis["axis"] |= {"format": "%H:%M" if described["kind"] == "time" else dated}
    # As an expression: Vega-Lite wraps a list's numbers in a call that the page's Vega misreads.
    scale = {"type": "utc", "domain": {"expr": str([placed(described, end) for end in domain])}}
    return axis | {"type": "temporal", "scale": scale}


def placed(described: Spec, values: Any) -> Any:
    """Dates and times are seconds to a model, and milliseconds to Vega."""
    return values if described["kind"] == "number" else 1000 * values


def label_axis(field: str, title: str | None, **axis: Any) -> Spec:
    """Labels in the order of the data."""
    return {
        "field": field,
        "type": "nominal",
        "title": title and short(title),
        "sort": None,
        "axis": {"ticks": False, "domain": False, "labelPadding": 6, **axis},
    }


def across(names: np.ndarray) -> Spec:
    """Options for labels on the x axis: level if there is room, and else slanted."""
    room = len(names) * LETTER * (max(map(len, names)) + 1)
    options = {"labelAngle": "0 : -40", "labelAlign": "'center' : 'right'"}
    exprs = {name: {"expr": f"wide > {room:.0f} ? {either}"} for name, either in options.items()}
    return exprs | {"labelBaseline": "top"}
