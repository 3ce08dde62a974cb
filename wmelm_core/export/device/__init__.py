"""Models for a microcontroller, a PLC or a spreadsheet.

The model is replaced by an approximation that needs only arithmetic: polynomial `pieces` for a C
`header`, or a `grid` for a look-up `table`. `checking` refines either until it meets the tolerance.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.export.device.checking import approximate
from wmelm_core.export.device.grid import Grid
from wmelm_core.export.device.header import as_header
from wmelm_core.export.device.pieces import Pieces
from wmelm_core.export.device.table import as_table
from wmelm_core.model.model import Model
from wmelm_core.preprocessing.columns.faults import quote
from wmelm_core.preprocessing.columns.names import listed
from wmelm_core.queries.arguments import invalid, one_of
from wmelm_core.queries.axes import Range
from wmelm_core.queries.surface import Surface

MOST_INPUTS = {"c": 3, "csv": 2}
PRECISIONS = {"double": np.float64, "single": np.float32}


def export(
    model: Model,
    format: str = "c",
    tolerance: float | None = None,
    precision: str = "double",
    name: str = "model",
    bounds: Any = None,
    at: Any = None,
    target: str | None = None,
) -> str:
    """A C99 header ("c") or a look-up table ("csv") that is within `tolerance` of the model."""
    one_of("format", format, MOST_INPUTS)
    one_of("precision", precision, PRECISIONS)
    if format == "csv" and precision != "double":
        raise invalid("precision is for a C header. A table has the digits that tolerance needs.")
    surface = _numeric(Surface.of(model, target, at, bounds), format)
    if format == "csv":
        return as_table(*approximate(Grid, surface, tolerance, np.float64))
    return as_header(*approximate(Pieces, surface, tolerance, PRECISIONS[precision]), str(name))


def _numeric(surface: Surface, format: str) -> Surface:
    """The surface without steps between values, if it has few enough inputs and no category."""
    surface.require_free()
    what, most = "A C header" if format == "c" else "A look-up table", MOST_INPUTS[format]
    axes = []
    for axis in surface.axes:
        if not isinstance(axis, Range):
            raise InputError(
                f"{what} takes numeric inputs, and {quote(axis.name)} is a category. Fix it by at, "
                "and export each level by itself; or export as ONNX.",
                "not_exportable",
            )
        if axis.low == axis.high:
            raise invalid(f"{quote(axis.name)} has no range. Fix it by at, or widen its bounds.")
        axes.append(replace(axis, step=0.0))
    if len(axes) > most:
        raise InputError(
            f"{what} takes up to {most} inputs, and {len(axes)} vary: "
            f"{listed([axis.name for axis in axes])}. Fix some by at, or export as ONNX.",
            "not_exportable",
        )
    return replace(surface, axes=tuple(axes))
