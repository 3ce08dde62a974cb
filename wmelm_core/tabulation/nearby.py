"""The levels of a Gaussian process that are too fine for a lattice, summed over nearby centres."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from wmelm_core.learners.gaussian_process.multiscale.layer import MultiscaleProcess, fill, scaled
from wmelm_core.numerics.compiled import kernel
from wmelm_core.stored import Floats

STRIP = 1e6  # the length given to each strip in the order of the centres


@dataclass(frozen=True, eq=False)
class NearbyProcess(MultiscaleProcess):
    """A process whose values leave out centres that are over `reach` away, after scaling.

    The centres are cut into strips of that width along one axis, and sorted along another. Those
    near a point then lie in three runs.
    """

    reach: float

    @classmethod
    def of(cls, process: MultiscaleProcess, first_level: int, faint: float) -> Self:
        """The levels from this one on, with each Gaussian cut off where it falls to `faint`."""
        variances = process.variances[first_level:]
        reach = np.sqrt(np.log(np.e + variances[0] * abs(process.weights).max() / faint))
        metric = process.metric * 2.0**first_level
        return cls(metric, variances, process.centres, process.weights, float(reach))

    def _places(self, points: Floats) -> Floats:
        across, along = points[self._axes]
        return np.floor(across / self.reach) * STRIP + along

    @cached_property
    def _axes(self) -> np.ndarray:
        return np.argsort(self._points.std(axis=1))[1:]

    @cached_property
    def _sorted(self) -> tuple[Floats, Floats, Floats]:
        order = np.argsort(places := self._places(self._points))
        return places[order], self._points[:, order].copy(), self.weights[order]

    def add_values(self, x: Floats, out: Floats) -> None:
        at = scaled(x, self.metric)
        out[:, 0] += _sums(at, self._places(at), *self._sorted, self.variances, self.reach)


@kernel
def _sums(
    rows: Floats, row_places: Floats, places: Floats, centres: Floats, weights: Floats,
    variances: Floats, reach: float,
) -> Floats:  # fmt: skip
    out, gaussian, values = np.zeros(len(row_places)), np.empty(len(places)), np.empty(len(places))
    for row in range(len(out)):
        total = 0.0
        for strip in range(-1, 2):
            middle = row_places[row] + strip * STRIP
            start = np.searchsorted(places, middle - reach)
            part = weights[start : np.searchsorted(places, middle + reach)]
            fill(rows[:, row], centres, start, variances, gaussian, values[: len(part)])
            for i in range(len(part)):
                total += values[i] * part[i]
        out[row] = total
    return out
