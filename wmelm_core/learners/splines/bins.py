"""Many rows reduced, in one pass, to sums over the bins of a grid."""

from dataclasses import dataclass

import numpy as np

from wmelm_core.numerics.compiled import kernel
from wmelm_core.stored import Floats, Ints

# A bin's scatter is taken as (Σw·r)², as if it were one row, which keeps false detections rare. The
# cap, a multiple of the rows' own Σ(w·r)², lets many rows at one point still show a real signal.
MAX_SCATTER_RATIO = 25


@dataclass(frozen=True)
class Bins:
    """One entry for each bin that holds rows, whose weights are w and residuals r.

    `x` is their mean position, `w` is Σw, `total` Σw·r, `scatter` Σ(w·r)², and `count` the rows.
    """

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
        count = _add_to_bins(x, w, r, scatter, sides, sums)
        return cls(sums[:count, :d].copy(), *sums[:count, d:].T.copy())

    def with_residuals(self, r: Floats, sides: Ints) -> "Bins":
        """The bins once their mean residuals are `r`; on a grid of `sides`, if that halves them."""
        total = self.w * r
        # Rounding could make the scatter about the mean negative, and then z² unbounded.
        by_row = np.maximum(self.scatter - self.total**2 / self.count, 0) + total**2 / self.count
        scatter = np.minimum(total**2, MAX_SCATTER_RATIO * by_row)
        if np.prod(sides) < len(r) / 2:
            return self._pooled(self.x, self.w, r, scatter, sides)
        return Bins(self.x, self.w, total, scatter, self.count)


@kernel
def _add_to_bins(
    x: Floats, w: Floats, r: Floats, scatter: Floats, sides: Ints, sums: Floats
) -> int:
    """Fill the first rows of `sums` with the bins that hold rows, and return how many do."""
    d = x.shape[1]
    for row in range(len(x)):
        index = 0
        for axis in range(d):
            along = min(max(int(x[row, axis] * sides[axis]), 0), sides[axis] - 1)
            index = index * sides[axis] + along
        for axis in range(d):
            sums[index, axis] += w[row] * x[row, axis]
        sums[index, d] += w[row]
        sums[index, d + 1] += w[row] * r[row]
        sums[index, d + 2] += scatter[row] if len(scatter) else (w[row] * r[row]) ** 2
        sums[index, d + 3] += w[row] > 0
    count = 0
    for index in range(len(sums)):
        weight = sums[index, d]
        if weight > 0:
            for column in range(d + 4):
                sums[count, column] = sums[index, column]
            for axis in range(d):
                sums[count, axis] /= weight
            count += 1
    return count
