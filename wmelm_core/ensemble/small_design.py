"""The model for a small designed experiment: a few set points, or a grid of them.

Leaving out one of six set points doubles a gap, so held-out rows can neither choose among learners
nor measure the error between the set points. One Bayesian Gaussian process is fitted instead, and
its posterior gives the metrics and the intervals.
"""

from dataclasses import replace

import numpy as np

from wmelm_core.ensemble.reporting import describe_nodes
from wmelm_core.layers import base
from wmelm_core.layers.linear import Linear
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.bayesian import fitting as bayesian
from wmelm_core.learners.gaussian_process.bayesian.checking import places_of_use
from wmelm_core.learners.gaussian_process.bayesian.inverse import inverted
from wmelm_core.learners.gaussian_process.bayesian.layer import BayesianProcess
from wmelm_core.rows import MAX_SET_POINTS, Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats
from wmelm_core.validation.replicates import Replicates

MAX_GRID = 600  # settings
SETTINGS_PER_INPUT = 10  # fewer than this, and as many again, are too few wherever they lie
# If the curve's variance is below this share of the noise's, and there are this many rows, the
# residuals describe the errors better than the posterior does, since they need not be Gaussian.
NEGLIGIBLE, MANY_ROWS = 0.2, 60
TYPICAL = 0.6  # unless they show less than this share of the noise between the set points
FREEDOM = 3, 20
PROBES, MAX_HELD_OUT = 400, 5000


def applies(settings: Rows) -> bool:
    if np.ptp(settings.y) < 1e-9:  # the prior is scaled to the spread of the settings' means
        return False
    return is_on_levels(settings) or len(settings) < SETTINGS_PER_INPUT * (settings.x.shape[1] + 1)


def is_on_levels(settings: Rows) -> bool:
    """Whether these are set points or a grid. An input may be a reading, if the target was set."""
    n, d = settings.x.shape
    if d == 1 or d > 3 or n > MAX_GRID:
        return d == 1 and n <= MAX_SET_POINTS
    most = min(MAX_SET_POINTS, n / 2)
    return sum(len(np.unique(each)) <= most for each in (*settings.x.T, settings.y)) >= d


def fit(replicates: Replicates, run: Run) -> Fit:
    rows, settings = replicates.rows, replicates.settings
    held = np.sort(run.rng.permutation(len(rows))[:MAX_HELD_OUT])
    found = (_inverse if _is_inverse(replicates) else _forward)(replicates, held, run)
    assert found.posterior is not None
    probes = places_of_use(settings.x, PROBES, run.rng)
    curve, noise = found.posterior.variances(probes).mean(axis=1)
    validation = {"held_out": "settings", "settings": len(settings), "method": "posterior"}
    residuals = rows.y[held] - base.values(found.layers, rows.x[held])[:, 0]
    typical = np.mean(residuals**2) >= TYPICAL * noise
    if curve < NEGLIGIBLE * noise and len(rows) >= MANY_ROWS and typical:
        at_rows, about = found.posterior.variances(rows.x[held])
        residuals /= 1 - np.minimum(rows.w[held] * at_rows / about, 0.5)
        found = Fit(found.layers, held, rows.y[held] - residuals)
        validation |= {"held_out": "rows", "method": "leave one out"}
    else:
        found = replace(
            found, rmse=float(np.sqrt(curve + noise)), freedom=_freedom(replicates, curve, noise)
        )
    report = describe_nodes(found, rows, [], noise**0.5)
    nodes = report["history"][-1]["nodes"]
    parts = [{"name": bayesian.NAME, "weight": 1.0, "nodes": nodes, "history": []}]
    return replace(found, report=report | {"parts": parts, "validation": validation})


def _freedom(replicates: Replicates, curve: float, noise: float) -> float:
    """How well the posterior's variance is itself known, by Satterthwaite's approximation.

    The noise rests on the replicates and on a third of the settings, since the curve uses up the
    rest. The curve's part rests on the inner levels of the input that has fewest.
    """
    x = replicates.settings.x
    levels = [count for column in x.T if (count := len(np.unique(column))) > 2]
    of_noise, of_curve = len(replicates.rows) - 2 * len(x) / 3, min(levels, default=3) - 2
    both = (curve + noise) ** 2 / (curve**2 / of_curve + noise**2 / of_noise)
    return float(np.clip(both, *FREEDOM))


def _is_inverse(replicates: Replicates) -> bool:
    """Whether the target was set and the input read.

    What was set is the same in all of a setting's replicates, and has the more regular steps.
    """
    rows, settings, labels = replicates.rows, replicates.settings, replicates.labels
    assert settings.origin is not None
    x, y = (settings.x[:, 0], settings.y) - settings.origin[[0, -1], None]
    if settings.x.shape[1] > 1 or not 4 <= len(y) == len(np.unique(y)):
        return False
    monotone = abs(np.corrcoef(x.argsort().argsort(), y.argsort().argsort())[0, 1]) > 0.9
    x_set, y_set = (rows.x == settings.x[labels]).all(), (rows.y == settings.y[labels]).all()
    regular = _irregularity(y) < min(_irregularity(x) / 3, 0.2) - 1e-9
    return bool(monotone and (regular if x_set == y_set else y_set))


def _irregularity(values: Floats) -> float:
    """The spread of the log steps between the values, on the better of a plain and a log axis."""
    values = np.sort(values)
    positive = values[values > 1e-9 * values[-1]]
    axes = [values, np.log(positive)] if len(positive) >= max(len(values) - 1, 4) else [values]
    return min(np.log(np.diff(axis) + 1e-300).std() for axis in axes)


def _forward(replicates: Replicates, held: np.ndarray, run: Run) -> Fit:
    rows, settings, curve = replicates.rows, replicates.settings, _curve(replicates, run)
    assert rows.origin is not None
    layers = Linear.constant(rows.origin[-1:], rows.x.shape[1]), curve
    change = curve.processes.left_out() - curve.hidden(settings.x)[:, 0]
    predicted = base.values(layers, rows.x[held])[:, 0] + change[replicates.labels[held]]
    return Fit(layers, held, predicted, posterior=curve)


def _inverse(replicates: Replicates, held: np.ndarray, run: Run) -> Fit:
    rows = replicates.rows
    assert rows.origin is not None
    low, span, (x_zero, y_zero) = rows.y.min(), np.ptp(rows.y), rows.origin
    origin = np.array([(y_zero - low) / span, x_zero])
    swapped = replace(rows, x=(rows.y[:, None] - low) / span, y=rows.x[:, 0].copy(), origin=origin)
    forward = Replicates.of(swapped, replicates.labels)
    curve = _curve(forward, run)
    layer, variance = inverted(curve, x_zero, low, span)
    change = curve.processes.left_out() - curve.hidden(forward.settings.x)[:, 0]
    readings = (rows.x[held] - change[forward.labels[held], None]).clip(0, 1)
    return Fit((layer,), held, layer.at(readings), posterior=variance)


def _curve(replicates: Replicates, run: Run) -> BayesianProcess:
    rows, settings, labels = replicates.rows, replicates.settings, replicates.labels
    freedom = replicates.counts.astype(float) - 1
    if (rows.x != settings.x[labels]).any():
        # Replicates whose inputs differ a little are first moved along the curve to their mean.
        rough = bayesian.fit(settings, 0 * freedom, 0 * freedom, run.stage(0, 0.5))
        along = rough.hidden(rows.x)[:, 0] - rough.hidden(settings.x)[labels, 0]
        return bayesian.fit(
            settings, replicates.scatter(rows.y - along), freedom, run.stage(0.5, 1)
        )
    steps = abs(rows.y - rows.y[np.unique(labels, return_index=True)[1]][labels])
    if not steps.any():  # equal replicates say no more than one reading does
        once = replace(settings, w=settings.w / replicates.counts)
        return bayesian.fit(once, 0 * freedom, 0 * freedom, run)
    # Some may be equal only by rounding, to the least step between any two.
    scatter = np.maximum(replicates.scatter(rows.y), freedom * steps[steps > 0].min() ** 2 / 12)
    return bayesian.fit(settings, scatter, freedom, run)
