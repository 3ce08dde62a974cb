"""Each learner, step and switch of the model for curves and surfaces, and how to take it away."""

from typing import Any, NamedTuple

import numpy as np

from wmelm_core.ensemble import (
    blender,
    candidates,
    curve_thinning,
    few_inputs,
    few_inputs_large,
    lopsided,
    noise_free,
    small_design,
    wavelet_folds,
)
from wmelm_core.ensemble.average import Average
from wmelm_core.ensemble.wavelet_folds import WaveletFolds
from wmelm_core.learners.changepoints.partition import Partition
from wmelm_core.learners.gaussian_process.multiscale import approximations, likelihood
from wmelm_core.learners.local_kriging.fitting import LocalKriging
from wmelm_core.learners.wavelets import enriching, growing, proposing, starts, stretching


class Part(NamedTuple):
    """`owner.name` is replaced by `value`, in the fits that reach the part.

    A fit reaches it if it blends the `learner`, or else if it calls what is replaced and gets a
    result that `matters`. A constant is reached `via` the function that reads it.
    """

    owner: Any
    name: str
    value: Any
    learner: str = ""
    matters: Any = lambda result: True
    via: tuple[Any, str] | None = None


def first(given, *_, **__):
    return given


def left_out_of_blend(name):
    averaging = Average.averaging

    def without(cv, found, w):
        rest = [each for each in found if each.name != name]
        plain = rest and name == found[0].name
        return (blender.Blender.averaging if plain else averaging)(cv, rest or found, w)

    return Part(Average, "averaging", without, name)


def of_wavelets(owner, name, value):
    return Part(owner, name, value, "wavelets")


def in_one_form(form):
    trial = few_inputs._try_wavelets

    def forced(folds, rival, run):
        forms, rounds = trial(folds, rival, run)
        if forms and form not in forms:
            last = list(folds.rounds_with_background(0, grower := folds.grower(0, run)))[-1]
            forms = {form: last if form else grower.without_background(last)[-1]}
        return {form: forms[form]} if forms else {}, rounds

    return Part(few_inputs, "_try_wavelets", forced, matters=lambda found: (not form) in found[0])


PARTS = {
    "Wavelets": of_wavelets(few_inputs, "_try_wavelets", lambda *_: ({}, [])),
    "Wavelets alone": in_one_form(wavelet_folds.WITH_PROCESS),
    "Wavelets with a process": in_one_form(wavelet_folds.ALONE),
    "Gaussian process in the blend": left_out_of_blend("gaussian process"),
    "Change points in the blend": left_out_of_blend("change points"),
    "Bayesian process in the blend": Part(few_inputs, "MAX_SETTINGS", 0, "bayesian"),
    "Trees": Part(candidates, "trees", lambda *_: None, matters=bool),
    "Local kriging in the blend": Part(candidates, "local_kriging", lambda *_: [], matters=bool),
    "Small designs": Part(small_design, "applies", lambda _: False, matters=bool),
    "Kriging without noise": Part(noise_free, "fit", lambda *_: None, matters=bool),
    "Lopsided noise": Part(lopsided, "applies", lambda *_: False, matters=bool),
    "Both forms under 1,000 rows": Part(
        few_inputs, "BOTH_FORMS_ROWS", 0, matters=lambda found: len(found[0]) > 1,
        via=(few_inputs, "_try_wavelets"),
    ),
    "Folds three to five": Part(
        wavelet_folds, "BUDGET", 0, matters=lambda found: len(found[0].folds) > 2,
        via=(WaveletFolds, "candidates"),
    ),
    "Weights by noise": Part(
        WaveletFolds, "weighted", first, matters=lambda folds: np.ptp(folds.rows.w) > 0
    ),
    "Check on the lines": Part(WaveletFolds, "_worse_on_lines", lambda *_: False, matters=bool),
    "Jumps as first nodes": Part(Partition, "jumps", lambda _: np.empty((0, 3)), matters=len),
    "Enriching": of_wavelets(growing, "enriched", lambda network, *_: (network, 0)),
    "Shared edges": of_wavelets(enriching, "_with_shared_edges", lambda net, _: net.copy()),
    "Pruning": of_wavelets(growing, "pruned", lambda network, rest, _: (network, rest.y)),
    "Stretching a new node": of_wavelets(proposing, "stretched", first),
    "Stretching edges again": Part(growing, "stretched", first),
    "Tracing edges": Part(proposing, "traced", first),
    "Blurring edges": Part(stretching, "blur", first),
    "Cusps as starts": of_wavelets(starts, "CUSP_GAIN", np.inf),
    "Competing detections": of_wavelets(growing, "COMPETITORS", 1),
    "Projected likelihood": Part(
        likelihood, "PROJECTION_RANK", 1, via=(approximations.Projection, "innovations")
    ),
    "Many rows: change points": Part(
        few_inputs_large, "MIN_DISTINCT_ROWS", np.inf, via=(few_inputs_large, "fit_changepoints")
    ),
    "Many rows: wavelets for a curve": Part(
        few_inputs_large, "GROWING_BINS", 1, via=(few_inputs_large, "_curve")
    ),
    "Many rows: trees": Part(few_inputs_large, "_trees", lambda *_: [], matters=bool),
    "Many rows: refining edges": Part(few_inputs_large, "_refined", first),
    "Many rows: local kriging": Part(few_inputs_large, "_kriged", lambda *given: given[3:5]),
    "Many rows: pooled counts": Part(lopsided, "pooled_if_better", first),
    "Stretched kriging kernels": Part(LocalKriging, "with_stretched_kernels", first),
    "The process's price": Part(Average, "weights", blender.Blender.weights, "wavelets"),
    "Thinning": Part(curve_thinning, "thinned", first),
}  # fmt: skip
