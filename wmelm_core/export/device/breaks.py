"""Finding a model's jumps and kinks, at which an approximation must start a new piece."""

from typing import NamedTuple

import numpy as np

from wmelm_core.export.device.checking import Approximation
from wmelm_core.stored import Floats

CELLS = 32  # of a scan, which then closes in on the four round the sharpest bend
# At each zoom a jump's second difference stays, a kink's shrinks 8 times, and a smooth bend's 64.
SMOOTH = 40
NEGLIGIBLE = 0.01  # of the aim
ASIDE = 1e-4  # of a range: how far aside a jump is looked for again, to see which way it runs


class Break(NamedTuple):
    """`at` is the first value past the break. A kink's `jump` is 0."""

    at: float
    jump: float


def find_break(
    found: Approximation, point: Floats, axis: int, low: float, high: float
) -> Break | None:
    """The sharpest break from `low` to `high` along an axis through `point`, if there is one."""
    bends: list[float] = []
    while True:
        x = np.unique(found.rounded(np.linspace(low, high, CELLS + 1)))
        y = along(found, point, axis, x)
        if len(x) <= CELLS:  # the scan has met every number there is
            rises = abs(np.diff(y))
            return Break(x[1 + rises.argmax()], rises.max()) if len(rises) else None
        second = abs(np.diff(y, 2))
        sharpest = 1 + int(second.argmax())
        bends.append(second.max())
        if len(bends) > 1 and bends[-1] * SMOOTH < bends[-2] and len(bends) < 4:
            return None
        if bends[-1] < NEGLIGIBLE * found.aim:
            return Break(x[sharpest], 0.0) if len(bends) > 1 else None
        low, high = x[max(sharpest - 2, 0)], x[min(sharpest + 2, CELLS)]


def runs_straight(found: Approximation, point: Floats, axis: int, seen: Break) -> bool:
    """Whether the jump stays at one value of its input when the others move a little."""
    pair = np.array([np.nextafter(found.dtype(seen.at), found.dtype(-np.inf)), seen.at])
    for other, each in enumerate(found.axes):
        if other != axis:
            rises = []
            for sign in (-1, 1):
                aside = point.copy()
                aside[other] = each.spread(each.place(point[other]) + sign * ASIDE)
                aside[other] += sign * ASIDE * (aside[other] == point[other])
                rises.append(np.ptp(along(found, aside, axis, pair)))
            if max(rises) < seen.jump / 2:
                return False
    return True


def refuse_slanted(found: Approximation, point: Floats, axis: int, seen: Break | None) -> None:
    """Raise if this is a jump that no piece's edge can follow, and too high to bridge."""
    if seen and seen.jump > 2 * found.aim and not runs_straight(found, point, axis, seen):
        point = np.where(np.arange(len(point)) == axis, seen.at, point)
        reason = f"the model jumps by {seen.jump:.2g} along an edge that is not parallel to an axis"
        raise found.unmet(reason, point)


def along(found: Approximation, point: Floats, axis: int, x: Floats) -> Floats:
    """The model's predictions on a line through `point`."""
    points = np.tile(point, (len(x), 1))
    points[:, axis] = x
    return found.surface.predict(points)
