"""A lattice for any smooth layer, which is known only by its values."""

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.stored import Floats
from wmelm_core.tabulation import grids
from wmelm_core.tabulation.tolerance import Tolerance

FIRST_SIDE = 10
MAX_SAMPLES, MAX_NANOSECONDS = 2**15, 5e7  # of one grid, and of the time to evaluate it
CHECKED, WORST = 2000, 8  # the lattice may miss by this many errors at so many random points
# The errors of a quadratic spline and of the interpolation, over the third and eighth differences.
SPLINE_ERROR, INTERPOLATION_ERROR = 0.01, 0.002


def in_place_of(layer: Layer, tolerance: Tolerance, nanoseconds: float) -> Layer:
    """A lattice, or else `layer`, which takes this long for a row.

    The grid is doubled along its roughest input until it resolves the layer. The lattice must also
    be close at many more points than the probes, and at each node, so that it hides no edge.
    """
    n_inputs, error = tolerance.probes.shape[1], float(np.median(tolerance.errors))
    checked = np.random.default_rng(0).random((CHECKED, n_inputs))
    places = layer.places()
    checked = np.vstack([tolerance.probes, checked, *(places[:1] if places else ())])
    wanted, sides = base.values([layer], checked)[:, 0], np.full(n_inputs, FIRST_SIDE)
    while (sides + 2).prod() <= min(MAX_SAMPLES, MAX_NANOSECONDS / nanoseconds):
        values = grids.sampled(layer, sides)
        unresolved = INTERPOLATION_ERROR * _differences(values, grids.STENCIL)
        if unresolved.max() <= error:
            fine = sides * (n_inputs * SPLINE_ERROR * _differences(values, 3) / error) ** (1 / 3)
            fine = grids.powers_of_two(np.maximum(fine, sides))
            fine = (
                grids.at_least_small(2 * fine) if (2 * fine).prod() <= grids.CHEAP_NODES else fine
            )
            if fine.prod() > grids.MAX_NODES:
                break
            table = grids.lattice(grids.refined(values, fine))
            missed = base.values([table], checked)[:, 0] - wanted
            at_probes = missed[: len(tolerance.errors)]
            if tolerance.excess(at_probes) <= 1 and abs(missed).max() <= WORST * error:
                return table
        sides[unresolved.argmax()] *= 2
    return layer


def _differences(values: Floats, order: int) -> Floats:
    """Their root mean square along each input, among the evenly spaced points."""
    inner = values[(slice(1, -1),) * values.ndim]
    return np.sqrt([np.mean(np.diff(inner, order, axis) ** 2) for axis in range(inner.ndim)])
