"""The look of the charts, and the pieces of Vega-Lite that they share.

Users' text appears only in titles and as data. Field names are fixed, and so are those in tooltips,
which Vega-Lite pastes into expressions.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

Spec = dict[str, Any]

BLUE, ORANGE, GREY, INK, SOFT = "#1f5fd6", "#e8710a", "#8792a5", "#17202e", "#5a6577"
COLOURS = [BLUE, ORANGE, "#1a9c6b", "#c2338f", "#7a56d6", "#b59a00", "#17a2b8", SOFT]
LARGE, MEDIUM, SMALL = 340, 220, 130  # heights of panels, in pixels
PICTURE_WIDTH = 720
LONGEST_TITLE = 60
# For an axis that spans at least so many days. Each shows the year.
DATE_FORMATS = {
    3000: "%Y",
    300: "%b %Y",
    10: "%-d %b %Y",
    0.01: "%-d %b %Y %H:%M",
    0: "%-d %b %Y %X",
}

CONFIG: Spec = {
    "font": "Helvetica, Arial, sans-serif",
    "aria": False,  # the page labels each panel as one image
    "view": {"stroke": None},
    "mark": {"color": BLUE},
    "range": {"category": COLOURS},
    "axis": {
        "labelColor": SOFT,
        "labelFontSize": 11.5,
        "labelLimit": 115,
        "labelSeparation": 8,
        "titleColor": INK,
        "titleFontSize": 12.5,
        "titleFontWeight": "normal",
        "titlePadding": 8,
        "titleLimit": 220,
        "gridColor": "#eceff4",
        "domainColor": "#c6ccd7",
        "tickColor": "#c6ccd7",
    },
    "legend": {
        "labelColor": SOFT,
        "labelFontSize": 11.5,
        "titleFontSize": 12.5,
        "titleFontWeight": "normal",
        "titleLimit": 110,
    },
    "title": {
        "anchor": "start",
        "fontSize": 16,
        "subtitleColor": SOFT,
        "subtitlePadding": 6,
        "offset": 14,
    },
}


@dataclass(frozen=True)
class Chart:
    """Panels have a height and no width: the page or the picture lays them out.

    Either sets `wide` and `high` to a panel's size, which Vega's own signals miss in a picture.
    """

    title: str
    caption: str
    panels: list[Spec]

    def for_page(self) -> Spec:
        size = [{"name": "wide", "expr": "width"}, {"name": "high", "expr": "height"}]
        panels = [panel | {"params": size, "config": CONFIG} for panel in self.panels]
        return {"title": self.title, "caption": self.caption, "panels": panels}

    def as_picture(self) -> Spec:
        """One whole Vega-Lite document."""
        columns = min(len(self.panels), 3)
        wide, high = PICTURE_WIDTH // columns, self.panels[0]["height"]
        return {
            "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
            "title": {"text": self.title, "subtitle": self.caption},
            "params": [{"name": "wide", "value": wide}, {"name": "high", "value": high}],
            "concat": [panel | {"width": wide} for panel in self.panels],
            "columns": columns,
            "padding": 16,
            "config": CONFIG,
        }


def panel(description: str, height: int, *layers: Spec) -> Spec:
    return {"description": description, "height": height, "layer": list(layers)}


def layer(mark: str, data: Spec, encoding: Spec, **style: Any) -> Spec:
    return {"data": data, "mark": {"type": mark, **style}, "encoding": encoding}


def dots(data: Spec, encoding: Spec, **style: Any) -> Spec:
    """The more dots there are, the smaller each is drawn."""
    size = min(50, max(12, 500 / math.sqrt(len(data["values"]) or 1)))
    return layer("circle", data, encoding, **{"size": size, "opacity": 0.5, "clip": True} | style)


def rows(**columns: Any) -> Spec:
    """Inline data from columns of one length, without the rows that hold NaN."""
    lists = [np.asarray(column).tolist() for column in columns.values()]
    known = (row for row in zip(*lists, strict=True) if all(cell == cell for cell in row))
    return {"values": [dict(zip(columns, row, strict=True)) for row in known]}


def short(name: object) -> str:
    text = _printable(name)
    return text if len(text) <= LONGEST_TITLE else text[: LONGEST_TITLE - 1] + "…"


def labels(names: Iterable[object]) -> np.ndarray:
    """Names as text. They are not shortened, since two might then be the same."""
    return np.array([_printable(name) for name in names], dtype=object)


def _printable(name: object) -> str:
    return "".join(c if c.isprintable() else " " for c in str(name))


def number_axis(field: str, title: str | None, domain: tuple[float, float] | None = None) -> Spec:
    scale: Spec = {"zero": False} | ({"domain": domain, "nice": False} if domain else {})
    axis: Spec = {"tickCount": {"expr": "min(wide, 2 * high) / 75 + 1"}}
    size = max(map(abs, domain or (1,)))
    if not 1e-4 < size < 1e7:
        axis["format"] = "~e"
    elif size < 1e4:
        axis["format"] = "f"  # a year takes no comma
    return {
        "field": field,
        "type": "quantitative",
        "title": title and short(title),
        "scale": scale,
        "axis": axis,
    }


def input_axis(field: str, described: Spec, domain: tuple[float, float]) -> Spec:
    """The axis of a numeric input, whose values have been through `placed`."""
    axis = number_axis(field, described["name"], domain)
    if described["kind"] == "number":
        return axis
    axis["axis"].pop("format", None)
    days = (domain[1] - domain[0]) / 86_400
    dated = next(spelling for least, spelling in DATE_FORMATS.items() if days >= least)
    axis["axis"] |= {"format": "%H:%M" if described["kind"] == "time" else dated, "labelLimit": 160}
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


def tooltip(*fields: str) -> list[Spec]:
    return [{"field": field, "type": "quantitative", "format": ".6~r"} for field in fields]


def padded(domain: tuple[float, float]) -> tuple[float, float]:
    pad = 0.04 * (domain[1] - domain[0])
    return domain[0] - pad, domain[1] + pad


def across(names: np.ndarray) -> Spec:
    """Options for labels on the x axis: horizontal if few or short, and cut to fit."""
    if len(names) > 4 and max(map(len, names)) > 2:
        return {"labelAngle": -40, "labelLimit": 70}
    return {"labelAngle": 0, "labelLimit": {"expr": f"wide / {len(names)} - 4"}}
