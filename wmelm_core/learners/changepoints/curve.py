"""The rows of one input, in order, with those at one place merged."""

from dataclasses import dataclass

import numpy as np

from wmelm_core.rows import Rows
from wmelm_core.stored import Floats


@dataclass(frozen=True)
class Curve:
    """`x` rises strictly. The `n_rows` that were merged had squares of `scatter` about the `y`."""

    x: Floats
    y: Floats
    w: Floats
    n_rows: int
    scatter: float

    @classmethod
    def of(cls, data: Rows) -> "Curve":
        x, place = np.unique(data.x[:, 0], return_inverse=True)
        w = np.bincount(place, data.w).astype(np.float64)
        y = np.bincount(place, data.w * data.y) / (w + 1e-300)
        return cls(x, y, w, len(data), float(data.w @ (data.y - y[place]) ** 2))

    def __len__(self) -> int:
        return len(self.x)
