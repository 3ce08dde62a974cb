"""Levenberg-Marquardt on the coefficients θ of a few nodes, or of all of them.

It minimises the whitened squared error, as `tiles` defines it, plus Σ (θ / prior)². A tile pays
only for the nodes that reach it.
"""

import numpy as np

from wmelm_core.learners.wavelets.formula import (
    EDGE,
    PARTIAL,
    ROLES,
    SCRATCH,
    SHARPNESS,
    TILE,
    VALUE,
    U,
    V,
    evaluate,
)
from wmelm_core.numerics.compiled import inlined, kernel, lean
from wmelm_core.stored import Floats, Ints

FAINT = 12.0  # while fitting, a window below e⁻¹² counts as zero
SETTLED = 0.3  # a step that gains less, in units of the noise variance, is the last


@kernel
def number(terms: Ints, edges: Ints) -> tuple[Ints, int]:
    """Where each node's coefficients of each role start in θ, and the length of θ.

    Nodes with the same number in `edges` share one edge, and so its coefficients.
    """
    starts, size = np.zeros(terms.shape, np.int64), 0
    for node in range(len(terms)):
        first = 0
        while edges[first] != edges[node]:
            first += 1
        for role in range(ROLES):
            if first < node and role in (EDGE, SHARPNESS):
                starts[node, role] = starts[first, role]
            else:
                starts[node, role] = size
                size += terms[node, role]
    return starts, size


@inlined
def _products(left: Floats, a: int, right: Floats, b: int, out: Floats) -> None:
    """Four rows of `left` times four of `right`, from rows a and b. On matrices this small,
    sixteen sums held in registers are several times faster than a call to BLAS."""
    p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = r0 = r1 = r2 = r3 = s0 = s1 = s2 = s3 = 0.0
    for i in range(TILE):
        p, q, r, s = left[a, i], left[a + 1, i], left[a + 2, i], left[a + 3, i]
        t, u, v, w = right[b, i], right[b + 1, i], right[b + 2, i], right[b + 3, i]
        p0, p1, p2, p3 = p0 + p * t, p1 + p * u, p2 + p * v, p3 + p * w
        q0, q1, q2, q3 = q0 + q * t, q1 + q * u, q2 + q * v, q3 + q * w
        r0, r1, r2, r3 = r0 + r * t, r1 + r * u, r2 + r * v, r3 + r * w
        s0, s1, s2, s3 = s0 + s * t, s1 + s * u, s2 + s * v, s3 + s * w
    out[0, 0], out[0, 1], out[0, 2], out[0, 3] = p0, p1, p2, p3
    out[1, 0], out[1, 1], out[1, 2], out[1, 3] = q0, q1, q2, q3
    out[2, 0], out[2, 1], out[2, 2], out[2, 3] = r0, r1, r2, r3
    out[3, 0], out[3, 1], out[3, 2], out[3, 3] = s0, s1, s2, s3


@lean
def _add_tile(jacobian: Floats, used: Ints, drift: Floats, block: Floats, normal: Floats) -> None:
    """Whiten the first rows of `jacobian`, and add their products to `normal`, below its diagonal
    or above, at the places `used`."""
    count = len(used)
    for a in range(0, count, 4):
        for k in range(0, len(drift), 4):
            _products(jacobian, a, drift, k, block)
            for row in range(min(4, count - a)):
                p, q, r, s = block[row, 0], block[row, 1], block[row, 2], block[row, 3]
                for i in range(TILE):
                    along = p * drift[k, i] + q * drift[k + 1, i] + r * drift[k + 2, i]
                    jacobian[a + row, i] -= along + s * drift[k + 3, i]
        for b in range(0, a + 1, 4):
            _products(jacobian, a, jacobian, b, block)
            for row in range(min(4, count - a)):
                place = np.uint64(used[a + row])
                for column in range(min(4, a + row + 1 - b)):
                    normal[place, np.uint64(used[b + column])] += block[row, column]


@kernel
def linearise(
    x: Floats,
    y: Floats,
    root_w: Floats,
    drift: Floats,
    frames: Floats,
    coefs: Floats,
    terms: Ints,
    weights: Floats,
    edges: Ints,
    prior: Floats,
) -> tuple[Floats, Floats]:
    """The residuals r, and [J r]ᵀW[J r] with the prior added, where J = ∂f/∂θ.

    The matrix holds the Hessian, the downhill direction in its last row, and the objective in its
    last cell. `y` and `root_w` are (tiles, TILE), and `prior` is 1 / variance, (ROLES, TERMS).
    """
    starts, size = number(terms, edges)
    normal, residuals = np.zeros((size + 1, size + 1)), y.copy()
    table, jacobian, block = np.zeros(SCRATCH), np.zeros((size + 4, TILE)), np.empty((4, 4))
    used, slots = np.empty(size + 1, np.int64), np.full(size, -1)
    for tile in range(len(x)):
        count = 0
        for node in range(len(weights)):
            if not evaluate(x, tile, frames, coefs, terms, node, FAINT, table):
                continue
            weight = weights[node]
            for i in range(TILE):
                residuals[tile, i] -= weight * table[VALUE, i]
            for role in range(ROLES):
                for term in range(terms[node, role]):
                    column, monomial = starts[node, role] + term, term + (V if role == EDGE else U)
                    if slots[column] < 0:
                        slots[column], used[count] = count, column
                        for i in range(TILE):
                            jacobian[count, i] = 0
                        count += 1
                    slot = slots[column]
                    for i in range(TILE):
                        slope = table[PARTIAL + role, i] * table[monomial, i]
                        jacobian[slot, i] += weight * root_w[tile, i] * slope
        for i in range(TILE):
            jacobian[count, i] = root_w[tile, i] * residuals[tile, i]
        used[count] = size
        _add_tile(jacobian, used[: count + 1], drift[tile], block, normal)
        for a in range(count):
            slots[used[a]] = -1
    for a in range(size + 1):
        for b in range(a):
            normal[a, b] = normal[b, a] = normal[a, b] + normal[b, a]
    for node in range(len(weights)):
        for role in range(ROLES):
            for term in range(terms[node, role]):
                column, coef = starts[node, role] + term, coefs[node, role, term]
                if slots[column] < 0:  # a shared edge pays its prior once
                    slots[column] = 0
                    normal[column, column] += prior[role, term]
                    normal[size, column] -= prior[role, term] * coef
                    normal[column, size] -= prior[role, term] * coef
                    normal[size, size] += prior[role, term] * coef * coef
    return residuals, normal


@lean
def _solve(normal: Floats, damping: float, factor: Floats, step: Floats) -> None:
    """The damped step, by Cholesky's method; the extra row of `factor` is the forward solve."""
    size = len(step)
    for b in range(size):
        scale = 0.0
        for a in range(b, size + 1):
            total = normal[b, a] * (1 + damping * (a == b))
            for k in range(b):
                total -= factor[a, k] * factor[b, k]
            if a == b:
                scale = 1 / np.sqrt(max(total, damping * normal[b, b]))
            factor[a, b] = scale if a == b else total * scale
    for a in range(size - 1, -1, -1):
        move = step[a] = factor[size, a] * factor[a, a]
        for k in range(a):
            factor[size, k] -= move * factor[a, k]


@kernel
def descend(
    x: Floats,
    y: Floats,
    root_w: Floats,
    drift: Floats,
    frames: Floats,
    coefs: Floats,
    terms: Ints,
    weights: Floats,
    edges: Ints,
    prior: Floats,
    steps: int,
    damping: float,
) -> tuple[Floats, Floats, float, float]:
    """The coefficients, residuals, objective and damping after at most `steps` steps."""
    starts, size = number(terms, edges)
    residuals, normal = linearise(x, y, root_w, drift, frames, coefs, terms, weights, edges, prior)
    factor, step = np.empty((size + 1, size)), np.empty(size)
    if not np.isfinite(normal.sum()):
        return coefs, y, np.inf, damping
    for _ in range(steps):
        _solve(normal, damping, factor, step)
        trial = coefs.copy()
        for node in range(len(weights)):
            for role in range(ROLES):
                for term in range(terms[node, role]):
                    trial[node, role, term] += step[starts[node, role] + term]
        left, moved = linearise(x, y, root_w, drift, frames, trial, terms, weights, edges, prior)
        gain = normal[size, size] - moved[size, size]
        if gain > 0 and np.isfinite(moved.sum()):
            coefs, residuals, normal = trial, left, moved
            damping = max(damping / 5, 1e-9)
            if gain < SETTLED:
                break
        else:
            damping = min(damping * 8, 1e3)
    return coefs, residuals, normal[size, size], damping
