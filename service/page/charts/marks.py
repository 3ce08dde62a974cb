"""The look of the charts, and the pieces of Vega-Lite that they share.

Users' text appears only in titles and as data. Field names are fixed, and so are those in tooltips,
which Vega-Lite pastes into expressions.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

Spec = dict[str, Any]

# These read well on light and on dark.
BLUE, ORANGE, GREY = "#2f6fe4", "#e8710a", "#8792a5"
COLOURS = [BLUE, ORANGE, "#1a9c6b", "#cf429c", "#8a68e0", "#b59a00", "#17a2b8", GREY]
# These are parameters, which the page sets from its style sheet for a dark theme.
THEME = {"ink": "#17202e", "soft": "#5a6577", "paper": "#fff", "grid": "#eceff4", "edge": "#c6ccd7"}
INK, SOFT, PAPER, GRID, EDGE = ({"expr": name} for name in THEME)
LARGE, MEDIUM, SMALL = 340, 220, 130  # heights of panels, in pixels
PICTURE_WIDTH = 720

CONFIG: Spec = {
    "font": "Helvetica, Arial, sans-serif",
    "aria": False,  # the page labels each panel as one image
    "view": {"stroke": None},
    "mark": {"color": BLUE},
    "range": {"category": COLOURS},
    "axis": {
        "labelColor": SOFT,
        "labelFontSize": 11.5,
        "labelLimit": 0,
        "labelSeparation": 8,
        "titleColor": INK,
        "titleFontSize": 12.5,
        "titleFontWeight": "normal",
        "titlePadding": 8,
        "titleLimit": 300,
        "gridColor": GRID,
        "domainColor": EDGE,
        "tickColor": EDGE,
    },
    "legend": {
        "labelColor": SOFT,
        "labelFontSize": 11.5,
        "labelLimit": 0,
        "titleColor": INK,
        "titleFontSize": 12.5,
        "titleFontWeight": "normal",
        "titleLimit": 110,
    },
    "title": {
        "anchor": "start",
        "color": INK,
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
        panels = [
            panel | {"params": size + _values(THEME), "config": CONFIG} for panel in self.panels
        ]
        return {"title": self.title, "caption": self.caption, "panels": panels}

    def as_picture(self) -> Spec:
        """One whole Vega-Lite document."""
        columns = min(len(self.panels), 3)
        wide, high = PICTURE_WIDTH // columns, self.panels[0]["height"]
        return {
            "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
            "title": {"text": self.title, "subtitle": self.caption},
            "params": _values(THEME | {"wide": wide, "high": high}),
            "concat": [panel | {"width": wide} for panel in self.panels],
            "columns": columns,
            "padding": 16,
            "config": CONFIG,
        }


def _values(parameters: Spec) -> list[Spec]:
    return [{"name": name, "value": value} for name, value in parameters.items()]


def panel(description: str, height: int, *layers: Spec) -> Spec:
    return {"description": description, "height": height, "layer": list(layers)}


def layer(mark: str, data: Spec, encoding: Spec, **style: Any) -> Spec:
    return {"data": data, "mark": {"type": mark, **style}, "encoding": encoding}


def dots(data: Spec, encoding: Spec, **style: Any) -> Spec:
    """The more dots there are, the smaller each is drawn."""
    size = min(50, max(12, 500 / math.sqrt(len(data["values"]) or 1)))
    return layer("circle", data, encoding, **{"size": size, "opacity": 0.6, "clip": True} | style)


def rows(**columns: Any) -> Spec:
    """Inline data from columns of one length, without the rows that hold NaN."""
    lists = [np.asarray(column).tolist() for column in columns.values()]
    known = (row for row in zip(*lists, strict=True) if all(cell == cell for cell in row))
    return {"values": [dict(zip(columns, row, strict=True)) for row in known]}


def tooltip(*fields: str) -> list[Spec]:
    return [{"field": field, "type": "quantitative", "format": ".6~r"} for field in fields]
