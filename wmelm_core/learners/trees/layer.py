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

from wmelm_core.layers.base import Layer
from wmelm_core.learners.trees import bulk
from wmelm_core.learners.trees.ranks import Shorts, rank
from wmelm_core.numerics.compiled import kernel
from wmelm_core.stored import Floats, expect

UNUSED = 65_535  # as a parent: this split, and the later ones of its tree, were never made
UPDATE_GROUPS = 12  # an update rescales about this many groups of consecutive trees
_FEW_ROWS = 10  # below this, prediction is vectorised across trees instead of across rows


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

    @cached_property
    def _bulk_tables(self) -> tuple[np.ndarray, ...]:
        return self._tables(slice(None))

    def _tables(self, trees: slice) -> tuple[np.ndarray, ...]:
        splits = self.parents[trees], self.inputs[trees], self.cuts[trees]
        return bulk.tables(len(self.edges), *splits, self.weights[trees])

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
            bulk.add_values(x, self.edges, *self._bulk_tables, out)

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
            bulk.add_values(x, self.edges, *self._tables(group), out)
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


@kernel
def _add_each_row(
    x: Floats, edges: Floats, parents: Shorts, inputs: Shorts, cuts: Shorts, weights: Floats,
    out: Floats,
) -> None:  # fmt: skip
    """Predict a row at a time, looping over trees. The splits' arrays are (leaves, trees)."""
    ranks = np.zeros((x.shape[1], len(x)), np.uint16)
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
