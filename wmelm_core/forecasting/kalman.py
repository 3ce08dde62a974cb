"""The Kalman filter and smoother of the structural model, for rows at any times.

    y = level + transient + h·β + noise

The level is a random walk that a slope also moves. The slope and the transient each decay towards
0 (Ornstein-Uhlenbeck processes), and each coefficient in β is a slow random walk. The state is
(level, slope, transient, β). Times are in steps and sorted. A row of weight 0 is not observed.

The smoother is that of Durbin and Koopman, "Time Series Analysis by State Space Methods".
"""

import numpy as np

from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.stored import Floats, Ints

# The places in `dynamics`. Lives are time constants in steps, and the rest are variances: a step's
# for the level and the seasons, and the long-run one for the slope and the transient.
NOISE, LEVEL, SLOPE, SLOPE_LIFE, TRANSIENT, TRANSIENT_LIFE, SEASONS = range(7)
N_STATES = 3  # before the coefficients
DIFFUSE = 1e4  # the first level's variance, over that of y


def first_variances(dynamics: Floats, prior: Floats) -> Floats:
    """Those of the first state, given the coefficients' `prior`."""
    return np.concatenate([[DIFFUSE, dynamics[SLOPE], dynamics[TRANSIENT]], prior])


@inlined
def transition(dynamics: Floats, gap: float) -> tuple[float, ...]:
    """Over `gap`: what the slope adds to the level, and what is left of it and of the transient;
    then the new variance of the level, its covariance with the slope, the slope's, the transient's.
    """
    life, slope = dynamics[SLOPE_LIFE], dynamics[SLOPE]
    lost, left = -np.expm1(-gap / life), np.exp(-gap / dynamics[TRANSIENT_LIFE])
    bend = max(2 * (gap / life - lost) - lost**2, 0.0)
    return (
        life * lost,
        1 - lost,
        left,
        dynamics[LEVEL] * gap + slope * life**2 * bend,
        slope * life * lost**2,
        slope * lost * (2 - lost),
        dynamics[TRANSIENT] * (1 - left**2),
    )


@kernel
def whiten(times: Floats, w: Floats, columns: Floats, dynamics: Floats, out: Floats) -> float:
    """Write each column's standardised one-step errors, under the model without β, to `out`.

    Least squares on these is generalised least squares on the columns. The first row only sets the
    level. Returns the sum of the logarithms of the errors' variances.
    """
    level, slope, transient = columns[0].copy(), np.zeros(out.shape[1]), np.zeros(out.shape[1])
    ss, tt = dynamics[SLOPE], dynamics[TRANSIENT]
    ll, ls, lt, st = tt + dynamics[NOISE] / w[0], 0.0, -tt, 0.0
    gap, total, product = 1.0, 0.0, 1.0
    push, keep, left, qll, qls, qss, qtt = transition(dynamics, gap)
    out[0] = 0.0
    for row in range(1, len(times)):
        if times[row] - times[row - 1] != gap:
            gap = times[row] - times[row - 1]
            push, keep, left, qll, qls, qss, qtt = transition(dynamics, gap)
        ll, ls = ll + push * (2 * ls + push * ss) + qll, keep * (ls + push * ss) + qls
        lt, st = left * (lt + push * st), keep * left * st
        ss, tt = keep**2 * ss + qss, left**2 * tt + qtt
        a, b, c = ll + lt, ls + st, lt + tt
        variance = a + c + dynamics[NOISE] / w[row]
        precision = 1 / variance
        root = np.sqrt(precision)
        for k in range(len(level)):
            ahead = level[k] + push * slope[k]
            error = columns[row, k] - ahead - left * transient[k]
            level[k] = ahead + a * precision * error
            slope[k] = keep * slope[k] + b * precision * error
            transient[k] = left * transient[k] + c * precision * error
            out[row, k] = error * root
        ll, ls, lt = ll - a * a * precision, ls - a * b * precision, lt - a * c * precision
        ss, st, tt = ss - b * b * precision, st - b * c * precision, tt - c * c * precision
        product *= variance
        if not 1e-100 < product < 1e100:
            total, product = total + np.log(product), 1.0
    return total + np.log(product)


@kernel
def forward(
    times: Floats,
    w: Floats,
    y: Floats,
    h: Floats,
    dynamics: Floats,
    start: Floats,
    wander: Floats,
    origins: Ints,
    gains: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Each row's one-step error and its variance, and the state after each of the sorted `origins`.

    `start` is the first state's variances, and `wander` the coefficients' shares in `SEASONS`. The
    Kalman gains are written to `gains`, (n, states).
    """
    size = len(start)
    state, cover, z, seen = np.zeros(size), np.diag(start), np.ones(size), np.empty(size)
    errors, variances = np.zeros(len(y)), np.ones(len(y))
    kept, n_kept, gap, z[1] = np.empty((len(origins), size)), 0, 0.0, 0.0
    push, keep, left, qll, qls, qss, qtt = transition(dynamics, gap)
    for row in range(len(y)):
        if row and times[row] - times[row - 1] != gap:
            gap = times[row] - times[row - 1]
            push, keep, left, qll, qls, qss, qtt = transition(dynamics, gap)
        state[0], state[1], state[2] = state[0] + push * state[1], keep * state[1], left * state[2]
        for i in range(size):
            cover[0, i] += push * cover[1, i]
            cover[1, i] *= keep
            cover[2, i] *= left
        for i in range(size):
            cover[i, 0] += push * cover[i, 1]
            cover[i, 1] *= keep
            cover[i, 2] *= left
        cover[0, 0] += qll
        cover[0, 1] += qls
        cover[1, 0] += qls
        cover[1, 1] += qss
        cover[2, 2] += qtt
        for i in range(N_STATES, size):
            cover[i, i] += dynamics[SEASONS] * wander[i - N_STATES] * gap
            z[i] = h[row, i - N_STATES]
        if w[row] > 0:
            variance, error = 0.0, y[row]
            for i in range(size):
                total = 0.0
                for j in range(size):
                    total += cover[i, j] * z[j]
                seen[i] = total
                variance += total * z[i]
                error -= state[i] * z[i]
            variance = max(variance, 0.0) + dynamics[NOISE] / w[row]
            root = 1 / np.sqrt(variance)
            for i in range(size):
                gains[row, i] = seen[i] / variance
                state[i] += gains[row, i] * error
                seen[i] *= root  # so that rounding leaves the covariance symmetric
            for i in range(size):
                own = seen[i]
                for j in range(size):
                    cover[i, j] -= own * seen[j]
            errors[row], variances[row] = error, variance
        while n_kept < len(origins) and origins[n_kept] == row:
            kept[n_kept] = state
            n_kept += 1
    return errors, variances, kept


@kernel
def backward(
    times: Floats,
    w: Floats,
    h: Floats,
    dynamics: Floats,
    start: Floats,
    wander: Floats,
    errors: Floats,
    variances: Floats,
    states: Floats,
) -> Floats:
    """Turn the gains in `states` into the smoothed states, and return leave-one-out residuals."""
    size = len(start)
    score, information = np.zeros(size), np.zeros((size, size))
    z, seen, left_out = np.ones(size), np.empty(size), np.zeros(len(w))
    z[1] = 0.0
    for row in range(len(w) - 1, -1, -1):
        if w[row] > 0:
            z[N_STATES:] = h[row]
            precision, surprise = 1 / variances[row], errors[row] / variances[row]
            for i in range(size):
                total = 0.0
                for j in range(size):
                    total += information[i, j] * states[row, j]
                seen[i] = total
                precision += total * states[row, i]
                surprise -= states[row, i] * score[i]
            left_out[row] = surprise / precision
            for i in range(size):
                own = z[i]
                score[i] += own * surprise
                mixed = precision * own - seen[i]
                for j in range(size):
                    information[i, j] += mixed * z[j] - own * seen[j]
        states[row] = score
        push, keep, left = transition(dynamics, times[row] - times[max(row - 1, 0)])[:3]
        score[1], score[2] = push * score[0] + keep * score[1], left * score[2]
        for i in range(size):
            information[1, i] = push * information[0, i] + keep * information[1, i]
            information[2, i] *= left
        for i in range(size):
            information[i, 1] = push * information[i, 0] + keep * information[i, 1]
            information[i, 2] *= left
    states[0] *= start
    for row in range(1, len(w)):
        gap, old, new = times[row] - times[row - 1], states[row - 1], states[row]
        push, keep, left, qll, qls, qss, qtt = transition(dynamics, gap)
        level = old[0] + push * old[1] + qll * new[0] + qls * new[1]
        new[0], new[1] = level, keep * old[1] + qls * new[0] + qss * new[1]
        new[2] = left * old[2] + qtt * new[2]
        for i in range(N_STATES, size):
            new[i] = old[i] + dynamics[SEASONS] * wander[i - N_STATES] * gap * new[i]
    return left_out


@kernel
def ahead(dynamics: Floats, horizons: Floats) -> Floats:
    """(3, n): what a slope of 1 adds by each horizon, what is left of a transient of 1, and the
    variance that the level and the transient gain."""
    out = np.empty((3, len(horizons)))
    for i in range(len(horizons)):
        push, _, left, qll, _, _, qtt = transition(dynamics, horizons[i])
        out[0, i], out[1, i], out[2, i] = push, left, qll + qtt
    return out
