"""Fitted trees, stored as the sequence of splits that grew them.

A tree starts as one leaf, number 0. Its split s = 1, 2, ... divides leaf `parents[s]` in two: the
rows with x[inputs[s]] > edges[inputs[s], cuts[s]] move to the new leaf s. The prediction is the sum
over trees of the weight of the row's leaf. It is flat between splits, so the gradient is that of
its trend: a central difference, by `step` to each side. With a step of 0 it is the exact one, 0.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wmelm_core.layers.base import Layer
from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.stored import Floats, expect

Shorts = NDArray[np.uint16]
Bytes = NDArray[np.uint8]

UNUSED = 65_535  # as a parent: this split, and the later ones of its tree, were never made
UPDATE_GROUPS = 12  # an update rescales about this many groups of consecutive trees
TILE = 512  # rows that pass through a tree together
_FEW_ROWS = 24  # below this, prediction is vectorised across trees instead of across rows


@dataclass(frozen=True, eq=False)
class Trees(Layer, kind="steps"):
    """`edges`, (d, e), has each input's thresholds, rising. `weights` is (trees, leaves, k).

    `parents`, `inputs` and `cuts` are (trees, leaves), and their column 0 is not used.
    """

    edges: Floats
    parents: Shorts
    inputs: Shorts
    cuts: Shorts
    weights: Floats
    ridge: float
    step: float = 0.0

    @property
    def n_nodes(self) -> int:
        return int((self.parents[:, 1:] != UNUSED).sum())

    @cached_property
    def _by_split(self) -> tuple[Shorts, ...]:
        return self.parents.T.copy(), self.inputs.T.copy(), self.cuts.T.copy()

    def without_unused_edges(self) -> Self:
        """The same trees in less memory, and with fewer thresholds to search."""
        used = np.zeros(self.edges.shape, bool)
        used[self.inputs, self.cuts] = True
        places = used.cumsum(axis=1) - 1
        edges = np.full((len(used), places.max() + 1), 2.0)
        edges[used.nonzero()[0], places[used]] = self.edges[used]
        return replace(self, edges=edges, cuts=places[self.inputs, self.cuts].astype(np.uint16))

    def add_values(self, x: Floats, out: Floats) -> None:
        if len(x) < _FEW_ROWS:
            _add_each_row(x, self.edges, *self._by_split, self.weights, out)
        else:
            self._add_group(x, slice(None), out)

    def _add_group(self, x: Floats, group: slice, out: Floats) -> None:
        splits = self.parents[group], self.inputs[group], self.cuts[group]
        _add_many_rows(x, self.edges, *splits, self.weights[group], out)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        used = np.unique(self.inputs[:, 1:][self.parents[:, 1:] != UNUSED])
        ends = np.tile(x, (2, 1, 1))
        for axis in used if self.step else ():
            middle = x[:, axis].clip(self.step, 1 - self.step)
            ends[:, :, axis] = middle - self.step, middle + self.step
            values = np.zeros((2 * len(x), out.shape[1]))
            self.add_values(ends.reshape(len(values), x.shape[1]), values)
            out[:, :, axis] += (values[len(x) :] - values[: len(x)]) / (2 * self.step)
            ends[:, :, axis] = x[:, axis]

    @property
    def _groups(self) -> list[slice]:
        trees, _, k = self.weights.shape
        ends = np.unique(np.geomspace(1, trees + 1, 2 + UPDATE_GROUPS // k).round().astype(int) - 1)
        return list(map(slice, ends[:-1], ends[1:]))

    def hidden(self, x: Floats) -> Floats:
        """One column for each group of trees and each output: the group's sum."""
        groups = self._groups
        sums = np.zeros((len(groups), len(x), self.weights.shape[2]))
        for group, out in zip(groups, sums, strict=True):
            self._add_group(x, group, out)
        return np.hstack(list(sums))

    @property
    def penalty(self) -> Floats:
        return np.full(len(self._groups) * self.weights.shape[2], self.ridge)

    def moved(self, delta: Floats) -> Self:
        weights = self.weights.copy()
        for group, mixing in zip(self._groups, np.split(delta, len(self._groups)), strict=True):
            weights[group] += weights[group] @ mixing
        return replace(self, weights=weights)

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.edges, (n_inputs, None))
        expect(self.weights, (None, None, n_outputs))
        for indices in (self.parents, self.inputs, self.cuts):
            expect(indices, self.weights.shape[:2], np.uint16)
        if not self.weights.size or self.weights.shape[1] > 255 or not self.ridge > 0:
            raise ValueError("trees need 1 to 255 leaves, and a positive penalty")
        if not 0 <= self.step <= 0.5:
            raise ValueError("the step of a gradient must lie within the box")
        if self.inputs.max() >= n_inputs or not self.cuts.max() < self.edges.shape[1] < UNUSED:
            raise ValueError("a split names an input or an edge that does not exist")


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
        thresholds, size = edges[axis], edges.shape[1]
        while size > 1 and thresholds[size // 2] > 1:  # padding lies beyond the box
            size = (size + 1) // 2
        for row in range(len(x)):
            low[row], at[row] = 0, x[row, axis]
        while size > 1:
            half = np.uint64(size // 2)
            for row in range(len(x)):
                low[row] += half * np.uint64(at[row] > thresholds[low[row] + half])
            size -= size // 2
        for row in range(len(x)):
            out[axis, start + row] = low[row] + np.uint64(at[row] > thresholds[low[row]])


@inlined
def find_leaves(
    ranks: Shorts, start: int, parents: Shorts, inputs: Shorts, cuts: Shorts, leaves: Bytes
) -> None:
    """Fill `leaves` with those of one tree for the TILE rows from `start`, without branching."""
    for row in range(TILE):
        leaves[row] = 0
    for split in range(1, len(parents)):
        column, cut = ranks[inputs[split], start:], cuts[split]
        parent, new = np.uint8(parents[split]), np.uint8(split)
        for row in range(TILE):
            moves = (leaves[row] == parent) & (column[row] > cut)
            leaves[row] = max(leaves[row], np.uint8(new * moves))


@kernel
def _add_many_rows(
    x: Floats, edges: Floats, parents: Shorts, inputs: Shorts, cuts: Shorts, weights: Floats,
    out: Floats,
) -> None:  # fmt: skip
    """Predict a tile of rows at a time, so that the inner loops run over rows."""
    buffer = np.zeros(x.shape[1] * TILE + 32, np.uint16)
    aligned = buffer[(64 - np.int64(buffer.ctypes.data) % 64) // 2 :]  # to a cache line, for speed
    ranks = aligned[: x.shape[1] * TILE].reshape(-1, TILE)
    leaves, sums = np.empty((2, TILE), np.uint8), np.empty((out.shape[1], TILE))
    for start in range(0, len(x), TILE):
        some = x[start : start + TILE]
        rank(some, edges, ranks, 0)
        sums.fill(0)
        for one in range(0, len(weights), 2):  # two trees a pass halve the stores
            two = min(one + 1, len(weights) - 1)
            find_leaves(ranks, 0, parents[one], inputs[one], cuts[one], leaves[0])
            find_leaves(ranks, 0, parents[two], inputs[two], cuts[two], leaves[1])
            for output in range(len(sums)):
                first, second = weights[one, :, output], weights[two, :, output]
                for row in range(len(some)):
                    sums[output, row] += (
                        first[leaves[0, row]] + (two - one) * second[leaves[1, row]]
                    )
        for row in range(len(some)):
            for output in range(len(sums)):
                out[start + row, output] += sums[output, row]


@kernel
def _add_each_row(
    x: Floats, edges: Floats, parents: Shorts, inputs: Shorts, cuts: Shorts, weights: Floats,
    out: Floats,
) -> None:  # fmt: skip
    """Predict a row at a time, looping over trees. The splits' arrays are (leaves, trees)."""
    ranks = np.empty((x.shape[1], len(x)), np.uint16)
    rank(x, edges, ranks, 0)
    leaves, tested = np.empty(len(weights), np.uint16), np.empty(len(weights), np.uint16)
    for row in range(len(out)):
        for tree in range(len(leaves)):
            leaves[tree] = 0
        for split in range(1, len(parents)):
            new = np.uint16(split)
            for tree in range(len(leaves)):
                tested[tree] = ranks[inputs[split, tree], row]
            for tree in range(len(leaves)):
                leaf = leaves[tree]
                moves = (leaf == parents[split, tree]) & (tested[tree] > cuts[split, tree])
                leaves[tree] = max(leaf, np.uint16(new * moves))
        for output in range(out.shape[1]):
            total = 0.0
            for tree in range(len(leaves)):
                total += weights[tree, leaves[tree], output]
            out[row, output] += total
