"""From the parameters that the evidence chooses to bells in the unit box."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.layers.bells import Bells
from wmelm_core.layers.warp import Warp
from wmelm_core.machines.table.bells.evidence import Evidence, Shape
from wmelm_core.machines.table.task import Task
from wmelm_core.stored import Floats, Ints

IDLE = 0.003  # an input that adds less than this share of the noise variance is dropped
CENTRES = (128, 256, 512)  # the counts to try, where not every row is a centre
NEARLY = 1.015  # fewer centres will do if they multiply the held-out loss by no more than this


@dataclass(frozen=True)
class View:
    """The inputs and their ranks, from which any blend of the two is made."""

    task: Task
    spreads: Floats
    evidence: Evidence

    @classmethod
    def of(cls, task: Task) -> Self:
        ranked = task.ranks(task.x)
        spreads = np.array([task.x.std(axis=0), ranked.std(axis=0)]) + 1e-9
        plain = task.x / spreads[0]
        bend = ranked / spreads[1] - plain
        return cls(task, spreads, Evidence(plain, bend, task.centred, task.w))

    def nodes(self, theta: Floats, rows: Ints) -> tuple[Warp, Bells]:
        """Bells of this shape, centred on these rows, with no weights yet."""
        shape = Shape.of(theta)
        effects = shape.heights @ shape.scales
        stretch = (1 - shape.shares) / self.spreads[0] + shape.shares / self.spreads[1]
        warp = self.task.ranks.partly(shape.shares / self.spreads[1] / stretch)
        scales = shape.scales * stretch ** np.array([[2], [2], [1]])
        scales *= effects >= min(IDLE, effects.max())
        centres = warp(self.task.x[rows]).T.copy()
        return warp, Bells(centres, scales, shape.heights, np.zeros((len(rows), 1)))


def leading(bells: Bells, weights: Floats) -> Bells:
    """The first bells, as many as there are weights for."""
    return replace(bells, centres=bells.centres[:, : len(weights)].copy(), weights=weights.copy())
