"""The ensemble for tables of many inputs, and for classes.

A linear model, a ridgelet network, a Gaussian process (a kernel ELM) and boosted trees are fitted
in turn, and blended by their errors on held-out rows. The blend is then thinned. On a wide table
they see only the inputs that pass a screening.
"""

import math
import time
from dataclasses import replace
from functools import partial

import numpy as np

from wmelm_core.ensemble import log_target, table_thinning
from wmelm_core.ensemble.blender import Blender
from wmelm_core.ensemble.screening import screened
from wmelm_core.layers import base
from wmelm_core.layers.gated import Gated
from wmelm_core.layers.linear import Linear
from wmelm_core.learners import linear
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.ard import fitting as gaussian_process
from wmelm_core.learners.ridgelets import fitting as ridgelets
from wmelm_core.learners.ridgelets.inputs import ScaledInputs
from wmelm_core.learners.trees import boosting
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

# Where smooth learners leave under this share of the variance, trees must save this much of it.
SMOOTH_ENOUGH = (0.1, 0.01), (0.005, 0.15)
# Folds are fitted only until this many rows are held out, which tell the learners apart.
HELD_OUT_ROWS, MIN_FOLDS = 2000, 2
WIDE_INPUTS = 200, 1000  # a table is wide with more inputs than rows, clipped to this range
FINISHING_SECONDS = 4e-6, 1.2e-4, 3e-8  # for each row, input and cell, on one core
OVERRUN_SECONDS = 0.3  # of that may fall after the deadline


def fit(rows: Rows, run: Run) -> Fit:
    cv, run = _cross_validation(rows, run), _leaving_time_to_finish(rows, run)
    if _is_wide(cv):
        return Blender(cv, _wide_candidates(cv, run)).fit()
    return _blended(cv, run)


def _leaving_time_to_finish(rows: Rows, run: Run) -> Run:
    """The error bars, slopes and summaries that follow the learners cannot be cut short."""
    needed = float(np.dot(FINISHING_SECONDS, [*rows.x.shape, rows.x.size]))
    return replace(run, deadline=run.deadline - max(needed - OVERRUN_SECONDS, 0))


def _cross_validation(rows: Rows, run: Run) -> CrossValidation:
    cv = CrossValidation.of(rows, run.rng)
    if rows.groups is not None:
        return cv
    count = max(MIN_FOLDS, math.ceil(HELD_OUT_ROWS / len(cv.folds[0])))
    return replace(cv, folds=cv.folds[:count])


def _blended(cv: CrossValidation, run: Run) -> Fit:
    blender = Blender(cv, candidates(cv, run))
    return (blender if run.expired else table_thinning.thinned(blender)).fit()


def candidates(cv: CrossValidation, run: Run) -> list[Candidate]:
    found = [linear.fit(cv)]
    if linear.is_exact(cv, found[0]):
        return found

    two_stages = ridgelets.schedule_for(cv, 2)
    found.append(ridgelets.fit(cv, ScaledInputs.ranked(cv), two_stages, _turn(run, 0, 0.3)))
    found += _on_components(cv, _turn(run, 0.3, 0.4))
    if gaussian_process.affordable(cv, run):
        found.append(gaussian_process.fit(cv, _best(cv, found), _turn(run, 0.4, 0.55)))
    if gaussian_process.affordable(cv, run):
        process = partial(gaussian_process.fit, run=_turn(run, 0.55, 0.65))
        found += log_target.fit(cv, _best(cv, found), process)
    return found if run.expired else found + _trees(cv, found, run)


def _trees(cv: CrossValidation, smooth: list[Candidate], run: Run) -> list[Candidate]:
    """Trees on the target, and then on the residuals of the `smooth` learners.

    There are none if those do so well that trees would only put steps in a smooth fit.
    """
    blender, binned = Blender(cv, smooth), boosting.BinnedInputs.of(cv.x)
    weights = blender.weights()
    rival = blender.predicted(weights)
    by_fold = zip(*(candidate.outputs for candidate in smooth), strict=True)
    blends = [np.tensordot(weights, outputs, 1) for outputs in by_fold]
    zeros, loss = [np.zeros(cv.targets.shape)] * len(blends), cv.losses(rival).mean()
    gains = [gain for most, gain in SMOOTH_ENOUGH if loss < most and not cv.has_classes]
    wanted, trees = max(gains, default=0), list[Candidate]()
    for style, starts, span in (
        (boosting.CRISP_FOR_CLASSES if cv.has_classes else boosting.CRISP, zeros, (0.65, 0.75)),
        (boosting.RESIDUAL, blends, (0.75, 1.0)),
    ):
        if not run.expired:
            trees.append(boosting.fit(style, cv, binned, starts, rival, _turn(run, *span), wanted))
            rival = _best(cv, smooth + trees)
    return [] if wanted and cv.losses(rival).mean() > (1 - wanted) * loss else trees


def _on_components(cv: CrossValidation, run: Run) -> list[Candidate]:
    """Ridgelets on the principal components, if the inputs are collinear."""
    if run.expired or not (components := ScaledInputs.principal(cv)):
        return []
    return [ridgelets.fit(cv, components, ridgelets.schedule_for(cv, 1), run)]


def _best(cv: CrossValidation, found: list[Candidate]) -> Floats:
    """The out-of-fold outputs of the best blend so far."""
    blender = Blender(cv, found)
    return blender.predicted(blender.weights())


def _is_wide(cv: CrossValidation) -> bool:
    return cv.x.shape[1] > np.clip(len(cv.x), *WIDE_INPUTS)


def _wide_candidates(cv: CrossValidation, run: Run) -> list[Candidate]:
    """Learners for a signal that lies in a few inputs, and for one that is spread over them all."""
    found = [_on_screened_inputs(cv, _turn(run, 0, 0.8))]
    if linear.affordable(cv, run):
        found += linear.fit(cv), *_on_components(cv, run.stage(0.8, 1))
    return found


def _on_screened_inputs(cv: CrossValidation, run: Run) -> Candidate:
    """The whole ensemble as one learner. Each fold model screens the inputs without its fold."""
    count, outputs = len(cv.left_out), []
    for done, fold in enumerate(cv.left_out):
        seen = np.delete(np.arange(len(cv.x)), fold)
        columns = screened(cv.x, cv.targets, cv.w, seen)
        rows = replace(cv.rows, x=cv.x.take(columns, axis=1), origin=None).take(seen)
        turn = _turn(run, done / count, (done + 1) / count)
        inner = _blended(_cross_validation(rows, run), turn).layers
        selected = Gated(columns, np.empty(0, np.int64), True, inner)
        layers = Linear.constant(-cv.intercept, cv.x.shape[1]), selected
        outputs.append(base.values(layers, cv.x, len(cv.intercept)))
    out_of_fold = cv.out_of_fold(outputs)
    history = [{"inputs": len(columns)} | cv.score(cv.losses(out_of_fold).mean())]
    return Candidate("screened ensemble", layers, out_of_fold, outputs, history)


def _turn(run: Run, start: float, end: float) -> Run:
    """A stage of the run that may use only its own share of the time that is left."""
    now = time.monotonic()
    deadline = now + (run.deadline - now) * (end - start) / (1 - start)
    return replace(run.stage(start, end), deadline=deadline)
