"""Where the training rows are, so that a row far from all of them can be told."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wmelm_core.compiled import kernel
from wmelm_core.layers.warp import Warp
from wmelm_core.rows import glance
from wmelm_core.stored import Floats, Stored, expect

ANCHORS = 256
CELLS_SEARCHED = 100_000  # rows times inputs among which anchors are chosen
GROUP = 32  # anchors compared at a time; most rows are near one of the first
OUTSIDE = 2.0  # radii
EDGE = 1e-7  # rounding must not put the outermost training row outside


@dataclass(frozen=True, eq=False)
class Support(Stored, kind="support"):
    """`anchors`, (d, m), are rows such that nearly every row is within `radius` of one.

    Distances are taken in the unit box, after `squeeze` if there is one.
    """

    anchors: Floats
    radius: float
    squeeze: Warp | None

    @classmethod
    def of(cls, x: Floats, numeric: NDArray[np.bool_], squeeze: Warp | None) -> Self:
        """From rows that have been squeezed already."""
        seen = glance(x, int(np.clip(CELLS_SEARCHED // x.shape[1], 1000, 10_000)))
        chosen, distances = _farthest_first(np.ascontiguousarray(seen.T), ANCHORS)
        # Had the last anchors not been among the rows, they would have been this far from one.
        radius = distances[-max(1, len(chosen) // 2) :].mean() if len(chosen) < ANCHORS else 0
        # Points between the levels of a designed grid are as good as on it.
        steps = [np.diff(np.unique(column)) for column in seen.T[numeric]]
        between = np.linalg.norm([np.quantile(step, 0.9) / 2 for step in steps if len(step)])
        radius = float(np.hypot(max(radius, distances[-1], 1 / len(seen)), between))
        return cls(np.ascontiguousarray(seen[chosen].T), radius, squeeze)

    def distance(self, unit: Floats, radii: float) -> Floats:
        """By how much each row is more than `radii` radii from every anchor; else 0."""
        unit = unit if self.squeeze is None else self.squeeze(unit.clip(0, 1))
        return _excess(unit, self.anchors, radii * self.radius)

    def check(self, n_inputs: int) -> None:
        expect(self.anchors, (n_inputs, None))
        if not (isinstance(self.radius, float) and self.anchors.size):
            raise ValueError("the support is empty")
        if self.squeeze is not None:
            self.squeeze.check(n_inputs)


@kernel
def beyond(unit: Floats, reach: Floats) -> Floats:
    """By how much each row lies past the range of the training rows, summed over the inputs."""
    past = np.zeros(len(unit))
    for row in range(len(unit)):
        for axis in range(unit.shape[1]):
            at = unit[row, axis]
            past[row] += max(reach[0, axis] - EDGE - at, at - reach[1, axis] - EDGE, 0.0)
    return past


@kernel
def _farthest_first(columns: Floats, count: int) -> tuple[np.ndarray, Floats]:
    """Rows, each the farthest from those before it, and those distances."""
    chosen, distances = np.zeros(count, np.int64), np.zeros(count)
    nearest, squares = np.full(columns.shape[1], np.inf), np.empty(columns.shape[1])
    for step in range(1, count):
        squares.fill(0.0)
        for axis in range(len(columns)):
            at = columns[axis, chosen[step - 1]]
            for row in range(len(squares)):
                squares[row] += (columns[axis, row] - at) ** 2
        farthest = 0.0
        for row in range(len(squares)):
            nearest[row] = min(nearest[row], squares[row])
            if nearest[row] > farthest:
                farthest, chosen[step] = nearest[row], row
        if farthest == 0:
            return chosen[:step], distances[:step]
        distances[step] = np.sqrt(farthest)
    return chosen, distances


@kernel
def _excess(x: Floats, anchors: Floats, limit: float) -> Floats:
    excess, squares = np.zeros(len(x)), np.empty(GROUP)
    for row in range(len(x)):
        nearest = np.inf
        for start in range(0, anchors.shape[1], GROUP):
            count = min(GROUP, anchors.shape[1] - start)
            squares.fill(0.0)
            for axis in range(x.shape[1]):
                at, group = x[row, axis], anchors[axis, start:]
                for anchor in range(count):
                    squares[anchor] += (group[anchor] - at) ** 2
            for anchor in range(count):
                nearest = min(nearest, squares[anchor])
            if nearest <= limit * limit:
                break
        excess[row] = max(np.sqrt(nearest) - limit, 0.0)
    return excess
