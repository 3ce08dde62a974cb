"""Cluster the targets, reduce each cluster to principal components, and solve a few kernels."""

from dataclasses import dataclass, replace

import numpy as np

from wmelm_core.layers import base
from wmelm_core.learners.gaussian_process.kriging.prior import Form
from wmelm_core.learners.shared_basis.layer import Components
from wmelm_core.learners.shared_basis.loadings import smoothed
from wmelm_core.learners.shared_basis.smoother import Smoother, likeliest_kernel
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.rows import Rows, subsample
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.groups import members

NAME = "shared basis"
SAMPLED_TARGETS = 24  # on which a kernel's hyperparameters are chosen
MAX_CLUSTERS, CLUSTER_ROWS = 8, 8000  # a long table gets fewer, since each costs its rows
MAX_NOISY_CLUSTERS = 3  # noise is averaged over a cluster, so those are better large
CLUSTER_RADIUS = 0.1  # targets whose signatures are this near need no kernels of their own
NOISY = 1e-5  # a pilot kernel with a larger nugget has found noise
DROPPED = 1e-10  # the components never tried hold this share of the pilot's squared error
NEGLIGIBLE = 1e-3  # and one is not kept if it is below this share of the first one's
ALWAYS_TRIED = 4  # components, even if the pilot kernel finds only noise in them
MAX_COMPONENTS = 500
USELESS = 0.98  # a component is noise if its held-out error is this share of its variance
MIN_WEIGHT = 0.1  # a kernel with less say in a component is not worth its time
CAUTIONS = (1.0, 30.0, 1000.0)  # times the likeliest nugget, which takes no account of groups


@dataclass(frozen=True)
class SharedFit:
    """The `parts` add up to the targets. `residuals`, (n, targets), are held out."""

    parts: tuple[Components, ...]
    residuals: Floats
    clusters: list[Ints]
    filled: Floats  # the targets, with their gaps predicted


def fit(rows: Rows, run: Run) -> SharedFit:
    """`rows.y` is (n, targets), standardised, and NaN where it is missing."""
    together = rows.groups
    if together is None:
        together = np.unique(rows.x, axis=0, return_inverse=True)[1]  # replicates
    blocks = [block for block in members(together) if len(block) > 1]
    pilot = Smoother.of(likeliest_kernel(_pilot_rows(rows), Form(noisy=True)), rows, blocks)
    rows = replace(rows, y=pilot.filled(rows.y))
    rough = replace(pilot, blocks=[])
    weights, residuals = rough.solve(rows.y, pilot.likeliest_nuggets(rows.y))
    errors = np.sqrt(np.mean(residuals**2, axis=0)).clip(1e-7)
    most = int(
        np.clip(
            CLUSTER_ROWS // len(rows), 1, MAX_NOISY_CLUSTERS if _is_noisy(pilot) else MAX_CLUSTERS
        )
    )
    clusters = _clusters(_signatures(pilot, weights, errors, rows), most)

    def fitted(index: int) -> tuple[Components, Floats]:
        run.progress((1 + index) / (1 + len(clusters)))
        targets = clusters[index]
        return _fit_cluster(
            replace(rows, y=rows.y[:, targets]), targets, errors[targets], pilot, run
        )

    parts, held = zip(*in_threads(fitted, range(len(clusters))), strict=True)
    residuals[:, np.concatenate(clusters)] = np.hstack(held)
    return SharedFit(parts, residuals, clusters, rows.y)


def _pilot_rows(rows: Rows) -> Rows:
    """Some of the most complete targets that vary, without the rows where they have gaps."""
    gaps = np.isnan(rows.y).sum(axis=0) + len(rows) * ~np.nan_to_num(rows.y).any(axis=0)
    y = rows.y[:, subsample(np.flatnonzero(gaps <= np.quantile(gaps, 0.25)), SAMPLED_TARGETS)]
    whole = ~np.isnan(y).any(axis=1)
    rows = replace(rows, y=np.nan_to_num(y))
    return rows.take(whole) if whole.mean() > 0.25 and whole.sum() > 10 else rows


def _signatures(pilot: Smoother, weights: Floats, errors: Floats, rows: Rows) -> Floats:
    """(targets, d + 1): how much each input moves each target, and how hard it is to fit."""
    layer, x = replace(pilot.kernel, weights=weights), subsample(rows.x, 32)
    before, axes = base.values([layer], x, len(errors)), np.eye(x.shape[1], dtype=bool)
    after = (base.values([layer], np.where(axis, x[::-1], x), len(errors)) for axis in axes)
    changes = np.array([np.mean((each - before) ** 2, axis=0) for each in after])
    shares = changes / (changes.sum(axis=0) + errors**2)
    return np.column_stack([*shares**0.25, np.log10(errors) / 4])


def _clusters(points: Floats, most: int) -> list[Ints]:
    """By k-means, with a further cluster at a far point while the points are not near enough."""
    centres = points.mean(axis=0, keepdims=True)
    while True:
        for _ in range(10):
            squares = np.array([((points - centre) ** 2).sum(axis=1) for centre in centres])
            found = members(squares.argmin(axis=0))
            centres = np.array([points[cluster].mean(axis=0) for cluster in found])
        far = np.argsort(nearest := squares.min(axis=0))[int(0.95 * len(points))]
        if most == 1 or nearest[far] < CLUSTER_RADIUS**2:
            return found
        centres, most = np.vstack([centres, points[far]]), most - 1


def principal(y: Floats, most: int) -> tuple[Floats, Floats]:
    """The leading principal axes of the columns, (k, columns), and the mean square along each."""
    if y.shape[1] > len(y):
        turn = np.linalg.eigh(y @ y.T)[1][:, ::-1][:, :most]
        y = turn.T @ y * np.sqrt(turn.shape[1] / len(y))
    _, sizes, axes = np.linalg.svd(y, full_matrices=False)
    return axes[:most], sizes[:most] ** 2 / len(y)


def _fit_cluster(
    rows: Rows, targets: Ints, errors: Floats, pilot: Smoother, run: Run
) -> tuple[Components, Floats]:
    """Each target is first divided by its error, so that noise spreads evenly over components."""
    axes, variances = principal(rows.y / errors, MAX_COMPONENTS)
    axes = axes[: max(np.count_nonzero(variances[::-1].cumsum() > DROPPED * len(errors)), 1)]
    scores, loadings = rows.y / errors @ axes.T, axes * errors
    if noisy := _is_noisy(pilot):
        useful = _are_useful(scores, pilot.solve(scores, pilot.likeliest_nuggets(scores))[1])
        useful[:ALWAYS_TRIED] = True
        scores, loadings = scores[:, useful], loadings[useful]
        # What no component explains is each target's own noise, which blurs its loadings.
        noise = np.std(rows.y - scores @ loadings, axis=0) + 1e-100
        loadings = smoothed(
            loadings, np.outer(1 / np.linalg.norm(scores, axis=0).clip(1e-9), noise)
        )
    sample = replace(rows, y=scores @ subsample(loadings.T, SAMPLED_TARGETS).T)
    smoothers = [pilot] + [
        Smoother.of(likeliest_kernel(sample, form), rows, pilot.blocks)
        for form in (Form(noisy=noisy), Form(noisy=noisy, matern=True))
        if sample.y.any() and not run.expired
    ]
    weights, residuals = _blended(smoothers, scores, (1.0,) if rows.groups is None else CAUTIONS)
    kept = _are_useful(scores, residuals)
    kept &= np.mean(scores**2, axis=0) > NEGLIGIBLE * np.mean(residuals[:, 0] ** 2)
    layers = tuple(
        replace(smoother.kernel, weights=own[:, kept].copy())
        for smoother, own in zip(smoothers, weights, strict=True)
        if own[:, kept].any()
    )
    held = (scores - residuals)[:, kept] @ loadings[kept]
    return Components(layers, loadings[kept], targets), rows.y - held


def _blended(
    smoothers: list[Smoother], z: Floats, cautions: tuple[float, ...]
) -> tuple[Floats, Floats]:
    """Each smoother's weights, (smoothers, m, k), and the held-out residuals of their sum.

    In each column, a solution weighs the inverse square of its mean squared error, as in kriging.
    """
    solved = [
        smoother.solve(z, caution * smoother.likeliest_nuggets(z))
        for smoother in smoothers
        for caution in cautions
    ]
    weights, residuals = map(np.array, zip(*solved, strict=True))
    errors = ((smoothers[0].root * residuals) ** 2).mean(axis=1, keepdims=True) + 1e-300
    shares = (errors.min(axis=0) / errors) ** 2
    shares *= shares >= MIN_WEIGHT * shares.sum(axis=0)
    shares /= shares.sum(axis=0)
    by_smoother = (shares * weights).reshape(len(smoothers), len(cautions), *weights.shape[1:])
    return by_smoother.sum(axis=1), (shares * residuals).sum(axis=0)


def _is_noisy(pilot: Smoother) -> bool:
    return pilot.kernel.hyper.nugget > NOISY


def _are_useful(scores: Floats, residuals: Floats) -> np.ndarray:
    return (residuals**2).sum(axis=0) < USELESS * (scores**2).sum(axis=0)
