"""Probes: points between and just beyond the rows, at which a network is checked for spikes.

Least squares cannot see those points. Refinement may put a narrow spike between two rows, or a
second branch of an edge just past the outermost row.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from wmelm_core.learners.wavelets.network import WaveletNetwork
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats

NEIGHBOURS = 10
PROBES, MAX_PROBES = 4, 16_000  # for each row, and in all
ANCHOR_WEIGHT = 0.1  # of a synthetic row: enough to remove a spike, too little to bias the fit
LEEWAY = 1.5  # the distance allowed from the middle of the nearest targets, in their ranges


@dataclass(frozen=True)
class Probes:
    """`middle` and `span` are the midpoint and range of the targets nearest to each probe `x`."""

    x: Floats
    middle: Floats
    span: Floats

    @classmethod
    def around(cls, data: Rows, rng: np.random.Generator) -> "Probes":
        """Each probe is a row, moved by part of the step between two of its neighbours."""
        tree, count = KDTree(data.x, balanced_tree=False), min(PROBES * len(data), MAX_PROBES)
        rows = rng.integers(len(data), size=count)
        near = tree.query(data.x, NEIGHBOURS)[1]
        start, end = data.x[near[rows, rng.integers(NEIGHBOURS, size=(2, count))]]
        x = (data.x[rows] + rng.random((count, 1)) * (end - start)).clip(0, 1)
        targets = data.y[near[tree.query(x)[1]]]
        low, high = targets.min(axis=1), targets.max(axis=1)
        return cls(x, (low + high) / 2, high - low)

    def excess(self, network: WaveletNetwork) -> Floats:
        """How far the network lies outside the allowed range at each probe."""
        return np.maximum(np.abs(network.at(self.x) - self.middle) - LEEWAY * self.span, 0)

    def anchored(self, data: Rows, excess: Floats) -> Rows:
        """`data`, and a synthetic row at each probe with an `excess`, to pull the network back."""
        rows = np.flatnonzero(excess)
        w = np.append(data.w, np.full(len(rows), ANCHOR_WEIGHT))
        return Rows(np.vstack([data.x, self.x[rows]]), np.append(data.y, self.middle[rows]), w)
