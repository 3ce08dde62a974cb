"""Coefficients come and go in groups: the highest degree of one polynomial of one node."""

from dataclasses import dataclass

import numpy as np

from wmelm_core.learners.wavelets.formula import EDGE, TURN, WINDOW
from wmelm_core.learners.wavelets.network import NO_EDGE, WaveletNetwork
from wmelm_core.learners.wavelets.refining import number
from wmelm_core.stored import Floats, Ints

# Added to the Hessian's diagonal, as a share: the tests must not count on long walks along
# valleys that are flat only to first order.
STIFFNESS = 1e-5


@dataclass(frozen=True)
class Groups:
    """Each group's node and role, and its places in θ, padded with −1."""

    nodes: Ints
    roles: Ints
    columns: Ints

    @classmethod
    def between(cls, network: WaveletNetwork, fewer: Ints, more: Ints) -> "Groups":
        """Wherever `more` exceeds `fewer`, with θ laid out for `more`. All of z is one group."""
        starts, _ = number(more, network.edges)
        nodes, roles = np.nonzero((more - fewer)[:, : WINDOW + 1])
        _, once = np.unique((starts + fewer)[nodes, roles], return_index=True)
        nodes, roles = nodes[once], roles[once]
        first, stride, count = (a[nodes, roles, None] for a in (starts + fewer, more, more - fewer))
        total = count * np.where(roles == WINDOW, network.d, 1)[:, None]
        index = np.arange(total.max(initial=1))
        columns = first + index // count * stride + index % count
        return cls(nodes, roles, np.where(index < total, columns, -1))

    @property
    def sizes(self) -> Ints:
        return (self.columns >= 0).sum(axis=1)

    def own(self, group: int) -> Ints:
        return self.columns[group, self.columns[group] >= 0]

    def forms(self, matrix: Floats, vector: Floats) -> Floats:
        """vᵀM⁻¹v on the columns of each group."""
        columns, real = self.columns, self.columns >= 0
        blocks = matrix[columns[:, :, None], columns[:, None]]
        blocks = np.where(real[:, :, None] & real[:, None], blocks, np.eye(columns.shape[1]))
        sides = np.where(real, vector[columns], 0)
        return (np.linalg.solve(blocks, sides[..., None])[..., 0] * sides).sum(axis=1)


def set_terms(network: WaveletNetwork, node: int, role: int, count: int) -> None:
    """Give one polynomial this many terms, in place, in every node that shares it."""
    nodes = network.edges == network.edges[node] if role == EDGE else np.array([node])
    roles = slice(role, role + (network.d if role == WINDOW else 1))
    network.terms[nodes, roles], network.coefs[nodes, roles, count:] = count, 0


def without_idle_edges(network: WaveletNetwork) -> WaveletNetwork:
    """Let go, in place, of the edges that nodes hold but do not use."""
    idle = network.terms[:, TURN] == 0
    network.edges[idle] = NO_EDGE
    network.terms[idle, EDGE:TURN] = network.coefs[idle, EDGE:TURN] = 0
    return network
