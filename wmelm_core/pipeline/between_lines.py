"""From the errors on held-out lines to those between the lines.

Leaving out a line doubles a gap, so its residuals overstate the error. They are scaled by a
Gaussian process's predictive deviation between the lines, over that on the line when it is left
out. Only the ratio comes from the process: the size and the shape of the errors stay as measured.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from wmelm_core.ensemble.few_inputs_large import kernel_of_sample
from wmelm_core.layers import base
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.ard.likelihood import Likelihood
from wmelm_core.learners.gaussian_process.kernel import Kernel
from wmelm_core.learners.gaussian_process.multiscale.kernel import MultiscaleKernel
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
STRAYING = 2.0  # times the scaled error; the process's mean is itself only approximate
ALIASED = 4.0  # times the process's deviation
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

    ratios, means, deviation = _between(kernel, rows, lines, lines.labels[held])
    # A network that strays from the process between the lines does not gain as the process does.
    # If it strays further than the process could err, it has a wave that every line misses.
    strayed = _rms(base.values(fit.layers, lines.places)[:, 0] - means)
    aliased = isinstance(kernel, MultiscaleKernel) and strayed > ALIASED * kernel.noise * deviation
    strayed = strayed if aliased else min(strayed, _rms(missed))
    missed *= ratios
    missed *= strayed / _rms(missed) if strayed > STRAYING * _rms(missed) else 1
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


def _between(
    kernel: Kernel, rows: Rows, lines: Lines, wanted: Ints
) -> tuple[Floats, Floats, float]:
    """For each `wanted` line, the deviation at some place of use over its own when left out.

    Also the process's mean at each of those places, and its deviation there over the noise's.
    """
    seen = subsample(np.arange(len(rows)))
    known, labels, points = rows.take(seen), lines.labels[seen], kernel.points(rows.x[seen])
    own, count = lines.labels[lines.probes], lines.labels.max() + 1
    places, probes = kernel.points(lines.places).T, kernel.points(rows.x[lines.probes]).T
    means, used = np.transpose([_predicted(kernel, points, known, at) for at in places])
    held = [
        _predicted(kernel, points[:, labels != line], known.take(labels != line), at)[1]
        for line, at in zip(own, probes, strict=True)
    ]
    sums, probed = np.bincount(own, held, count), np.bincount(own, minlength=count)
    by_line = np.where(probed, sums / np.maximum(probed, 1), np.median(held))
    ratios = np.sqrt(np.random.default_rng(0).choice(used, len(wanted)) / by_line[wanted])
    return ratios, means, float(used.mean() ** 0.5)


def _predicted(kernel: Kernel, points: Floats, rows: Rows, at: Floats) -> tuple[float, float]:
    """The predictive mean at one point, and its variance over the noise's.

    They are conditioned on the nearest rows, and on ever fewer of the farther ones, each of which
    weighs as much as those that it stands for.
    """
    order = np.argsort(((points - at[:, None]) ** 2)[: rows.x.shape[1]].sum(axis=0))[:REACH]
    ranks = np.unique(np.geomspace(1, len(order), NEIGHBOURS).astype(np.int64)) - 1
    near = np.column_stack([points[:, order[ranks]], at])
    weights = np.r_[rows.w[order[ranks]] * np.diff(ranks, prepend=-1), 1]
    lower = cholesky.factor(kernel.matrix(near, near), kernel.noise_variances(near, weights))
    innovations = solve_triangular(lower[:-1, :-1], rows.y[order[ranks]], lower=True)
    return float(lower[-1, :-1] @ innovations), float(lower[-1, -1] ** 2)


def _rms(values: Floats) -> float:
    return float(np.mean(values**2) ** 0.5) + 1e-300
