"""The error between the lines of a full grid, which no held-out row shows.

A held-out row has neighbours along its own lines, so on noise-free data it is predicted far better
than a point within a cell. There the error is taken to be the network's distance from a spline
through its own values on the grid.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.interpolate import NdBSpline, make_interp_spline

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats

MAX_INPUTS = 6  # a spline's cost grows as 4ᵈ
MAX_POINTS = 100_000  # a finer grid leaves little between its lines
DEGREE = 3
MAX_UNEVEN = 10  # the longest step over the shortest; past this, the spline itself swings


def between_lines(
    layers: Sequence[Layer], x: Floats, held: Floats, rng: np.random.Generator
) -> Floats | float:
    """That error at a random point near each of the `held` rows; 0 unless `x` fills a grid."""
    if not 1 < x.shape[1] <= MAX_INPUTS or len(x) > MAX_POINTS:
        return 0.0
    if math.prod(len(np.unique(column)) for column in subsample(x, 200).T) > len(x):
        return 0.0
    lines = [np.unique(column) for column in x.T]
    if math.prod(map(len, lines)) > len(x) or min(map(len, lines)) < 2:
        return 0.0
    points = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)
    weights = base.values(layers, points.reshape(-1, len(lines))).reshape(points.shape[:-1])
    knots, degrees, probes = [], [], held.copy()
    for axis, line in enumerate(lines):
        spline = make_interp_spline(line, weights, min(DEGREE, len(line) - 1), axis=axis)
        weights = np.moveaxis(spline.c, 0, axis)
        knots.append(spline.t)
        degrees.append(spline.k)
        # Fewer values are settings or categories, with nothing between them.
        if len(line) > DEGREE and np.ptp(np.log(np.diff(line))) < np.log(MAX_UNEVEN):
            place = np.searchsorted(line, held[:, axis]) + rng.uniform(-0.5, 0.5, len(held))
            probes[:, axis] = np.interp(place, np.arange(len(line)), line)
    return base.values(layers, probes)[:, 0] - NdBSpline(tuple(knots), weights, degrees)(probes)
