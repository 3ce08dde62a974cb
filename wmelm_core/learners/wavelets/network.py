"""Nodes while they grow: their priors, what they cost, and their refinement.

Costs and gains are in units of the noise variance. A change is made only if it lowers the score:
the weighted squared error, plus the priors' penalty, plus the cost.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from wmelm_core.layers.base import values
from wmelm_core.learners.wavelets.formula import (
    AMPLITUDE,
    EDGE,
    EXPONENTS,
    PHASE,
    POWER,
    ROLES,
    ROUND,
    TERMS,
    TURN,
    WINDOW,
    n_terms,
)
from wmelm_core.learners.wavelets.layer import Wavelets
from wmelm_core.learners.wavelets.refining import descend, linearise, number
from wmelm_core.learners.wavelets.tiles import Tiles
from wmelm_core.numerics.compiled import kernel
from wmelm_core.stored import Floats, Ints

NO_EDGE = -1
COEF_COST = 2.5  # a little over Akaike's 2
NODE_COST = 2.0  # and as much again for a wave
FREQUENCY_COST = 3.5  # for each e-fold of frequencies to choose from; chance bursts are common


@cache
def prior(d: int) -> Floats:
    """1 / prior variance of each coefficient. Nodes are born with coefficients near 0 or 1."""
    degree = EXPONENTS[d - 1].sum(axis=1)
    spread = np.full((ROLES, TERMS), 2.0)
    spread[AMPLITUDE], spread[EDGE], spread[ROUND] = 1.5, 1, 3
    spread[PHASE] = np.where(degree < 2, 100, 3)
    spread[WINDOW:] = np.where(degree < 2, 3, 0.5)
    return spread**-2


@cache
def ladders(d: int) -> tuple[Ints, Ints]:
    """Indexed by role and number of terms: the number one degree up, and one degree down."""
    sizes = [size for degree in range(6) if (size := n_terms(d, degree)) <= TERMS]
    rungs = {AMPLITUDE: sizes[:4], PHASE: sizes[1:], EDGE: sizes[1:]}
    rungs |= {role: [0, 1] for role in (TURN, POWER, ROUND)}
    rungs |= dict.fromkeys(range(WINDOW, WINDOW + d), sizes[1:3])
    up = np.tile(np.arange(TERMS + 1), (ROLES, 1))
    down = up.copy()
    for role, ladder in rungs.items():
        up[role, ladder[:-1]], down[role, ladder[1:]] = ladder[1:], ladder[:-1]
    down[WINDOW : WINDOW + d, 1 + d] = 0  # a window can go, but has no slope to come back by
    return up, down


@kernel
def _node_costs(frames: Floats, coefs: Floats) -> Floats:
    d, costs = frames.shape[2] - 1, np.empty(len(frames))
    for node in range(len(frames)):
        square = 0.0
        for axis in range(d):
            square += coefs[node, PHASE, 1 + axis] ** 2
        choices = FREQUENCY_COST * np.log1p(np.sqrt(square)) - np.log(frames[node, 0, d])
        costs[node] = NODE_COST * (1 + (square > 0)) + d * choices
    return costs


@dataclass(frozen=True)
class WaveletNetwork:
    """The arrays of `Wavelets`, and for each node the number of its edge, which nodes may share."""

    frames: Floats
    coefs: Floats
    terms: Ints
    weights: Floats
    edges: Ints

    @property
    def arrays(self) -> tuple[Any, ...]:
        return self.frames, self.coefs, self.terms, self.weights, self.edges

    @property
    def d(self) -> int:
        return self.frames.shape[2] - 1

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, nodes: Any) -> "WaveletNetwork":
        return WaveletNetwork(*(array[nodes] for array in self.arrays))

    def __add__(self, other: "WaveletNetwork") -> "WaveletNetwork":
        edges = other.edges + (other.edges != NO_EDGE) * (self.edges.max() + 1)
        both = zip(self.arrays, replace(other, edges=edges).arrays, strict=True)
        return WaveletNetwork(*map(np.concatenate, both))

    def copy(self) -> "WaveletNetwork":
        return WaveletNetwork(*(array.copy() for array in self.arrays))

    def with_part(self, nodes: Ints, part: "WaveletNetwork") -> "WaveletNetwork":
        whole = self.copy()
        for array, changed in zip(whole.arrays, part.arrays, strict=True):
            array[nodes] = changed
        return whole

    def edge_groups(self) -> list[Ints]:
        """The nodes that lie along each edge."""
        return [np.flatnonzero(self.edges == e) for e in np.unique(self.edges) if e != NO_EDGE]

    @property
    def n_coefs(self) -> int:
        return number(self.terms, self.edges)[1]

    @property
    def node_costs(self) -> Floats:
        """Beyond its coefficients, a node pays for the choice of its place and frequency."""
        return _node_costs(self.frames, self.coefs)

    @property
    def cost(self) -> float:
        return COEF_COST * self.n_coefs + self.node_costs.sum()

    def linearised(self, tiles: Tiles) -> tuple[Floats, Floats]:
        return linearise(tiles.x, tiles.y, tiles.root_w, tiles.drift, *self.arrays, prior(self.d))

    def refined(self, tiles: Tiles, steps: int, damping: float = 1e-2) -> "Refined":
        problem = tiles.x, tiles.y, tiles.root_w, tiles.drift, *self.arrays, prior(self.d)
        coefs, residuals, objective, damping = descend(*problem, steps, damping)
        network = WaveletNetwork(self.frames, coefs, self.terms, self.weights, self.edges)
        return Refined(network, residuals, objective + self.cost, damping)

    def put_back(self, left: Tiles) -> Tiles:
        """Tiles aimed at a residual, aimed instead at the residual with these nodes added back."""
        return left.aimed_at(-self.linearised(left.aimed_at(-left.y))[0])

    def layer(self, share: float = 1.0, noise: float = 1.0) -> Wavelets:
        """A weight's prior is as wide as the weight itself."""
        weights = share * self.weights
        return Wavelets(
            self.frames, self.coefs, self.terms, weights, noise**2 / (weights**2 + 1e-30)
        )

    def at(self, x: Floats) -> Floats:
        return values([self.layer()], x)[:, 0]


@dataclass(frozen=True)
class Refined:
    network: WaveletNetwork
    residuals: Floats
    score: float
    damping: float
