"""What a fit is given beside its rows: a random generator, a deadline and a progress listener."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Run:
    """`progress(fraction)` may be called from any thread, and raises if the fit was cancelled.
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
