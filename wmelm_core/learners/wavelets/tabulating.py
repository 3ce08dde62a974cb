"""Convert smooth nodes to a B-spline lattice, so that they all cost one look-up to predict."""

import numpy as np
from scipy.ndimage import correlate1d

from wmelm_core.layers.base import Layer
from wmelm_core.learners.wavelets.network import WaveletNetwork
from wmelm_core.stored import Floats

MOST_SHARP = 4  # nodes that may stay out of the lattice; each slows prediction
TABLE_SIDES = (4096, 128, 32)  # the lattice's side, for one, two and three inputs
TOLERANCE = 1e-3  # the error allowed for one node, as a share of the noise


def tabulated(network: WaveletNetwork, x: Floats, noise: float) -> tuple[Floats, list[Layer]]:
    """The lattice weights of the smooth nodes, and a layer of the others.

    With f sampled at the B-splines' centres, weights of (−f₋ + 10f − f₊)/8 reproduce a quadratic.
    Their error is about a hundredth of f's third difference.
    """
    d, side = network.d, TABLE_SIDES[network.d - 1]
    hidden = network.layer().hidden
    stencil = list(zip((-1.5, -0.5, 0.5, 1.5), (-1, 3, -3, 1), strict=True))
    third_differences = np.array(
        [sum(c * hidden(x + at * axis / side) for at, c in stencil) for axis in np.eye(d)]
    )
    errors = (
        np.abs(network.weights) * np.sqrt(np.mean(np.square(third_differences), axis=(0, 1))) / 100
    )
    smooth = errors <= max(TOLERANCE * noise, 1e-7, *np.sort(errors)[:-MOST_SHARP])

    table = np.zeros([side + 4] * d)
    if smooth.any():
        centres = (np.indices(table.shape).reshape(d, -1).T - 1.5) / side
        table = network[smooth].at(centres).reshape(table.shape)
    for axis in range(d):
        table = correlate1d(table, np.array([-1, 10, -1]) / 8, axis)
    sharp: list[Layer] = [] if smooth.all() else [network[~smooth].layer(noise=noise)]
    return table[(slice(1, -1),) * d], sharp
