"""Coefficients are added and removed in groups: the terms of one degree of one polynomial."""

from dataclasses import dataclass

import numpy as np

from wmelm_core.learners.wavelets.formula import EDGE, TURN, WINDOW
from wmelm_core.learners.wavelets.network import NO_EDGE, WaveletNetwork
from wmelm_core.learners.wavelets.refining import layout
from wmelm_core.stored import Floats, Ints

# The share by which the Hessian's diagonal is raised in Rao's and Wald's tests. Without it they
# would count on long moves along directions that are flat only to first order.
DAMPING = 1e-5


@dataclass(frozen=True)
class Groups:
    """Each group's node and role, and its indices in θ, padded with −1."""

    nodes: Ints
    roles: Ints
    columns: Ints

    @classmethod
    def between(cls, network: WaveletNetwork, fewer: Ints, more: Ints) -> "Groups":
        """The terms that `more` has beyond `fewer`, with θ laid out for `more`. All of z is one
        group.
        """
        starts, _ = layout(more, network.edges)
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

    def columns_of(self, group: int) -> Ints:
        return self.columns[group, self.columns[group] >= 0]

    def quadratic_forms(self, matrix: Floats, vector: Floats) -> Floats:
        """vᵀM⁻¹v on the columns of each group."""
        columns, valid = self.columns, self.columns >= 0
        blocks = matrix[columns[:, :, None], columns[:, None]]
        blocks = np.where(valid[:, :, None] & valid[:, None], blocks, np.eye(columns.shape[1]))
        sides = np.where(valid, vector[columns], 0)
        return (np.linalg.solve(blocks, sides[..., None])[..., 0] * sides).sum(axis=1)


def set_terms(network: WaveletNetwork, node: int, role: int, count: int) -> None:
    """Give one polynomial this many terms, in place, in every node that shares it."""
    nodes = network.edges == network.edges[node] if role == EDGE else np.array([node])
    roles = slice(role, role + (network.d if role == WINDOW else 1))
    network.terms[nodes, roles], network.coefs[nodes, roles, count:] = count, 0


def without_idle_edges(network: WaveletNetwork) -> WaveletNetwork:
    """Remove, in place, the edge of each node that has no angle α to turn it on."""
    idle = network.terms[:, TURN] == 0
    network.edges[idle] = NO_EDGE
    network.terms[idle, EDGE:TURN] = network.coefs[idle, EDGE:TURN] = 0
    return network
