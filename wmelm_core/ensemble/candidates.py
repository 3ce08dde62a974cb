"""The learners of curves and surfaces, as candidates for a blend."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.layers.linear import Linear
from wmelm_core.learners.changepoints.curve import Curve
from wmelm_core.learners.changepoints.partition import Partition
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.bayesian import fitting as bayesian
from wmelm_core.learners.gaussian_process.bayesian.prior import looks_geometric
from wmelm_core.learners.gaussian_process.multiscale.kernel import MultiscaleKernel
from wmelm_core.learners.gaussian_process.solvers import Solver, held_out_residuals
from wmelm_core.learners.trees import boosting
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats
from wmelm_core.validation.candidate import Candidate, Deferred
from wmelm_core.validation.cross_validation import CrossValidation


def from_residuals(
    name: str,
    cv: CrossValidation,
    residuals: Floats,
    noise: float,
    solve: Callable[[], list[Layer]],
) -> Candidate:
    """Column k of `residuals`, (n, folds), is from a model that did not see fold k.

    `solve` gives layers that predict the target itself. It is called only if they are used.
    """
    outputs = list((cv.centred - residuals).T[:, :, None])
    less_intercept = Linear.constant(-cv.intercept, cv.x.shape[1])
    layers: Sequence[Layer] = Deferred(lambda: [less_intercept, *solve()])
    return Candidate(name, layers, cv.out_of_fold(outputs), outputs, noise=noise)


def gaussian_process(cv: CrossValidation, process: Solver, noise: float, run: Run) -> Candidate:
    residuals = np.tile(
        held_out_residuals(process, cv.targets, cv.rows.groups, run.stage(0, 0)), len(cv.folds)
    )
    return from_residuals(
        "gaussian process",
        cv,
        residuals,
        noise,
        lambda: process.layers(cv.rows.y, run),
    )


def bayesian_process(cv: CrossValidation, run: Run) -> Candidate:
    """Axes are measured from their least value unless they look logarithmic about the user's zero.

    So a change of units that shifts the zero, such as from °C to °F, gives the same model.
    """
    assert cv.rows.origin is not None
    columns = zip([*cv.x.T, cv.rows.y], cv.rows.origin, strict=True)
    origin = np.array([at if looks_geometric(v - at) else v.min() for v, at in columns])
    zero, unreplicated = origin[-1:], np.zeros(len(cv.x))
    layer = bayesian.fit(
        replace(cv.rows, origin=origin), unreplicated, unreplicated, run, quick=True
    )
    residuals = np.tile(cv.targets - zero - layer.processes.left_out()[:, None], len(cv.folds))
    noise = layer.variances(cv.x)[1].mean() ** 0.5
    layers = [Linear.constant(zero, cv.x.shape[1]), layer]
    return from_residuals(bayesian.NAME, cv, residuals, noise, lambda: layers)


def changepoints(
    cv: CrossValidation, partition: Partition, rows: Rows, kernel: MultiscaleKernel
) -> Candidate:
    """`rows` are those of `cv`, warped by the kernel and weighted by their noise."""
    residuals = []
    for fold in cv.folds:
        w = rows.w.copy()
        w[fold] = 0
        without = replace(partition, curve=Curve.of(replace(rows, w=w)))
        residuals.append(rows.y - without.layer().at(rows.x))
    layers = [kernel.within(partition.layer())]
    noise = (partition.prior.noise * np.mean(1 / rows.w)) ** 0.5
    return from_residuals("change points", cv, np.column_stack(residuals), noise, lambda: layers)


def trees(cv: CrossValidation, rival: Floats, run: Run) -> Candidate | None:
    """Small trees at exact thresholds, if they beat these out-of-fold predictions."""
    starts = [np.zeros(cv.targets.shape)] * len(cv.left_out)
    found = boosting.fit(boosting.CRISP, cv, boosting.BinnedInputs.of(cv.x), starts, rival, run)
    return found if cv.losses(found.out_of_fold).sum() < cv.losses(rival).sum() else None


def refitted(name: str, cv: CrossValidation, fit: Callable[..., Fit], run: Run) -> Candidate:
    """`fit(rows, run=...)`, which knows nothing of groups, repeated without each fold."""
    rows, outputs = replace(cv.rows, y=cv.centred[:, 0], groups=None), []
    for done, fold in enumerate(cv.left_out):
        stage = run.stage(done / len(cv.left_out), (done + 1) / len(cv.left_out))
        layers = fit(rows.take(np.delete(np.arange(len(rows)), fold)), run=stage).layers
        outputs.append(base.values(layers, cv.x))
    return cv.candidate(name, layers, outputs)
