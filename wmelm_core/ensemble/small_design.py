"""The model for a small designed experiment: a few set points, or a grid of them.

Leaving out one of six set points doubles a gap, so held-out rows can neither choose among learners
nor measure the error between the set points. One Bayesian Gaussian process is fitted instead, and
its posterior gives the metrics and the intervals.
"""

from dataclasses import replace

import numpy as np

from wmelm_core.ensemble.reporting import describe_nodes
from wmelm_core.layers.linear import Linear
from wmelm_core.learners.changepoints.partition import MIN_DISTINCT_ROWS
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.bayesian import fitting as bayesian
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats
from wmelm_core.validation.replicates import Replicates

MAX_LEVELS = 16  # of each input of a grid
# If the curve's variance is below this share of the noise's, and there are this many rows, the
# residuals describe the errors better than the posterior does, since they need not be Gaussian.
NEGLIGIBLE, MANY_ROWS = 0.2, 60
PROBES = 400


def applies(settings: Rows) -> bool:
    if len(settings) > bayesian.MAX_SETTINGS:
        return False
    on_levels = [len(np.unique(column)) <= MAX_LEVELS for column in settings.x.T]
    set_target = len(np.unique(settings.y)) <= MAX_LEVELS and len(on_levels) > 1
    return len(settings) < MIN_DISTINCT_ROWS or sum(on_levels) + set_target >= len(on_levels)


def fit(replicates: Replicates, run: Run) -> Fit:
    rows, settings, labels = replicates.rows, replicates.settings, replicates.labels
    assert rows.origin is not None
    zero, freedom = rows.origin[-1], replicates.counts.astype(float) - 1
    if (rows.x != settings.x[labels]).any():
        # Replicates whose inputs differ a little are first moved along the curve to their mean.
        rough = bayesian.fit(settings, 0 * freedom, 0 * freedom, run.stage(0, 0.5))
        along = rough.hidden(rows.x)[:, 0] - rough.hidden(settings.x)[labels, 0]
        layer = bayesian.fit(
            settings, replicates.scatter(rows.y - along), freedom, run.stage(0.5, 1)
        )
    else:
        layer = bayesian.fit(settings, replicates.scatter(rows.y), freedom, run)

    layers = Linear.constant(np.array([zero]), rows.x.shape[1]), layer
    held = np.sort(run.rng.permutation(len(rows))[:30_000])
    residuals = (rows.y[held] - zero) - layer.hidden(rows.x[held])[:, 0]
    curve, noise = layer.variances(_between_levels(settings.x, run.rng)).mean(axis=1)
    validation = {"held_out": "settings", "settings": len(settings), "method": "posterior"}
    if curve < NEGLIGIBLE * noise and len(rows) >= MANY_ROWS:
        at_rows, about = layer.variances(rows.x[held])
        residuals /= 1 - np.minimum(rows.w[held] * at_rows / about, 0.5)  # leave one out
        found = Fit(layers, held, rows.y[held] - residuals)
        validation |= {"held_out": "rows", "method": "leave one out"}
    else:
        change = layer.processes.left_out() - layer.hidden(settings.x)[:, 0]
        predicted = rows.y[held] - residuals + change[labels[held]]
        found = Fit(layers, held, predicted, posterior=layer, rmse=float(np.sqrt(curve + noise)))
    parts = [{"name": bayesian.NAME, "weight": 1.0, "nodes": layer.n_nodes, "history": []}]
    report = describe_nodes(found, rows, [], noise**0.5)
    return replace(found, report=report | {"parts": parts, "validation": validation})


def _between_levels(x: Floats, rng: np.random.Generator) -> Floats:
    """Where the model will be used: each input lies evenly between the values that it was given.

    An input with two values is taken to be a switch, with nothing between them.
    """
    probes = x[np.arange(PROBES) % len(x)]
    for column in probes.T:
        if len(levels := np.unique(column)) > 2:
            place = abs(np.searchsorted(levels, column) + rng.uniform(-0.5, 0.5, PROBES))
            place = np.minimum(place, 2 * (len(levels) - 1) - place)
            column[:] = np.interp(place, np.arange(len(levels)), levels)
    return probes
