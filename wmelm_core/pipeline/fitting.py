"""From the rows of one output to its network: clean, scale, fit, calibrate."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wmelm_core.ensemble import noise_free, small_design
from wmelm_core.layers import base
from wmelm_core.layers.linear import tie_wide_lines
from wmelm_core.learners.gaussian_process.kriging.layer import Kriging
from wmelm_core.learners.monotone import fitting as monotone
from wmelm_core.model.network import Network
from wmelm_core.model.statistics import Memory
from wmelm_core.pipeline import linking, planes
from wmelm_core.pipeline.calibrating import error_scale, table_tolerance
from wmelm_core.pipeline.choice import is_default
from wmelm_core.pipeline.cleaning import Cleaned
from wmelm_core.pipeline.design import Designed, fit_design, fit_without_noise, is_small_design
from wmelm_core.preprocessing import log_scale
from wmelm_core.preprocessing.scaling import MinMaxScaler
from wmelm_core.preprocessing.standardising import mean_and_spread, rounded
from wmelm_core.rows import Rows, subsample
from wmelm_core.run import Run
from wmelm_core.settings import Recipe
from wmelm_core.stored import Floats, Ints
from wmelm_core.uncertainty.extrapolation import face_slopes
from wmelm_core.uncertainty.extrapolation_variance import ExtrapolationVariance
from wmelm_core.uncertainty.support import Support
from wmelm_core.validation.groups import numbered
from wmelm_core.validation.replicates import counts_or_codes


@dataclass(frozen=True)
class Fitted:
    """`held_values`, (m, k), are held-out predictions of `held_rows`; `outliers` were left out.

    `rmse` is as in `Fit`, in the target's units. A `backtest` gives the metrics in place of the
    held-out rows; its `x` is the outputs for later rows.
    """

    algorithm: str
    network: Network
    memory: Memory
    held_rows: Ints
    held_values: Floats
    outliers: Ints
    report: dict[str, Any]
    rmse: float | None
    backtest: Rows | None = None


def fit_network(given: Rows, roles: tuple[str, ...], recipe: Recipe, run: Run) -> Fitted:
    """`roles` says of each encoded column whether it is a number, a level or a missing mark."""
    cleaned = Cleaned.of(given, not given.n_classes and recipe.settings.outliers == "auto")
    outliers = cleaned.outlying(cleaned.rows.y)
    # Without noise, a row that stands out is a real peak, so kriging is given every row.
    kriged = _kriged(cleaned, roles, recipe, run.stage(0, 0))
    layer = None if kriged is None or len(outliers) else kriged.network.posterior
    if kriged and (run.expired or (isinstance(layer, Kriging) and noise_free.is_unrivalled(layer))):
        return kriged
    fitted = _with_noise(cleaned, outliers, roles, recipe, run)
    return kriged if kriged is not None and _beats(kriged, fitted, given) else fitted


def _kriged(cleaned: Cleaned, roles: tuple[str, ...], recipe: Recipe, run: Run) -> Fitted | None:
    if not is_default(recipe) or "missing" in roles or not noise_free.is_possible(cleaned.rows):
        return None
    if small_design.is_on_levels(cleaned.rows):  # too few levels to rule out noise or a kink
        return None
    designed = fit_without_noise(_scaled(cleaned.rows, roles)[1], run)
    return designed and _fit(cleaned, False, roles, recipe, run, designed)


def _beats(kriged: Fitted, rival: Fitted, given: Rows) -> bool:
    """On the rows that both held out."""
    rows, *places = np.intersect1d(kriged.held_rows, rival.held_rows, return_indices=True)
    held = (each.held_values[at, 0] for each, at in zip((kriged, rival), places, strict=True))
    own, other = (float(given.w[rows] @ (given.y[rows] - y) ** 2) for y in held)
    if "lines" in rival.report.get("validation", ()):  # its error is for places between them
        own = max(own, (kriged.rmse or 0) ** 2 * given.w[rows].sum())
    return noise_free.beats(own, other, given)


def _with_noise(
    cleaned: Cleaned, outliers: Ints, roles: tuple[str, ...], recipe: Recipe, run: Run
) -> Fitted:
    if not cleaned.rows.n_classes:
        # A wild reading at or below zero has no logarithm. The others are judged by theirs.
        positive = cleaned.without(outliers[cleaned.rows.y[outliers] <= 0])
        if (fitted := _on_log_scale(positive, roles, recipe, run)) is not None:
            return fitted
    return _fit(cleaned.without(outliers), False, roles, recipe, run)


def _on_log_scale(
    cleaned: Cleaned, roles: tuple[str, ...], recipe: Recipe, run: Run
) -> Fitted | None:
    """The fit to log y, if that scale suits it. A small design warps its target by itself."""
    if not log_scale.spans_decades(cleaned.rows.y):
        return None
    box, scaled, _, scale = _scaled(cleaned.rows, roles)
    if is_small_design(scaled, np.equal(roles, "missing")[box.columns], recipe):
        return None
    cleaned = cleaned.without(cleaned.outlying(np.log(cleaned.rows.y)))
    if not log_scale.is_promising(cleaned.rows):
        return None
    fitted = _fit(cleaned, True, roles, recipe, run)
    link, numbers = fitted.network.link, cleaned.numbers
    held = fitted.held_rows if numbers is None else np.searchsorted(numbers, fitted.held_rows)
    y, predicted = cleaned.rows.y[held], fitted.held_values[:, 0]
    suits = log_scale.is_proportional(link.fitted(y), link.centres(predicted))
    # A few large misses can leave a good fit of log y worse than the mean of y, or than a plane.
    loss = float(np.mean((y - predicted) ** 2))
    suits = suits and loss < y.var() and not planes.beats(scaled, loss / scale**2)
    return fitted if suits or run.expired else None


def _scaled(rows: Rows, roles: tuple[str, ...]) -> tuple[MinMaxScaler, Rows, float, float]:
    """The box, the rows as learners take them, and the target's offset and scale."""
    box = MinMaxScaler.around(rows.x, np.equal(roles, "number"))
    w = rows.w if rows.w.min() == 1 == rows.w.max() else rounded(rows.w / rows.w.mean())
    offset, scale = (0.0, 1.0) if rows.n_classes else mean_and_spread(rows.y, w)
    origin = np.append(-box.low * box.per_span, -offset / scale)
    groups = None if rows.groups is None else numbered(rows.groups)
    scaled = Rows(box(rows.x), (rows.y - offset) / scale, w, rows.n_classes, origin, groups)
    return box, scaled, offset, scale


def _fit(
    cleaned: Cleaned,
    log: bool,
    roles: tuple[str, ...],
    recipe: Recipe,
    run: Run,
    designed: Designed | None = None,
) -> Fitted:
    """The network of the learners that suit the design, or of a fit that is `designed` already."""
    rows, numeric = cleaned.rows, np.equal(roles, "number")
    # Logs are measured from the least target, so that the user's units do not matter.
    least = rows.y.min()
    box, scaled, offset, scale = _scaled(
        replace(rows, y=np.log(rows.y / least)) if log else rows, roles
    )
    offset += float(np.log(least)) if log else 0
    marks, codes = np.equal(roles, "missing")[box.columns], counts_or_codes(rows.x)[box.columns]
    directions = None if rows.directions is None else rows.directions[box.columns]
    algorithm, fit, places, warp, together = designed or fit_design(
        scaled, marks, codes, recipe, run if directions is None else run.stage(0, 0.7)
    )
    if directions is not None:
        fit = monotone.constrained(fit, scaled, numeric[box.columns], directions, run.stage(0.7, 1))

    if together is not None and len(together) == len(rows):
        scaled = replace(scaled, groups=together)  # any lines that were found
    support = Support.of(places, numeric[box.columns], warp, together)
    unit, n_outputs = scaled.x, max(rows.n_classes, 1)
    layers = tie_wide_lines(fit.layers, len(rows))
    slopes = np.zeros((2, unit.shape[1]))
    network = Network(
        box, layers, n_outputs, offset, scale, slopes, support, None, None, fit.posterior
    )
    report = _in_units(fit.report, scale) | {"copied_rows": cleaned.n_duplicates}
    if not rows.n_classes:
        error = fit.rmse or float(
            np.sqrt(np.mean((scaled.y[fit.held_rows] - fit.held_values) ** 2))
        )
        points = subsample(unit if warp else places, 300)
        network = replace(
            network,
            slopes=face_slopes(fit.layers, unit, error),
            drift=ExtrapolationVariance.of(points, base.values(fit.layers, points)[:, 0]),
        )
        network = linking.linked(network, rows, fit, error, log, recipe)
        network = replace(network, noise=error_scale(network, rows, scaled, marks, fit, run))
        if directions is not None:  # no look-up table either, since it could turn back
            network = replace(network, slopes=network.slopes * (network.slopes * directions >= 0))
        elif algorithm == "wm-elm" and unit.shape[1] <= 3 and error and "noise" in fit.report:
            network = replace(network, tolerance=table_tolerance(network, unit, fit.report, error))
        report |= linking.described(network.link)
    return Fitted(
        algorithm,
        network,
        replace(Memory.of(network, rows, unit), numbers=cleaned.numbers),
        fit.held_rows if cleaned.numbers is None else cleaned.numbers[fit.held_rows],
        network.link.predictions(offset + scale * fit.held_values.reshape(-1, n_outputs)),
        cleaned.outliers,
        report,
        None if log else fit.rmse and fit.rmse * scale,
    )


def _in_units(report: Any, scale: float, key: str = "") -> Any:
    """A learner's report as plain values, with its errors in the target's units."""
    if isinstance(report, dict):
        return {str(name): _in_units(value, scale, name) for name, value in report.items()}
    if isinstance(report, list | tuple | np.ndarray):
        return [_in_units(value, scale, key) for value in report]
    value = report.item() if isinstance(report, np.generic) else report
    if isinstance(value, float) and not np.isfinite(value):
        return None
    return value * scale if key in ("rmse", "noise") and value is not None else value
