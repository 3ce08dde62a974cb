"""The levels of a Gaussian process that are too fine for a lattice, summed over nearby centres."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from wmelm_core.layers import base
from wmelm_core.learners.gaussian_process.multiscale.layer import MultiscaleProcess, scaled
from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.numerics.vectors import LANES, load, repeated, store
from wmelm_core.stored import Floats, Ints
from wmelm_core.tabulation.tolerance import Tolerance

REACHES = (1.45, 1.7, 2.0, 2.3, 2.7, 3.2, 4.0, 6.0)  # in widths of the coarsest level
BUCKETS = 2**16
TINY = 1e-60  # keeps a Gaussian from becoming a subnormal float, which is slow


@dataclass(frozen=True, eq=False)
class NearbyProcess(MultiscaleProcess):
    """A process whose kernel is lowered by its `floor`, and is zero beyond `reach`, after scaling.

    Space is cut into cubes of that width, which are hashed into buckets. A bucket lists every
    centre that reaches one of its cubes, so a row needs only its own.
    """

    reach: float

    @classmethod
    def of(cls, process: MultiscaleProcess, tolerance: Tolerance) -> Self:
        """With the shortest reach that is within the tolerance."""
        wanted = base.values([process], tolerance.probes)
        for reach in REACHES:
            found = cls(process.metric, process.variances, process.centres, process.weights, reach)
            if tolerance.excess((base.values([found], tolerance.probes) - wanted)[:, 0]) <= 1:
                break
        return found

    @cached_property
    def floor(self) -> float:
        steepness = 4.0 ** np.arange(len(self.variances))
        return float(self.variances @ np.exp(-steepness * self.reach**2))

    @cached_property
    def _lists(self) -> tuple[Ints, Floats]:
        """The first block of each bucket, and the blocks: 3 coordinates and a weight, by lanes."""
        d, m, points = len(self.metric), self.n_nodes, self._points / self.reach
        steps = np.pad(np.indices([3] * d).reshape(d, -1) - 1, ((0, 3 - d), (0, 0)))
        cubes = np.floor(points) + steps.T[:, :, None]
        reached = ((points - points.clip(cubes, cubes + 1)) ** 2).sum(axis=1) < 1
        pairs = _bucket.py_func(*cubes.astype(np.int64).swapaxes(0, 1)) * m + np.arange(m)
        buckets, members = np.divmod(np.unique(pairs[reached]), m)
        starts = np.r_[0, np.cumsum(-(-np.bincount(buckets, minlength=BUCKETS) // LANES))]
        later, lanes = np.divmod(np.arange(len(buckets)) - np.searchsorted(buckets, buckets), LANES)
        blocks = np.zeros((starts[-1], 4, LANES))
        blocks[starts[buckets] + later, :, lanes] = np.c_[self._points.T, self.weights][members]
        return starts, blocks

    def n_near(self, x: Floats) -> float:
        """The mean number of centres that these rows are summed over."""
        cubes = np.floor(scaled(x, self.metric) / self.reach).astype(np.int64)
        return LANES * float(np.diff(self._lists[0])[_bucket.py_func(*cubes)].mean())

    def add_values(self, x: Floats, out: Floats) -> None:
        _add(scaled(x, self.metric), *self._lists, self.variances, self.reach, self.floor, out)


@inlined
def _bucket(i: Any, j: Any, k: Any) -> Any:
    return (i + 4999 * j + 73_039 * k) & (BUCKETS - 1)


@inlined
def _gaussian(square: Any) -> Any:
    """exp(−square), from Taylor's series at a 64th of it."""
    t, value = square * (-1 / 64), repeated(1.0)
    for power in range(7, 0, -1):
        value = 1.0 + value * (t * (1 / power))
    for _ in range(6):
        value = value * value
    return value


@kernel
def _add(
    rows: Floats, starts: Ints, blocks: Floats, variances: Floats, reach: float, floor: float,
    out: Floats,
) -> None:  # fmt: skip
    lanes = np.empty(LANES)
    for row in range(len(out)):
        a, b, c = rows[0, row], rows[1, row], rows[2, row]
        bucket = _bucket(math.floor(a / reach), math.floor(b / reach), math.floor(c / reach))
        total = repeated(0.0)
        for at in range(4 * starts[bucket], 4 * starts[bucket + 1], 4):
            u, v, w = load(blocks, at) - a, load(blocks, at + 1) - b, load(blocks, at + 2) - c
            beyond = u * u + v * v + w * w - reach**2
            gaussian, value = _gaussian(reach**2 + (beyond - abs(beyond)) * 0.5), repeated(-floor)
            for variance in variances:
                value = value + gaussian * variance
                gaussian = gaussian * gaussian
                gaussian = gaussian * gaussian + TINY
            total = total + value * load(blocks, at + 3)
        store(lanes, 0, total)
        for lane in range(LANES):
            out[row, 0] += lanes[lane]
