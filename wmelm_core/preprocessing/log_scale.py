"""Whether to fit log y: where the signal spans decades, and the noise is proportional to it.

On a plain scale the largest rows would take all the attention, and the smallest would be lost in
their errors. Three tests, each dearer than the last, decide: of the targets alone, of a rough pilot
fit, and of the held-out predictions of the real one.
"""

import numpy as np
from scipy.spatial import KDTree

from wmelm_core.rows import Rows, subsample
from wmelm_core.stored import Floats

MIN_ROWS = 12
MIN_SPAN = 100.0  # between the 1st and the 99th percentile
# The lower quartile is under this share of the top. That of a line or a parabola from 0 is not.
LOW_QUARTILE = 1 / 20
# The errors of log y may be this share of its spread, for the pilot and for the real fit.
# On real tables with more noise than that, the log scale often had the larger RMSE.
PILOT_ERROR, MAX_ERROR = 0.6, 0.22
# Noise that grows as yᵖ is proportional if p is within this of 1. Counts have p = 1/2.
POWER_TOLERANCE = 0.2
EXACT = 1e-3  # relative errors below this are all alike
PILOT_ROWS, PILOT_INPUTS, NEIGHBOURS = 2000, 30, 4


def spans_decades(y: Floats) -> bool:
    if len(y) < MIN_ROWS or y.min() <= 0:
        return False
    bottom, quartile, top = np.quantile(subsample(y), [0.01, 0.25, 0.99])
    return bool(top >= MIN_SPAN * bottom and quartile <= LOW_QUARTILE * top)


def is_promising(rows: Rows) -> bool:
    """Whether a pilot fit finds proportional noise, which spares most other tables a second fit."""
    rows = rows.take(subsample(np.arange(len(rows)), PILOT_ROWS))
    logs = np.log(rows.y)
    return is_proportional(logs, _pilot(rows.x, logs), PILOT_ERROR)


def is_proportional(logs: Floats, predicted: Floats, max_error: float = MAX_ERROR) -> bool:
    """Whether these predictions of log y explain most of it, and are as good at either end."""
    errors, order = abs(logs - predicted), np.argsort(predicted)
    if len(logs) < 3 or np.sqrt(np.mean(errors**2)) > max_error * logs.std():
        return False
    thirds = order[: len(order) // 3], order[-(len(order) // 3) :]
    low, high = (np.median(predicted[third]) for third in thirds)
    at_low, at_high = (np.quantile(errors[third], 0.75) + EXACT for third in thirds)
    chance = 1.5 / np.sqrt(len(thirds[0]))  # a standard error of the log of their ratio
    return bool(abs(np.log(at_low / at_high)) <= POWER_TOLERANCE * (high - low) + chance)


def _pilot(x: Floats, y: Floats) -> Floats:
    """A plane in the inputs and their ranks, corrected by each row's neighbours if that helps."""
    ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in x.T]) / len(x)
    ranks -= ranks.mean(axis=0)
    strength = abs(y @ ranks) / (ranks.std(axis=0) + 1e-9)
    best = np.argsort(-strength)[: min(PILOT_INPUTS, len(y) // 4)]
    x, ranks = x[:, best] - x[:, best].mean(axis=0), ranks[:, best]
    design = np.column_stack([np.ones(len(y)), ranks, x / (abs(x).max(axis=0) + 1e-300)])
    plane = design @ np.linalg.lstsq(design, y, rcond=1e-8)[0]
    near = KDTree(ranks[:, :8]).query(ranks[:, :8], NEIGHBOURS + 1)[1]
    others = near != np.arange(len(y))[:, None]
    corrected = plane + ((y - plane)[near] * others).sum(axis=1) / others.sum(axis=1)
    return min(plane, corrected, key=lambda predicted: np.mean((y - predicted) ** 2))
