"""The ensemble for curves and surfaces, which have one to three inputs.

No one learner suits smooth stretches, rough ground, chirps and jumps alike. So a few that fail in
different ways are fitted, and blended by their errors on held-out rows:

1. A multiscale Gaussian process and, for few rows, a Bayesian one that also tries log axes.
2. For a curve, polynomials between change points. For a rough surface, boosted trees.
3. Grown wavelets: alone, or with a second Gaussian process on their residuals.
4. For a rough surface on which those gain little over the first, local kriging.

With groups, the learners of `many_inputs` join them. Tables too large for that go to
`few_inputs_large`, by way of `handover`. Under large, `lopsided` noise, plainer learners replace
those of 2 and 3. Last comes `curve_thinning`.
"""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from wmelm_core.ensemble import (
    candidates,
    curve_thinning,
    few_inputs_large,
    handover,
    lopsided,
    many_inputs,
)
from wmelm_core.ensemble.average import Average
from wmelm_core.ensemble.blender import Blender
from wmelm_core.ensemble.fold_weights import NoiseWeights
from wmelm_core.ensemble.reporting import describe_nodes
from wmelm_core.ensemble.wavelet_folds import ALONE, WITH_PROCESS, WaveletFolds, leaves_rough_field
from wmelm_core.learners.changepoints.partition import MIN_DISTINCT_ROWS
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.bayesian.fitting import MAX_SETTINGS
from wmelm_core.learners.gaussian_process.multiscale.likelihood import fit_kernel
from wmelm_core.learners.gaussian_process.solvers import held_out_residuals, solver_for
from wmelm_core.learners.wavelets.growing import WaveletFit
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

MAX_ROWS = 20_000  # the Gaussian process's time grows with the square of the rows
SOLVE_SECONDS = 10.0  # for that many rows, on one core
BRIEF_SECONDS = 0.6  # a shorter solve is allowed under any time limit
LOCAL_ROWS = 2000  # fewer cannot choose among the kernels of local kriging
TRIAL_ROUNDS = 3  # of growth, before wavelets are compared with the best candidate so far
BOTH_FORMS_ROWS = 1000  # below this, wavelets are cheap enough to try with and without a process
PROCESS_GAIN = 15  # the deviance that a second process must save over growing more wavelets
MAX_LOSS_ALONE = 0.12  # wavelets alone may have this much more log penalised squared error
MAX_LOSS_WITH_PROCESS = 1.25  # and with a process, this many times the held-out squared error

Growth = list[tuple[int, float]]  # the nodes and the held-out RMSE after each round


def fit(rows: Rows, wavelet: str, run: Run) -> Fit:
    """Naming a kind of `wavelet` leaves out the change points and the trees."""
    large = wavelet == "bspline" or len(rows) > MAX_ROWS or not _affordable(len(rows), run)
    if rows.given_groups is not None and wavelet == "auto":
        return _fit_grouped(rows, large, run)
    return (_fit_large if large else _fit_ensemble)(rows, wavelet, run)


def _affordable(n_rows: int, run: Run) -> bool:
    """The process cannot stop halfway, so a long solve is not begun without the time for it."""
    seconds = SOLVE_SECONDS * (n_rows / MAX_ROWS) ** 2
    return seconds < BRIEF_SECONDS or time.monotonic() + seconds < run.deadline


def _fit_large(rows: Rows, wavelet: str, run: Run) -> Fit:
    found = few_inputs_large.fit(rows, wavelet, run.stage(0, 0.7))
    if wavelet != "auto" or rows.groups is not None or run.expired:
        return found
    ensemble = partial(_fit_ensemble, wavelet=wavelet, run=run.stage(0.7, 1))
    if (pooled := lopsided.pooled_if_better(found, rows, ensemble)) is not found:
        return pooled
    if handover.applies(found, len(rows), MAX_ROWS) and _affordable(MAX_ROWS, run):
        return handover.averaged(found, rows, MAX_ROWS, ensemble, run)
    return found


def _fit_ensemble(rows: Rows, wavelet: str, run: Run) -> Fit:
    cv, found, noise_weights, growth = _candidates(rows, wavelet, run)
    if wavelet == "auto" and lopsided.applies(cv, found[0]):
        blender = lopsided.blender(cv, found, run)
    else:
        blender = Average.averaging(cv, found, noise_weights**0.5).without_aliases()
    if not run.expired:
        weights = blender.final_weights()
        noise = blender.candidates[int(weights.argmax())].noise
        blender = curve_thinning.thinned(blender, weights, noise_weights, noise)
    return _described(blender, growth)


def _fit_grouped(rows: Rows, large: bool, run: Run) -> Fit:
    """What a new group shares with the others is often plainer than any one group's curve."""
    if large:
        cv, growth = CrossValidation.of(rows, run.rng), Growth()
        fit_splines = partial(few_inputs_large.fit, wavelet="auto")
        found = [candidates.refitted("splines", cv, fit_splines, run.stage(0, 0.5))]
    else:
        cv, found, _, growth = _candidates(rows, "auto", run.stage(0, 0.5))
    found = [
        replace(c, name="multiscale " + c.name) if c.name == "gaussian process" else c
        for c in found
        if "trees" not in c.name
    ]
    return _described(Blender(cv, many_inputs.candidates(cv, run.stage(0.5, 1)) + found), growth)


def _described(blender: Blender, growth: Growth) -> Fit:
    fit = blender.fit()
    heaviest = int(np.argmax([part["weight"] for part in fit.report["parts"]]))
    noise = blender.candidates[heaviest].noise
    return replace(fit, report=fit.report | describe_nodes(fit, blender.cv.rows, growth, noise))


def _candidates(
    rows: Rows, wavelet: str, run: Run
) -> tuple[CrossValidation, list[Candidate], Floats, Growth]:
    """The folds that were used, the candidates, each row's precision, and the wavelets' growth."""
    cv, n_inputs = CrossValidation.of(rows, run.rng), rows.x.shape[1]
    kernel = fit_kernel(rows, run.stage(0, 0.15))
    process = solver_for(kernel, rows.x, rows.w)
    found = [candidates.gaussian_process(cv, process, kernel.noise, run.stage(0.9, 1))]
    if (
        len(rows) <= MAX_SETTINGS
        and rows.origin is not None
        and rows.groups is None
        and wavelet == "auto"
    ):
        found.append(candidates.bayesian_process(cv, run.stage(0.15, 0.15)))
    weights, growth = NoiseWeights.even(len(rows), cv.folds), Growth()
    if wavelet == "auto" and lopsided.applies(cv, found[0]):
        return cv, found, weights.final, growth

    if len(np.unique(rows.x, axis=0)) >= MIN_DISTINCT_ROWS and not run.expired:
        warped, jumps = replace(rows, x=kernel.warped(rows.x)), list[Floats]()
        if wavelet == "auto" and n_inputs == 1:
            pieces, jumps = candidates.changepoints(cv, warped, kernel, run.stage(0.15, 0.25))
            found.append(pieces)
        elif wavelet == "auto" and not kernel.smooth:
            # One smooth edge cannot turn a corner, as plateaus do.
            trees = candidates.trees(cv, found[0].out_of_fold, run.stage(0.15, 0.25))
            found += [] if trees is None else [trees]

        best = min(found, key=lambda each: cv.losses(each.out_of_fold).sum())
        predicted = cv.intercept + found[0].outputs[0][:, 0]
        predicted[cv.held_out] = cv.intercept + best.out_of_fold[:, 0]
        folds = WaveletFolds.of(cv, warped, wavelet, jumps, kernel, process, run.rng)
        forms, rounds = _try_wavelets(folds, rows.y - predicted, run.stage(0.25, 0.45))
        if forms:
            first, growth = folds.refitted(0, forms, run.stage(0.45, 0.45)), folds.history(rounds)
            weights = NoiseWeights.learn(
                warped.x, predicted, first[0].refitted.whitened(), cv.folds
            )
            if np.ptp(weights.final):
                folds, first = folds.weighted(weights), []
            cv, wavelets = folds.candidates(list(forms), first, run.stage(0.45, 0.9))
            found = [each.on_first_folds(len(cv.held_out)) for each in found] + wavelets
        if n_inputs > 1 and wavelet == "auto" and not kernel.smooth and len(rows) >= LOCAL_ROWS:
            found += candidates.local_kriging(cv, kernel, found, run.stage(0.45, 0.9))

    return cv, found, weights.held_out(cv.folds), growth


def _try_wavelets(
    folds: WaveletFolds, rival: Floats, run: Run
) -> tuple[dict[bool, WaveletFit], list[WaveletFit]]:
    """Grow wavelets without the first fold, to learn in which forms they are worth having.

    `rival` holds the out-of-fold residuals of the best candidate so far. Returns the fit of each
    such form, of which there may be none, and the fit after each round.
    """
    if run.expired:
        return {}, []
    grower, rounds = folds.grower(0, run), list[WaveletFit]()
    for fit in folds.rounds_with_background(0, grower):
        rounds.append(fit)
        if len(rounds) > TRIAL_ROUNDS and _loses_with_process(folds, fit, rival, run):
            return {}, []
    further = [] if leaves_rough_field(fit) else grower.without_background(fit)
    if further and len(folds.rows) < BOTH_FORMS_ROWS:
        return {WITH_PROCESS: fit, ALONE: further[-1]}, rounds + further
    needs_process = not further or further[-1].score >= fit.score + PROCESS_GAIN
    if not needs_process and not _loses_alone(folds, further[-1], rival):
        return {ALONE: further[-1]}, rounds + further
    return ({} if _loses_with_process(folds, fit, rival, run) else {WITH_PROCESS: fit}), rounds


def _loses_alone(folds: WaveletFolds, fit: WaveletFit, rival: Floats) -> bool:
    """By the squared error on the rows that it was grown on, with the cost of its nodes."""
    w, cost = folds.rows.w.copy(), fit.network.cost / len(fit.order)
    w[folds.cv.folds[0]] = 0
    return bool(w @ folds.residuals(fit) ** 2 >= np.exp(MAX_LOSS_ALONE - cost) * (w @ rival**2))


def _loses_with_process(folds: WaveletFolds, fit: WaveletFit, rival: Floats, run: Run) -> bool:
    """On the first fold. On a rough field any loss counts; elsewhere wavelets may yet catch up."""
    if folds.rows.x.shape[1] == 1 or folds.kernel.smooth:
        return False
    fold = folds.cv.folds[0]
    rest = folds.residuals(fit)[:, None]
    residuals = held_out_residuals(folds.process, rest, folds.rows.groups, run.stage(0, 0), fold)[
        fold, 0
    ]
    w, rival = folds.rows.w[fold], rival[fold]
    if leaves_rough_field(fit):
        return bool(w**0.5 @ abs(residuals) > w**0.5 @ abs(rival))
    return bool(w @ residuals**2 > MAX_LOSS_WITH_PROCESS * (w @ rival**2))
