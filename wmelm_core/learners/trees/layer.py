"""Products of one-input Haar steps, in clusters that each divide the box into cells.

A cluster starts as one cell, number 0. Its step s = 1, 2, ... cuts cell `parents[s]` in two: the
rows with x[inputs[s]] > edges[inputs[s], cuts[s]] move to the new cell s. A cell's indicator is the
product of the steps on the way to it, and the layer is the sum of every cell's weight times its
indicator. It is flat between steps, so its gradient is 0.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wmelm_core.layers.base import Layer
from wmelm_core.numerics.compiled import kernel
from wmelm_core.numerics.vectors import TILE, locate
from wmelm_core.stored import Floats, expect

Shorts = NDArray[np.uint16]

UNUSED = 65_535  # as a parent: this step, and those after it in its cluster, cut nothing
MOVABLE = 12  # new rows rescale about this many runs of clusters
_FEW_ROWS = 24  # below this, vectors run across clusters instead of across rows


@dataclass(frozen=True, eq=False)
class Trees(Layer, kind="steps"):
    """`edges` is (d, e), each row rising; `weights` is (clusters, cells, k).

    `parents`, `inputs` and `cuts` are (clusters, cells); column 0 means nothing.
    """

    edges: Floats
    parents: Shorts
    inputs: Shorts
    cuts: Shorts
    weights: Floats
    ridge: float

    @property
    def n_nodes(self) -> int:
        return int((self.parents[:, 1:] != UNUSED).sum())

    @cached_property
    def _by_step(self) -> tuple[Shorts, ...]:
        return self.parents.T.copy(), self.inputs.T.copy(), self.cuts.T.copy()

    def add_values(self, x: Floats, out: Floats) -> None:
        if len(x) < _FEW_ROWS:
            _add_each_row(x, self.edges, *self._by_step, self.weights, out)
        else:
            self._add_run(x, slice(None), out)

    def _add_run(self, x: Floats, run: slice, out: Floats) -> None:
        steps = self.parents[run], self.inputs[run], self.cuts[run]
        _add_many_rows(x, self.edges, *steps, self.weights[run], out)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        pass

    @property
    def _runs(self) -> list[slice]:
        clusters, _, k = self.weights.shape
        ends = np.unique(np.geomspace(1, clusters + 1, 2 + MOVABLE // k).round().astype(int) - 1)
        return list(map(slice, ends[:-1], ends[1:]))

    def hidden(self, x: Floats) -> Floats:
        """Each run of clusters is tied into one column for each output."""
        runs = self._runs
        sums = np.zeros((len(runs), len(x), self.weights.shape[2]))
        for run, out in zip(runs, sums, strict=True):
            self._add_run(x, run, out)
        return np.hstack(list(sums))

    @property
    def penalty(self) -> Floats:
        return np.full(len(self._runs) * self.weights.shape[2], self.ridge)

    def moved(self, delta: Floats) -> Self:
        weights = self.weights.copy()
        for run, mixing in zip(self._runs, np.split(delta, len(self._runs)), strict=True):
            weights[run] += weights[run] @ mixing
        return replace(self, weights=weights)

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.edges, (n_inputs, None))
        expect(self.weights, (None, None, n_outputs))
        for indices in (self.parents, self.inputs, self.cuts):
            expect(indices, self.weights.shape[:2], np.uint16)
        if not self.weights.size or self.weights.shape[1] > 255 or not self.ridge > 0:
            raise ValueError("step nodes need 1 to 255 cells, and a positive penalty")
        if self.inputs.max() >= n_inputs or not self.cuts.max() < self.edges.shape[1] < UNUSED:
            raise ValueError("a step names an input or an edge that does not exist")


def ranked(x: Floats, edges: Floats) -> Shorts:
    """(d, n rounded up to whole tiles): how many of its input's edges each value exceeds."""
    ranks = np.zeros((x.shape[1], -(-len(x) // TILE) * TILE), np.uint16)
    for start in range(0, len(x), TILE):
        rank(x[start : start + TILE], edges, ranks, start)
    return ranks


@kernel
def rank(x: Floats, edges: Floats, out: Shorts, start: int) -> None:
    """Bisection, into `out[:, start:]`, with the rows innermost so that their loads overlap."""
    low, at = np.empty(len(x), np.uint64), np.empty(len(x))
    for axis in range(x.shape[1]):
        mine, size = edges[axis], edges.shape[1]
        while size > 1 and mine[size // 2] > 1:  # padding lies beyond the box
            size = (size + 1) // 2
        for row in range(len(x)):
            low[row], at[row] = 0, x[row, axis]
        while size > 1:
            half = np.uint64(size // 2)
            for row in range(len(x)):
                low[row] += half * np.uint64(at[row] > mine[low[row] + half])
            size -= size // 2
        for row in range(len(x)):
            out[axis, start + row] = low[row] + np.uint64(at[row] > mine[low[row]])


@kernel
def _add_many_rows(
    x: Floats, edges: Floats, parents: Shorts, inputs: Shorts, cuts: Shorts, weights: Floats,
    out: Floats,
) -> None:  # fmt: skip
    room = np.zeros(x.shape[1] * TILE + 32, np.uint16)
    aligned = room[(64 - np.int64(room.ctypes.data) % 64) // 2 :]  # to a cache line
    ranks = aligned[: x.shape[1] * TILE].reshape(-1, TILE)
    cells, sums = np.empty((2, TILE), np.uint8), np.empty((out.shape[1], TILE))
    for start in range(0, len(x), TILE):
        some = x[start : start + TILE]
        rank(some, edges, ranks, 0)
        sums.fill(0)
        for one in range(0, len(weights), 2):  # two clusters a pass halve the stores
            two = min(one + 1, len(weights) - 1)
            locate(ranks, 0, parents[one], inputs[one], cuts[one], cells, 0)
            locate(ranks, 0, parents[two], inputs[two], cuts[two], cells, 1)
            for output in range(len(sums)):
                first, second = weights[one, :, output], weights[two, :, output]
                for row in range(len(some)):
                    sums[output, row] += first[cells[0, row]] + (two - one) * second[cells[1, row]]
        for row in range(len(some)):
            for output in range(len(sums)):
                out[start + row, output] += sums[output, row]


@kernel
def _add_each_row(
    x: Floats, edges: Floats, parents: Shorts, inputs: Shorts, cuts: Shorts, weights: Floats,
    out: Floats,
) -> None:  # fmt: skip
    ranks = np.empty((x.shape[1], len(x)), np.uint16)
    rank(x, edges, ranks, 0)
    cells, mine = np.empty(len(weights), np.uint16), np.empty(len(weights), np.uint16)
    for row in range(len(out)):
        for cluster in range(len(cells)):
            cells[cluster] = 0
        for step in range(1, len(parents)):
            new = np.uint16(step)
            for cluster in range(len(cells)):
                mine[cluster] = ranks[inputs[step, cluster], row]
            for cluster in range(len(cells)):
                cell = cells[cluster]
                moves = (cell == parents[step, cluster]) & (mine[cluster] > cuts[step, cluster])
                cells[cluster] = max(cell, np.uint16(new * moves))
        for output in range(out.shape[1]):
            total = 0.0
            for cluster in range(len(cells)):
                total += weights[cluster, cells[cluster], output]
            out[row, output] += total
