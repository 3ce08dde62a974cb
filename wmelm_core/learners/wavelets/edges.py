"""Two changes to an edge that gradient steps cannot make: blurring it, and placing a jump.

The error has almost no gradient by the position of a sharp edge, since few rows lie on it.
"""

import numpy as np

from wmelm_core.learners.wavelets.formula import AMPLITUDE, EDGE, SHARPNESS, TURN
from wmelm_core.learners.wavelets.network import WaveletNetwork
from wmelm_core.learners.wavelets.tiles import Tiles
from wmelm_core.stored import Floats

BLUR = 1.5  # in spacings between rows: enough for rows on both sides to give a gradient
NEAREST = 60  # rows among which a jump's position is sought
JUMP_MARGIN = 6.0  # an edge is taken for a jump unless it fits this much better than one


def _profile(subset: WaveletNetwork, x: Floats) -> tuple[Floats, Floats]:
    """For nodes that share an edge: q at `x`, and half of the jump that they make there."""
    edge_only, ungated = subset[[0]], subset.copy()
    edge_only.frames[0, 0], edge_only.weights[0] = edge_only.frames[0, 1], 1
    for array in (edge_only.coefs, edge_only.terms):
        array[0, AMPLITUDE] = array[0, EDGE]
        array[0, AMPLITUDE + 1 :] = 0
    ungated.weights[:] *= np.sin(subset.coefs[:, TURN, 0])
    ungated.terms[:, TURN] = 0
    return edge_only.at(x), ungated.at(x)


def blur(subset: WaveletNetwork, tiles: Tiles) -> None:
    """Widen, in place, the edge of these nodes until it spans `BLUR` spacings."""
    q, half_jump = _profile(subset, tiles.points)
    mass = half_jump**2 + 1e-300
    order = np.argsort(np.abs(q))
    share = BLUR * (mass.sum() / mass.max()) ** (-1 / subset.d)
    last = np.searchsorted(mass[order].cumsum()[:-1], share * mass.sum())
    sharpness = subset.coefs[:, SHARPNESS, 0]
    sharpness[:] = np.minimum(sharpness, -np.log(abs(q[order[last]]) + 1e-12))


def edge_sensitivity(network: WaveletNetwork, x: Floats) -> Floats:
    """Roughly the largest slope of any edge at each row, with heavy tails to rank near rows."""
    sensitivity = np.zeros(len(x))
    for nodes in network.edge_groups():
        q, half_jump = _profile(network[nodes], x)
        sharpness = np.exp(min(network.coefs[nodes[0], SHARPNESS, 0], 30))
        sensitivity = np.maximum(
            sensitivity, sharpness * np.abs(half_jump) / (1 + (sharpness * q) ** 2)
        )
    return sensitivity


def settled(network: WaveletNetwork, residual: Tiles) -> WaveletNetwork:
    """Replace each edge that fits no better than a jump with the jump's posterior mean.

    The probability that the jump lies in a gap between rows is proportional to the gap's length
    times the likelihood. The mean is a ramp, approximated by a tanh of the same centre and
    variance.
    """
    network, whitened = network.copy(), residual.whitened.ravel()
    for nodes in network.edge_groups():
        q, half_jump = _profile(network[nodes], residual.points)
        half_jump *= residual.root_w.ravel()
        sharpness = np.exp(min(network.coefs[nodes[0], SHARPNESS, 0], 30))
        without_edge = whitened + half_jump * np.tanh(sharpness * q)
        near = np.argpartition(np.abs(q), NEAREST)[:NEAREST]
        near = near[np.argsort(q[near])]
        side = np.sign(q)
        side[near] = 1
        # The squared error with the jump in each gap between the nearest rows.
        loss = ((without_edge - half_jump * side) ** 2).sum() + 4 * np.cumsum(
            (without_edge * half_jump)[near][:-1]
        )
        if loss.min() > whitened @ whitened + JUMP_MARGIN:
            continue
        gaps, middles = np.diff(q[near]), (q[near][1:] + q[near][:-1]) / 2
        odds = gaps * np.exp((loss.min() - loss) / 2) + 1e-300
        centre = np.average(middles, weights=odds)
        variance = np.average((middles - centre) ** 2 + gaps**2 / 12, weights=odds) + 1e-26
        # The edge's tilt and curvature are equally uncertain.
        variance *= network.terms[nodes[0], EDGE] - 1
        sharpness = np.pi / (12 * variance) ** 0.5
        network.coefs[nodes, EDGE, 0] -= centre
        network.coefs[nodes, SHARPNESS, 0] = np.log(sharpness)
        whitened = without_edge - half_jump * np.tanh(sharpness * (q - centre))
    return network
