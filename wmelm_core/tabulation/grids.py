"""From a function's values on a grid to a B-spline lattice.

A grid has a point in the middle of each cell and at both ends of each input. A lattice is quick
because it is only quadratic, so it needs many cells. Far fewer values are enough to fill them, by
interpolation of a high degree.
"""

import numpy as np
from scipy.linalg import solve_banded
from scipy.sparse import csr_array

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.learners.splines.layer import SplineLattice
from wmelm_core.stored import Floats, Ints

MAX_NODES = 2**21  # 16 MB of weights
SMALL_NODES, CHEAP_NODES = 2**15, 2**17  # up to these sizes, a lattice is finer than it need be
STENCIL = 8  # points that each interpolating polynomial passes through


def points(side: int) -> Floats:
    """Along an input that has this many cells."""
    return np.r_[0, (np.arange(side) + 0.5) / side, 1]


def powers_of_two(sides: Floats) -> Ints:
    """The least sides of a lattice that has at least these."""
    return 2 ** np.ceil(np.log2(np.clip(sides, 1, 2**20))).astype(np.int64)


def at_least_small(sides: Ints) -> Ints:
    """A lattice of a few cells is no quicker, and its slopes are far from the gradient."""
    while (2 * sides).prod() <= SMALL_NODES:
        sides = 2 * sides
    return sides


def sampled(layer: Layer, sides: Ints) -> Floats:
    """The layer's values on a grid of these sides."""
    grid = np.stack(np.meshgrid(*map(points, sides), indexing="ij"), axis=-1)
    return base.values([layer], grid.reshape(-1, len(sides))).reshape(sides + 2)


def refined(values: Floats, sides: Ints) -> Floats:
    """The values on a grid of these sides."""
    for side in sides:
        size, rest = len(values), values.shape[1:]
        if size != side + 2:
            values = _lagrange(points(size - 2), points(side)) @ values.reshape(size, -1)
        values = np.moveaxis(values.reshape(side + 2, *rest), 0, -1)
    return values


def _lagrange(known: Floats, wanted: Floats) -> csr_array:
    """The matrix that interpolates from values at the `known` points."""
    count = min(STENCIL, len(known))
    first = (np.searchsorted(known, wanted) - count // 2).clip(0, len(known) - count)
    columns = first[:, None] + np.arange(count)
    near, shares = known[columns], np.ones(columns.shape)
    for shift in range(1, count):
        other = np.roll(near, shift, axis=1)
        shares *= (wanted[:, None] - other) / (near - other)
    starts = np.arange(len(wanted) + 1) * count
    return csr_array((shares.ravel(), columns.ravel(), starts), (len(wanted), len(known)))


def lattice(values: Floats) -> SplineLattice:
    """The lattice through the values. Its B-splines are ⅛, ¾, ⅛ in a cell and ½, ½ at an end."""
    for size in values.shape:
        bands = np.repeat([[1 / 8], [3 / 4], [1 / 8]], size, axis=1)
        bands[0, 1] = bands[1, 0] = bands[1, -1] = bands[2, -2] = 1 / 2
        solved = solve_banded((1, 1), bands, values.reshape(size, -1), check_finite=False)
        values = np.moveaxis(solved.reshape(values.shape), 0, -1)
    return SplineLattice(np.ascontiguousarray(values), 1.0)
