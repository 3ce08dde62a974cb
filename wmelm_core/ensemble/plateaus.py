"""Plateaus with corners, which one smooth edge cannot follow: products of Haar steps suit them."""

import numpy as np

from wmelm_core.ensemble.blending import FOLDS, Part
from wmelm_core.layers.base import Layer, scaled
from wmelm_core.layers.linear import Linear
from wmelm_core.learners.trees import boosting
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.cross_validation import CrossValidation

MAD = 0.6745  # the median size of Gaussian noise, over its deviation


def plateaus(data: Rows, fold: Ints, rival: Floats, run: Run) -> list[Part]:
    """The table machine's steps, if they beat a fit whose held-out errors are `rival`."""
    folds = tuple(np.flatnonzero(fold == k) for k in range(FOLDS))
    cv = CrossValidation(data, folds)
    starts = [np.zeros(cv.targets.shape)] * len(cv.left_out)
    to_beat = (data.y - rival)[cv.held_out, None] - cv.intercept
    steps = boosting.fit(boosting.CRISP, cv, boosting.BinnedInputs.of(data.x), starts, to_beat, run)
    errors = data.y - cv.intercept
    errors[cv.held_out] -= steps.out_of_fold[:, 0]
    if data.w @ errors**2 > data.w @ rival**2:
        return []

    def layers(share: float) -> list[Layer]:
        level = Linear(np.vstack([cv.intercept, np.zeros((data.x.shape[1], 1))]))
        return [scaled(layer, share) for layer in (level, *steps.layers)]

    return [Part(np.tile(errors[:, None], FOLDS), float(np.median(abs(errors))) / MAD, layers)]
