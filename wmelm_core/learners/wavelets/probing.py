"""Places between and just beyond the rows, where a network must stay near what the rows say.

Least squares is blind there. Refinement can hide a needle between two rows, or push a stray branch
of an edge just past the outermost one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from wmelm_core.learners.wavelets.network import WaveletNetwork
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats

NEIGHBOURS = 10
PROBES, MOST_PROBES = 4, 16_000  # for each row, and in all
ANCHOR = 0.1  # the weight of a made-up row: enough against a blind spot, and no more
LEEWAY = 1.5  # times the range of the nearest rows, from its middle: as much again on either side


@dataclass(frozen=True)
class Probes:
    """`middle` and `span` are those of the targets of the rows nearest to each probe `x`."""

    x: Floats
    middle: Floats
    span: Floats

    @classmethod
    def around(cls, data: Rows, rng: np.random.Generator) -> "Probes":
        """Each probe is a row, moved by the step between two of its neighbours."""
        tree, count = KDTree(data.x, balanced_tree=False), min(PROBES * len(data), MOST_PROBES)
        rows = rng.integers(len(data), size=count)
        near = tree.query(data.x, NEIGHBOURS)[1]
        start, end = data.x[near[rows, rng.integers(NEIGHBOURS, size=(2, count))]]
        x = (data.x[rows] + rng.random((count, 1)) * (end - start)).clip(0, 1)
        targets = data.y[near[tree.query(x)[1]]]
        low, high = targets.min(axis=1), targets.max(axis=1)
        return cls(x, (low + high) / 2, high - low)

    def excess(self, network: WaveletNetwork) -> Floats:
        """How far the network strays beyond its leeway at each probe."""
        return np.maximum(np.abs(network.at(self.x) - self.middle) - LEEWAY * self.span, 0)

    def anchored(self, data: Rows, strayed: Floats) -> Rows:
        """`data`, and made-up rows that pull a network back where it has `strayed`."""
        rows = np.flatnonzero(strayed)
        w = np.append(data.w, np.full(len(rows), ANCHOR))
        return Rows(np.vstack([data.x, self.x[rows]]), np.append(data.y, self.middle[rows]), w)
