"""Many rows reduced, in one pass, to the weighted mean of each cell of a grid."""

from dataclasses import dataclass

import numpy as np

from wmelm_core.numerics.compiled import kernel
from wmelm_core.stored import Floats, Ints

# Counting a cell as one row keeps false alarms rare. But where many rows share a place, their own
# scatter must show that its pull is real.
CAUTION = 25


@dataclass(frozen=True)
class Bins:
    """For each cell that holds rows: their mean place, Σw, Σw·r, Σ(w·r)² and their number."""

    x: Floats
    w: Floats
    total: Floats
    scatter: Floats
    count: Floats

    @classmethod
    def of(cls, x: Floats, w: Floats, r: Floats, sides: Ints) -> "Bins":
        return cls._pooled(x, w, r, np.empty(0), sides)

    @classmethod
    def _pooled(cls, x: Floats, w: Floats, r: Floats, scatter: Floats, sides: Ints) -> "Bins":
        d = x.shape[1]
        sums = np.zeros((np.prod(sides), d + 4))
        count = _pool(x, w, r, scatter, sides, sums)
        return cls(sums[:count, :d].copy(), *sums[:count, d:].T.copy())

    def left_with(self, r: Floats, sides: Ints) -> "Bins":
        """The same rows once each cell's mean has become `r`; on a coarser grid, if that pays."""
        pull = self.w * r
        # Rounding must not take the scatter about the mean below 0: z² would have no bound.
        by_row = np.maximum(self.scatter - self.total**2 / self.count, 0) + pull**2 / self.count
        scatter = np.minimum(pull**2, CAUTION * by_row)
        if np.prod(sides) < len(r) / 2:
            return self._pooled(self.x, self.w, r, scatter, sides)
        return Bins(self.x, self.w, pull, scatter, self.count)


@kernel
def _pool(x: Floats, w: Floats, r: Floats, scatter: Floats, sides: Ints, sums: Floats) -> int:
    """Fill the first rows of `sums` with the cells that hold rows, and return how many do."""
    d = x.shape[1]
    for row in range(len(x)):
        cell = 0
        for axis in range(d):
            cell = cell * sides[axis] + min(
                max(int(x[row, axis] * sides[axis]), 0), sides[axis] - 1
            )
        for axis in range(d):
            sums[cell, axis] += w[row] * x[row, axis]
        sums[cell, d] += w[row]
        sums[cell, d + 1] += w[row] * r[row]
        sums[cell, d + 2] += scatter[row] if len(scatter) else (w[row] * r[row]) ** 2
        sums[cell, d + 3] += w[row] > 0
    count = 0
    for cell in range(len(sums)):
        weight = sums[cell, d]
        if weight > 0:
            for column in range(d + 4):
                sums[count, column] = sums[cell, column]
            for axis in range(d):
                sums[count, axis] /= weight
            count += 1
    return count
