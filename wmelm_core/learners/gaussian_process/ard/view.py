"""From the parameters that the evidence chooses to bells in the unit box."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.layers.warp import Warp
from wmelm_core.learners.gaussian_process.ard.evidence import Evidence, Shape
from wmelm_core.learners.gaussian_process.ard.layer import ARDProcess
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.cross_validation import CrossValidation

IDLE = 0.003  # an input that adds less than this share of the noise variance is dropped
CENTRES = (128, 256, 512)  # the counts to try, where not every row is a centre
NEARLY = 1.015  # fewer centres will do if they multiply the held-out loss by no more than this


@dataclass(frozen=True)
class View:
    """The inputs and their ranks, from which any blend of the two is made."""

    cv: CrossValidation
    spreads: Floats
    evidence: Evidence

    @classmethod
    def of(cls, cv: CrossValidation) -> Self:
        ranked = cv.rank_warp(cv.x)
        spreads = np.array([cv.x.std(axis=0), ranked.std(axis=0)]) + 1e-9
        plain = cv.x / spreads[0]
        bend = ranked / spreads[1] - plain
        return cls(cv, spreads, Evidence(plain, bend, cv.centred, cv.w))

    def nodes(self, theta: Floats, rows: Ints) -> tuple[Warp, ARDProcess]:
        """Bells of this shape, centred on these rows, with no weights yet."""
        shape = Shape.of(theta)
        effects = shape.heights @ shape.scales
        stretch = (1 - shape.shares) / self.spreads[0] + shape.shares / self.spreads[1]
        warp = self.cv.rank_warp.partly(shape.shares / self.spreads[1] / stretch)
        scales = shape.scales * stretch ** np.array([[2], [2], [1]])
        scales *= effects >= min(IDLE, effects.max())
        centres = warp(self.cv.x[rows]).T.copy()
        return warp, ARDProcess(centres, scales, shape.heights, np.zeros((len(rows), 1)))


def leading(bells: ARDProcess, weights: Floats) -> ARDProcess:
    """The first bells, as many as there are weights for."""
    return replace(bells, centres=bells.centres[:, : len(weights)].copy(), weights=weights.copy())
