"""The learners of curves and surfaces, as candidates for a blend."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from wmelm_core.ensemble.fold_weights import NoiseWeights
from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.layers.linear import Linear
from wmelm_core.learners.changepoints.curve import Curve
from wmelm_core.learners.changepoints.fitting import fit_changepoints
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.bayesian import fitting as bayesian
from wmelm_core.learners.gaussian_process.bayesian.prior import looks_geometric
from wmelm_core.learners.gaussian_process.multiscale.kernel import MultiscaleKernel
from wmelm_core.learners.gaussian_process.solvers import Solver, held_out_residuals
from wmelm_core.learners.local_kriging.fitting import LocalKriging
from wmelm_core.learners.splines import fitting as splines
from wmelm_core.learners.splines.layer import SplineLattice
from wmelm_core.learners.trees import boosting
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats
from wmelm_core.validation.candidate import Candidate, Deferred
from wmelm_core.validation.cross_validation import CrossValidation

LOCAL_GAIN = 0.96  # of the rivals' squared error; its kernels were chosen on the same rows
FAR_BETTER = 0.85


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


def local_kriging(
    cv: CrossValidation, kernel: MultiscaleKernel, rivals: list[Candidate], run: Run
) -> list[Candidate]:
    """No candidate unless, on some of the rows, it predicts better than all of its `rivals`.

    The first of those is the Gaussian process. If another is far better, none is even tried.
    """
    losses = np.array([cv.losses(each.out_of_fold) for each in rivals])
    if (
        cv.rows.groups is not None
        or run.expired
        or losses.sum(1).min() < FAR_BETTER * losses[0].sum()
    ):
        return []
    rows, some = (
        replace(cv.rows, x=kernel.warped(cv.x)),
        run.rng.permutation(len(cv.held_out))[:1000],
    )
    judged = rows.take(cv.held_out[some])
    kriging = LocalKriging.of(rows, kernel.metric).with_best_kernel(judged)
    kriging = kriging.with_stretched_kernels(judged, run.rng)
    loss = judged.w @ (judged.y - kriging.left_out(judged.x)) ** 2
    if loss > LOCAL_GAIN * losses[:, some].sum(axis=1).min():
        return []
    residuals = rows.y - kriging.left_out(rows.x)
    noise = min(kernel.noise, float(residuals.std()))

    def solve() -> list[Layer]:
        fallback = splines.fit(rows, np.linalg.norm(kernel.metric, axis=1), run.stage(1, 1))
        weights = kriging.lattice(fallback, 1, replace(run.stage(1, 1), deadline=np.inf))
        return [kernel.within(SplineLattice(weights, max(residuals.var(), 1e-8)))]

    by_fold = np.tile(residuals[:, None], len(cv.folds))
    return [from_residuals("local kriging", cv, by_fold, noise, solve)]


def changepoints(
    cv: CrossValidation, rows: Rows, kernel: MultiscaleKernel, run: Run
) -> tuple[Candidate, list[Floats]]:
    """`rows` are those of `cv`, warped by the kernel. Also gives the jumps without each fold."""
    partition, final = fit_changepoints(rows, run)
    fitted, weights = partition.layer().at(rows.x), NoiseWeights.even(len(rows), cv.folds)
    if np.ptp(final):
        weights = NoiseWeights.learn(rows.x, fitted, (rows.y - fitted) * rows.w**0.5, cv.folds)
    without = [
        replace(partition, curve=Curve.of(replace(rows, w=cv.weights_without(fold) * own)))
        for fold, own in zip(cv.folds, weights.by_fold, strict=True)
    ]
    residuals = np.column_stack([rows.y - each.layer().at(rows.x) for each in without])
    layers = [kernel.within(partition.layer())]
    noise = (partition.prior.noise * np.mean(1 / (rows.w * final))) ** 0.5
    jumps = [each.jumps() for each in without]
    return from_residuals("change points", cv, residuals, noise, lambda: layers), jumps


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
