"""Distil an unconstrained fit, the teacher, into a monotone one, and carry over its validation."""

from dataclasses import replace

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.layers.linear import Linear
from wmelm_core.layers.warp import Warp, Warped
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.monotone import lattice, sigmoids, trees
from wmelm_core.learners.monotone.layer import Monotone
from wmelm_core.rows import Rows, subsample
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints

NAME = "monotone"
LEAST_SLOPE = 1e-8  # so that rounding cannot make a flat stretch turn back
UNEVEN = 0.25  # an input whose quantiles stray this far from even is spread out by its ranks
# The teacher is asked about this many points for the trees, and for the sigmoids.
TREE_POINTS, SIGMOID_POINTS = 16_000, 4000
SWAPPED, MAX_STEP = 0.5, 0.3  # how far those points stray from the rows; see `_near`
SPARSE_ROWS = 300  # more rows than this leave smaller gaps, and take shorter steps
ENOUGH = 3e-4  # a gain below this share of the teacher's squared error is not worth pursuing
SMALL_CHANGE = 0.7  # of the teacher's error; a larger change makes its posterior a poor guide


def constrained(fit: Fit, rows: Rows, numeric: np.ndarray, directions: Ints, run: Run) -> Fit:
    """The monotone fit that is nearest to `fit` where the rows are."""
    error = fit.rmse or float(np.sqrt(np.mean((rows.y[fit.held_rows] - fit.held_values) ** 2)))
    ranks = Warp.to_ranks(subsample(rows.x))
    warp = ranks.partly(0.8 * (numeric & (abs(ranks.heights - ranks.knots).max(axis=1) > UNEVEN)))
    layers: list[Layer]
    if len(directions) <= lattice.MAX_INPUTS:
        layers = [Warped(warp, (lattice.fit(fit.layers, rows, warp, numeric, directions),))]
    else:
        layers = _for_many_inputs(fit, rows, warp, numeric, directions, ENOUGH * error**2, run)
    tilt = Linear(LEAST_SLOPE * np.r_[-directions.sum() / 2, directions][:, None])
    return _validated(fit, Monotone((*layers, tilt)), rows, error)


def _for_many_inputs(
    fit: Fit, rows: Rows, warp: Warp, numeric: np.ndarray, directions: Ints, enough: float, run: Run
) -> list[Layer]:
    x = _near(rows, numeric, TREE_POINTS, run.rng)
    y, some = base.values(fit.layers, x)[:, 0], slice(SIGMOID_POINTS)
    effects = np.mean(base.gradient(fit.layers, x[:100])[:, 0] ** 2, axis=0) * x.var(axis=0)
    smooth = Warped(
        warp, sigmoids.fit(warp(x[some]), y[some], directions, effects, enough, run.stage(0, 0.7))
    )
    values = base.values([smooth], x)[:, 0]
    steps, share = trees.fit(x, y, values, directions, effects, enough, run.stage(0.7, 1))
    layers = [smooth.scaled(share), steps]
    level = np.mean(y[:, None] - base.values(layers, x), axis=0)
    return [*layers, Linear.constant(level, len(directions))]


def _near(rows: Rows, numeric: np.ndarray, count: int, rng: np.random.Generator) -> Floats:
    """Points such as new rows may be: a row, with its numbers moved towards or away from another
    row's. A number is also swapped outright, the more often the less it goes with other inputs."""
    own, other = rows.x[rng.choice(len(rows), (2, count), p=rows.w / rows.w.sum())]
    ties = abs(np.corrcoef(np.vstack([subsample(rows.x, 2000), rows.x.min(0), rows.x.max(0)]).T))
    np.fill_diagonal(ties, 0)
    steps = MAX_STEP * min(1.0, np.sqrt(SPARSE_ROWS / len(rows))) * rng.uniform(-1, 1, own.shape)
    steps[rng.random(own.shape) < SWAPPED * (1 - ties.max(axis=0)) ** 2] = 1
    return (own + numeric * steps * (other - own)).clip(0, 1)


def _validated(fit: Fit, layer: Monotone, rows: Rows, error: float) -> Fit:
    """The fit of `layer`, with held-out predictions worked out from the teacher's.

    Fitting a row pulled the teacher towards it. The layer inherits some share of those pulls, which
    regression finds, and that share is taken back out.
    """
    x, y = rows.x[fit.held_rows], rows.y[fit.held_rows]
    own, taught = (base.values(layers, x)[:, 0] for layers in ([layer], fit.layers))
    pulls, changes = taught - fit.held_values, own - taught
    share = np.clip(1 + changes @ pulls / (pulls @ pulls + 1e-300), 0, 1)
    held = own - share * pulls
    change = float(np.sqrt(np.mean(changes**2)))
    keeps_posterior = fit.rmse is not None and change <= SMALL_CHANGE * error
    rmse = float(np.hypot(error, change) if keeps_posterior else np.sqrt(np.mean((y - held) ** 2)))
    history = [{"nodes": layer.n_nodes, "rmse": rmse}]
    report = {key: fit.report[key] for key in ("validation", "noise") if key in fit.report} | {
        "history": history,
        "parts": [{"name": NAME, "weight": 1.0, "nodes": layer.n_nodes, "history": []}],
        "unconstrained": {"rmse": error},
    }
    if keeps_posterior:
        return replace(fit, layers=(layer,), held_values=held, report=report, rmse=rmse)
    return Fit((layer,), fit.held_rows, held, report)
