"""Add the groups of coefficients that would lower the score, by Rao's test.

A group may give a node a slope, a chirp, a curved edge, a cusp, or a share in another node's edge.
With H the Hessian and g the gradient, it gains gᵀS⁻¹g, where S is its Schur complement in H.
"""

from dataclasses import replace

import numpy as np

from wmelm_core.learners.wavelets.formula import (
    AMPLITUDE,
    EDGE,
    PHASE,
    POWER,
    ROLES,
    ROUND,
    TURN,
    WINDOW,
)
from wmelm_core.learners.wavelets.groups import DAMPING, Groups, set_terms, without_idle_edges
from wmelm_core.learners.wavelets.network import COEF_COST, NO_EDGE, WaveletNetwork, degree_steps
from wmelm_core.learners.wavelets.tiles import Tiles

GROUP_COST = 3.0  # allows for the choice among many groups
ONE_SIDED = 0.97  # an edge that leaves a node this unevenly divided cannot change it


def enriched(
    network: WaveletNetwork, tiles: Tiles, min_gain: float, min_share: float
) -> tuple[WaveletNetwork, float]:
    """Add each group that gains `min_gain`, and `min_share` of the best group's gain.

    Returns the network, with the new coefficients at 0, and the total gain expected of them.
    """
    network = _with_shared_edges(network, tiles)
    terms = network.terms
    more = degree_steps(network.d)[0][np.arange(ROLES), terms]
    # A power needs a window, a rounding needs a power, and an angle needs an edge.
    more[:, POWER] *= terms[:, WINDOW] > 0
    more[:, ROUND] *= terms[:, POWER]
    more[:, TURN] *= network.edges != NO_EDGE
    groups = Groups.between(network, terms, more)

    _, normal = replace(network, terms=more).linearised(tiles)
    normal[np.diag_indices_from(normal)] *= 1 + DAMPING
    valid = groups.columns >= 0
    new = np.append(groups.columns[valid], len(normal) - 1)
    old = np.delete(np.arange(len(normal)), new)
    cross = normal[old][:, new]
    schur = normal[new][:, new]
    schur -= cross.T @ np.linalg.solve(normal[old][:, old], cross)
    groups = replace(groups, columns=np.where(valid, valid.cumsum().reshape(valid.shape) - 1, -1))
    costs = COEF_COST * groups.sizes + GROUP_COST
    gains = groups.quadratic_forms(schur, schur[-1]) - costs

    min_gain, total = max(min_gain, min_share * gains.max(initial=0)), 0.0
    for group in np.argsort(-gains)[: (gains > min_gain).sum()]:
        indices, node, role = groups.columns_of(group), groups.nodes[group], groups.roles[group]
        solved = np.linalg.solve(schur[indices][:, indices], schur[indices])
        gain = schur[-1, indices] @ solved[:, -1] - costs[group]
        if gain > max(min_gain, gains[group] / 2):  # else a group just added does the same job
            schur -= schur[indices].T @ solved
            total += gain
            set_terms(network, node, role, more[node, role])
    return without_idle_edges(network), total


def _with_shared_edges(network: WaveletNetwork, tiles: Tiles) -> WaveletNetwork:
    """A copy in which each node without an edge gets the one that best halves it, at α = 0."""
    network = network.copy()
    owners = np.array([nodes[0] for nodes in network.edge_groups()])
    free = np.flatnonzero(network.edges == NO_EDGE)
    if not len(owners) or not len(free):
        return network
    x, steps = tiles.points[::4], network[owners]
    steps.coefs[:, [AMPLITUDE, PHASE, *range(WINDOW, ROLES)]] = 0
    steps.coefs[:, AMPLITUDE, 0], steps.coefs[:, TURN, 0] = 1, np.pi / 2
    mass = network[free].layer().hidden(x) ** 2
    imbalance = np.abs(mass.T @ steps.layer().hidden(x)) / (mass.sum(axis=0)[:, None] + 1e-300)
    split = (imbalance.min(axis=1) < ONE_SIDED) & mass.any(axis=0)
    free, sources = free[split], owners[imbalance.argmin(axis=1)[split]]
    network.edges[free] = network.edges[sources]
    network.frames[free, 1] = network.frames[sources, 1]
    for array in (network.coefs, network.terms):
        array[free, EDGE:TURN] = array[sources, EDGE:TURN]
    return network
