"""The variances of a structural model, by maximum likelihood."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from wmelm_core.forecasting import kalman
from wmelm_core.forecasting.kalman import (
    LEVEL,
    NOISE,
    SEASONS,
    SLOPE,
    SLOPE_LIFE,
    TRANSIENT,
    TRANSIENT_LIFE,
)
from wmelm_core.forecasting.timeline import Timeline
from wmelm_core.stored import Floats

VARIANCES = [NOISE, LEVEL, SLOPE, TRANSIENT, SEASONS]
SHORT_TERM = [TRANSIENT, TRANSIENT_LIFE, NOISE]
ALL = [LEVEL, SLOPE, SLOPE_LIFE, *SHORT_TERM]
SEARCHED_ROWS = 1500  # the latest; more would only cost time
TRIALS = 60  # of a search without terms
SEASON_WORK = 3e6  # rows times states squared, to spend on a search with them
LEAST_NOISE = 1e-8  # of the target's variance; the filter loses its precision below that
BLOCKS, LONG_BLOCK = 7, 20  # blocks to a usual horizon, and steps to a long one
TURN = 16.0  # steps for which a slope about the straight line lasts
SEASON_DRIFT = 4.0  # what the seasons usually wander over the span, in variances of a step


def first_guess(line: Timeline) -> Floats:
    return np.array([1.0, 0.05, 1e-3, max(line.span / 10, 3), 0.3, 3.0, 0.0])


def fit_dynamics(
    steps: Floats, w: Floats, y: Floats, start: Floats, free: Sequence[int], rescale: bool = True
) -> Floats:
    """The dynamics of a series without terms. `rescale` frees the variances' common factor too."""
    bounds = _bounds(start, -steps[0])
    steps, w, column = steps[-SEARCHED_ROWS:], w[-SEARCHED_ROWS:], y[-SEARCHED_ROWS:, None].copy()
    out, count = np.empty_like(column), max(len(w) - 1, 1)
    errors = out[:, 0]

    def loss(dynamics: Floats) -> float:
        total, squares = kalman.whiten(steps, w, column, dynamics, out), errors @ errors + 1e-300
        return 0.5 * (total + (count * math.log(squares) if rescale else squares))

    found = search(loss, start, free, bounds, TRIALS).copy()
    if rescale:
        loss(found)
        found[VARIANCES] *= errors @ errors / count
    found[NOISE] = max(found[NOISE], LEAST_NOISE)
    return found


def without_trend(y: Floats) -> Floats:
    """Dynamics for too few rows to estimate any: noise, about a level that wanders a little."""
    variance = y.var(ddof=1) + LEAST_NOISE
    return np.array([variance, 0.05 * variance, 0, 1, 0, 1, 0])


def with_drift(line: Timeline, w: Floats, y: Floats, start: Floats, turning: bool) -> Floats:
    """The dynamics about a straight line, with a short-lived slope if the trend is `turning`."""
    start, free = start.copy(), [LEVEL, *SHORT_TERM] + [SLOPE] * turning
    if turning:
        start[SLOPE], start[SLOPE_LIFE] = max(start[SLOPE], 0.01 * _size(start)), TURN
    else:
        start[LEVEL], start[SLOPE] = start[LEVEL] + 4 * start[SLOPE], 0
    drift = least_squares(moments(line.steps, w, np.column_stack([line.steps, y]), start))
    return fit_dynamics(line.steps, w, y - drift * line.steps, start, free)


def with_slope(line: Timeline, w: Floats, y: Floats, start: Floats) -> Floats:
    """The dynamics with a slope that wanders, and lasts about as long as the series has."""
    start = start.copy()
    start[SLOPE_LIFE] = line.span
    if not is_fine(line):
        start[SLOPE] = max(start[SLOPE], 1e-3 * _size(start))
        return fit_dynamics(line.steps, w, y, start, [LEVEL, SLOPE, *SHORT_TERM])
    # The level and the slope are estimated from the means of blocks, and the rest from the rows.
    block = line.horizon / BLOCKS
    cells = np.unique(line.steps // block, return_inverse=True)[1]
    totals = np.bincount(cells, w)
    middles, means = (np.bincount(cells, w * values) / totals for values in (line.steps, y))
    coarse = np.array([1, 1 / block, 0.1 / block / line.span, line.span, 0, block, 0])
    coarse = fit_dynamics(middles, totals / totals.mean(), means, coarse, [LEVEL, SLOPE, NOISE])
    start[[LEVEL, SLOPE]] = coarse[[LEVEL, SLOPE]]
    return fit_dynamics(line.steps, w, y, start, SHORT_TERM, rescale=False)


def is_fine(line: Timeline) -> bool:
    """Whether the usual horizon is so many steps that the next one says little about it."""
    return line.horizon > LONG_BLOCK * BLOCKS


def without_transient(line: Timeline, dynamics: Floats) -> Floats:
    """With the transient as white noise that moves the mean of a block as much."""
    stiff, life = dynamics.copy(), min(dynamics[TRANSIENT_LIFE], line.horizon / BLOCKS / 2)
    stiff[NOISE], stiff[TRANSIENT] = stiff[NOISE] + 2 * life * stiff[TRANSIENT], 0
    return stiff


def with_seasons(
    line: Timeline, w: Floats, y: Floats, h: Floats, start: Floats, prior: Floats, wander: Floats
) -> Floats:
    """The dynamics with seasons that wander. A large model gets a usual rate, with no search."""
    gains, none = np.empty((len(h), kalman.N_STATES + h.shape[1])), np.empty(0, np.int64)

    def loss(dynamics: Floats) -> float:
        first = kalman.first_variances(dynamics, prior)
        errors, variances, _ = kalman.forward(
            line.steps, w, y, h, dynamics, first, wander, none, gains
        )
        return 0.5 * (np.log(variances).sum() + errors @ (errors / variances))

    start, budget = start.copy(), min(int(SEASON_WORK / gains.size / gains.shape[1]), 30)
    start[SEASONS] = SEASON_DRIFT * _size(start) / len(h)
    free = [SEASONS, NOISE, TRANSIENT, LEVEL] if budget > 8 else [SEASONS]
    return search(loss, start, free, _bounds(start, line.span), budget) if budget else start


def search(
    loss: Callable[[Floats], float], start: Floats, free: Sequence[int], bounds: Floats, budget: int
) -> Floats:
    """A compass search over the logarithms of the `free` numbers, in about `budget` trials."""
    best, least, strides = start, loss(start), dict.fromkeys(free, 1.5)
    while budget > 0 and strides:
        for axis, stride in list(strides.items()):
            strides[axis] = stride / 2.5
            for move in (stride, -stride):
                trial = best.copy()
                trial[axis] = min(max(best[axis] * np.exp(move), bounds[0, axis]), bounds[1, axis])
                if trial[axis] == best[axis]:
                    continue
                budget -= 1
                if (value := loss(trial)) < least - 0.01:
                    best, least, strides[axis] = trial, value, move * 1.3
                    break
            if budget <= 0:
                break
        if max(map(abs, strides.values())) < 0.15:
            break
        strides = {axis: np.copysign(max(abs(s), 0.1), s) for axis, s in strides.items()}
    return best


def moments(times: Floats, w: Floats, columns: Floats, dynamics: Floats) -> Floats:
    """The Gram matrix of the whitened `columns`, of which the last is the target."""
    white = np.empty_like(columns)
    kalman.whiten(times, w, columns, dynamics, white)
    return white.T @ white


def least_squares(gram: Floats) -> Floats:
    """The weights of the other columns of these `moments` that best give the last."""
    ridge = np.diag(1e-4 * gram.diagonal()[:-1] + 1e-9 * gram.diagonal().max() + 1e-300)
    return np.linalg.solve(gram[:-1, :-1] + ridge, gram[:-1, -1])


def _size(dynamics: Floats) -> float:
    return float(dynamics[NOISE] + dynamics[LEVEL] + dynamics[TRANSIENT])


def _bounds(dynamics: Floats, span: float) -> Floats:
    bounds = np.outer([1e-9, 1e4], np.full(len(dynamics), _size(dynamics)))
    bounds[0, NOISE] = max(1e-4 * _size(dynamics), LEAST_NOISE)
    bounds[:, SLOPE_LIFE] = 2, max(span, 3)
    bounds[:, TRANSIENT_LIFE] = 0.5, max(span / 10, 3)
    return bounds
