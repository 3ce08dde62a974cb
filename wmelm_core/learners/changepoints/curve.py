"""The rows of one input, sorted, with repeats of a value merged into their weighted mean."""

from dataclasses import dataclass

import numpy as np

from wmelm_core.rows import Rows
from wmelm_core.stored import Floats


@dataclass(frozen=True)
class Curve:
    """`x` rises strictly. `n_rows` rows were merged, and `scatter` is their weighted sum of squares
    about the means `y`.
    """

    x: Floats
    y: Floats
    w: Floats
    n_rows: int
    scatter: float

    @classmethod
    def of(cls, data: Rows) -> "Curve":
        x, index = np.unique(data.x[:, 0], return_inverse=True)
        w = np.bincount(index, data.w).astype(np.float64)
        y = np.bincount(index, data.w * data.y) / (w + 1e-300)
        return cls(x, y, w, len(data), float(data.w @ (data.y - y[index]) ** 2))

    def __len__(self) -> int:
        return len(self.x)
