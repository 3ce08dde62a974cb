"""From the errors on held-out lines to those between the lines.

Leaving out a line doubles a gap, so its residuals overstate the error. They are scaled by a
Gaussian process's predictive deviation between the lines, over that on the line when it is left
out. Only the ratio comes from the process: the size and the shape of the errors stay as measured.
"""

from dataclasses import replace

import numpy as np

from wmelm_core.ensemble.few_inputs_large import kernel_of_sample
from wmelm_core.layers import base
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.ard.likelihood import Likelihood
from wmelm_core.learners.gaussian_process.kernel import Kernel
from wmelm_core.learners.gaussian_process.solvers import Exact, held_out_residuals
from wmelm_core.numerics import cholesky
from wmelm_core.pipeline.choice import FEW_INPUTS, choose_and_fit
from wmelm_core.rows import Rows, subsample
from wmelm_core.run import Run
from wmelm_core.settings import Recipe
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.cross_validation import CrossValidation
from wmelm_core.validation.lines import Lines, find_lines

NEIGHBOURS, REACH = 160, 2000  # a deviation is taken from so many of this many nearest rows
KERNEL_BLOCK, KERNEL_STEPS = 200, 80
PROCESS_ROWS = 1300  # for the exact process of a grid of many inputs


def fit_by_lines(
    rows: Rows, marks: np.ndarray, codes: np.ndarray, recipe: Recipe, run: Run
) -> tuple[str, Fit, Ints | None]:
    """`choose_and_fit`, with any lines held out whole; and the rows' groups or lines."""
    plain = not rows.n_classes and rows.groups is None and not marks.any() and rows.y.any()
    lines = find_lines(rows.x, codes, np.random.default_rng(0)) if plain else None
    if lines is None:
        return *choose_and_fit(rows, marks, recipe, run), rows.groups
    together, last = replace(rows, groups=lines.labels, on_lines=True), run.stage(1, 1)
    kernel: Kernel
    if rows.x.shape[1] <= FEW_INPUTS:
        algorithm, fit = choose_and_fit(together, marks, recipe, run)
        held, kernel = fit.held_rows, kernel_of_sample(rows, last)
        missed, least = (
            rows.y[held] - fit.held_values,
            rows.y[held] - base.values(fit.layers, rows.x[held])[:, 0],
        )
    else:  # so few values of each input are left that held-out planes would choose badly
        algorithm, fit = choose_and_fit(rows, marks, recipe, run)
        some = subsample(np.arange(len(fit.held_rows)), PROCESS_ROWS)
        held, least = fit.held_rows[some], (rows.y[fit.held_rows] - fit.held_values)[some]
        kernel, sample = _ard_kernel(rows, last), together.take(held)
        process = Exact.of(kernel, sample.x, sample.w)
        missed = held_out_residuals(process, sample.y[:, None], sample.groups, last)[:, 0]

    missed *= _ratios(kernel, rows, lines, lines.labels[held])
    # What the network misses on the lines themselves does not shrink with the gap.
    predicted = rows.y[held] - np.where(abs(least) > abs(missed), least, missed)
    report = fit.report | {
        "validation": {"held_out": "lines", "lines": int(lines.labels.max() + 1)}
    }
    return (
        algorithm,
        replace(fit, held_rows=held, held_values=predicted, report=report),
        lines.labels,
    )


def _ard_kernel(rows: Rows, run: Run) -> Kernel:
    likelihood = Likelihood.of(CrossValidation(rows, ()))
    start, numbers = likelihood.prior_mean, np.arange(len(rows))
    return likelihood.kernel(likelihood.optimised(start, numbers, KERNEL_BLOCK, KERNEL_STEPS, run))


def _ratios(kernel: Kernel, rows: Rows, lines: Lines, wanted: Ints) -> Floats:
    """For each `wanted` line, the deviation at some place of use over its own when left out."""
    seen, n_inputs = subsample(np.arange(len(rows))), rows.x.shape[1]
    points, w, labels = kernel.points(rows.x[seen]), rows.w[seen], lines.labels[seen]
    own, count = lines.labels[lines.probes], lines.labels.max() + 1
    used = [_variance(kernel, points, w, at, n_inputs) for at in kernel.points(lines.places).T]
    held = [
        _variance(kernel, points[:, labels != line], w[labels != line], at, n_inputs)
        for line, at in zip(own, kernel.points(rows.x[lines.probes]).T, strict=True)
    ]
    sums, probed = np.bincount(own, held, count), np.bincount(own, minlength=count)
    by_line = np.where(probed, sums / np.maximum(probed, 1), np.median(held))
    return np.sqrt(np.random.default_rng(0).choice(used, len(wanted)) / by_line[wanted])


def _variance(kernel: Kernel, points: Floats, w: Floats, at: Floats, n_inputs: int) -> float:
    """The predictive variance at one point, over the noise's.

    It is conditioned on the nearest rows, and on ever fewer of the farther ones, each of which
    weighs as much as those that it stands for.
    """
    order = np.argsort(((points - at[:, None]) ** 2)[:n_inputs].sum(axis=0))[:REACH]
    ranks = np.unique(np.geomspace(1, len(order), NEIGHBOURS).astype(np.int64)) - 1
    near = np.column_stack([points[:, order[ranks]], at])
    weights = np.r_[w[order[ranks]] * np.diff(ranks, prepend=-1), 1]
    lower = cholesky.factor(kernel.matrix(near, near), kernel.noise_variances(near, weights))
    return float(lower[-1, -1] ** 2)
