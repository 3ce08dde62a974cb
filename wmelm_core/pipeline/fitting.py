"""From the rows of one output to its network: clean, scale, fit, calibrate."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.linear import tie_wide_lines
from wmelm_core.model.network import Network
from wmelm_core.model.statistics import Memory
from wmelm_core.pipeline.cleaning import clean
from wmelm_core.pipeline.design import fit_design
from wmelm_core.preprocessing.scaling import MinMaxScaler
from wmelm_core.preprocessing.standardising import mean_and_spread, rounded
from wmelm_core.rows import Rows, subsample
from wmelm_core.run import Run
from wmelm_core.settings import Recipe
from wmelm_core.stored import Floats, Ints
from wmelm_core.uncertainty.extrapolation import face_slopes
from wmelm_core.uncertainty.extrapolation_variance import ExtrapolationVariance
from wmelm_core.uncertainty.grids import between_lines
from wmelm_core.uncertainty.intervals import ErrorScale
from wmelm_core.uncertainty.support import Support
from wmelm_core.validation.groups import numbered
from wmelm_core.validation.replicates import all_counts_or_codes


@dataclass(frozen=True)
class Fitted:
    """`held_values`, (m, k), are held-out predictions of `held_rows`; `outliers` were left out.

    `rmse` is as in `Fit`, in the target's units.
    """

    algorithm: str
    network: Network
    memory: Memory
    held_rows: Ints
    held_values: Floats
    outliers: Ints
    report: dict[str, Any]
    rmse: float | None


def fit_network(given: Rows, roles: tuple[str, ...], recipe: Recipe, run: Run) -> Fitted:
    """`roles` says of each encoded column whether it is a number, a level or a missing mark."""
    n_classes = given.n_classes
    rows, numbers, outliers, n_duplicates = clean(given)
    numeric = np.equal(roles, "number")
    box = MinMaxScaler.around(rows.x, numeric)
    unit = box(rows.x)
    w = rows.w if rows.w.min() == 1 == rows.w.max() else rounded(rows.w / rows.w.mean())
    offset, scale = (0.0, 1.0) if n_classes else mean_and_spread(rows.y, w)
    origin = np.append(-box.low * box.per_span, -offset / scale)
    groups = None if rows.groups is None else numbered(rows.groups)
    scaled = Rows(unit, (rows.y - offset) / scale, w, n_classes, origin, groups)

    marks, codes = np.equal(roles, "missing")[box.columns], all_counts_or_codes(rows.x)
    algorithm, fit, places, warp, together = fit_design(scaled, marks, codes, recipe, run)

    support = Support.of(places, numeric[box.columns], warp, together)
    slopes, noise, variance = np.zeros((2, unit.shape[1])), None, None
    if not n_classes:
        residuals = scaled.y[fit.held_rows] - fit.held_values
        slopes = face_slopes(fit.layers, unit, fit.rmse or float(np.sqrt(np.mean(residuals**2))))
        if fit.posterior is None:
            held = unit[fit.held_rows]
            residuals = np.hypot(residuals, between_lines(fit.layers, unit, held, run.rng))
            noise = ErrorScale.learn(held, fit.held_values, residuals, run.rng)
        else:
            noise = ErrorScale.of_posterior()
        points = subsample(unit if warp else places, 300)
        variance = ExtrapolationVariance.of(points, base.values(fit.layers, points)[:, 0])
    n_outputs, layers = max(n_classes, 1), tie_wide_lines(fit.layers)
    network = Network(
        box, layers, n_outputs, offset, scale, slopes, support, noise, variance, fit.posterior
    )
    return Fitted(
        algorithm,
        network,
        replace(Memory.of(network, rows, unit), numbers=numbers),
        fit.held_rows if numbers is None else numbers[fit.held_rows],
        offset + scale * fit.held_values.reshape(-1, n_outputs),
        outliers,
        _in_units(fit.report, scale) | {"copied_rows": n_duplicates},
        fit.rmse and fit.rmse * scale,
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
