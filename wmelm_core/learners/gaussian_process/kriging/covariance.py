"""The kriging kernel and its derivatives, as compiled loops.

    k(u, u′) = 1 + b·Σᵢ (uᵢ − ½)(u′ᵢ − ½) + Πᵢ (1 − ρᵢ + ρᵢ·κ(rᵢ·|uᵢ − u′ᵢ|))

The first terms are a linear trend. κ is the squared exponential or the Matérn 5/2 correlation, and
the rate rᵢ is one over a length scale. With every share ρᵢ at 1 the product is the usual kernel of
kriging. Multiplied out, it has a term for each set of inputs (an ANOVA kernel), so small shares
favour functions that are nearly additive.

Points are the columns of (d, n) arrays.
"""

import numpy as np

from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.numerics.elementary import exp
from wmelm_core.stored import Floats

FAR = 30.0  # exponents are cut off here, so that products do not underflow


@inlined
def _correlation(gap: float, matern: bool) -> tuple[float, float]:
    """κ and its derivative at a signed, scaled gap."""
    size = min(np.sqrt(5.0) * abs(gap) if matern else gap * gap / 2, FAR)
    decay = exp(-size)
    if matern:
        return (1 + size + size * size / 3) * decay, -5 / 3 * gap * (1 + size) * decay
    return decay, -gap * decay


@inlined
def _product(
    at: Floats, points: Floats, rates: Floats, shares: Floats, matern: bool, out: Floats
) -> None:
    """The product term between one point and the first len(out) of `points`."""
    out[:] = 1.0
    for axis in range(len(at)):
        here, rate, share, along = at[axis], rates[axis], shares[axis], points[axis]
        for i in range(len(out)):
            out[i] *= 1 - share + share * _correlation(rate * (here - along[i]), matern)[0]


@inlined
def _add_trend(at: Floats, points: Floats, slope: float, out: Floats) -> None:
    for i in range(len(out)):
        out[i] += 1.0
    for axis in range(len(at)):
        here, along = slope * (at[axis] - 0.5), points[axis]
        for i in range(len(out)):
            out[i] += here * (along[i] - 0.5)


@inlined
def _padded(row: int, size: int) -> int:
    """The columns up to the diagonal, rounded up so that vectorised loops have no slow tail."""
    return min((row + 8) & -8, size)


@kernel
def between(
    first: Floats, second: Floats, rates: Floats, shares: Floats, slope: float, matern: bool
) -> Floats:
    """k between each of n points and each of m points, (n, m)."""
    out = np.empty((first.shape[1], second.shape[1]))
    for row in range(len(out)):
        _product(first[:, row], second, rates, shares, matern, out[row])
        _add_trend(first[:, row], second, slope, out[row])
    return out


@kernel
def lower_triangles(
    u: Floats, rates: Floats, shares: Floats, slope: float, matern: bool
) -> tuple[Floats, Floats]:
    """k(u, u) and its product term, on and below their diagonals."""
    n = u.shape[1]
    matrix, products = np.zeros((n, n)), np.zeros((n, n))
    for row in range(n):
        count = _padded(row, n)
        _product(u[:, row], u, rates, shares, matern, products[row, :count])
        for i in range(count):
            matrix[row, i] = products[row, i]
        _add_trend(u[:, row], u, slope, matrix[row, :count])
    return matrix, products


@kernel
def chain_rule(
    by_entry: Floats,
    products: Floats,
    u: Floats,
    moves: Floats,
    rates: Floats,
    shares: Floats,
    slope: float,
    matern: bool,
) -> tuple[Floats, float]:
    """From a loss's derivatives by the lower triangle of k(u, u), those by each input's log rate,
    share and move, (3, d), and by log b. A move shifts an input's values at the rates `moves`.
    """
    d, n = u.shape
    by_input, by_slope, weights = np.zeros((3, d)), 0.0, np.empty(n)
    for row in range(n):
        count = _padded(row, n)
        for i in range(count):
            weights[i] = by_entry[row, i] * ((i < row) + 0.5 * (i == row))
        for axis in range(d):
            rate, share, along, move = rates[axis], shares[axis], u[axis], moves[axis]
            here, own, product = along[row], move[row], products[row]
            by_rate, by_share, by_move, level, tilt = 0.0, 0.0, 0.0, 0.0, 0.0
            for i in range(count):
                gap = rate * (here - along[i])
                value, derivative = _correlation(gap, matern)
                others = weights[i] * product[i] / (1 - share + share * value)
                by_rate += others * derivative * gap
                by_share += others * (value - 1)
                by_move += others * derivative * (own - move[i])
                level += weights[i] * (along[i] - 0.5)
                tilt += weights[i] * move[i]
            by_input[0, axis] += share * by_rate
            by_input[1, axis] += by_share
            by_input[2, axis] += share * rate * by_move + slope * (
                own * level + (here - 0.5) * tilt
            )
            by_slope += slope * (here - 0.5) * level
    return by_input, by_slope


@kernel
def mean_gradient(
    u: Floats,
    centres: Floats,
    weights: Floats,
    rates: Floats,
    shares: Floats,
    slope: float,
    matern: bool,
) -> Floats:
    """The gradient of Σⱼ αⱼ k(u, cⱼ) at each point, (d, n)."""
    out, product = np.empty(u.shape), np.empty(len(weights))
    for row in range(u.shape[1]):
        _product(u[:, row], centres, rates, shares, matern, product)
        for axis in range(len(u)):
            here, rate, share, along = u[axis, row], rates[axis], shares[axis], centres[axis]
            total = 0.0
            for i in range(len(weights)):
                value, derivative = _correlation(rate * (here - along[i]), matern)
                own = product[i] / (1 - share + share * value) * share * rate * derivative
                total += weights[i] * (own + slope * (along[i] - 0.5))
            out[axis, row] = total
    return out
