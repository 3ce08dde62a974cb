"""Which layers are replaced by tables, and how closely."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.layers.gated import Gated
from wmelm_core.layers.warp import Warped
from wmelm_core.learners.gaussian_process.multiscale.layer import MultiscaleProcess
from wmelm_core.learners.splines.layer import SplineLattice, add_lattices
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats, Stored, expect
from wmelm_core.tabulation import curves, lattices
from wmelm_core.tabulation.nearby import NearbyProcess

PROBES, NEIGHBOURS = 400, 4
SHARE = 0.05  # of the curve's own error, for each table
NOISE_SHARE = 0.15  # which adds about 1% to an error that is all noise
LEAST_CURVE_ERROR = 0.05  # is taken to be this share of the whole error, noise included
# Roughly the nanoseconds that a node of each stored kind takes for a row, and the least to save.
NANOSECONDS = {"radial": 1.5, "atoms": 10, "steps": 0.05, "bayesian_process": 60}
WORTHWHILE = 50
NEARBY_FAINT = 0.3  # of the allowed error: the most that a centre may add from beyond its reach


@dataclass(frozen=True, eq=False)
class Tolerance(Stored, kind="tolerance"):
    """The `errors` that a table may have at these `probes`, which lie between training rows."""

    probes: Floats
    errors: Floats

    @classmethod
    def of(cls, x: Floats, error_size: Callable[[Floats], Floats], noise_share: float) -> Self:
        """`noise_share` is the noise's part of the errors, whose local size is `error_size`."""
        rows = np.unique(subsample(x).round(9), axis=0)  # the same in any units
        some = rows[np.random.default_rng(0).permutation(len(rows))[:PROBES]]
        ranks = (1 + np.arange(len(some)) % NEIGHBOURS).clip(max=len(rows) - 1)
        near = np.argpartition(cdist(some, rows), np.unique(ranks))[np.arange(len(some)), ranks]
        probes = (some + rows[near]) / 2
        curve_share = np.sqrt(max(1 - noise_share**2, LEAST_CURVE_ERROR**2))
        return cls(probes, SHARE * curve_share * error_size(probes) + 1e-12)

    def under(self, noise: float) -> Self:
        """Errors that are also small beside this noise."""
        return replace(self, errors=self.errors.clip(max=NOISE_SHARE * noise + 1e-12))

    def check(self, n_inputs: int) -> None:
        expect(self.errors, (None,))
        expect(self.probes, (len(self.errors), n_inputs))
        if n_inputs > 3 or not len(self.errors) or not (self.errors > 0).all():
            raise ValueError("a tolerance needs up to three inputs, and positive errors")


def tabulated(layers: Sequence[Layer], tolerance: Tolerance) -> tuple[Layer, ...]:
    """Layers that are quicker than these, and within the tolerance of them."""
    if _nanoseconds(layers) < WORTHWHILE:
        return tuple(layers)
    quicker = _with_lattices(layers, tolerance)
    if tolerance.probes.shape[1] > 1:
        return quicker
    return (curves.piecewise(quicker, tolerance.probes[:, 0], tolerance.errors / 4),)


def _nanoseconds(layers: Sequence[Layer]) -> float:
    return sum(
        _nanoseconds(layer.layers)
        if isinstance(layer, base.Wrapper)
        else layer.n_nodes * NANOSECONDS.get(layer.kind, 0)
        for layer in layers
    )


def _with_lattices(layers: Sequence[Layer], tolerance: Tolerance) -> tuple[Layer, ...]:
    """Each slow layer becomes a lattice if one is close enough. All lattices are then summed."""
    probes, kept, tables = tolerance.probes, list[Layer](), list[SplineLattice]()
    for layer in _merged_warps(layers):
        if isinstance(layer, Warped):
            inner = _with_lattices(layer.layers, replace(tolerance, probes=layer.warp(probes)))
            layer = replace(layer, layers=inner)
        elif not isinstance(layer, Gated) and _nanoseconds([layer]) > WORTHWHILE:
            if isinstance(layer, MultiscaleProcess):
                layer, *finest = _process(layer, tolerance)
                kept += finest
            elif probes.shape[1] > 1:
                layer = lattices.in_place_of(layer, probes, tolerance.errors)
        (tables if isinstance(layer, SplineLattice) else kept).append(layer)  # type: ignore[arg-type]
    while len(tables) > 1 and lattices.can_add(tables[-1].weights, tables[-2].weights):
        tables[-2:] = [replace(tables[-1], weights=add_lattices(*(t.weights for t in tables[-2:])))]
    return (*kept, *tables)


def _process(process: MultiscaleProcess, tolerance: Tolerance) -> list[Layer]:
    """A lattice; or one for the coarse levels, and the rest; or else the process as it is."""
    probes, errors = tolerance.probes, tolerance.errors
    count, faint = lattices.n_levels_held(process), NEARBY_FAINT * float(np.median(errors))
    if not 0 < count < len(process.variances) - 1 or probes.shape[1] == 1:
        return [_lattice(process, tolerance)]
    # A lattice may still do for all. With three inputs it is dear to try, so the levels that are
    # far too fine for it must be faint.
    hopeful = probes.shape[1] == 2
    if not hopeful:
        too_fine = base.values([NearbyProcess.of(process, count + 1, faint)], probes)[:, 0]
        hopeful = np.mean((too_fine / errors) ** 2) < 1
    if hopeful and (table := _lattice(process, tolerance)) is not process:
        return [table]
    table = _lattice(coarse := replace(process, variances=process.variances[:count]), tolerance)
    return [process] if table is coarse else [table, NearbyProcess.of(process, count, faint)]


def _lattice(process: MultiscaleProcess, tolerance: Tolerance) -> Layer:
    maker = lattices.of_process(process, tolerance.errors)
    return lattices.closest(process, maker, tolerance.probes, tolerance.errors)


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
