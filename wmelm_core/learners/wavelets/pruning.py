"""Remove the nodes and groups of coefficients whose work their neighbours can take over.

With H the Hessian, zeroing a group θ loses about θᵀ((H⁻¹)_group)⁻¹θ. This is Wald's test. It only
picks candidates: each is then removed on trial, its neighbours are refined, and the score decides.
"""

import numpy as np

from wmelm_core.learners.wavelets.formula import AMPLITUDE, EDGE, POWER, ROLES, ROUND, TERMS, TURN
from wmelm_core.learners.wavelets.groups import DAMPING, Groups, set_terms, without_idle_edges
from wmelm_core.learners.wavelets.network import COEF_COST, NO_EDGE, WaveletNetwork, degree_steps
from wmelm_core.learners.wavelets.refining import layout
from wmelm_core.learners.wavelets.tiles import Tiles
from wmelm_core.stored import Floats, Ints

TRIALS = 4  # removals tried in one round
NEIGHBOURS = 6  # nodes refined after a removal
# For each removal that failed, the ratio of loss to saving below which it is tried again.
FailedTrials = dict[tuple[bytes, int], float]


def pruned(
    network: WaveletNetwork, residual: Tiles, failed: FailedTrials
) -> tuple[WaveletNetwork, Floats]:
    """The pruned network and its residual. Removals that fail are added to `failed`."""
    terms = network.terms
    starts, size = layout(terms, network.edges)
    hessian = network.linearised(residual)[1][:-1, :-1]
    hessian[np.diag_indices(size)] *= 1 + DAMPING
    covariance: Floats = np.linalg.inv(hessian).astype(np.float64, copy=False)
    theta, owners = np.zeros(size), np.zeros(size, np.int64)
    used = np.nonzero(np.arange(TERMS) < terms[..., None])
    columns = starts[used[:2]] + used[2]
    theta[columns], owners[columns] = network.coefs[used], used[0]
    kept, changed = np.ones(len(network), bool), np.zeros(len(network), bool)

    trials = TRIALS
    for ratio, node, role, count, indices in _candidates(network, covariance, theta):
        key = network.frames[node, 0].tobytes(), role * (count + 1)
        if changed[node] or ratio > failed.get(key, 1):
            continue
        # Refine the nodes that the removal would move most, and all that share their edges.
        block = covariance[indices][:, indices]
        shift = covariance[:, indices] @ np.linalg.solve(block, theta[indices])
        moves = np.bincount(owners, shift**2 * hessian.diagonal(), len(network)) * kept
        near = moves > max(np.sort(moves)[-NEIGHBOURS - 1 :][0], 1e-3 * moves.max())
        near[[0, node]] |= [len(network) <= NEIGHBOURS, True]
        near |= np.isin(network.edges, network.edges[near]) & (network.edges != NO_EDGE) & kept
        nodes = np.flatnonzero(near)
        subset = network[nodes]
        target = subset.partial_residual(residual)
        before = subset.refined(target, 0)
        if whole := (role, count) == (AMPLITUDE, 0):
            subset, nodes = subset[nodes != node], nodes[nodes != node]
        else:
            set_terms(subset, int(np.searchsorted(nodes, node)), role, count)
        after = without_idle_edges(subset).refined(target, 5, 1e-3)
        if after.score < before.score:
            network = network.with_nodes(nodes, after.network)
            residual = residual.with_target(after.residuals)
            kept[node], changed[node] = not whole, True
        else:
            failed[key] = ratio / 4
        if not (trials := trials - 1):
            break
    return network[kept], residual.y


def _candidates(
    network: WaveletNetwork, covariance: Floats, theta: Floats
) -> list[tuple[float, int, int, int, Ints]]:
    """The groups that may not be worth their cost, the weakest first.

    Each is given as: loss over saving, node, role, the number of terms left, and its indices in θ.
    """
    terms = network.terms
    alone = (network.edges[:, None] == network.edges).sum(axis=1) == 1
    edge_terms = terms[:, EDGE:TURN].sum(axis=1)

    fewer = degree_steps(network.d)[1][np.arange(ROLES), terms]
    fewer[:, POWER] |= terms[:, ROUND]
    top_degrees = Groups.between(network, fewer, terms)
    freed_edge = (top_degrees.roles == TURN) * (alone * edge_terms)[top_degrees.nodes]
    top_savings = COEF_COST * (top_degrees.sizes + freed_edge)

    no_amplitude = terms.copy()
    no_amplitude[1:, AMPLITUDE] = 0  # the trend always stays
    whole_nodes = Groups.between(network, no_amplitude, terms)
    node_savings = COEF_COST * (terms.sum(axis=1) - ~alone * edge_terms) + network.node_costs

    found = []
    # A node's saving is doubled, since its neighbours often adapt better than the Hessian predicts.
    for groups, terms_kept, savings in (
        (top_degrees, fewer, top_savings),
        (whole_nodes, no_amplitude, 2 * node_savings[1:]),
    ):
        ratios = groups.quadratic_forms(covariance, theta) / savings
        for group in np.flatnonzero(ratios < 1).tolist():
            node, role = groups.nodes[group], groups.roles[group]
            indices = groups.columns_of(group)
            found.append((ratios[group], node, role, terms_kept[node, role], indices))
    return sorted(found, key=lambda candidate: candidate[0])
