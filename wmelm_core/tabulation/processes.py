"""A multiscale Gaussian process as a lattice, and any levels that are too fine for one.

Each level is summed on a grid of its own, on which a centre reaches only a few points. So the time
grows with the centres, and not with the centres times the cells.
"""

from functools import cache

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.learners.gaussian_process.multiscale.layer import MultiscaleProcess
from wmelm_core.numerics.compiled import kernel
from wmelm_core.numerics.elementary import exp
from wmelm_core.stored import Floats, Ints
from wmelm_core.tabulation import grids
from wmelm_core.tabulation.nearby import NearbyProcess
from wmelm_core.tabulation.tolerance import Tolerance

# With c cells to a level's width, the spline and the interpolation miss by about these shares of
# its height over c³ and over c⁸. Below the least c, they miss by far more.
SPLINE_ERROR, INTERPOLATION_ERROR = 0.05, 6.0
LEAST_CELLS, LEAST_SAMPLES = 0.8, 1.5
# A larger lattice is slow to make, and is made only if a row would have too many nearby centres.
QUICK_NODES, MAX_NEAR = 2**19, 100
LAST_EXCESS = 2  # times the tolerance, once the lattice can grow no further; that costs 0.5%
FAINT = 0.01  # a Gaussian is cut off at this share of the least allowed error


def in_place_of(process: MultiscaleProcess, tolerance: Tolerance) -> list[Layer]:
    """A lattice for the coarse levels, a sum over nearby centres for the fine ones, or both.

    The finest levels are left out, as far as the tolerance allows.
    """
    levels = [process.levels(index, index + 1) for index in range(len(process.variances))]
    values = np.array([base.values([level], tolerance.probes)[:, 0] for level in levels])
    scales = np.linalg.norm(process.metric, axis=1) * 2.0 ** np.arange(len(levels))[:, None]
    if _sides(values, scales, tolerance.strict)[-1].prod() <= grids.CHEAP_NODES:
        tolerance = tolerance.strict
    sides = _sides(values, scales, tolerance)
    needed, held = len(sides), int(np.sum(sides.prod(axis=1) <= QUICK_NODES))
    possible = np.sum(sides.prod(axis=1) <= grids.MAX_NODES)

    @cache
    def rest(first: int) -> NearbyProcess:
        return NearbyProcess.of(process.levels(first, needed), tolerance)

    while held < possible and rest(held).n_near(tolerance.probes) > MAX_NEAR:
        held += 1
    if not held:
        return [rest(0)]
    for count in range(held, max(held - 3, 0), -1):
        if table := _lattice(levels[:count], values[:count], sides[count - 1], tolerance):
            return [table] if count == needed else [table, rest(count)]
    return [process.levels(0, needed)]


def _lattice(
    levels: list[MultiscaleProcess], values: Floats, sides: Ints, tolerance: Tolerance
) -> Layer | None:
    """With at least these sides. `values` are each level's at the probes."""
    heights = np.array([tolerance.excess(level) for level in values])
    scales = np.array([np.linalg.norm(level.metric, axis=1) for level in levels])
    cells = np.maximum((INTERPOLATION_ERROR * heights) ** (1 / 8), LEAST_SAMPLES)
    samples = np.ceil(np.maximum.accumulate(cells[:, None] * scales) + grids.STENCIL)
    sides, faint = grids.at_least_small(sides), FAINT * tolerance.errors.min()
    while True:
        total = np.zeros([3] * len(sides))
        for level, own in zip(levels, samples.clip(max=sides).astype(np.int64), strict=True):
            total = grids.refined(total, own) + _sampled(level, own, faint)
        table = grids.lattice(grids.refined(total, sides))
        excess = tolerance.excess(base.values([table], tolerance.probes)[:, 0] - values.sum(axis=0))
        sides, samples = 2 * sides, 1.5 * samples
        if excess <= 1 or sides.prod() > grids.MAX_NODES:
            return table if excess <= LAST_EXCESS else None


def _sides(values: Floats, scales: Floats, tolerance: Tolerance) -> Ints:
    """For each level that cannot be left out, the sides of a lattice that holds it and all before.

    `values` are each level's at the probes, and `scales` its inverse widths.
    """
    needed = len(values)
    while needed > 1 and tolerance.excess(values[needed - 1 :].sum(axis=0)) <= 1:
        needed -= 1
    heights = np.array([tolerance.excess(level) for level in values[:needed]])
    cells = np.maximum((SPLINE_ERROR * heights) ** (1 / 3), LEAST_CELLS)
    return grids.powers_of_two(np.maximum.accumulate(cells[:, None] * scales[:needed]))


def _sampled(level: MultiscaleProcess, sides: Ints, faint: float) -> Floats:
    """One level's values on a grid. The compiled loop always takes three inputs."""
    d, weights = len(sides), level.variances[0] * level.weights
    form, centres = np.eye(3), np.pad(level.centres, ((0, 0), (3 - d, 0)))
    form[-d:, -d:] = level.metric @ level.metric.T
    axes = (np.zeros(1),) * (3 - d) + tuple(map(grids.points, sides))
    reach = np.outer(np.log(np.e + abs(weights) / faint), np.diag(np.linalg.inv(form))) ** 0.5
    ends = zip(axes, (centres - reach).T, (centres + reach).T, strict=True)
    spans = np.array([np.searchsorted(axis, [low, high]) for axis, low, high in ends])
    out = np.zeros(tuple(map(len, axes)))
    _add_gaussians(centres, weights, form, *axes, spans, out)
    return out.reshape(sides + 2)


@kernel
def _add_gaussians(
    centres: Floats, weights: Floats, form: Floats, first: Floats, second: Floats, third: Floats,
    spans: Ints, out: Floats,
) -> None:  # fmt: skip
    """Add weight·exp(−δᵀ·form·δ) at the points in each centre's `spans`, δ being their offset."""
    for centre in range(len(weights)):
        start, stop = spans[2, 0, centre], spans[2, 1, centre]
        along, at, weight = third[start:stop], centres[centre, 2], weights[centre]
        for i in range(spans[0, 0, centre], spans[0, 1, centre]):
            for j in range(spans[1, 0, centre], spans[1, 1, centre]):
                a, b = first[i] - centres[centre, 0], second[j] - centres[centre, 1]
                level = form[0, 0] * a * a + 2 * form[0, 1] * a * b + form[1, 1] * b * b
                slope, bend = 2 * (form[0, 2] * a + form[1, 2] * b), form[2, 2]
                line = out[i, j][start:stop]
                for k in range(len(line)):
                    c = along[k] - at
                    line[k] += weight * exp(-min(level + c * (slope + bend * c), 100.0))
