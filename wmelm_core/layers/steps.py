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

from wmelm_core.compiled import inlined, kernel
from wmelm_core.layers.base import Layer
from wmelm_core.stored import Floats, expect

Shorts = NDArray[np.uint16]

UNUSED = 65_535  # as a parent: this step, and those after it in its cluster, cut nothing
MOVABLE = 32  # new rows rescale about this many runs of clusters
_RUN = 1024  # rows at a time, to stay in the first-level cache
_FEW_ROWS = 16  # below this, vectors run across clusters instead of across rows


@dataclass(frozen=True, eq=False)
class Steps(Layer, kind="steps"):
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
            _add_each_row(ranked(x, self.edges), *self._by_step, self.weights, out)
        else:
            self._add_run(ranked(x, self.edges), slice(None), out)

    def _add_run(self, ranks: Shorts, run: slice, out: Floats) -> None:
        steps = self.parents[run], self.inputs[run], self.cuts[run]
        _add_many_rows(ranks, *steps, self.weights[run], out)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        pass

    @property
    def _runs(self) -> list[slice]:
        clusters, _, k = self.weights.shape
        ends = np.unique(np.geomspace(1, clusters + 1, 2 + MOVABLE // k).round().astype(int) - 1)
        return list(map(slice, ends[:-1], ends[1:]))

    def hidden(self, x: Floats) -> Floats:
        """Each run of clusters is tied into one column for each output."""
        ranks, runs = ranked(x, self.edges), self._runs
        sums = np.zeros((len(runs), len(x), self.weights.shape[2]))
        for run, out in zip(runs, sums, strict=True):
            self._add_run(ranks, run, out)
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
        if not self.weights.size or self.weights.shape[1] >= UNUSED or not self.ridge > 0:
            raise ValueError("step nodes need some cells, and a positive penalty")
        if self.inputs.max() >= n_inputs or not self.cuts.max() < self.edges.shape[1] < UNUSED:
            raise ValueError("a step names an input or an edge that does not exist")


def ranked(x: Floats, edges: Floats) -> Shorts:
    """(d, n): how many of its input's edges each value exceeds."""
    return _rank(x, edges, np.empty(x.shape[::-1], np.uint16))


@kernel
def _rank(x: Floats, edges: Floats, out: Shorts) -> Shorts:
    low, at = np.empty(min(len(x), _RUN), np.uint32), np.empty(min(len(x), _RUN))
    for start in range(0, len(x), _RUN):
        count = min(_RUN, len(x) - start)
        for axis in range(x.shape[1]):
            mine, ranks, size = edges[axis], out[axis, start:], edges.shape[1]
            for row in range(count):
                low[row], at[row] = 0, x[start + row, axis]
            while size > 1:  # bisection, with the rows innermost so that their loads overlap
                half = np.uint32(size // 2)
                for row in range(count):
                    low[row] += half * np.uint32(at[row] > mine[low[row] + half])
                size -= size // 2
            for row in range(count):
                ranks[row] = low[row] + (at[row] > mine[low[row]])
    return out


@inlined
def locate(
    ranks: Shorts, start: int, parents: Shorts, inputs: Shorts, cuts: Shorts, cells: Shorts
) -> None:
    """The cell of one cluster that each row from `start` on is in, into `cells`."""
    for row in range(len(cells)):
        cells[row] = 0
    for step in range(1, len(parents)):
        parent, cut, new = parents[step], cuts[step], np.uint16(step)
        if parent == UNUSED:
            break
        column = ranks[inputs[step], start:]
        for row in range(len(cells)):
            cell = cells[row]
            cells[row] = max(cell, np.uint16(new * ((cell == parent) & (column[row] > cut))))


@kernel
def _add_many_rows(
    ranks: Shorts, parents: Shorts, inputs: Shorts, cuts: Shorts, weights: Floats, out: Floats
) -> None:
    room, k = np.empty(_RUN, np.uint16), out.shape[1]
    for start in range(0, len(out), _RUN):
        cells, sums = room[: len(out) - start], out[start:].reshape(-1)
        for cluster in range(len(weights)):
            locate(ranks, start, parents[cluster], inputs[cluster], cuts[cluster], cells)
            mine = weights[cluster]
            if k == 1:
                for row in range(len(cells)):
                    sums[row] += mine[cells[row], 0]
            else:
                for output in range(k):
                    for row in range(len(cells)):
                        sums[np.uint64(row * k + output)] += mine[cells[row], output]


@kernel
def _add_each_row(
    ranks: Shorts, parents: Shorts, inputs: Shorts, cuts: Shorts, weights: Floats, out: Floats
) -> None:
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
