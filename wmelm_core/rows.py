"""Training rows for one output, in the user's units."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from wmelm_core.stored import Floats, Stored

# Enough rows to see a column's shape; more would only cost time.
GLANCE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Rows(Stored, kind="rows"):
    """Encoded inputs `x` (n, width), the target or class code `y` (n,), and weights `w` (n,)."""

    x: Floats
    y: Floats
    w: Floats

    def __len__(self) -> int:
        return len(self.y)

    def __add__(self, other: Self) -> Self:
        pairs = (self.x, other.x), (self.y, other.y), (self.w, other.w)
        return type(self)(*map(np.concatenate, pairs))

    def take(self, rows: Any) -> Self:
        return replace(self, x=self.x[rows], y=self.y[rows], w=self.w[rows])


def glance(array: np.ndarray, count: int = GLANCE_ROWS) -> np.ndarray:
    """At most `count` rows from all over `array`, in order, and always the same ones."""
    if len(array) <= count:
        return array
    edges = np.linspace(0, len(array), count + 1).astype(np.int64)
    return array[np.random.default_rng(0).integers(edges[:-1], edges[1:])]
