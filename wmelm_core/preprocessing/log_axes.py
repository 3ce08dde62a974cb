"""Log axes, for inputs that were spread evenly over decades, as doses and frequencies are."""

import numpy as np

from wmelm_core.layers.warp import Warp
from wmelm_core.rows import Rows, subsample
from wmelm_core.stored import Floats

MIN_RATIO = 50  # of the largest value to the least
# How far the distinct values may stray from an even spread over the log axis. A value drawn at
# random strays further, by this over the root of their number.
EVEN, BY_CHANCE = 0.08, 1.0
KNOTS = 41  # of the curve that stands for the logarithm
MARGIN = 0.02  # of the warped axis, for the part of the unit box below the least value


def log_axes(rows: Rows) -> Warp | None:
    """A warp that is logarithmic along each such input and straight along the others, if any."""
    if rows.origin is None:
        return None
    curves = [_curve(x, zero) for x, zero in zip(subsample(rows.x).T, rows.origin, strict=False)]
    if all(curve is None for curve in curves):
        return None
    straight = np.linspace(0, 1, KNOTS), np.linspace(0, 1, KNOTS), np.ones(KNOTS)
    return Warp(*map(np.array, zip(*(curve or straight for curve in curves), strict=True)))


def _curve(x: Floats, zero: float) -> tuple[Floats, Floats, Floats] | None:
    """Knots, heights and slopes of asinh((x − zero)/s), which leaves room for a dose of zero."""
    if x.min() < zero or x.min() - zero > (x.max() - zero) / MIN_RATIO:
        return None
    values = np.unique(x) - zero
    positive = values[values > 0]
    if len(positive) < 4 or positive[-1] < MIN_RATIO * positive[0]:
        return None
    even, logs = np.linspace(0, 1, len(positive)), np.log(positive / positive[0])
    plain = (positive - positive[0]) / np.ptp(positive)
    logged_by, plain_by = (abs(axis - even).max() for axis in (logs / logs[-1], plain))
    if logged_by > min(EVEN + BY_CHANCE / np.sqrt(len(positive)), plain_by / 2):
        return None
    scale = positive[0] / (2 if values[0] == 0 else 100)
    heights = np.linspace(np.arcsinh(values[0] / scale), np.arcsinh((1 - zero) / scale), KNOTS - 1)
    knots, slopes = zero + scale * np.sinh(heights), 1 / (scale * np.cosh(heights))
    below = min(MARGIN * np.ptp(heights), max(knots[0], 1e-15) * slopes[0])
    knots = np.r_[min(knots[0] - 1e-15, 0), knots]
    heights = np.r_[0, heights - heights[0] + below]
    # The first piece is nearly flat and then rises, so that its curve stays monotone.
    slopes = np.r_[0, min(slopes[0], 3 * below / (knots[1] - knots[0])), slopes[1:]]
    return knots, heights / heights[-1], slopes / heights[-1]
