"""Bell nodes as a part of a table's network."""

import time
from dataclasses import replace

from wmelm_core.layers.warp import Warped
from wmelm_core.learners.gaussian_process.ard import few_rows, many_rows
from wmelm_core.learners.gaussian_process.ard.view import View
from wmelm_core.run import Run
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

MAX_INPUTS = 1000  # beyond this there are far more scales than a block of rows can settle
EXACT_ROWS = 2000  # up to here an exact solve takes about as long as the other parts
SOLVE_SECONDS = 1.5  # for that many rows or more, on one slow core


def affordable(cv: CrossValidation, run: Run) -> bool:
    """A solve cannot stop halfway, so it is not begun unless it fits in the time that is left."""
    seconds = SOLVE_SECONDS * min(len(cv.x) / EXACT_ROWS, 1) ** 2
    return cv.x.shape[1] <= MAX_INPUTS and time.monotonic() + seconds < run.deadline


def fit(cv: CrossValidation, run: Run) -> Candidate:
    solve = few_rows.fit if len(cv.x) <= EXACT_ROWS else many_rows.fit
    warp, bells, outputs = solve(cv, View.of(cv), run)
    if (
        cv.has_classes
    ):  # the same values, with a prior variance of 1 for what new rows add to a logit
        total = bells.heights.sum()
        bells = replace(bells, heights=bells.heights / total, weights=bells.weights * total)
    return cv.candidate("gaussian process", [Warped(warp, (bells,))], outputs)
