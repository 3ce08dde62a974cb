"""The formula of a wavelet node, evaluated on one tile of rows at a time.

    h(x) = a(u) · W(|z(u)|²) · cos p(u) · (cos α + sin α · tanh(eᵏ·q(v)))
    W(s) = exp(−((ε + s)^λ − ε^λ) / λ)

u and v are x shifted and scaled, each by a *frame* of the node's own. a, z, p and q are
polynomials. With only a and z, h is a Gaussian bump or wavelet. A phase p makes it a Morlet wavelet
or a chirp, and an angle α turns on an edge along q = 0. The window W is Gaussian at λ = 1, a cusp
at ½, Lorentzian near 0, and flat-topped above 1.

A node's coefficients form a table, with a row for each *role* (a, p, q and so on) and a column for
each monomial. `terms` counts the monomials in use in each row. A scalar has one term.
"""

import math
from itertools import chain, combinations_with_replacement, islice

import numpy as np

from wmelm_core.numerics.compiled import inlined, lean
from wmelm_core.numerics.elementary import exp, log, sin_cos
from wmelm_core.stored import Floats, Ints

# The roles: a, p, q, k, α, log λ, log(ε / ROUNDING), and then one row of z for each input.
AMPLITUDE, PHASE, EDGE, SHARPNESS, TURN, POWER, ROUND, WINDOW = range(8)
ROLES = WINDOW + 3
TERMS = 21  # every monomial up to degree 5 in two inputs, or degree 3 in three
ROUNDING = 0.1  # the default ε, on a log scale midway between a cusp and a round top
TILE = 64  # rows at a time: the scratch table stays in the first-level cache

# Rows of the scratch table: the monomials of u and of v, each polynomial, the derivative of h by
# each polynomial, and h.
U, V, POLY = 0, TERMS, 2 * TERMS
PARTIAL = POLY + ROLES
VALUE = PARTIAL + ROLES
SCRATCH = (VALUE + 1, TILE)


def n_terms(d: int, degree: int) -> int:
    """How many monomials in d inputs there are up to this degree."""
    return math.comb(d + degree, d)


def _monomials(d: int) -> list[tuple[int, ...]]:
    """The inputs that each monomial multiplies, by rising degree."""
    every = (combinations_with_replacement(range(d), degree) for degree in range(TERMS))
    return list(islice(chain.from_iterable(every), TERMS))


def _lowered(d: int) -> list[list[int]]:
    """The index of each monomial divided by each input, or 0 if it lacks that input."""
    powers = [[axes.count(axis) for axis in range(3)] for axes in _monomials(d)]
    less = [(power - np.eye(3, dtype=int)).tolist() for power in powers]
    return [[powers.index(power) if min(power) >= 0 else 0 for power in row] for row in less]


# Indexed by [inputs − 1, monomial, input].
EXPONENTS = np.array([[[m.count(a) for a in range(3)] for m in _monomials(d)] for d in (1, 2, 3)])
LOWERED = np.array([_lowered(d) for d in (1, 2, 3)])
_FACTOR = EXPONENTS.argmax(axis=2)


@inlined
def _expand(x: Floats, frame: Floats, start: int, count: int, table: Floats) -> None:
    """Put the first `count` monomials of (x − origin) / scale in the table, from row `start`."""
    d = len(x)
    per_scale = 1 / frame[d]
    for i in range(TILE):
        table[start, i] = 1
    for axis in range(d):
        origin = frame[axis]
        for i in range(TILE):
            table[start + 1 + axis, i] = (x[axis, i] - origin) * per_scale
    for term in range(d + 1, count):
        axis = _FACTOR[d - 1, term]
        lower = start + LOWERED[d - 1, term, axis]
        for i in range(TILE):
            table[start + term, i] = table[lower, i] * table[start + 1 + axis, i]


@inlined
def _polynomial(coefs: Floats, terms: Ints, role: int, start: int, table: Floats) -> None:
    constant = coefs[role, 0]
    for i in range(TILE):
        table[POLY + role, i] = constant
    for term in range(1, terms[role]):
        coef = coefs[role, term]
        for i in range(TILE):
            table[POLY + role, i] += coef * table[start + term, i]


@lean
def evaluate(
    tiles: Floats, tile: int, all_frames: Floats, all_coefs: Floats, all_terms: Ints, node: int,
    faint: float, table: Floats,
) -> bool:  # fmt: skip
    """Fill the scratch `table` for one node on one of the `tiles`, each (d, TILE).

    Returns False, early, if the window is below exp(−`faint`) on the whole tile.
    """
    if table.shape[1] != TILE:  # knowing the width lets the compiler tell the rows apart
        return False
    x, frames, coefs, terms = tiles[tile], all_frames[node], all_coefs[node], all_terms[node]
    d = len(x)
    _expand(x, frames[0], U, max(terms[AMPLITUDE], terms[PHASE], terms[WINDOW]), table)
    for i in range(TILE):
        table[VALUE, i] = 0
    for role in range(WINDOW, WINDOW + d):
        _polynomial(coefs, terms, role, U, table)
        for i in range(TILE):
            table[VALUE, i] += table[POLY + role, i] ** 2

    # From here until the last loop, the partials are those of log h, or of single factors.
    power, reach, floor, log_rounding, rounding = 1.0, faint, 0.0, 0.0, 0.0
    if terms[POWER]:
        power = math.exp(min(max(coefs[POWER, 0], -8.0), 5.0))
        log_rounding = math.log(ROUNDING) + min(max(coefs[ROUND, 0], -20.0), 4.0)
        rounding, floor = math.exp(log_rounding), math.exp(power * log_rounding)
        reach = exp(math.log(faint * power + floor) / power) - rounding
    reached = 0
    for i in range(TILE):
        reached += table[VALUE, i] < reach
    if not reached:
        return False
    if terms[POWER]:
        for i in range(TILE):
            base = rounding + min(table[VALUE, i], 2 * reach)
            log_base = log(base)
            raised = exp(power * log_base)
            table[VALUE, i] = min((raised - floor) / power, 60.0)
            table[PARTIAL + POWER, i] = table[VALUE, i] - raised * log_base + floor * log_rounding
            table[PARTIAL + ROUND, i] = floor - rounding * raised / base
            table[PARTIAL + WINDOW, i] = -2 * raised / base
    else:
        for i in range(TILE):
            table[PARTIAL + WINDOW, i] = -2
    _polynomial(coefs, terms, AMPLITUDE, U, table)
    for i in range(TILE):
        table[PARTIAL + AMPLITUDE, i] = exp(-table[VALUE, i]) if table[VALUE, i] < 50 else 0.0

    if terms[PHASE]:
        _polynomial(coefs, terms, PHASE, U, table)
        for i in range(TILE):
            sine, cosine = sin_cos(table[POLY + PHASE, i])
            table[PARTIAL + PHASE, i] = (
                -sine * table[PARTIAL + AMPLITUDE, i] * table[POLY + AMPLITUDE, i]
            )
            table[PARTIAL + AMPLITUDE, i] *= cosine

    if terms[TURN]:
        _expand(x, frames[1], V, terms[EDGE], table)
        _polynomial(coefs, terms, EDGE, V, table)
        sharpness = exp(min(coefs[SHARPNESS, 0], 30.0))
        odd, even = sin_cos(coefs[TURN, 0])
        for i in range(TILE):
            step = 1 - 2 / (1 + exp(min(2 * sharpness * table[POLY + EDGE, i], 50.0)))
            gate, ungated = (
                even + odd * step,
                table[PARTIAL + AMPLITUDE, i] * table[POLY + AMPLITUDE, i],
            )
            table[PARTIAL + TURN, i] = ungated * (even * step - odd)
            table[PARTIAL + EDGE, i] = ungated * odd * sharpness * (1 - step * step)
            table[PARTIAL + SHARPNESS, i] = table[PARTIAL + EDGE, i] * table[POLY + EDGE, i]
            table[PARTIAL + PHASE, i] *= gate
            table[PARTIAL + AMPLITUDE, i] *= gate

    for i in range(TILE):
        value = table[VALUE, i] = table[PARTIAL + AMPLITUDE, i] * table[POLY + AMPLITUDE, i]
        table[PARTIAL + POWER, i] *= value
        table[PARTIAL + ROUND, i] *= value
        by_window = value * table[PARTIAL + WINDOW, i]
        for axis in range(3):
            table[PARTIAL + WINDOW + axis, i] = by_window * table[POLY + WINDOW + axis, i]
    return True


def tiled(rows: Floats) -> Floats:
    """(n, d) rows as (tiles, d, TILE); the last row is repeated to fill the last tile."""
    filled = np.concatenate([rows, np.repeat(rows[-1:], -len(rows) % TILE, axis=0)])
    return np.ascontiguousarray(filled.reshape(-1, TILE, rows.shape[1]).transpose(0, 2, 1))
