"""Drop the nodes and the groups of coefficients that their neighbours can make up for.

With H the Hessian, zeroing a group θ loses about θᵀ((H⁻¹)_group)⁻¹θ. This is Wald's test. It only
names suspects: each is then really dropped, its neighbours are refined, and the score decides.
"""

import numpy as np

from wmelm_core.learners.wavelets.formula import AMPLITUDE, EDGE, POWER, ROLES, ROUND, TERMS, TURN
from wmelm_core.learners.wavelets.groups import (
    STIFFNESS,
    Groups,
    set_terms,
    without_idle_edges,
)
from wmelm_core.learners.wavelets.network import COEF_COST, NO_EDGE, WaveletNetwork, ladders
from wmelm_core.learners.wavelets.refining import number
from wmelm_core.learners.wavelets.tiles import Tiles
from wmelm_core.stored import Floats, Ints

TRIALS = 4  # in one round
NEIGHBOURS = 6
Spared = dict[tuple[bytes, int], float]


def pruned(network: WaveletNetwork, left: Tiles, spared: Spared) -> tuple[WaveletNetwork, Floats]:
    """The network and its residual. `spared` remembers trials that failed, and is added to."""
    terms = network.terms
    starts, size = number(terms, network.edges)
    hessian = network.linearised(left)[1][:-1, :-1]
    hessian[np.diag_indices(size)] *= 1 + STIFFNESS
    covariance: Floats = np.linalg.inv(hessian).astype(np.float64, copy=False)
    theta, owners = np.zeros(size), np.zeros(size, np.int64)
    used = np.nonzero(np.arange(TERMS) < terms[..., None])
    columns = starts[used[:2]] + used[2]
    theta[columns], owners[columns] = network.coefs[used], used[0]
    alive, changed = np.ones(len(network), bool), np.zeros(len(network), bool)

    trials = TRIALS
    for ratio, node, role, count, own in _suspects(network, covariance, theta):
        key = network.frames[node, 0].tobytes(), role * (count + 1)
        if changed[node] or ratio > spared.get(key, 1):
            continue
        shift = covariance[:, own] @ np.linalg.solve(covariance[own][:, own], theta[own])
        moves = np.bincount(owners, shift**2 * hessian.diagonal(), len(network)) * alive
        near = moves > max(np.sort(moves)[-NEIGHBOURS - 1 :][0], 1e-3 * moves.max())
        near[[0, node]] |= [len(network) <= NEIGHBOURS, True]
        near |= np.isin(network.edges, network.edges[near]) & (network.edges != NO_EDGE) & alive
        nodes = np.flatnonzero(near)
        part = network[nodes]
        target = part.put_back(left)
        before = part.refined(target, 0)
        if whole := (role, count) == (AMPLITUDE, 0):
            part, nodes = part[nodes != node], nodes[nodes != node]
        else:
            set_terms(part, int(np.searchsorted(nodes, node)), role, count)
        after = without_idle_edges(part).refined(target, 5, 1e-3)
        if after.score < before.score:
            network, left = network.with_part(nodes, after.network), left.aimed_at(after.residuals)
            alive[node], changed[node] = not whole, True
        else:
            spared[key] = ratio / 4
        if not (trials := trials - 1):
            break
    return network[alive], left.y


def _suspects(
    network: WaveletNetwork, covariance: Floats, theta: Floats
) -> list[tuple[float, int, int, int, Ints]]:
    """Loss over saving, node, role, terms left and columns of each group that may not pay."""
    terms = network.terms
    alone = (network.edges[:, None] == network.edges).sum(axis=1) == 1
    edge_terms = terms[:, EDGE:TURN].sum(axis=1)

    fewer = ladders(network.d)[1][np.arange(ROLES), terms]
    fewer[:, POWER] |= terms[:, ROUND]
    tops = Groups.between(network, fewer, terms)
    top_savings = COEF_COST * (tops.sizes + (tops.roles == TURN) * (alone * edge_terms)[tops.nodes])

    silent = terms.copy()
    silent[1:, AMPLITUDE] = 0  # the trend always stays
    wholes = Groups.between(network, silent, terms)
    worth = COEF_COST * (terms.sum(axis=1) - ~alone * edge_terms) + network.node_costs

    found = []
    # Without a node, its neighbours can often move further than the Hessian foresees.
    for groups, left, savings in ((tops, fewer, top_savings), (wholes, silent, 2 * worth[1:])):
        ratios = groups.forms(covariance, theta) / savings
        for group in np.flatnonzero(ratios < 1).tolist():
            node, role = groups.nodes[group], groups.roles[group]
            found.append((ratios[group], node, role, left[node, role], groups.own(group)))
    return sorted(found, key=lambda suspect: suspect[0])
