"""Give nodes the coefficients that would pay: a slope, a chirp, a bend, a cusp, another's edge.

With H the Hessian and g the downhill direction, freeing a group gains gᵀS⁻¹g, where S is the
group's Schur complement in H. This is the score test.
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
from wmelm_core.learners.wavelets.groups import (
    STIFFNESS,
    Groups,
    set_terms,
    without_idle_edges,
)
from wmelm_core.learners.wavelets.network import COEF_COST, NO_EDGE, WaveletNetwork, ladders
from wmelm_core.learners.wavelets.tiles import Tiles

GROUP_COST = 3.0  # for having been picked from many groups
ONE_SIDED = 0.97  # an edge with this much of a node on one side cannot change that node


def enriched(
    network: WaveletNetwork, tiles: Tiles, least: float, share: float
) -> tuple[WaveletNetwork, float]:
    """Free each group that gains `least`, and `share` of the best's gain. Also the total gain."""
    network = _with_lent_edges(network, tiles)
    terms = network.terms
    more = ladders(network.d)[0][np.arange(ROLES), terms]
    more[:, POWER] *= terms[:, WINDOW] > 0
    more[:, ROUND] *= terms[:, POWER]
    more[:, TURN] *= network.edges != NO_EDGE
    groups = Groups.between(network, terms, more)

    _, normal = replace(network, terms=more).linearised(tiles)
    normal[np.diag_indices_from(normal)] *= 1 + STIFFNESS
    real = groups.columns >= 0
    resting = np.append(groups.columns[real], len(normal) - 1)
    working = np.delete(np.arange(len(normal)), resting)
    cross = normal[working][:, resting]
    schur = normal[resting][:, resting]
    schur -= cross.T @ np.linalg.solve(normal[working][:, working], cross)
    groups = replace(groups, columns=np.where(real, real.cumsum().reshape(real.shape) - 1, -1))
    costs = COEF_COST * groups.sizes + GROUP_COST
    gains = groups.forms(schur, schur[-1]) - costs

    least, total = max(least, share * gains.max(initial=0)), 0.0
    for group in np.argsort(-gains)[: (gains > least).sum()]:
        own, node, role = groups.own(group), groups.nodes[group], groups.roles[group]
        solved = np.linalg.solve(schur[own][:, own], schur[own])
        gain = schur[-1, own] @ solved[:, -1] - costs[group]
        if gain > max(least, gains[group] / 2):  # else a group just freed does the same job
            schur -= schur[own].T @ solved
            total += gain
            set_terms(network, node, role, more[node, role])
    return without_idle_edges(network), total


def _with_lent_edges(network: WaveletNetwork, tiles: Tiles) -> WaveletNetwork:
    """A copy in which each node without an edge holds, with α = 0, the one that best halves it."""
    network = network.copy()
    owners = np.array([nodes[0] for nodes in network.edge_groups()])
    free = np.flatnonzero(network.edges == NO_EDGE)
    if not len(owners) or not len(free):
        return network
    x, steps = tiles.points[::4], network[owners]
    steps.coefs[:, [AMPLITUDE, PHASE, *range(WINDOW, ROLES)]] = 0
    steps.coefs[:, AMPLITUDE, 0], steps.coefs[:, TURN, 0] = 1, np.pi / 2
    mass = network[free].layer().hidden(x) ** 2
    lean = np.abs(mass.T @ steps.layer().hidden(x)) / (mass.sum(axis=0)[:, None] + 1e-300)
    split = (lean.min(axis=1) < ONE_SIDED) & mass.any(axis=0)
    free, lenders = free[split], owners[lean.argmin(axis=1)[split]]
    network.edges[free], network.frames[free, 1] = (
        network.edges[lenders],
        network.frames[lenders, 1],
    )
    for array in (network.coefs, network.terms):
        array[free, EDGE:TURN] = array[lenders, EDGE:TURN]
    return network
