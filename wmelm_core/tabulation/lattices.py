"""Layers as B-spline lattices, which pass through their values at the middle of each cell."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy.ndimage import spline_filter

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.learners.gaussian_process.multiscale.layer import MultiscaleProcess
from wmelm_core.learners.splines.layer import SplineLattice, add_lattices, doubled, lattice_values
from wmelm_core.numerics.compiled import kernel
from wmelm_core.numerics.elementary import exp
from wmelm_core.stored import Floats, Ints

FIRST_NODES, MAX_NODES, MAX_FUNCTION_NODES = 2**10, 2**21, 2**16
MARGIN = 4  # cells beyond the box, so that the spline is as accurate at its edges
CELLS_PER_WIDTH = 4, 4, 2.5  # of a level's Gaussian, at least, for one, two and three inputs
FAINT = 0.01  # a Gaussian is cut off at this share of the least allowed error
CHECKED, WORST = 4000, 5  # a function's lattice may miss by this many errors at so many points
MENDABLE = 3  # times that, for the largest lattice to be tried; an edge misses by more

# Gives the weights of a lattice of about so many nodes, or None if that is too many.
Maker = Callable[[int], Floats | None]


def closest(
    layer: Layer, make: Maker, probes: Floats, errors: Floats, nodes: int = FIRST_NODES
) -> Layer:
    """The smallest lattice within the `errors` at the probes, in root mean square; else `layer`."""
    wanted = base.values([layer], probes)[:, 0]
    while nodes <= MAX_NODES and (weights := make(nodes)) is not None:
        excess = np.mean(((lattice_values(probes, weights) - wanted) / errors) ** 2) ** 0.5
        if excess <= 1:
            return SplineLattice(weights, 1.0)
        # At best the error falls with the cube of the cells' width.
        nodes *= 2 ** int(np.ceil(np.log2(excess) * probes.shape[1] / 3))
    return layer


def can_add(first: Floats, second: Floats) -> bool:
    return bool(np.maximum(first.shape, second.shape).prod() <= 1.1 * MAX_NODES)


def in_place_of(layer: Layer, probes: Floats, errors: Floats) -> Layer:
    """A lattice for any layer, if it is also close at many more points, and so has no edges."""
    n_inputs = probes.shape[1]
    points = np.random.default_rng(0).random((CHECKED, n_inputs))
    if (places := layer.places()) is not None:
        points = np.vstack([points, places[0]])
    wanted, make = base.values([layer], points), partial(_of_function, layer, n_inputs)
    for least in (FIRST_NODES, MAX_FUNCTION_NODES):
        found = closest(layer, make, probes, errors, least)
        worst = abs(base.values([found], points) - wanted).max() / (WORST * np.median(errors))
        if not 1 < worst < MENDABLE:
            break
    return found if worst <= 1 else layer


def _of_function(layer: Layer, n_inputs: int, nodes: int) -> Floats | None:
    """The layer has no values beyond the box, so the margin is filled by reflection."""
    if nodes > MAX_FUNCTION_NODES:
        return None
    sides = doubled(np.ones(n_inputs), nodes)
    middles = (np.indices(tuple(sides)).reshape(n_inputs, -1).T + 0.5) / sides
    values = base.values([layer], np.ascontiguousarray(middles)).reshape(sides)
    return _weights(np.pad(values, MARGIN, "reflect", reflect_type="odd"))


def of_process(process: MultiscaleProcess, errors: Floats) -> Maker:
    """Each level is summed on a lattice of its own, on which a centre reaches only a few cells.

    So the time grows with the centres, and not with the centres times the cells.
    """
    d, scales = len(process.metric), np.linalg.norm(process.metric, axis=1)
    form, centres = np.eye(3), np.pad(process.centres, ((0, 0), (3 - d, 0)))
    form[-d:, -d:] = process.metric @ process.metric.T
    widths = np.sqrt(np.diag(np.linalg.inv(form)))

    @cache
    def level(index: int, sides: tuple[int, ...]) -> Floats:
        values = np.zeros((1,) * (3 - d) + tuple(side + 2 * MARGIN for side in sides))
        weights = process.variances[index] * process.weights
        reach = widths * np.sqrt(np.log(np.e + abs(weights).max() / (FAINT * errors.min())))
        _add_gaussians(centres, weights, form * 4.0**index, reach / 2**index, values)
        return _weights(values.reshape(values.shape[-d:]))

    def make(nodes: int) -> Floats:
        most, total = doubled(scales, nodes), np.zeros([3] * d)
        for index in range(len(process.variances)):
            # The coarse levels are the tallest, so they get some of the finest one's cells.
            needed = np.maximum(CELLS_PER_WIDTH[d - 1] * 2.0**index * scales, most**0.5 * 2)
            sides: Ints = np.minimum(2 ** np.ceil(np.log2(needed)).astype(np.int64), most)
            total = add_lattices(total, level(index, tuple(sides.tolist())))
        return total

    return make


def n_levels_held(process: MultiscaleProcess) -> int:
    """How many of the coarsest levels the largest lattice has enough cells for."""
    scales = np.linalg.norm(process.metric, axis=1)
    finest = (doubled(scales, MAX_NODES) / (CELLS_PER_WIDTH[len(scales) - 1] * scales)).min()
    return int(np.log2(2 * finest))


def _weights(values: Floats) -> Floats:
    """From the values at the middles of the cells, margin included."""
    inner = (slice(MARGIN - 1, 1 - MARGIN),) * values.ndim
    return np.ascontiguousarray(spline_filter(values, 2, mode="mirror")[inner])


@kernel
def _add_gaussians(
    centres: Floats, weights: Floats, form: Floats, reach: Floats, out: Floats
) -> None:
    """Add Σ weight·exp(−δᵀ·form·δ) at each cell of `out`, δ being its offset from the centre."""
    first, last, start, step = np.zeros(3, np.int64), np.ones(3, np.int64), np.zeros(3), np.zeros(3)
    for centre in range(len(weights)):
        for axis in range(3):
            size = out.shape[axis]
            if size > 1:
                side, at = size - 2 * MARGIN, centres[centre, axis]
                first[axis] = max(np.ceil((at - reach[axis]) * side + MARGIN - 0.5), 0)
                last[axis] = min(np.floor((at + reach[axis]) * side + MARGIN + 0.5), size)
                step[axis], start[axis] = 1 / side, (0.5 - MARGIN) / side - at
        for i in range(first[0], last[0]):
            for j in range(first[1], last[1]):
                a, b = start[0] + i * step[0], start[1] + j * step[1]
                level = form[0, 0] * a * a + 2 * form[0, 1] * a * b + form[1, 1] * b * b
                slope, bend = 2 * (form[0, 2] * a + form[1, 2] * b), form[2, 2]
                line = out[i, j][first[2] : last[2]]
                begin, pitch = start[2] + first[2] * step[2], step[2]
                for k in range(len(line)):
                    c = begin + k * pitch
                    line[k] += weights[centre] * exp(-min(level + c * (slope + bend * c), 100.0))
