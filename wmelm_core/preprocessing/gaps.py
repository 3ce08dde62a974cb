"""Huge empty stretches of an input, squeezed so that they do not use up the resolution."""

import numpy as np

from wmelm_core.layers.warp import Warp
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats

MAX_GAPS = 8
HUGE = 1.5  # times the length of all that is not such a gap
SQUEEZED = 0.25  # what the gaps are left with together, as a share of that length
MIN_DISTINCT = 10
BULK = 0.9  # if one cluster holds this share of the rows, the others are strays


def squeeze(x: Floats, y: Floats) -> Warp | None:
    """A warp of the unit box that is straight wherever there are rows, if one is needed."""
    seen, target = subsample(x), subsample(y)
    gaps = [_huge_gaps(column, target) for column in seen.T]
    if not any(map(len, gaps)):
        return None
    curves = [_curve(found, 2 + 4 * max(map(len, gaps))) for found in gaps]
    return Warp(*map(np.array, zip(*curves, strict=True)))


def _huge_gaps(column: Floats, y: Floats) -> Floats:
    """(gaps, 2): the ends of each, in order."""
    values = np.unique(np.r_[0, column, 1])
    widths = np.diff(values)
    widest = np.argsort(-widths)[:MAX_GAPS]
    rest = 1 - np.cumsum(widths[widest])
    huge = np.flatnonzero(widths[widest] > HUGE * rest)
    if len(values) < MIN_DISTINCT + MAX_GAPS or not len(huge):
        return np.empty((0, 2))
    count = (widths[widest] > HUGE * rest[huge[-1]]).sum()
    starts = np.sort(widest[:count])
    cluster = np.searchsorted(values[starts], column)
    if np.bincount(cluster).max() < BULK * len(y) and not _shaped_within(cluster, column, y):
        return np.empty((0, 2))
    return np.column_stack([values[starts], values[starts + 1]])


def _shaped_within(cluster: np.ndarray, column: Floats, y: Floats) -> bool:
    """Whether the target has a shape inside the clusters, unlike readings around set points.

    If it has, successive rows are more alike than chance allows once the overall trend is gone.
    """
    rest = y - np.polyval(np.polyfit(column, y, 1), column)
    within = rest - (np.bincount(cluster, rest) / np.bincount(cluster).clip(1))[cluster]
    likeness = 1 - np.mean(np.diff(within[np.argsort(column)]) ** 2) / (2 * within.var() + 1e-300)
    return bool(likeness > 4 / np.sqrt(len(y)) and within.var() > 1e-3 * rest.var())


def _curve(gaps: Floats, n_knots: int) -> tuple[Floats, Floats, Floats]:
    """Knots, heights and slopes. In a gap the slope falls linearly to almost 0, and rises again."""
    knots, slopes = [0.0], [1.0]
    room = SQUEEZED * (1 - np.diff(gaps).sum()) / max(len(gaps), 1)
    for start, end in gaps:
        knots += [start, start + room / 2, end - room / 2, end]
        slopes += [1.0, room / (end - start) / 2, room / (end - start) / 2, 1.0]
    at, first = np.unique([*knots, 1.0], return_index=True)
    padded = np.interp(np.linspace(0, 1, n_knots - len(at) + 2)[1:-1], [0, 1], at[:2])
    every = np.sort(np.r_[at, padded])
    slope = np.interp(every, at, np.array([*slopes, 1.0])[first])
    heights = np.r_[0, np.cumsum(np.diff(every) * (slope[1:] + slope[:-1]) / 2)]
    return every, heights / heights[-1], slope / heights[-1]
