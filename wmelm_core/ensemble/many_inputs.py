"""The machine for tables: a line, ridgelets, bells and steps, weighed on held-out rows."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from wmelm_core.ensemble import stacking
from wmelm_core.learners import linear as line
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.ard import fitting as bells
from wmelm_core.learners.ridgelets import fitting as ridges
from wmelm_core.learners.ridgelets.inputs import ScaledInputs
from wmelm_core.learners.trees import boosting
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation


def fit(data: Rows, params: Any, run: Run) -> Fit:
    cv = CrossValidation.of(data, run.rng)
    return stacking.stack(cv, grow_parts(cv, run))


def grow_parts(cv: CrossValidation, run: Run) -> list[Candidate]:
    """The smooth parts; steps alone, in two styles; and steps on what the smooth parts miss."""
    smooth = [line.fit(cv)]
    if line.is_exact(cv, smooth[0]):
        return smooth
    smooth.append(
        ridges.fit(cv, ScaledInputs.ranked(cv), ridges.schedule_for(cv, 2), _turn(run, 0, 0.3))
    )
    if not run.expired and (components := ScaledInputs.principal(cv)):
        smooth.append(ridges.fit(cv, components, ridges.schedule_for(cv, 1), _turn(run, 0.3, 0.4)))
    if bells.affordable(cv, run):
        smooth.append(bells.fit(cv, _turn(run, 0.4, 0.55)))
    if run.expired:
        return smooth

    weights, places = stacking.weigh(cv, smooth), boosting.BinnedInputs.of(cv.x)
    members = zip(*(part.outputs for part in smooth), strict=True)
    fitted = [np.tensordot(weights, outputs, 1) for outputs in members]
    nothing = [np.zeros(cv.targets.shape)] * len(fitted)
    parts = list(smooth)
    for style, starts, span in (
        (boosting.SOFT, nothing, (0.55, 0.75)),
        (boosting.CRISP, nothing, (0.75, 0.85)),
        (boosting.RESIDUAL, fitted, (0.85, 1.0)),
    ):
        if not run.expired:
            rival = stacking.blended(parts, stacking.weigh(cv, parts))
            parts.append(boosting.fit(style, cv, places, starts, rival, _turn(run, *span)))
    return parts


def _turn(run: Run, start: float, end: float) -> Run:
    """A stage of the run that may use only its own share of the time that is left."""
    now = time.monotonic()
    deadline = now + (run.deadline - now) * (end - start) / (1 - start)
    return replace(run.stage(start, end), deadline=deadline)
