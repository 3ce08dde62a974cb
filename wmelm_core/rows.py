"""The container in which training rows travel."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from wmelm_core.stored import Floats, Ints, Stored

# Enough rows to see a column's shape; more would only cost time.
MAX_SET_POINTS = 16  # a column with no more values than this is taken to have been set to them
SUBSAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Rows(Stored, kind="rows"):
    """Inputs `x` (n, d), targets `y` (n,) and weights `w` (n,).

    With `n_classes` above 0, `y` holds class codes. Until the pipeline takes the targets one by
    one, `y` has a column for each. A learner gets at least two rows, scaled: `x` lies in the unit
    box and has no constant column, a numeric `y` has mean 0 and variance 1,
    and `w` is positive with mean 1. `origin`, (d + 1,), says where the user's zero of each input
    and of the target lies on those scales, so that a learner can take logarithms. Rows with the
    same code in `groups`, (n,), are held out together. They are the user's groups, or else the
    lines of a grid or a survey, if `on_lines`. Until the rows are scaled, `directions`, (d,), may
    say that `y` must rise (1) or fall (−1) with some inputs.
    """

    x: Floats
    y: Floats
    w: Floats
    n_classes: int = 0
    origin: Floats | None = None
    groups: Ints | None = None
    on_lines: bool = False
    directions: Ints | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __add__(self, other: Self) -> Self:
        x, y, w = map(np.concatenate, [(self.x, other.x), (self.y, other.y), (self.w, other.w)])
        grouped = self.groups is not None and other.groups is not None
        groups = np.r_[self.groups, other.groups] if grouped else None
        return replace(self, x=x, y=y, w=w, groups=groups)

    @property
    def given_groups(self) -> Ints | None:
        return None if self.on_lines else self.groups

    def take(self, rows: Any) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, x=self.x[rows], y=self.y[rows], w=self.w[rows], groups=groups)


def subsample(array: np.ndarray, count: int = SUBSAMPLE_ROWS) -> np.ndarray:
    """At most `count` rows from all over `array`, in order, and always the same ones."""
    if len(array) <= count:
        return array
    edges = np.linspace(0, len(array), count + 1).astype(np.int64)
    return array[np.random.default_rng(0).integers(edges[:-1], edges[1:])]
