"""Whether the data shows that a target is never negative, or is a share of 1 or of 100.

Readings that merely happen to be positive may go below zero beyond the data. So a limit is inferred
only if no row passes it, and something shows that the rows could not.
"""

import numpy as np

from wmelm_core.rows import subsample
from wmelm_core.stored import Floats

Limits = tuple[float | None, float | None]

WHOLES = (1.0, 100.0)
BINS = 50  # between a limit and the farthest target; the first holds the rows that crowd it
MIN_ROWS = 10  # for the errors to say anything
MIN_CROSSINGS = 2.0  # rows that free noise would carry past a limit
COUNT_DISPERSION = 0.5  # variance over mean, which is 1 for Poisson counts
AMOUNT_NOISE = 0.03  # an amount's errors are at least this share of it


def inferred_range(y: Floats, actual: Floats, predicted: Floats, rmse: float) -> Limits:
    """From all the targets `y`, held-out predictions of the `actual` ones, and their error."""
    least, most = y.min(), y.max()
    if least < 0 or least == most:
        return None, None
    y, telling = subsample(y), len(actual) >= MIN_ROWS

    def holds_back(limit: float, inward: int) -> bool:
        room = inward * (predicted[actual != limit] - limit)
        return _crowd(inward * (y - limit)) or (telling and _crossings(room, rmse) >= MIN_CROSSINGS)

    whole = next((whole for whole in WHOLES if most <= whole), None)
    if whole is not None and holds_back(whole, -1):
        return 0.0, whole
    if holds_back(0, 1) or (telling and (_are_counts(y, rmse) or _are_amounts(actual, predicted))):
        return 0.0, None
    return None, None


def _crowd(distances: Floats) -> bool:
    """Whether far more rows lie right by a limit than at any usual level away from it."""
    counts = np.bincount((distances / distances.max() * (BINS - 1e-9)).astype(np.int64))
    between = counts[1:-1][counts[1:-1] > 0]
    usual = np.median(between) if len(between) else 0.0
    return bool(counts[0] > 2 * usual + 2 * np.sqrt(usual) + 1)


def _crossings(room: Floats, rmse: float) -> float:
    """How many rows even, normal noise would carry past a limit that is `room` from them."""
    from scipy.special import ndtr

    return float(ndtr(-room.clip(0) / (rmse + 1e-300)).sum())


def _are_counts(y: Floats, rmse: float) -> bool:
    return bool((y == y.round()).all() and rmse**2 >= COUNT_DISPERSION * y.mean())


def _are_amounts(actual: Floats, predicted: Floats) -> bool:
    """Whether the errors are large, and shrink towards zero with the target."""
    order = np.argsort(predicted)
    thirds = order[: len(order) // 3], order[-(len(order) // 3) :]
    low, high = (actual[third].mean() for third in thirds)
    small, large = (abs(actual - predicted)[third].mean() for third in thirds)
    chance = np.exp(3 / np.sqrt(len(thirds[0])))  # three standard errors of their ratio
    grows = large > chance * small and large * np.sqrt(low) > small * np.sqrt(high)
    return bool(grows and large > AMOUNT_NOISE * high)
