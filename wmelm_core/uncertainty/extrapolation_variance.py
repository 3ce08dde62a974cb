"""The extra variance of a prediction away from the training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wmelm_core.stored import Floats, Stored

NOISE_GROWTH = 4.0  # per unit of distance: even a straight line is less sure across a gap


@dataclass(frozen=True, eq=False)
class ExtrapolationVariance(Stored, kind="drift"):
    """`spread` is the network's standard deviation about its best plane, and `length` the distance
    over which it changes by that much.

    A straight line thus stays trustworthy much farther out than a wiggly curve does.
    """

    spread: float
    length: float

    @classmethod
    def of(cls, points: Floats, values: Floats) -> Self:
        """From the network's standardised `values` at points that are spread over the data."""
        design = np.column_stack([np.ones(len(points)), points])
        bend = values - design @ np.linalg.lstsq(design, values)[0]
        norms = (points**2).sum(axis=1)
        squares = norms + norms[:, None] - 2 * points @ points.T
        np.fill_diagonal(squares, np.inf)
        nearest = squares.argmin(axis=1)
        change = np.mean((bend - bend[nearest]) ** 2) + 1e-30
        step = np.mean((points - points[nearest]) ** 2) * points.shape[1]
        return cls(float(bend.std()), float(np.sqrt(bend.var() * step / change)) + 1e-9)

    def widen(self, size: Floats, distance: Floats, rise: Floats) -> Floats:
        """The error's `size` at `distance` from the data, after extrapolating by `rise`."""
        if not (np.count_nonzero(distance) or np.count_nonzero(rise)):
            return size
        unseen = self.spread * (np.minimum(distance / self.length, 1) + distance + abs(rise))
        return np.hypot(size * (1 + NOISE_GROWTH * distance), unseen)
