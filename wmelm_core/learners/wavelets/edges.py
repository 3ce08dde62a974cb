"""The edge of one node: how near the rows lie to it, and how it is blurred.

The error has almost no gradient by the position of a sharp edge, since few rows lie on it.
"""

import numpy as np

from wmelm_core.learners.wavelets.formula import AMPLITUDE, EDGE, SHARPNESS, TURN
from wmelm_core.learners.wavelets.network import WaveletNetwork
from wmelm_core.learners.wavelets.tiles import Tiles
from wmelm_core.stored import Floats

BLUR = 1.5  # in spacings between rows: enough for rows on both sides to give a gradient


def _profile(node: WaveletNetwork, x: Floats) -> tuple[Floats, Floats]:
    """q at `x`, and half of the jump that the node makes there."""
    edge_only, ungated = node.copy(), node.copy()
    edge_only.frames[0, 0], edge_only.weights[0] = edge_only.frames[0, 1], 1
    for array in (edge_only.coefs, edge_only.terms):
        array[0, AMPLITUDE] = array[0, EDGE]
        array[0, AMPLITUDE + 1 :] = 0
    ungated.weights[0] *= np.sin(node.coefs[0, TURN, 0])
    ungated.terms[0, TURN] = 0
    return edge_only.at(x), ungated.at(x)


def blur(node: WaveletNetwork, tiles: Tiles) -> None:
    """Widen, in place, the node's edge until it spans `BLUR` spacings."""
    q, half_jump = _profile(node, tiles.points)
    mass = half_jump**2 + 1e-300
    order = np.argsort(np.abs(q))
    share = BLUR * (mass.sum() / mass.max()) ** (-1 / node.d)
    last = np.searchsorted(mass[order].cumsum()[:-1], share * mass.sum())
    node.coefs[0, SHARPNESS, 0] = min(
        node.coefs[0, SHARPNESS, 0], -np.log(abs(q[order[last]]) + 1e-12)
    )


def edge_sensitivity(network: WaveletNetwork, x: Floats) -> Floats:
    """Roughly the largest slope of any edge at each row, with heavy tails to rank near rows."""
    sensitivity = np.zeros(len(x))
    for node in network.edges:
        q, half_jump = _profile(network[[node]], x)
        sharpness = np.exp(min(network.coefs[node, SHARPNESS, 0], 30))
        sensitivity = np.maximum(
            sensitivity, sharpness * np.abs(half_jump) / (1 + (sharpness * q) ** 2)
        )
    return sensitivity
