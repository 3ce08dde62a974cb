"""The ensemble for few inputs under large, lopsided noise, as of counts, claims or rainfall.

Wavelets and change points would take single events for peaks, and the weights that make a blend
robust would favour whichever learner predicts the usual value, not the mean. So the Gaussian
process is averaged with a line and a random forest instead, by plain squared error.
"""

from dataclasses import replace

import numpy as np

from wmelm_core.ensemble.blender import Blender
from wmelm_core.learners import linear
from wmelm_core.learners.trees import forest
from wmelm_core.numerics.skewness import is_lopsided
from wmelm_core.run import Run
from wmelm_core.stored import Floats
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

# Of the target's spread. Smaller errors may be lopsided because sharp peaks are not yet fitted.
LARGE_NOISE = 0.35


def is_large_and_lopsided(residuals: Floats, y: Floats) -> bool:
    return bool(residuals.std() > LARGE_NOISE * y.std()) and is_lopsided(residuals)


def applies(cv: CrossValidation, process: Candidate) -> bool:
    y = cv.centred[cv.held_out, 0]
    return is_large_and_lopsided(y - process.out_of_fold[:, 0], y)


def blender(cv: CrossValidation, processes: list[Candidate], run: Run) -> Blender:
    others = [linear.fit(cv)] + ([] if run.expired else [forest.fit(cv, run)])
    others = [replace(each, noise=cv.noise_variance(each.out_of_fold) ** 0.5) for each in others]
    return Blender(cv, processes + others, np.ones(len(cv.held_out)))
