"""What a machine is given, and what it hands back."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from wmelm_core.layers.base import Layer
from wmelm_core.stored import Floats, Ints

TimeLimit = Annotated[
    float | None,
    Field(gt=0, le=1e7, description="Seconds after which the best model so far is returned."),
]


@dataclass(frozen=True)
class Data:
    """Clean rows for one output; at least two of them.

    `x`, (n, d), lies in the unit box and has no constant column. `y`, (n,), has mean 0 and
    variance 1, or holds the codes 0 to `n_classes` − 1. `w`, (n,), is positive with mean 1.
    """

    x: Floats
    y: Floats
    w: Floats
    n_classes: int = 0

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Any) -> Self:
        return replace(self, x=self.x[rows], y=self.y[rows], w=self.w[rows])


@dataclass(frozen=True)
class Run:
    """A fit's randomness, its clock and its listener.

    `progress(fraction)` may be called from any thread, and raises if the fit was cancelled.
    `deadline` is on the clock of `time.monotonic`.
    """

    rng: np.random.Generator
    progress: Callable[[float], None] = lambda fraction: None
    deadline: float = math.inf

    @property
    def expired(self) -> bool:
        return time.monotonic() > self.deadline

    def stage(self, start: float, end: float) -> Self:
        """A run whose progress from 0 to 1 is this one's from `start` to `end`."""
        return replace(self, progress=lambda done: self.progress(start + done * (end - start)))


@dataclass(frozen=True)
class Fit:
    """A network, as layers to be summed, and the evidence of how good it is.

    `held_values`, (m,) or (m, n_classes) logits, predict the rows `held_rows` of the data without
    having been fitted to them. `report` is JSON-like; values under the keys `rmse` and `noise`, at
    any depth, are in the units of `Data.y`.
    """

    layers: tuple[Layer, ...]
    held_rows: Ints
    held_values: Floats
    report: dict[str, Any] = field(default_factory=dict)
