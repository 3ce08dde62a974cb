"""From the rows of one output to its network: clean, scale, fit, calibrate."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.linear import Linear, tie_wide_lines
from wmelm_core.layers.warp import Warp, Warped
from wmelm_core.learners.fit import Fit
from wmelm_core.model.network import Network
from wmelm_core.model.statistics import Memory
from wmelm_core.pipeline.choice import choose_and_fit
from wmelm_core.pipeline.cleaning import clean
from wmelm_core.preprocessing.gaps import squeeze
from wmelm_core.preprocessing.scaling import MinMaxScaler
from wmelm_core.preprocessing.standardising import mean_and_spread, rounded, standardised
from wmelm_core.rows import Rows, subsample
from wmelm_core.run import Run
from wmelm_core.settings import Recipe
from wmelm_core.stored import Floats, Ints
from wmelm_core.uncertainty.extrapolation import face_slopes
from wmelm_core.uncertainty.extrapolation_variance import ExtrapolationVariance
from wmelm_core.uncertainty.grids import between_lines
from wmelm_core.uncertainty.intervals import ErrorScale
from wmelm_core.uncertainty.support import Support

COLLINEAR = 0.01  # inputs that differ by less, as one quantity in two units does, share a slope


@dataclass(frozen=True)
class Fitted:
    """`held_values`, (m, k), are held-out predictions of `held_rows`; `outliers` were left out."""

    algorithm: str
    network: Network
    memory: Memory
    held_rows: Ints
    held_values: Floats
    outliers: Ints
    report: dict[str, Any]


def fit_network(given: Rows, roles: tuple[str, ...], recipe: Recipe, run: Run) -> Fitted:
    """`roles` says of each encoded column whether it is a number, a level or a missing mark."""
    n_classes = given.n_classes
    rows, origin, outliers, n_duplicates = clean(given)
    numeric = np.equal(roles, "number")
    box = MinMaxScaler.around(rows.x, numeric)
    unit = box(rows.x)
    w = rows.w if rows.w.min() == 1 == rows.w.max() else rounded(rows.w / rows.w.mean())
    offset, scale = (0.0, 1.0) if n_classes else mean_and_spread(rows.y, w)
    scaled = Rows(unit, standardised(rows.y, offset, scale), w, n_classes)

    warp = squeeze(unit, scaled.y)
    seen = replace(scaled, x=rounded(unit if warp is None else warp(unit)))
    marks = np.equal(roles, "missing")[box.columns]
    if warp is None or n_classes:
        algorithm, fit = choose_and_fit(seen, marks, recipe, run)
        fit = fit if warp is None else replace(fit, layers=(Warped(warp, fit.layers),))
    else:
        algorithm, fit = _fit_about_trend(scaled, seen, warp, marks, recipe, run)

    support = Support.of(seen.x, numeric[box.columns], warp)
    slopes, noise, variance = np.zeros((2, unit.shape[1])), None, None
    if not n_classes:
        residuals = scaled.y[fit.held_rows] - fit.held_values
        slopes = face_slopes(fit.layers, unit, float(np.sqrt(np.mean(residuals**2))))
        held = unit[fit.held_rows]
        residuals = np.hypot(residuals, between_lines(fit.layers, unit, held, run.rng))
        noise = ErrorScale.learn(held, fit.held_values, residuals, run.rng)
        points = subsample(unit, 300)
        variance = ExtrapolationVariance.of(points, base.values(fit.layers, points)[:, 0])
    n_outputs, layers = max(n_classes, 1), tie_wide_lines(fit.layers)
    network = Network(box, layers, n_outputs, offset, scale, slopes, support, noise, variance)
    return Fitted(
        algorithm,
        network,
        Memory.of(network, rows, unit),
        fit.held_rows if origin is None else origin[fit.held_rows],
        offset + scale * fit.held_values.reshape(-1, n_outputs),
        outliers,
        _in_units(fit.report, scale) | {"copied_rows": n_duplicates},
    )


def _fit_about_trend(
    scaled: Rows, squeezed: Rows, warp: Warp, marks: np.ndarray, recipe: Recipe, run: Run
) -> tuple[str, Fit]:
    """Squeezing a gap would put a kink in a straight line, so the line across it is taken out."""
    bent = np.flatnonzero(np.ptp(warp.slopes, axis=1) > 0)
    x, root = scaled.x[:, bent], np.sqrt(scaled.w)
    centre, spread = np.average(x, axis=0, weights=scaled.w), x.std(axis=0)
    design = (x - centre) / spread * root[:, None]
    slopes = np.linalg.lstsq(design, scaled.y * root, rcond=COLLINEAR)[0] / spread
    weights = np.zeros((1 + scaled.x.shape[1], 1))
    weights[0], weights[1 + bent, 0] = -centre @ slopes, slopes
    trend = (x - centre) @ slopes
    algorithm, fit = choose_and_fit(
        replace(squeezed, y=standardised(scaled.y - trend, 0, 1)), marks, recipe, run
    )
    layers = Linear(weights), Warped(warp, fit.layers)
    return algorithm, replace(
        fit, layers=layers, held_values=fit.held_values + trend[fit.held_rows]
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
