"""A B-spline lattice whose weights are in order along each constrained input.

The derivative of a spline is a spline of the differences of its weights, so ordered weights make it
monotone everywhere. The weights that interpolate the teacher are put in order by isotonic
regression, in which each counts as much as the rows that it reaches.
"""

from collections.abc import Sequence

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.layers.warp import Warp
from wmelm_core.learners.splines.layer import SplineLattice, lattice_values, transposed_product
from wmelm_core.numerics.compiled import in_blocks, kernel
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats, Ints

MAX_INPUTS = 3
SIDES = (1024, 128, 32)  # cells along each numeric input, by how many of those there are
EMPTY_WEIGHT = 0.05  # of the mean, for a weight that reaches no row
SWEEPS = 60  # of Dykstra's alternating projections, when several inputs are constrained


def fit(
    teacher: Sequence[Layer], rows: Rows, warp: Warp, numeric: np.ndarray, directions: Ints
) -> SplineLattice:
    """The lattice on the warped inputs."""
    sides = np.where(numeric, SIDES[numeric.sum() - 1], 1)
    knots = [((np.arange(side + 2) - 0.5) / side).clip(0, 1) for side in sides]
    axes = [_unwarped(warp, axis, along) for axis, along in enumerate(knots)]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(sides))
    values = in_blocks(lambda block: base.values(teacher, grid[block]), len(grid), 4096)
    weights: Floats = np.concatenate(values).reshape(sides + 2)
    for axis, along in enumerate(knots):
        basis = [lattice_values(along[:, None].copy(), unit) for unit in np.eye(len(along))]
        lines = np.moveaxis(weights, axis, 0)
        solved = np.linalg.solve(np.transpose(basis), lines.reshape(len(along), -1)).astype(float)
        weights = np.moveaxis(solved.reshape(lines.shape), 0, axis)
    counts = transposed_product(warp(rows.x), rows.w, weights.shape)
    return SplineLattice(ordered(weights, counts / counts.mean() + EMPTY_WEIGHT, directions), 1.0)


def _unwarped(warp: Warp, axis: int, u: Floats) -> Floats:
    """The values of one input that the warp takes to `u`, by bisection."""
    x = np.zeros((len(u), len(warp.knots)))
    for step in 0.5 ** np.arange(1, 50):
        x += step * (warp(x + step)[:, axis] < u)[:, None]
    return x[:, axis]


def ordered(values: Floats, w: Floats, directions: Ints) -> Floats:
    """The array in order along each axis that has a direction, nearest by weighted squares."""
    axes, backwards = np.flatnonzero(directions), tuple(np.flatnonzero(directions < 0).tolist())
    values, w = np.flip(values, backwards), np.flip(w, backwards)
    corrections = np.zeros((len(axes), *values.shape))
    for _ in range(SWEEPS if len(axes) > 1 else 1):
        for axis, correction in zip(axes, corrections, strict=True):
            start = values + correction
            lines, counts = (np.moveaxis(each, axis, -1).copy() for each in (start, w))
            _pool_violators(lines.reshape(-1, w.shape[axis]), counts.reshape(-1, w.shape[axis]))
            values = np.moveaxis(lines, -1, axis)
            correction[...] = start - values
    # The projections only converge. The mean of the upper and the lower envelope is exact.
    upper, lower = values, np.flip(values)
    for axis in axes:
        upper, lower = np.maximum.accumulate(upper, axis), np.minimum.accumulate(lower, axis)
    return np.flip((upper + np.flip(lower)) / 2, backwards).copy()


@kernel
def _pool_violators(lines: Floats, w: Floats) -> None:
    """Isotonic regression of each line, in place."""
    size = lines.shape[1]
    means, totals, starts = np.empty(size), np.empty(size), np.empty(size, np.int64)
    for line in range(len(lines)):
        top = -1
        for i in range(size):
            top += 1
            means[top], totals[top], starts[top] = lines[line, i], w[line, i], i
            while top and means[top - 1] > means[top]:
                top -= 1
                totals[top] += totals[top + 1]
                means[top] += (means[top + 1] - means[top]) * totals[top + 1] / totals[top]
        for i in range(size - 1, -1, -1):
            top -= i < starts[top]
            lines[line, i] = means[top]
