"""Inverse prediction: the value of one input that gives a reading."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wmelm_core.errors import LimitError
from wmelm_core.model.model import Model
from wmelm_core.preprocessing.columns.faults import quote
from wmelm_core.preprocessing.columns.names import listed
from wmelm_core.queries import arguments
from wmelm_core.queries.arguments import invalid
from wmelm_core.queries.axes import Range
from wmelm_core.queries.inversion import crossed, invert
from wmelm_core.queries.surface import Surface
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats, Ints

MAX_READINGS = 10_000
CELLS = 2048  # of the grid on which the curve is scanned
HALVINGS = 12  # of a cell, before a last linear step
MOST_ROOTS = 8  # looked for, for each reading
MOST_NAMED = 10  # readings that get a warning of their own
# These are shares of the input's scale.
SAME_ROOT = 0.01  # crossings this close are one, on a curve that noise has made ragged
SLACK = 0.001  # a root this near the training range is taken to be on its end
MARGIN = 0.1  # how far past the training range an interval may reach


@dataclass(frozen=True, eq=False)
class Solution:
    """The input `vary` for each reading, and its interval.

    Numbers are NaN where there is none. Dates and times are text, or None.
    """

    vary: str
    values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    warnings: list[str]


def solve(
    model: Model,
    y: Any,
    vary: str | None = None,
    at: Any = None,
    interval: float = 0.9,
    bounds: Any = None,
    target: str | None = None,
) -> Solution:
    arguments.check_share(interval)
    readings, surface = _readings(y), Surface.of(model, target, at, bounds)
    axis = _varied(surface, vary)
    slack, margin = (0.0, 0.0) if bounds else (SLACK, MARGIN)
    runs = subsample(surface.runs[:, 0], CELLS // 4)
    grid = np.union1d(axis.spread(np.r_[-slack, np.linspace(0, 1, CELLS + 1), 1 + slack]), runs)
    curve = surface.predict(grid[:, None])
    roots, jumps = _roots(surface, axis, grid, curve, readings, interval)
    roots = roots.clip(axis.low, axis.high)
    values = roots[:, 0]

    beyond = np.linspace(0, margin, round(margin * CELLS) + 1)
    wide = np.union1d(grid, axis.spread(np.r_[-beyond, 1 + beyond]))
    below, above = surface.band(wide[:, None], interval)
    # A reading just past the curve's reach has no root, but may have an interval.
    nearest = np.where(readings > curve.max(), grid[curve.argmax()], grid[curve.argmin()])
    nearest = np.where(jumps == jumps, jumps, nearest)
    anchors = np.where((values == values)[:, None], roots, nearest[:, None])
    lower, upper = invert(wide, below, above, readings, anchors)
    lower, upper = np.fmin(lower, values), np.fmax(upper, values)

    warnings = _explained(axis, readings, roots, jumps, curve)
    if len(cut := np.flatnonzero(((lower == wide[0]) | (upper == wide[-1])) & (values == values))):
        warnings.append(
            f"The interval of {_named(readings, cut)} is cut off where the search ends, so the "
            f"true {quote(axis.name)} may lie beyond it."
        )
    solved = np.flatnonzero(values == values)
    if len(solved) and len(outside := surface.answer(values[solved, None]).outside):
        warnings.append(
            f"The answer for {_named(readings, solved[outside])} lies outside the data."
        )
    shown = [_shown(axis, part) for part in (values, lower, upper)]
    return Solution(axis.name, shown[0], shown[1], shown[2], warnings)


def _readings(y: Any) -> Floats:
    try:
        readings = np.array(y, dtype=float, ndmin=1)
    except (TypeError, ValueError, OverflowError):
        readings = np.empty(0)
    if not readings.size or readings.size != len(readings) or np.isinf(readings).any():
        raise invalid(f"y must be a list of finite numbers, one for each reading; got {quote(y)}.")
    if len(readings) > MAX_READINGS:
        raise LimitError(f"y has {len(readings):,} readings, and the limit is {MAX_READINGS:,}.")
    return readings.ravel()


def _varied(surface: Surface, vary: str | None) -> Range:
    free = [axis.name for axis in surface.axes]
    if vary is None:
        surface.require_free()
        if len(free) > 1:
            raise invalid(f"Set vary to one of {listed(free)}, and fix the others by at.")
    elif (name := arguments.find_input(surface.model.schema, vary)) not in free:
        raise invalid(f"{quote(name)} is in both vary and at. Leave it out of at.")
    elif others := [other for other in free if other != name]:
        raise invalid(f"To solve for {quote(name)}, at needs a value for {listed(others)}.")
    if not isinstance(axis := surface.axes[0], Range):
        raise invalid(f"{quote(axis.name)} is a category. Fix it by at, and vary a number.")
    if axis.low == axis.high:
        raise invalid(f"{quote(axis.name)} has no range to search. Give it wider bounds.")
    return replace(axis, step=0.0)


def _roots(
    surface: Surface, axis: Range, grid: Floats, curve: Floats, y: Floats, interval: float
) -> tuple[Floats, Floats]:
    """Each reading's roots, from the lowest and padded with NaN, and where a jump skips it."""
    ahead = crossed(curve, curve, y)
    roots, jumps = np.full((len(y), MOST_ROOTS), np.nan), np.full(len(y), np.nan)
    places, found = axis.place(grid.clip(axis.low, axis.high)), np.zeros(len(y), np.int64)
    for _ in range(MOST_ROOTS):
        if not len(rows := np.flatnonzero(ahead.any(axis=1))):
            break
        cells = ahead[rows].argmax(axis=1)
        at, skipped = _bisect(surface, grid, curve, cells, y[rows], interval)
        jumps[rows[skipped]] = at[skipped]
        met = rows[~skipped]
        roots[met, found[met]] = at[~skipped]
        found[met] += 1
        onward = np.where(skipped, cells + 1, np.searchsorted(places, places[cells] + SAME_ROOT))
        ahead[rows] &= np.arange(len(grid) - 1) >= np.maximum(onward, cells + 1)[:, None]
    return roots, jumps


def _bisect(
    surface: Surface, grid: Floats, curve: Floats, cells: Ints, y: Floats, interval: float
) -> tuple[Floats, np.ndarray]:
    """Where the curve crosses each reading in its cell, and whether it does so in a jump.

    A step that the prediction interval bridges, such as a tree's, is no jump.
    """
    ends, rows = np.column_stack([cells, cells + 1]), np.arange(len(y))
    x, miss = grid[ends], curve[ends] - y[:, None]
    rise = np.ptp(miss, axis=1)
    for _ in range(HALVINGS):
        middle = x.mean(axis=1)
        there = surface.predict(middle[:, None]) - y
        side = (np.sign(there) != np.sign(miss[:, 0])) | (there == 0)
        x[rows, side * 1], miss[rows, side * 1] = middle, there
    left = np.ptp(miss, axis=1)
    share = np.divide(abs(miss[:, 0]), left, out=np.zeros(len(y)), where=left > 0)
    skipped = left > rise * 2 ** (-HALVINGS / 2)
    share[skipped] = share[skipped].round()  # the side of a step that is nearer the reading
    if skipped.any():
        below, above = surface.band(x[skipped].reshape(-1, 1), interval)
        twice = y[skipped].repeat(2)
        skipped[skipped] = ~((below <= twice) & (twice <= above)).reshape(-1, 2).any(axis=1)
    return x[:, 0] + share * (x[:, 1] - x[:, 0]), skipped


def _explained(axis: Range, y: Floats, roots: Floats, jumps: Floats, curve: Floats) -> list[str]:
    """A sentence for each reading that has no root, or several."""
    counts, name, warnings = (roots == roots).sum(axis=1), quote(axis.name), []
    odd = np.flatnonzero((counts != 1) & (y == y))
    for row in odd[:MOST_NAMED]:
        reading = _named(y, np.array([row]))
        if counts[row]:
            each = ", ".join(map(axis.said, roots[row, : counts[row]]))
            more = " and perhaps more" if counts[row] == MOST_ROOTS else ""
            warnings.append(
                f"Several values of {name} give {reading}: {each}{more}. The lowest is returned, "
                "and the interval spans them all. Set bounds to choose one."
            )
        elif jumps[row] == jumps[row]:
            where = axis.said(jumps[row])
            warnings.append(
                f"No value of {name} gives {reading}: the curve jumps over it at {where}."
            )
        else:
            warnings.append(
                f"No value of {name} from {axis.said(axis.low)} to {axis.said(axis.high)} gives "
                f"{reading}: predictions there run from {curve.min():.6g} to {curve.max():.6g}."
            )
    if len(odd) > MOST_NAMED:
        warnings.append(f"No value, or several, also gives {_named(y, odd[MOST_NAMED:])}.")
    if len(missing := np.flatnonzero(y != y)):
        warnings.append(f"y has no value in {len(missing):,} of its places, first at {missing[0]}.")
    return warnings


def _named(y: Floats, rows: Ints) -> str:
    more = f" and {len(rows) - 1:,} more of the readings" if len(rows) > 1 else ""
    return f"y[{rows[0]}] = {y[rows[0]]:.6g}{more}"


def _shown(axis: Range, values: Floats) -> np.ndarray:
    if axis.feature.holds == "number":
        return values
    return np.array([axis.shown(value) if value == value else None for value in values], object)
