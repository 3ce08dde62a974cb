"""How near the rows lie to an edge, and how it is blurred.

The error has almost no gradient by the position of a sharp edge, since few rows lie on it.
"""

import numpy as np

from wmelm_core.learners.wavelets.formula import AMPLITUDE, EDGE, SHARPNESS, TURN
from wmelm_core.learners.wavelets.network import WaveletNetwork
from wmelm_core.learners.wavelets.tiles import Tiles
from wmelm_core.stored import Floats

BLUR = 1.5  # in spacings between rows: enough for rows on both sides to give a gradient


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
