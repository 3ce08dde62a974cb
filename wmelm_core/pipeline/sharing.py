"""When targets share one basis, and the networks that they then get."""

from dataclasses import replace

import numpy as np

from wmelm_core.errors import LimitError
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.kriging.fitting import optimism
from wmelm_core.learners.shared_basis import fitting, leading
from wmelm_core.learners.shared_basis import layer as shared
from wmelm_core.model.link import Link
from wmelm_core.model.shared import Cluster, SharedNetworks
from wmelm_core.pipeline.choice import is_default
from wmelm_core.pipeline.design import fit_design
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.preprocessing.scaling import MinMaxScaler
from wmelm_core.preprocessing.standardising import mean_and_spread
from wmelm_core.preprocessing.target_range import inferred_range
from wmelm_core.rows import Rows, subsample
from wmelm_core.run import Run
from wmelm_core.settings import Recipe
from wmelm_core.stored import Floats, Ints
from wmelm_core.uncertainty.extrapolation_variance import ExtrapolationVariance
from wmelm_core.uncertainty.intervals import ErrorScale
from wmelm_core.uncertainty.support import Support
from wmelm_core.validation.groups import numbered
from wmelm_core.validation.replicates import counts_or_codes

FEW_TARGETS, MAX_SEPARATE = 16, 256  # between these, the table decides whether targets share
RELATED, RELATED_SHARE = 0.7, 0.25  # so many targets must correlate so well with another
MAX_INPUTS, MAX_ROWS, MAX_GAPS = 40, 20_000, 0.1  # beyond these, a model each is more accurate
QUANTILES = 199  # of each target's scores
EDGE = 0.125  # of the box; a face's slope is the mean over this much


def require_shareable(recipe: Recipe, n_targets: int) -> None:
    if n_targets > MAX_SEPARATE and not _may_share(recipe):
        raise LimitError(
            f"y has {n_targets:,} columns. More than {MAX_SEPARATE} share one basis, which needs "
            "the algorithm 'auto', without monotone. Use that, or fewer targets."
        )


def _may_share(recipe: Recipe) -> bool:
    return is_default(recipe) and not recipe.params.get("monotone")


def should_share(examples: Rows, schema: Schema, recipe: Recipe) -> bool:
    y = subsample(examples.y, 2000)
    if not FEW_TARGETS < y.shape[1] <= MAX_SEPARATE:
        return y.shape[1] > MAX_SEPARATE
    dated = any(feature.holds == "date" for feature in schema.inputs)  # these may be forecast
    large = schema.width > MAX_INPUTS or len(examples) > MAX_ROWS
    if dated or large or np.isnan(y).mean() > MAX_GAPS or not _may_share(recipe):
        return False
    known = ~np.isnan(y)
    y = np.nan_to_num(y / (np.nan_to_num(abs(y)).max(axis=0) + 1e-300))
    y = known * (y - y.sum(axis=0) / known.sum(axis=0).clip(1))
    y /= np.linalg.norm(y, axis=0) + 1e-300
    nearest = abs(y.T @ y - np.eye(y.shape[1])).max(axis=0)
    return bool(np.mean(nearest > RELATED) >= RELATED_SHARE)


def fit_shared(
    rows: Rows, roles: tuple[str, ...], recipe: Recipe, run: Run
) -> tuple[SharedNetworks, Floats]:
    """The networks, and their held-out predictions. `rows.y` is (n, targets), NaN where missing."""
    numeric = np.equal(roles, "number")
    box, known = MinMaxScaler.around(rows.x, numeric), ~np.isnan(rows.y)
    offsets, scales = np.transpose(
        [
            mean_and_spread(y[has], rows.w[has] / rows.w[has].mean())
            for y, has in zip(rows.y.T, known.T, strict=True)
        ]
    ).copy()
    origin = np.append(-box.low * box.per_span, 0.0)
    groups = None if rows.groups is None else numbered(rows.groups)
    y, w = (rows.y - offsets) / scales, rows.w / rows.w.mean()
    scaled = Rows(box(rows.x), y, w, origin=origin, groups=groups)
    marks, codes = np.equal(roles, "missing")[box.columns], counts_or_codes(rows.x)[box.columns]

    def ensemble(component: Rows, stage: Run) -> Fit:
        return fit_design(component, marks, codes, recipe, stage).fit

    found = fitting.fit(scaled, run.stage(0, 0.6))
    found = leading.improved(found, scaled, ensemble, run.stage(0.6, 1))
    # Hyperparameters were chosen on the rows held out, though for many targets at once.
    explained = (1 - np.mean(found.residuals**2, axis=0)).clip(0)
    residuals = found.residuals * optimism(scaled) ** (explained / 2)
    held = offsets + scales * (found.filled - residuals)
    link = Link(*recipe.settings.target_range or _inferred_range(rows.y, held))

    sizes = np.sum(known * abs(residuals), axis=0) / known.sum(axis=0) + 1e-12
    scores, points = np.where(known, abs(residuals) / sizes, np.nan), subsample(scaled.x, 300)
    values, clusters = shared.values(found.parts, points, len(sizes)), []
    for targets in found.clusters:
        cluster, local = _cluster(scaled, targets, sizes, scores, points, values, run)
        scores[:, targets] /= local[:, None]
        clusters.append(cluster)
    support = Support.of(scaled.x, numeric[box.columns], None, groups)
    slopes = _face_slopes(found.parts, scaled.x, len(sizes))
    networks = SharedNetworks(
        box,
        found.parts,
        offsets,
        scales,
        slopes,
        support,
        link,
        tuple(clusters),
        sizes,
        _quantiles(scores),
    )
    return networks, link.clipped(held)


def _inferred_range(y: Floats, held: Floats) -> tuple[float | None, float | None]:
    """One range for all the targets, since they are mostly one quantity."""
    known = ~np.isnan(y)
    actual, predicted = subsample(np.column_stack([y[known], held[known]])).T
    return inferred_range(y[known], actual, predicted, float(np.median(abs(actual - predicted))))


def _cluster(
    rows: Rows,
    targets: Ints,
    sizes: Floats,
    scores: Floats,
    points: Floats,
    values: Floats,
    run: Run,
) -> tuple[Cluster, Floats]:
    """The cluster, with its most typical target first, and its σ at each row."""
    targets = np.roll(targets[np.argsort(sizes[targets])], -(len(targets) // 2))
    pooled, zeros = np.nan_to_num(scores[:, targets], nan=1).mean(axis=1), np.zeros(len(rows))
    noise = ErrorScale.learn(
        rows.x, zeros, pooled, np.zeros((2, len(rows)), bool), run.rng, rows.groups
    )
    # Each row had a part in its own σ. It takes the score of its rank among those that had not.
    ranks = (pooled / noise.size(rows.x, zeros)).argsort().argsort()
    local = (pooled + 1e-12) / noise.scores[ranks * len(noise.scores) // len(rows)]
    drift = ExtrapolationVariance.of(points, values[:, targets[0]])
    return Cluster(targets, replace(noise, tails=None), drift), local


def _quantiles(scores: Floats) -> Floats:
    """Evenly spaced order statistics of each column's known scores."""
    counts, kept = (~np.isnan(scores)).sum(axis=0), min(len(scores), QUANTILES)
    ranks = np.outer(np.arange(1, kept + 1) / (kept + 1), counts + 1).round() - 1
    return np.take_along_axis(
        np.sort(scores, axis=0), ranks.clip(0, counts - 1).astype(int), axis=0
    )


def _face_slopes(parts: tuple[shared.Components, ...], x: Floats, n_targets: int) -> Floats:
    """(2, d, targets): each input's mean slope near its low and its high end."""
    others, slopes = subsample(x, 8), np.zeros((2, x.shape[1], n_targets))
    for axis, (low, high) in enumerate(zip(x.min(axis=0), x.max(axis=0), strict=True)):
        probes = np.tile(others, (4, 1))
        probes[:, axis] = np.repeat([low, low + EDGE, high - EDGE, high], len(others))
        means = shared.values(parts, probes, n_targets).reshape(4, len(others), -1).mean(axis=1)
        slopes[:, axis] = (means[1::2] - means[::2]) / EDGE
    return slopes
