"""A network during fitting: its nodes, their priors, and its score.

    score = whitened squared error + Σ (θ / prior deviation)² + cost

θ is the vector of coefficients in use, and the cost is a complexity penalty for each coefficient
and each node. All three parts are in units of the noise variance.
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
from wmelm_core.learners.wavelets.refining import layout, levenberg_marquardt, linearise
from wmelm_core.learners.wavelets.tiles import Tiles
from wmelm_core.numerics.compiled import kernel
from wmelm_core.stored import Floats, Ints

NO_EDGE = -1
COEF_COST = 2.5  # a little over Akaike's 2
NODE_COST = 2.0  # doubled for a wave
FREQUENCY_COST = 3.5  # for each unit of log frequency, since noise often mimics a short wave


@cache
def prior_precision(d: int) -> Floats:
    """1 / prior variance of each coefficient. New nodes have coefficients near 0 or 1."""
    degree = EXPONENTS[d - 1].sum(axis=1)
    deviation = np.full((ROLES, TERMS), 2.0)
    deviation[AMPLITUDE], deviation[EDGE], deviation[ROUND] = 1.5, 1, 3
    deviation[PHASE] = np.where(degree < 2, 100, 3)
    deviation[WINDOW:] = np.where(degree < 2, 3, 0.5)
    return deviation**-2


@cache
def degree_steps(d: int) -> tuple[Ints, Ints]:
    """Indexed by role and number of terms: the number one degree up, and one degree down."""
    sizes = [size for degree in range(6) if (size := n_terms(d, degree)) <= TERMS]
    allowed = {AMPLITUDE: sizes[:4], PHASE: sizes[1:], EDGE: sizes[1:]}
    allowed |= {role: [0, 1] for role in (TURN, POWER, ROUND)}
    allowed |= dict.fromkeys(range(WINDOW, WINDOW + d), sizes[1:3])
    up = np.tile(np.arange(TERMS + 1), (ROLES, 1))
    down = up.copy()
    for role, counts in allowed.items():
        up[role, counts[:-1]], down[role, counts[1:]] = counts[1:], counts[:-1]
    # A window can be removed but not added, since the gradient at z = 0 is zero.
    down[WINDOW : WINDOW + d, 1 + d] = 0
    return up, down


@kernel
def _node_costs(frames: Floats, coefs: Floats) -> Floats:
    d, costs = frames.shape[2] - 1, np.empty(len(frames))
    for node in range(len(frames)):
        square = 0.0
        for axis in range(d):
            square += coefs[node, PHASE, 1 + axis] ** 2
        search_cost = FREQUENCY_COST * np.log1p(np.sqrt(square)) - np.log(frames[node, 0, d])
        costs[node] = NODE_COST * (1 + (square > 0)) + d * search_cost
    return costs


@dataclass(frozen=True)
class WaveletNetwork:
    """The arrays of `Wavelets`, and `edges`: the number of each node's edge, or NO_EDGE.

    Nodes with the same number share the coefficients of one edge. Indexing selects nodes, and `+`
    joins two networks.
    """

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

    def with_nodes(self, nodes: Ints, subset: "WaveletNetwork") -> "WaveletNetwork":
        """A copy with these nodes replaced by `subset`."""
        whole = self.copy()
        for array, changed in zip(whole.arrays, subset.arrays, strict=True):
            array[nodes] = changed
        return whole

    def edge_groups(self) -> list[Ints]:
        """For each edge, the indices of the nodes that share it."""
        return [np.flatnonzero(self.edges == e) for e in np.unique(self.edges) if e != NO_EDGE]

    @property
    def n_coefs(self) -> int:
        return layout(self.terms, self.edges)[1]

    @property
    def node_costs(self) -> Floats:
        """Each node's cost for the search over positions and frequencies that found it."""
        return _node_costs(self.frames, self.coefs)

    @property
    def cost(self) -> float:
        return COEF_COST * self.n_coefs + self.node_costs.sum()

    def linearised(self, tiles: Tiles) -> tuple[Floats, Floats]:
        """The residuals and the normal equations; see `refining.linearise`."""
        return linearise(
            tiles.x, tiles.y, tiles.root_w, tiles.basis, *self.arrays, prior_precision(self.d)
        )

    def refined(self, tiles: Tiles, steps: int, damping: float = 1e-2) -> "Refinement":
        problem = tiles.x, tiles.y, tiles.root_w, tiles.basis, *self.arrays, prior_precision(self.d)
        coefs, residuals, objective, damping = levenberg_marquardt(*problem, steps, damping)
        network = WaveletNetwork(self.frames, coefs, self.terms, self.weights, self.edges)
        return Refinement(network, residuals, objective + self.cost, damping)

    def partial_residual(self, residual: Tiles) -> Tiles:
        """The residual with these nodes' values added back: the target for refitting them."""
        return residual.with_target(-self.linearised(residual.with_target(-residual.y))[0])

    def layer(self, noise: float = 1.0) -> Wavelets:
        """The fitted layer. In an update, each weight's prior deviation is its own size."""
        ridge = noise**2 / (self.weights**2 + 1e-30)
        return Wavelets(self.frames, self.coefs, self.terms, self.weights, ridge)

    def at(self, x: Floats) -> Floats:
        return values([self.layer()], x)[:, 0]


@dataclass(frozen=True)
class Refinement:
    """A network after Levenberg-Marquardt. `damping` is where a further call should start."""

    network: WaveletNetwork
    residuals: Floats
    score: float
    damping: float
