"""Many rows reduced, in one pass, to the weighted mean of each cell of a grid."""

from dataclasses import dataclass

import numpy as np

from wmelm_core.compiled import kernel
from wmelm_core.stored import Floats, Ints


@dataclass(frozen=True)
class Cells:
    """For each cell that holds rows: their mean place, Σw, Σw·r and Σ(w·r)²."""

    x: Floats
    w: Floats
    pull: Floats
    scatter: Floats

    @classmethod
    def of(cls, x: Floats, w: Floats, r: Floats, sides: Ints) -> "Cells":
        d = x.shape[1]
        sums = np.zeros((np.prod(sides), d + 3))
        count = _pool(x, w, r, sides, sums)
        return cls(sums[:count, :d].copy(), *sums[:count, d:].T.copy())


@kernel
def _pool(x: Floats, w: Floats, r: Floats, sides: Ints, sums: Floats) -> int:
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
        sums[cell, d + 2] += (w[row] * r[row]) ** 2
    count = 0
    for cell in range(len(sums)):
        weight = sums[cell, d]
        if weight > 0:
            for column in range(d + 3):
                sums[count, column] = sums[cell, column]
            for axis in range(d):
                sums[count, axis] /= weight
            count += 1
    return count
