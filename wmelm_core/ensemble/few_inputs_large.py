"""The model for curves and surfaces with many rows, in time that grows only with the rows.

1. Sharp detail comes first. A curve gets change points or wavelets, fitted to the means of fine
   bins. A surface gets wavelets grown on a sample, or boosted trees if they do better.
2. Multilevel B-splines are then fitted to the residuals of all the rows.
3. A rough surface has no use for step 1. Local kriging adds the detail that its splines miss.

The smooth wavelets are merged into the splines, so most of a prediction is one look-up.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from operator import call
from typing import Any

import numpy as np

from wmelm_core.ensemble import candidates
from wmelm_core.ensemble.reporting import describe_nodes
from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.layers.linear import Linear
from wmelm_core.learners.changepoints.fitting import fit_changepoints
from wmelm_core.learners.changepoints.partition import MIN_DISTINCT_ROWS
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.multiscale.kernel import MultiscaleKernel
from wmelm_core.learners.gaussian_process.multiscale.likelihood import fit_kernel
from wmelm_core.learners.local_kriging.fitting import LocalKriging
from wmelm_core.learners.splines import fitting as splines
from wmelm_core.learners.splines.bins import Bins
from wmelm_core.learners.splines.layer import SplineLattice, add_lattices, lattice_values
from wmelm_core.learners.wavelets.edges import edge_sensitivity
from wmelm_core.learners.wavelets.growing import Grower, WaveletFit, refit
from wmelm_core.learners.wavelets.network import COEF_COST
from wmelm_core.learners.wavelets.starts import trend
from wmelm_core.learners.wavelets.tabulating import MOST_SHARP, tabulated
from wmelm_core.numerics.compiled import in_blocks, in_threads
from wmelm_core.rows import Rows, subsample
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.cross_validation import CrossValidation
from wmelm_core.validation.folds import make_folds

SPLINES, KRIGED = "multilevel splines", "multilevel splines and local kriging"
GROWING_ROWS, REFINING_ROWS = 4000, 12_000  # the samples on which wavelets are grown and refined
KERNEL_ROWS = 600  # enough to learn the warp and the inputs' scales
EDGE_ROWS, SEARCHED_ROWS = 4000, 500_000  # edges are refined on the nearest rows among this many
KRIGED_ROWS, MIN_KRIGED_SHARE = 8000, 0.2  # held-out rows that judge local kriging, and its least
CURVE_BINS, GROWING_BINS = 2**17, 2**11  # for change points, and for wavelets
# Past these limits the splines pick up what is left, and far more quickly.
MAX_ROUNDS, MAX_COEFFICIENTS, MAX_TREE_ROWS = 5, 100, 300_000


def kernel_of_sample(rows: Rows, run: Run) -> MultiscaleKernel:
    drawn = run.rng.choice(len(rows), min(len(rows), GROWING_ROWS), replace=False)
    return fit_kernel(rows.take(drawn), run, most_rows=KERNEL_ROWS)


def fit(rows: Rows, wavelet: str, run: Run) -> Fit:
    (n, n_inputs), held = rows.x.shape, make_folds(rows, run.rng)[0]
    kernel = kernel_of_sample(rows, run.stage(0, 0.1))
    training = replace(rows, x=kernel.warped(rows.x), w=rows.w.copy())
    held_out, training.w[held] = training.take(held), 0
    drawn = run.rng.choice(n, min(n, REFINING_ROWS + REFINING_ROWS * len(held) // n), replace=False)
    drawn = drawn[training.w[drawn] > 0]

    smooth, sharp, history = np.zeros([3] * n_inputs), list[Layer](), []
    rough = False
    if n_inputs == 1 and wavelet == "auto":
        bins = Bins.of(training.x, training.w, rows.y, np.array([CURVE_BINS]))
        means = Rows(bins.x, bins.total / bins.w, bins.w)
        if len(means) >= MIN_DISTINCT_ROWS:
            sharp = [_curve(means, run.stage(0.1, 0.6))]
            history = [(sharp[0].n_nodes, _rms(held_out.y - _values(sharp, held_out.x)))]
    elif wavelet != "bspline":
        sample, judged = (
            training.take(drawn),
            held_out.take(subsample(np.arange(len(held)), GROWING_ROWS)),
        )
        rounds = list(_rounds(sample.take(slice(GROWING_ROWS)), wavelet, run.stage(0.1, 0.45)))
        errors = [judged.y - each.network.at(judged.x) for each in rounds]
        history = [(len(each.network), _rms(e)) for each, e in zip(rounds, errors, strict=True)]
        if wavelet == "auto" and not kernel.smooth:
            # Kriging and trees are compared on as few rows as the wavelets were grown on.
            kriging = LocalKriging.of(judged, kernel.metric).with_best_kernel(judged)
            kriged = judged.y - kriging.left_out(judged.x)
            rough = rows.groups is None and _rms(kriged) < _rms(errors[-1])
            if n < MAX_TREE_ROWS and _trees(
                judged, kriged if rough else errors[-1], run.stage(0.45, 0.5)
            ):
                rough, sharp = False, _trees(sample, sample.y, run.stage(0.5, 0.6))
        if not (sharp or rough):
            grown = _refined(rounds[-1], sample, training, run.stage(0.45, 0.6))
            smooth, sharp = tabulated(grown.network, judged.x, grown.noise_model.noise)

    residuals = rows.y - _values([SplineLattice(smooth, 1.0), *sharp], training.x)
    line = _line(rows.x[drawn], residuals[drawn], rows.w[drawn])
    residuals -= _values([line], rows.x)
    scales = np.linalg.norm(kernel.metric, axis=1)
    weights = splines.fit(replace(training, y=residuals), scales, run.stage(0.6, 0.8))
    held_errors = residuals[held] - lattice_values(held_out.x, weights)
    if len(held) > n / 20:  # too many rows to do without
        weights = splines.fit(Rows(training.x, residuals, rows.w), scales, run.stage(0.8, 0.8))
    if rough and not run.expired:
        judged_rows = run.rng.permutation(len(held))[:KRIGED_ROWS]
        held, held_errors = held[judged_rows], held_errors[judged_rows]
        every = Rows(training.x, residuals, rows.w)
        weights, held_errors = _kriged(every, kernel, held, weights, held_errors, run.stage(0.8, 1))

    lattice = SplineLattice(add_lattices(smooth, weights), max(_rms(held_errors) ** 2, 1e-8))
    layers = line, *map(kernel.within, [lattice, *sharp])
    fit = Fit(layers, held, rows.y[held] - held_errors)
    nodes = sum(layer.n_nodes for layer in layers)
    part = {"name": KRIGED if rough else SPLINES, "weight": 1.0, "nodes": nodes, "history": []}
    return replace(fit, report=describe_nodes(fit, rows, history) | {"parts": [part]})


def _curve(means: Rows, run: Run) -> Layer:
    """Change points; or wavelets, if their squared error and their cost are together lower."""
    bins = Bins.of(means.x, means.w, means.y, np.array([GROWING_BINS]))
    coarse = Rows(bins.x, bins.total / bins.w, bins.w / bins.w.mean())
    jobs: list[Callable[[], Any]] = [
        lambda: fit_changepoints(means, run)[0],
        lambda: list(_rounds(coarse, "auto", run)) if len(coarse) >= MIN_DISTINCT_ROWS else [],
    ]
    partition, rounds = in_threads(call, jobs)
    noise = partition.prior.noise
    options = [(partition.layer(), COEF_COST * partition.degrees_of_freedom)]
    options += [(fit.network.layer(noise**0.5), fit.network.cost) for fit in rounds[-1:]]
    scores = [means.w @ (means.y - _values([f], means.x)) ** 2 + noise * c for f, c in options]
    return options[np.argmin(scores)][0]


def _kriged(
    rows: Rows, kernel: MultiscaleKernel, held: Ints, weights: Floats, errors: Floats, run: Run
) -> tuple[Floats, Floats]:
    """The splines' `weights` and held-out `errors`, after a blend with local kriging."""
    judged = rows.take(held)
    kriging = LocalKriging.of(rows, kernel.metric).with_best_kernel(judged)
    kriging = kriging.with_stretched_kernels(judged, run.rng)
    change = kriging.left_out(judged.x) - (judged.y - errors)
    share = float(np.clip((judged.w * change) @ errors / (judged.w @ change**2), 0, 1))
    if share < MIN_KRIGED_SHARE:
        return weights, errors
    return kriging.lattice(weights, share, run), errors - share * change


def _rounds(sample: Rows, wavelet: str, run: Run) -> Iterator[WaveletFit]:
    grower, network = Grower(sample, wavelet, run), trend(sample.x.shape[1])
    for background in (True, False):
        for grown in islice(grower.rounds(network, background), MAX_ROUNDS + 1):
            yield grown
            if grown.network.n_coefs > MAX_COEFFICIENTS:
                return
        network = grown.network
        if grown.noise_model.rough or not grown.has_background:
            return


def _refined(grown: WaveletFit, sample: Rows, rows: Rows, run: Run) -> WaveletFit:
    """Refined on the sample, and again with those of all the rows that lie beside an edge."""
    rough = grown.noise_model.rough
    grown = refit(sample, grown.network, rough, run)
    if rough or not 0 < len(grown.network.edge_groups()) <= MOST_SHARP or run.expired:
        return grown
    searched = rows.take(slice(None, None, -(-len(rows) // SEARCHED_ROWS)))
    nearness = edge_sensitivity(grown.network, np.ascontiguousarray(searched.x)) * (searched.w > 0)
    count = min(EDGE_ROWS, len(nearness) // 20)
    both = sample + searched.take(np.argpartition(-nearness, count)[:count])
    return refit(both, grown.network, False, run, steps=8)


def _trees(rows: Rows, rival: Floats, run: Run) -> list[Layer]:
    """Boosted trees, if they beat a fit whose residuals on these rows are `rival`."""
    cv = CrossValidation.of(rows, run.rng)
    trees = candidates.trees(cv, (cv.centred - rival[:, None])[cv.held_out], run)
    return [] if trees is None else [Linear.constant(cv.intercept, cv.x.shape[1]), *trees.layers]


def _rms(errors: Floats) -> float:
    return float(np.mean(errors**2) ** 0.5)


def _values(layers: list[Layer], x: Floats) -> Floats:
    return np.concatenate(in_blocks(lambda rows: base.values(layers, x[rows])[:, 0], len(x)))


def _line(x: Floats, y: Floats, w: Floats) -> Linear:
    design = np.column_stack([np.ones(len(x)), x]) * w[:, None] ** 0.5
    return Linear(np.linalg.lstsq(design, y * w**0.5)[0][:, None])
