"""Levenberg-Marquardt on the coefficients θ of a set of nodes.

It minimises the whitened squared error, as `tiles` defines it, plus Σ (θ / prior deviation)². The
Jacobian is built a tile at a time, and only for the nodes whose windows reach that tile.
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
TOLERANCE = 0.3  # stop after a step that gains less than this


@kernel
def layout(terms: Ints, edges: Ints) -> tuple[Ints, int]:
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
    """The 4 x 4 dot products of rows a to a + 3 of `left` with rows b to b + 3 of `right`.

    On matrices this small, sixteen sums held in registers are several times faster than BLAS.
    """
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
def _add_tile(jacobian: Floats, used: Ints, basis: Floats, block: Floats, normal: Floats) -> None:
    """Whiten the first len(`used`) rows of `jacobian`, and add their dot products to `normal`.

    `used` gives each row's index in `normal`. A product goes to one triangle only, which may be
    either.
    """
    count = len(used)
    for a in range(0, count, 4):
        for k in range(0, len(basis), 4):
            _products(jacobian, a, basis, k, block)
            for row in range(min(4, count - a)):
                p, q, r, s = block[row, 0], block[row, 1], block[row, 2], block[row, 3]
                for i in range(TILE):
                    along = p * basis[k, i] + q * basis[k + 1, i] + r * basis[k + 2, i]
                    jacobian[a + row, i] -= along + s * basis[k + 3, i]
        for b in range(0, a + 1, 4):
            _products(jacobian, a, jacobian, b, block)
            for row in range(min(4, count - a)):
                target = np.uint64(used[a + row])
                for column in range(min(4, a + row + 1 - b)):
                    normal[target, np.uint64(used[b + column])] += block[row, column]


@kernel
def linearise(
    x: Floats, y: Floats, root_w: Floats, basis: Floats, frames: Floats, coefs: Floats, terms: Ints,
    weights: Floats, edges: Ints, prior_precision: Floats,
) -> tuple[Floats, Floats]:  # fmt: skip
    """The residuals r, and [J r]ᵀW[J r] with the prior added, where J = ∂f/∂θ.

    The matrix holds the Gauss-Newton Hessian, with JᵀWr (the negative gradient) in its last row and
    the objective in its last entry. `y` and `root_w` are (tiles, TILE).
    """
    starts, size = layout(terms, edges)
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
                        derivative = table[PARTIAL + role, i] * table[monomial, i]
                        jacobian[slot, i] += weight * root_w[tile, i] * derivative
        for i in range(TILE):
            jacobian[count, i] = root_w[tile, i] * residuals[tile, i]
        used[count] = size
        _add_tile(jacobian, used[: count + 1], basis[tile], block, normal)
        for a in range(count):
            slots[used[a]] = -1
    for a in range(size + 1):
        for b in range(a):
            normal[a, b] = normal[b, a] = normal[a, b] + normal[b, a]
    for node in range(len(weights)):
        for role in range(ROLES):
            for term in range(terms[node, role]):
                column, coef = starts[node, role] + term, coefs[node, role, term]
                if slots[column] < 0:  # a shared edge's prior is added once
                    slots[column] = 0
                    normal[column, column] += prior_precision[role, term]
                    normal[size, column] -= prior_precision[role, term] * coef
                    normal[column, size] -= prior_precision[role, term] * coef
                    normal[size, size] += prior_precision[role, term] * coef * coef
    return residuals, normal


@lean
def _solve(normal: Floats, damping: float, factor: Floats, step: Floats) -> None:
    """The damped step, by Cholesky's method. The last row of `factor` holds the forward solve."""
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
def levenberg_marquardt(
    x: Floats, y: Floats, root_w: Floats, basis: Floats, frames: Floats, coefs: Floats, terms: Ints,
    weights: Floats, edges: Ints, prior_precision: Floats, steps: int, damping: float,
) -> tuple[Floats, Floats, float, float]:  # fmt: skip
    """The coefficients, residuals, objective and damping after at most `steps` steps."""
    starts, size = layout(terms, edges)
    residuals, normal = linearise(
        x, y, root_w, basis, frames, coefs, terms, weights, edges, prior_precision
    )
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
        trial_residuals, trial_normal = linearise(
            x, y, root_w, basis, frames, trial, terms, weights, edges, prior_precision
        )
        gain = normal[size, size] - trial_normal[size, size]
        if gain > 0 and np.isfinite(trial_normal.sum()):
            coefs, residuals, normal = trial, trial_residuals, trial_normal
            damping = max(damping / 5, 1e-9)
            if gain < TOLERANCE:
                break
        else:
            damping = min(damping * 8, 1e3)
    return coefs, residuals, normal[size, size], damping
