"""What small steps downhill cannot do to an edge: blur it, and settle it between the rows.

A sharp edge has no slope to follow, except at the few rows that lie on it.
"""

import numpy as np

from wmelm_core.learners.wavelets.formula import AMPLITUDE, EDGE, SHARPNESS, TURN
from wmelm_core.learners.wavelets.network import WaveletNetwork
from wmelm_core.learners.wavelets.tiles import Tiles
from wmelm_core.stored import Floats

BLUR = 1.5  # in spacings between rows: enough for the rows on both sides to pull
NEAREST = 60  # rows among which a jump's place is sought
DOUBT = 6.0  # a slope must fit this much better than a jump, to be believed


def _profile(part: WaveletNetwork, x: Floats) -> tuple[Floats, Floats]:
    """For nodes that share an edge: q at `x`, and half of the jump that they make there."""
    probe, ungated = part[[0]], part.copy()
    probe.frames[0, 0], probe.weights[0] = probe.frames[0, 1], 1
    for array in (probe.coefs, probe.terms):
        array[0, AMPLITUDE] = array[0, EDGE]
        array[0, AMPLITUDE + 1 :] = 0
    ungated.weights[:] *= np.sin(part.coefs[:, TURN, 0])
    ungated.terms[:, TURN] = 0
    return probe.at(x), ungated.at(x)


def blur(part: WaveletNetwork, tiles: Tiles) -> None:
    """Widen, in place, the edge of these nodes until it spans `BLUR` spacings."""
    q, half = _profile(part, tiles.points)
    mass = half**2 + 1e-300
    order = np.argsort(np.abs(q))
    share = BLUR * (mass.sum() / mass.max()) ** (-1 / part.d)
    last = np.searchsorted(mass[order].cumsum()[:-1], share * mass.sum())
    sharpness = part.coefs[:, SHARPNESS, 0]
    sharpness[:] = np.minimum(sharpness, -np.log(abs(q[order[last]]) + 1e-12))


def edge_sensitivity(network: WaveletNetwork, x: Floats) -> Floats:
    """For each row, about how steep the steepest edge is there, with tails that fall slowly."""
    stakes = np.zeros(len(x))
    for nodes in network.edge_groups():
        q, half = _profile(network[nodes], x)
        sharpness = np.exp(min(network.coefs[nodes[0], SHARPNESS, 0], 30))
        stakes = np.maximum(stakes, sharpness * np.abs(half) / (1 + (sharpness * q) ** 2))
    return stakes


def settled(network: WaveletNetwork, left: Tiles) -> WaveletNetwork:
    """With each edge that may as well be a jump replaced by the jump's posterior mean.

    The chance that the jump lies in a gap between rows is the gap's length times the likelihood.
    Its mean is a ramp, matched by a tanh of the same centre and variance. `left` is the residual.
    """
    network, white = network.copy(), left.white.ravel()
    for nodes in network.edge_groups():
        q, half = _profile(network[nodes], left.points)
        half *= left.root_w.ravel()
        sharpness = np.exp(min(network.coefs[nodes[0], SHARPNESS, 0], 30))
        bare = white + half * np.tanh(sharpness * q)
        near = np.argpartition(np.abs(q), NEAREST)[:NEAREST]
        near = near[np.argsort(q[near])]
        side = np.sign(q)
        side[near] = 1
        loss = ((bare - half * side) ** 2).sum() + 4 * np.cumsum((bare * half)[near][:-1])
        if loss.min() > white @ white + DOUBT:
            continue
        gaps, middles = np.diff(q[near]), (q[near][1:] + q[near][:-1]) / 2
        odds = gaps * np.exp((loss.min() - loss) / 2) + 1e-300
        centre = np.average(middles, weights=odds)
        variance = np.average((middles - centre) ** 2 + gaps**2 / 12, weights=odds) + 1e-26
        variance *= network.terms[nodes[0], EDGE] - 1  # its tilt and bend are as much in doubt
        sharpness = np.pi / (12 * variance) ** 0.5
        network.coefs[nodes, EDGE, 0] -= centre
        network.coefs[nodes, SHARPNESS, 0] = np.log(sharpness)
        white = bare - half * np.tanh(sharpness * (q - centre))
    return network
