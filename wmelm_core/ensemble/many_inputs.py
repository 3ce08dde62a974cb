"""The ensemble for tables of many inputs, and for classes.

A linear model, a ridgelet network, a Gaussian process (a kernel ELM) and boosted trees are fitted
in turn, and blended by their errors on held-out rows.
"""

import time
from dataclasses import replace

import numpy as np

from wmelm_core.ensemble import lopsided
from wmelm_core.ensemble.blender import Blender
from wmelm_core.learners import linear
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.ard import fitting as gaussian_process
from wmelm_core.learners.ridgelets import fitting as ridgelets
from wmelm_core.learners.ridgelets.inputs import ScaledInputs
from wmelm_core.learners.trees import boosting
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

# Where smooth learners leave under this share of the variance, trees must save this much of it.
SMOOTH_ENOUGH = (0.1, 0.01), (0.005, 0.15)


def fit(rows: Rows, run: Run) -> Fit:
    cv = CrossValidation.of(rows, run.rng)
    return lopsided.steadied(Blender(cv, candidates(cv, run)), run.stage(1, 1)).fit()


def candidates(cv: CrossValidation, run: Run) -> list[Candidate]:
    found = [linear.fit(cv)]
    if linear.is_exact(cv, found[0]):
        return found

    two_stages = ridgelets.schedule_for(cv, 2)
    found.append(ridgelets.fit(cv, ScaledInputs.ranked(cv), two_stages, _turn(run, 0, 0.3)))
    if not run.expired and (components := ScaledInputs.principal(cv)):  # collinear inputs
        one_stage = ridgelets.schedule_for(cv, 1)
        found.append(ridgelets.fit(cv, components, one_stage, _turn(run, 0.3, 0.4)))
    if gaussian_process.affordable(cv, run):
        found.append(gaussian_process.fit(cv, _turn(run, 0.4, 0.55)))
    if run.expired:
        return found

    # Trees are grown on the target in two styles, and then on the residuals of the learners above.
    weights, binned = Blender(cv, found).weights(), boosting.BinnedInputs.of(cv.x)
    by_fold = zip(*(candidate.outputs for candidate in found), strict=True)
    smooth = [np.tensordot(weights, outputs, 1) for outputs in by_fold]
    zeros = [np.zeros(cv.targets.shape)] * len(smooth)
    for style, starts, span in (
        (boosting.SOFT, zeros, (0.55, 0.75)),
        (boosting.CRISP, zeros, (0.75, 0.85)),
        (boosting.RESIDUAL, smooth, (0.85, 1.0)),
    ):
        if not run.expired:
            blender = Blender(cv, found)
            rival = blender.predicted(blender.weights())
            found.append(boosting.fit(style, cv, binned, starts, rival, _turn(run, *span)))
    return found[: len(weights)] if _is_smooth(Blender(cv, found), len(weights)) else found


def _is_smooth(blender: Blender, n_smooth: int) -> bool:
    """Whether the first candidates do so well that trees would only put steps in a smooth fit."""
    if blender.cv.has_classes:
        return False
    smooth, whole = (
        blender.cv.losses(blender.predicted(blender.weights(among=slice(count)))).mean()
        for count in (n_smooth, None)
    )
    return any(smooth < loss and whole > (1 - gain) * smooth for loss, gain in SMOOTH_ENOUGH)


def _turn(run: Run, start: float, end: float) -> Run:
    """A stage of the run that may use only its own share of the time that is left."""
    now = time.monotonic()
    deadline = now + (run.deadline - now) * (end - start) / (1 - start)
    return replace(run.stage(start, end), deadline=deadline)
