"""What a model keeps of its training rows, so that new rows can be weighed against them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.warp import Warp
from wmelm_core.model.network import Network
from wmelm_core.numerics.compiled import kernel
from wmelm_core.rows import Rows, subsample
from wmelm_core.stored import Floats, Ints, Stored, expect

# A table is kept whole up to this size, 8 MB, so that an update can grow new nodes from it.
MAX_ROWS, MAX_CELLS = 30_000, 1_000_000
# Beyond it, rows of one, two or three inputs are pooled on a grid of this many cells a side.
GRID_SIDES = (16_384, 200, 36)
LOOKUP = 8  # even steps to a cell, on average, in the table that finds a row's cell


def is_small(rows: Rows) -> bool:
    return len(rows) <= MAX_ROWS and rows.x.size <= MAX_CELLS


@dataclass(frozen=True, eq=False)
class SufficientStatistics(Stored, kind="evidence"):
    """Rows, reduced to what the output weights need of them. Two of these can be added.

    They stand for G = HᵀWH and b = HᵀWr, where r is the network's residual. Some rows are still
    `points` (p, d) in the unit box, with weights `w` (p,) and residuals `missed` (p, k). The rest
    are summed into `gram` and `moment`. `grid` spaces the bins in which points are pooled.
    """

    points: Floats
    w: Floats
    missed: Floats
    gram: Floats
    moment: Floats
    grid: Warp | None

    @classmethod
    def of(cls, points: Floats, w: Floats, missed: Floats, grid: Warp | None) -> Self:
        return cls(points, w, missed, np.zeros((1, 1)), np.zeros((1, 1)), grid)

    def __add__(self, other: Self) -> Self:
        joined = type(self)(
            np.vstack([self.points, other.points]),
            np.r_[self.w, other.w],
            np.vstack([self.missed, other.missed]),
            self.gram + other.gram,
            self.moment + other.moment,
            self.grid,
        )
        return joined.pooled()

    def pooled(self) -> Self:
        """With the points in each cell of the grid merged, if there are many."""
        if self.grid is None or len(self.w) <= MAX_ROWS:
            return self
        n_inputs = self.points.shape[1]
        side = GRID_SIDES[n_inputs - 1]
        steps = np.tile(np.linspace(0, 1, LOOKUP * side)[:, None], n_inputs)
        cells = (self.grid(steps) * (side - 1e-9)).astype(np.int64)
        sums = _cell_sums(self.points, self.w, self.missed, cells, side)
        sums = sums[sums[:, 0] > 0]
        means = sums[:, 1:] / sums[:, :1]
        points, missed = means[:, :n_inputs].clip(0, 1), means[:, n_inputs:].copy()
        return replace(self, points=points, w=sums[:, 0].copy(), missed=missed)

    def compact(self, network: Network) -> Self:
        """In a size that does not depend on the number of rows."""
        if self.grid is not None or not len(self.w):
            return self.pooled()
        from wmelm_core.layers.least_squares import normal_equations

        gram, moment = normal_equations(network.layers, self.points, self.missed, self.w)
        none = slice(0, 0)
        return type(self)(
            self.points[none].copy(),
            self.w[none].copy(),
            self.missed[none].copy(),
            self.gram + gram,
            self.moment + moment,
            None,
        )

    def settled(self) -> Self:
        """The same rows once the weights have been fitted to them, when HᵀWr is spent."""
        return replace(self, missed=np.zeros(self.missed.shape), moment=np.zeros((1, 1)))


@kernel
def _cell_sums(points: Floats, w: Floats, missed: Floats, cells: Ints, side: int) -> Floats:
    """Σw, Σw·point and Σw·missed for each cell."""
    n_inputs = points.shape[1]
    sums = np.zeros((side**n_inputs, 1 + n_inputs + missed.shape[1]))
    for row in range(len(w)):
        cell = 0
        for axis in range(n_inputs):
            cell = cell * side + cells[int(points[row, axis] * (len(cells) - 1)), axis]
        sums[cell, 0] += w[row]
        for axis in range(n_inputs):
            sums[cell, 1 + axis] += w[row] * points[row, axis]
        for output in range(missed.shape[1]):
            sums[cell, 1 + n_inputs + output] += w[row] * missed[row, output]
    return sums


@dataclass(frozen=True, eq=False)
class Memory(Stored, kind="memory"):
    """The rows themselves while they are few, and else their sufficient statistics.

    The nodes were grown on `grown_on` rows, whose mean weight was `unit_weight`. `numbers` say
    where the user finds each row, counting on from the training table through the updates.
    """

    past: Rows | SufficientStatistics
    grid: Warp | None
    unit_weight: float
    grown_on: int
    n_rows: int
    numbers: Ints | None = None

    @classmethod
    def of(cls, network: Network, rows: Rows, unit: Floats) -> Self:
        """`unit` is the rows' inputs in the network's box."""
        grid = (
            Warp.to_ranks(subsample(unit, 5000), 0.5) if unit.shape[1] <= len(GRID_SIDES) else None
        )
        memory = cls(rows, grid, float(rows.w.mean()), len(rows), len(rows))
        if is_small(rows):
            past = Rows(rows.x.copy(), rows.y.copy(), rows.w.copy(), groups=rows.groups)
            return replace(memory, past=past)
        return replace(memory, past=memory._of_rows(network, rows, unit).compact(network))

    def renumbered(self, numbers: Ints) -> Self:
        """With row i of the rows that it was fitted from known as `numbers[i]`."""
        if not isinstance(self.past, Rows):
            return replace(self, numbers=None)
        return replace(self, numbers=numbers if self.numbers is None else numbers[self.numbers])

    def statistics(self, network: Network) -> SufficientStatistics:
        """The sufficient statistics of all the rows so far."""
        if isinstance(self.past, SufficientStatistics):
            return self.past
        return self._of_rows(network, self.past, network.box(self.past.x))

    def _of_rows(self, network: Network, rows: Rows, unit: Floats) -> SufficientStatistics:
        w = rows.w if self.unit_weight == 1 else rows.w / self.unit_weight
        if network.n_outputs > 1:
            w = w * curvature(probabilities(network.predict(rows.x)))
        return SufficientStatistics.of(unit, w, np.zeros((len(w), network.n_outputs)), self.grid)

    def check(self, network: Network, width: int) -> None:
        past, n_inputs = self.past, len(network.box.columns)
        expect(past.w, (None,))
        if self.numbers is not None:
            expect(self.numbers, past.w.shape, np.int64)
        if isinstance(past, Rows):
            expect(past.x, (len(past.w), width))
            expect(past.y, past.w.shape)
            if past.groups is not None:
                expect(past.groups, past.w.shape, np.int64)
        else:
            expect(past.points, (len(past.w), n_inputs))
            expect(past.missed, (len(past.w), network.n_outputs))
            n_columns = len(base.penalty(network.layers))
            expect(past.gram, (n_columns, n_columns) if past.gram.size > 1 else (1, 1))
            expect(past.moment, (n_columns, network.n_outputs) if past.moment.size > 1 else (1, 1))
            if past.points.size and not 0 <= past.points.min() <= past.points.max() <= 1:
                raise ValueError("remembered points lie outside the box")
        for grid in (self.grid, getattr(past, "grid", None)):
            if grid is not None:
                grid.check(n_inputs)


def probabilities(logits: Floats) -> Floats:
    """The softmax of each row."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def curvature(chances: Floats) -> Floats:
    """Each row's weight in a damped Newton step on the log loss.

    The Hessian, 2p(1 − p), vanishes on confident rows, so a step by it overshoots. Jaakkola and
    Jordan's bound, tanh(ξ/2)/ξ for the margin ξ, is safe but slow. This is their geometric mean.
    """
    second, first = np.sort(chances, axis=1)[:, -2:].T
    margin = np.log(first / second.clip(1e-13)).clip(1e-6)
    return np.sqrt((2 * first * (1 - first) + 1e-6) * np.tanh(margin / 2) / margin)
