"""The inversion interval of calibration: the values whose prediction interval holds a reading.

The true value is among them as often as prediction intervals hold. Far from the data a band grows
wide enough to hold any reading, so only the values that lie round a root are counted.
"""

import numpy as np

from wmelm_core.stored import Floats

BRIDGE = 1.0  # the interval goes on across a gap where the band misses by less than its own width


def invert(
    x: Floats, below: Floats, above: Floats, y: Floats, roots: Floats
) -> tuple[Floats, Floats]:
    """The ends of each reading's interval, from a band along `x`. NaN if the band misses it.

    `roots` has a row for each reading: the places that its interval grows from, padded with NaN.
    """
    lower = -_reach(-x[::-1], below[::-1], above[::-1], y, -np.fmin.reduce(roots, axis=1))
    return lower, _reach(x, below, above, y, np.fmax.reduce(roots, axis=1))


def crossed(below: Floats, above: Floats, y: Floats) -> np.ndarray:
    """(readings, cells): whether the band holds the reading somewhere between two grid points."""
    least, most = np.minimum(below[:-1], below[1:]), np.maximum(above[:-1], above[1:])
    return (least <= y[:, None]) & (y[:, None] <= most)


def _reach(x: Floats, below: Floats, above: Floats, y: Floats, start: Floats) -> Floats:
    """How far past `start` the band holds each reading."""
    cells, slack = np.arange(len(x) - 1), BRIDGE * (above - below)
    first = np.searchsorted(x[1:-1], start)[:, None]
    broken = ~crossed(below - slack, above + slack, y) & (cells > first)
    stop = np.where(broken.any(axis=1), broken.argmax(axis=1), len(cells))[:, None]
    held = crossed(below, above, y) & (cells >= first) & (cells < stop)
    last = cells[-1] - held[:, ::-1].argmax(axis=1)
    # The reading leaves the band by one edge within that cell, unless the cell is the last of all.
    before, after = (np.where(y > above[last + 1], above[i], below[i]) for i in (last, last + 1))
    still = (below[last + 1] <= y) & (y <= above[last + 1])
    share = np.divide(
        y - before, after - before, out=np.ones(len(y)), where=~still & (after != before)
    )
    ends = np.where(still, x[last + 1], x[last] + share.clip(0, 1) * (x[last + 1] - x[last]))
    return np.where(held.any(axis=1), ends, np.nan)
