"""Which layers are replaced by tables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.layers.warp import Warped
from wmelm_core.learners.gaussian_process.multiscale.layer import MultiscaleProcess
from wmelm_core.learners.splines.layer import SplineLattice, add_lattices
from wmelm_core.tabulation import curves, functions, processes
from wmelm_core.tabulation.tolerance import Tolerance

# Roughly the nanoseconds that a node of each stored kind takes for a row.
NANOSECONDS = {"atoms": 5, "bayesian_process": 30, "kriging": 4, "steps": 0.05}
WORTHWHILE = 12  # nanoseconds; a lattice takes about this long
STEP = 1e-9  # over which a layer is straight but for rounding
# Two lattices are added up unless the sum is both large and this many times the size of both.
SMALL_SUM, MAX_GROWTH = 2**17, 1.5


def tabulated(layers: Sequence[Layer], tolerance: Tolerance) -> tuple[Layer, ...]:
    """Layers that are quicker than these, and within the tolerance of them."""
    tolerance = replace(tolerance, errors=np.hypot(tolerance.errors, _rounding(layers, tolerance)))
    quicker = _with_lattices(layers, tolerance)
    slow = [layer for layer in quicker if layer.n_nodes]
    if tolerance.probes.shape[1] > 1 or all(layer.kind == SplineLattice.kind for layer in slow):
        return quicker
    return (curves.piecewise(quicker, tolerance.probes[:, 0], tolerance.strict.errors),)


def _rounding(layers: Sequence[Layer], tolerance: Tolerance) -> float:
    """The layers' rounding errors, which no table can follow. An interpolant has large ones."""
    x = tolerance.probes[:50].clip(STEP, 1 - STEP)
    below, at, above = (base.values(layers, x + step) for step in (-STEP, 0, STEP))
    return 4 * float(np.median(abs(below - 2 * at + above)))


def _with_lattices(layers: Sequence[Layer], tolerance: Tolerance) -> tuple[Layer, ...]:
    """Each slow layer becomes a lattice if one is close enough. The lattices are then summed."""
    found = [each for layer in _merged_warps(layers) for each in _in_place_of(layer, tolerance)]
    tables = [layer for layer in found if isinstance(layer, SplineLattice)]
    while len(tables) > 1 and _can_add(*tables[-2:]):
        tables[-2:] = [replace(tables[-1], weights=add_lattices(*(t.weights for t in tables[-2:])))]
    return (*(layer for layer in found if not isinstance(layer, SplineLattice)), *tables)


def _in_place_of(layer: Layer, tolerance: Tolerance) -> list[Layer]:
    if isinstance(layer, Warped):
        warped = replace(tolerance, probes=layer.warp(tolerance.probes))
        return [replace(layer, layers=_with_lattices(layer.layers, warped))]
    if isinstance(layer, MultiscaleProcess):
        return processes.in_place_of(layer, tolerance)
    nanoseconds = layer.n_nodes * NANOSECONDS.get(layer.kind, 0)
    if nanoseconds > WORTHWHILE and (tolerance.probes.shape[1] > 1 or layer.kind == "kriging"):
        return [functions.in_place_of(layer, tolerance, nanoseconds)]
    return [layer]


def _can_add(first: SplineLattice, second: SplineLattice) -> bool:
    size = np.maximum(first.weights.shape, second.weights.shape).prod()
    return bool(size <= max(SMALL_SUM, MAX_GROWTH * (first.n_nodes + second.n_nodes)))


def _merged_warps(layers: Sequence[Layer]) -> list[Layer]:
    """Layers that see the inputs through the same warp share one pass over it."""
    merged: dict[object, Layer] = {}
    for index, layer in enumerate(layers):
        if not isinstance(layer, Warped):
            merged[index] = layer
            continue
        key = layer.warp.knots.tobytes() + layer.warp.heights.tobytes()
        earlier = getattr(merged.get(key), "layers", ())
        merged[key] = replace(layer, layers=(*earlier, *layer.layers))
    return list(merged.values())
