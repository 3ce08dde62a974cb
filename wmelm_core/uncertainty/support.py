"""The support of the training data: whether a row is far from all the training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wmelm_core.layers.warp import Warp
from wmelm_core.numerics.compiled import kernel
from wmelm_core.rows import MAX_SET_POINTS, subsample
from wmelm_core.stored import Floats, Ints, Stored, expect

MIN_ANCHORS, MAX_ANCHORS = 32, 256  # a wide table gets fewer, to keep its model small
CELLS_SEARCHED = 100_000  # rows times inputs among which anchors are chosen
GROUP = 32  # anchors compared at a time; most rows are near one of the first
NEARLY_ALL = 0.9  # the share of new rows that lie within one radius
OUTSIDE = 2.0  # a row is outside if it is this many radii from every anchor
GRID_SIDES = {1: 2048, 2: 64, 3: 20}  # cells a side, by the number of inputs; else a single cell


@dataclass(frozen=True, eq=False)
class Support(Stored, kind="support"):
    """`anchors`, (d, m), are rows such that nearly every row is within `radius` of one.

    Distances are taken in the unit box, after `squeeze` if there is one.
    """

    anchors: Floats
    radius: float
    squeeze: Warp | None

    @classmethod
    def of(
        cls, x: Floats, numeric: NDArray[np.bool_], squeeze: Warp | None, groups: Ints | None = None
    ) -> Self:
        """From rows that have been squeezed already."""
        from scipy.spatial.distance import cdist

        count = int(np.clip(CELLS_SEARCHED // x.shape[1], 1000, 10_000))
        seen = subsample(x, count)
        n_anchors = int(np.clip(CELLS_SEARCHED // x.shape[1], MIN_ANCHORS, MAX_ANCHORS))
        chosen, covering = _farthest_first(np.ascontiguousarray(seen.T), n_anchors)
        # A new row cannot be an anchor itself, so it lies as far off as a row does from the others.
        apart = cdist(subsample(seen, 500), seen[chosen])
        others = apart > 0
        if groups is not None:  # nor can it share an anchor's group
            own = subsample(groups, count)
            others = subsample(own, 500)[:, None] != own[chosen]
        radius = np.quantile(apart.min(axis=1, where=others, initial=apart.max()), NEARLY_ALL)
        # Points between the levels of a designed grid are as good as on it: every gap is meant.
        steps = [np.diff(np.unique(column)) for column in seen.T[numeric]]
        between = np.linalg.norm(
            [
                np.quantile(step, 0.9 if len(step) > MAX_SET_POINTS else 1) / 2
                for step in steps
                if len(step)
            ]
        )
        radius = float(np.hypot(max(radius, covering, 1 / len(seen)), between))
        return cls(np.ascontiguousarray(seen[chosen].T), radius, squeeze)

    def add_distance(self, unit: Floats, radii: float, out: Floats) -> Floats:
        """Add to `out` by how much each row is more than `radii` radii from every anchor."""
        unit = unit if self.squeeze is None else self.squeeze(unit)
        _add_excess(unit, self.anchors, radii * self.radius, *self._grid, out)
        return out

    @cached_property
    def _grid(self) -> tuple[int, Floats]:
        """The side of a grid, and the farthest that a row in each cell can be from an anchor."""
        n_inputs = len(self.anchors)
        side = GRID_SIDES.get(n_inputs, 1)
        cells = np.arange(side**n_inputs)[:, None] // side ** np.arange(n_inputs)[::-1] % side
        bounds = np.full(len(cells), np.sqrt(n_inputs) / side / 2)
        _add_excess((cells + 0.5) / side, self.anchors, 0.0, 1, np.full(1, np.inf), bounds)
        return side, bounds

    def check(self, n_inputs: int) -> None:
        expect(self.anchors, (n_inputs, None))
        if not (isinstance(self.radius, float) and self.anchors.size):
            raise ValueError("the support is empty")
        if self.squeeze is not None:
            self.squeeze.check(n_inputs)


@kernel
def _farthest_first(columns: Floats, count: int) -> tuple[np.ndarray, float]:
    """Rows, each the farthest from those before it, and how far from them any other row is."""
    chosen, farthest = np.zeros(count, np.int64), 0.0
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
            return chosen[:step], 0.0
    return chosen, np.sqrt(farthest)


@kernel
def _add_excess(
    x: Floats, anchors: Floats, limit: float, side: int, bounds: Floats, out: Floats
) -> None:
    squares = np.empty(GROUP)
    for row in range(len(x)):
        cell = 0
        for axis in range(x.shape[1] if side > 1 else 0):
            cell = cell * side + min(max(int(x[row, axis] * side), 0), side - 1)
        if bounds[cell] <= limit:
            continue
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
        out[row] += max(np.sqrt(nearest) - limit, 0.0)
