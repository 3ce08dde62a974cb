"""A k-d tree whose leaves are sparse Chebyshev series.

In a leaf, f(x) ≈ Σ c·T_i(t₀)·T_j(t₁)·T_k(t₂), where each t runs from −1 to 1 over the leaf. It
keeps the fewest terms that meet the aim. A leaf that cannot is split: at a jump or kink if it has
one, and else in the middle of an input's own scale.

A monotone curve stays monotone: each leaf's series then meets the curve at both ends, and does not
turn between them.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from wmelm_core.export.device import breaks
from wmelm_core.export.device.checking import Approximation
from wmelm_core.pipeline.directions import directions_for
from wmelm_core.queries.surface import Surface
from wmelm_core.stored import Floats, Ints

# By the number of inputs: the highest degree along one, and the samples along it in a leaf.
DEGREES, SAMPLES = {1: 15, 2: 11, 3: 7}, {1: 49, 2: 19, 3: 11}
MAX_TERMS = 50_000  # half a megabyte
MAX_FITS = {1: 8000, 2: 4000, 3: 1500}  # a few seconds' work
CENTRAL = 0.1  # a kink nearer than this to a leaf's edge is not worth a split of its own
BLOCK = 2048  # points at a time


@dataclass(eq=False)
class Node:
    """A box from `low` up to `high`. If it has children, those from `at` on go to the second."""

    low: Floats
    high: Floats
    points: Floats
    values: Floats
    axis: int = 0
    at: float = 0.0
    children: list["Node"] = field(default_factory=list)
    coefficients: Floats = field(default_factory=lambda: np.zeros(0))
    degrees: Ints = field(default_factory=lambda: np.zeros((0, 1), np.int64))


class Pieces(Approximation):
    def __init__(self, surface: Surface, aim: float, dtype: Any, room: float) -> None:
        super().__init__(surface, aim, dtype, room)
        low, high = self.rounded([[axis.low, axis.high] for axis in self.axes]).T
        # No box holds its own high end, and the range's last value may need a leaf to itself.
        high = self.rounded(np.nextafter(high.astype(dtype), dtype(np.inf)))
        self.root = Node(low, high, np.empty((0, len(low))), np.empty(0))
        self._n_fits = self._n_terms = 0
        directions = directions_for(surface.model.schema, surface.model.recipe)
        constrained = directions is not None and directions[self.axes[0].column]
        self._fit = self._fit_monotone if constrained and len(low) == 1 else self._fit_sparse

    def refine(self, points: Floats, values: Floats) -> None:
        pending = []
        for leaf, rows in self._leaves(points):
            leaf.points = np.vstack([leaf.points, points[rows]])
            leaf.values = np.r_[leaf.values, values[rows]]
            pending.append(leaf)
        while pending:
            leaf = pending.pop()
            self._n_fits += 1
            self._n_terms -= len(leaf.coefficients)
            if (worst := self._fit(leaf)) is not None:
                self._split(leaf, worst)
                pending += leaf.children
            self._n_terms += len(leaf.coefficients)
            if max(self._n_terms / MAX_TERMS, self._n_fits / MAX_FITS[len(self.axes)]) > self.room:
                most = f"{MAX_FITS[len(self.axes)] // 2:,} pieces or {MAX_TERMS:,} terms"
                raise self.unmet(f"the header would need more than {most}")

    def errors(self, points: Floats, values: Floats) -> Floats:
        out = np.empty(len(points))
        for leaf, rows in self._leaves(points):
            for block in np.split(rows, range(BLOCK, len(rows), BLOCK)):
                out[block] = self._sums(leaf, points[block])[-1]
        return abs(out - values)

    def _leaves(self, points: Floats) -> list[tuple[Node, Ints]]:
        """Each leaf that holds some of the points, with their numbers."""
        found, pending = [], [(self.root, np.arange(len(points)))]
        while pending:
            node, rows = pending.pop()
            if len(rows) and node.children:
                above = points[rows, node.axis] >= node.at
                pending += zip(node.children, (rows[~above], rows[above]), strict=True)
            elif len(rows):
                found.append((node, rows))
        return found

    def _sums(self, leaf: Node, points: Floats) -> Floats:
        """(terms, n): the partial sums of the series, rounded as the header's arithmetic is."""
        x, low, high = (part.astype(self.dtype) for part in (points, leaf.low, leaf.high))
        terms = leaf.coefficients.astype(self.dtype)[:, None]
        for t, degrees in zip(((x - low) / (high - low) * 2 - 1).T, leaf.degrees.T, strict=True):
            terms = terms * chebyshev.chebvander(t, degrees.max()).T[degrees]
        return np.cumsum(terms, axis=0, out=terms)

    def _last(self, leaf: Node) -> Floats:
        """The greatest values that belong to the leaf, and not to its neighbour."""
        return self.rounded(np.nextafter(leaf.high.astype(self.dtype), self.dtype(-np.inf)))

    def _fit_sparse(self, leaf: Node) -> Floats | None:
        """Give the leaf its series. If none meets the aim, return where the longest errs most."""
        n_axes = len(self.axes)
        nodes, solver = _least_squares(n_axes)
        lines = np.minimum(leaf.low + nodes[:, None] * (leaf.high - leaf.low), self._last(leaf))
        grid = self.rounded(np.stack(np.meshgrid(*lines.T, indexing="ij"), -1).reshape(-1, n_axes))
        sampled = self.surface.predict(grid)
        series = sampled.reshape([len(nodes)] * n_axes)
        for _ in range(n_axes):
            series = np.tensordot(series, solver, (0, 1))
        order = np.argsort(-abs(series), axis=None, kind="stable")
        order = order[: max(np.sum(abs(series) > breaks.NEGLIGIBLE * self.aim / n_axes), 1)]
        leaf.coefficients = self.rounded(series.ravel()[order])
        leaf.degrees = np.column_stack(np.unravel_index(order, series.shape))

        points, values = np.vstack([grid, leaf.points]), np.r_[sampled, leaf.values]
        worst = np.zeros(len(order))
        for start in range(0, len(points), BLOCK):
            block = slice(start, start + BLOCK)
            errors = abs(self._sums(leaf, points[block]) - values[block])
            worst = np.maximum(worst, errors.max(axis=1))
            if worst.min() > self.aim:
                return points[block][errors[-1].argmax()]
        kept = slice(1 + int(np.argmax(worst <= self.aim)))
        leaf.coefficients, leaf.degrees = leaf.coefficients[kept], leaf.degrees[kept]
        return None

    def _fit_monotone(self, leaf: Node) -> Floats | None:
        """As `_fit_sparse`, by the lowest degree that does not turn. A chord never does."""
        width, last = leaf.high - leaf.low, self._last(leaf)
        grid = self.rounded(np.minimum(leaf.low + _least_squares(1)[0][:, None] * width, last))
        points = np.vstack([grid, leaf.points])
        values = np.r_[self.surface.predict(grid), leaf.values]
        for degree in range(1, DEGREES[1] + 1):
            t = chebyshev.chebpts2(degree + 1)
            nodes = self.rounded(np.minimum(leaf.low + (t[:, None] + 1) / 2 * width, last))
            series = chebyshev.chebfit(t, self.surface.predict(nodes), degree)
            if degree > 1 and _turns(series):
                continue
            leaf.coefficients, leaf.degrees = self.rounded(series), np.arange(degree + 1)[:, None]
            errors = abs(self._sums(leaf, points)[-1] - values)
            if errors.max() <= self.aim:
                return None
        return points[errors.argmax()]

    def _split(self, leaf: Node, worst: Floats) -> None:
        """Along the input that a polynomial follows least well, on lines through `worst`."""
        last, fine = self._last(leaf), np.linspace(0, 1, 2 * SAMPLES[1])
        basis = chebyshev.chebvander(2 * fine - 1, DEGREES[len(self.axes)] // 2)
        misfits = []
        for axis, (low, high) in enumerate(zip(leaf.low, last, strict=True)):
            x = self.rounded(low + fine * (high - low))
            x[abs(x - worst[axis]).argmin()] = worst[axis]
            y = breaks.along(self, worst, axis, x)
            misfit = abs(y - basis @ np.linalg.lstsq(basis, y)[0]).max()
            misfits.append(misfit if high > low else -1)
        axis = leaf.axis = int(np.argmax(misfits))
        scale, low, high = self.axes[axis], leaf.low[axis], last[axis]
        leaf.at = float(self.rounded(scale.spread(scale.place(np.array([low, high])).mean())))
        seen = breaks.find_break(self, worst, axis, low, high)
        breaks.refuse_slanted(self, worst, axis, seen)
        if seen and (
            breaks.runs_straight(self, worst, axis, seen)
            if seen.jump
            else CENTRAL < (seen.at - low) / (high - low) < 1 - CENTRAL
        ):
            leaf.at = seen.at
        if not low < leaf.at < leaf.high[axis]:
            raise self.unmet("rounding errors in the model or the header exceed it", worst)

        above, mask = leaf.points[:, axis] >= leaf.at, np.arange(len(worst)) == axis
        boxes = (
            (leaf.low, np.where(mask, leaf.at, leaf.high)),
            (np.where(mask, leaf.at, leaf.low), leaf.high),
        )
        leaf.children = [
            Node(*box, leaf.points[side], leaf.values[side])
            for box, side in zip(boxes, (~above, above), strict=True)
        ]
        leaf.points, leaf.values, leaf.coefficients = (
            leaf.points[:0].copy(),
            np.zeros(0),
            np.zeros(0),
        )


def _turns(series: np.ndarray) -> bool:
    """Whether the slope of a Chebyshev series is 0 anywhere between −1 and 1."""
    roots = chebyshev.chebroots(chebyshev.chebder(series))
    return bool((np.isreal(roots) & (abs(roots) < 1)).any())


@cache
def _least_squares(n_axes: int) -> tuple[Floats, np.ndarray]:
    """Chebyshev points from 0 to 1, and the matrix that turns values there into coefficients."""
    nodes = chebyshev.chebpts2(SAMPLES[n_axes])
    return (nodes + 1) / 2, np.linalg.pinv(chebyshev.chebvander(nodes, DEGREES[n_axes]))
