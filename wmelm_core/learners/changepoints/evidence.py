"""The evidence (marginal likelihood) of a polynomial on every possible segment.

A segment has the coordinate u, from −1 at the knot before it to 0 at the knot after it. With G the
Gram matrix of its powers of u, b their products with y, and Λ the prior's precision,

    G + Λ = L·D·Lᵀ,    L·z = b,    log evidence of degree p = ½ Σₖ≤ₚ (zₖ²/Dₖ + log(Λₖ/Dₖ))

where Λₖ are the pivots of Λ. So one factorisation serves every degree. The innermost loops run over
all the segments that end at one bin, which lets the compiler vectorise them.
"""

import numpy as np

from wmelm_core.learners.changepoints.layer import ORDER
from wmelm_core.numerics.compiled import lean
from wmelm_core.numerics.elementary import exp, log
from wmelm_core.stored import Floats, Ints

POWERS = 2 * ORDER - 1
# Rows of the table: the mean coefficients, P(degree ≥ k) for each k, and the log evidence.
MEAN, AT_LEAST, EVIDENCE = 0, ORDER, 2 * ORDER


def segment_table(
    rows: tuple[Floats, Floats, Floats],
    cuts: Ints,
    firsts: Ints,
    knots: Floats,
    prior: Floats,
    odds: Floats,
) -> Floats:
    """(bins, EVIDENCE + 1, longest): for each last bin, the segments from `firsts[last]` on.

    `rows` are x, w and w·y, the last two divided by the noise variance. `knots` has one more entry
    at each end than there are bins. `odds` holds log P(degree p) + ½ Σₖ≤ₚ log Λₖ.
    """
    m = len(firsts)
    longest = (np.arange(m) - firsts).max() + 1
    out, sums = np.empty((m, EVIDENCE + 1, longest)), np.zeros((POWERS + ORDER, m))
    bin_moments, matrix = np.zeros((m, POWERS + ORDER)), np.empty((ORDER + 1, ORDER, longest))
    _sweep(*rows, cuts, firsts, knots, prior, odds, bin_moments, sums, matrix, out)
    return out


@lean
def _sweep(
    x: Floats, w: Floats, wy: Floats, cuts: Ints, firsts: Ints, knots: Floats, prior: Floats,
    odds: Floats, moments: Floats, sums: Floats, matrix: Floats, out: Floats,
) -> None:  # fmt: skip
    for last in range(len(out)):
        end, first, bin_moments = knots[last + 2], firsts[last], moments[last]
        count = last + 1 - first
        for row in range(cuts[last], cuts[last + 1]):
            power = 1.0
            for k in range(POWERS):
                bin_moments[k] += w[row] * power
                if k < ORDER:
                    bin_moments[POWERS + k] += wy[row] * power
                power *= x[row] - end
        _shift_and_add(sums, knots[last + 1] - end, bin_moments, first, count)
        _fill(matrix, sums, prior, knots[first:], end, out[last], first, count)
        _solve(matrix, odds, out[last], count)


@lean
def _shift_and_add(sums: Floats, step: float, bin_moments: Floats, first: int, count: int) -> None:
    """Turn moments of t into moments of t + `step`, and add those of one more bin."""
    for done in range(1, POWERS):
        for k in range(POWERS + ORDER - 1, 0, -1):
            if k % POWERS >= done:
                upper, lower = sums[k, first:], sums[k - 1, first:]
                for i in range(count):
                    upper[i] += step * lower[i]
    for k in range(POWERS + ORDER):
        moment, more = sums[k, first:], bin_moments[k]
        for i in range(count):
            moment[i] += more


@lean
def _fill(
    matrix: Floats, sums: Floats, prior: Floats, knots: Floats, end: float, inverse_widths: Floats,
    first: int, count: int,
) -> None:  # fmt: skip
    """The lower triangle of G + Λ, with b below it."""
    for i in range(count):
        inverse_widths[0, i], inverse_widths[1, i] = 1, 1 / (end - knots[i])
    for k in range(2, POWERS):
        for i in range(count):
            inverse_widths[k, i] = inverse_widths[k - 1, i] * inverse_widths[1, i]
    for a in range(ORDER):
        moment = sums[POWERS + a, first:]
        for i in range(count):
            matrix[ORDER, a, i] = moment[i] * inverse_widths[a, i]
        for b in range(a + 1):
            moment, ridge, safety = sums[a + b, first:], prior[a, b], 1 + 1e-13 * (a == b)
            for i in range(count):
                matrix[a, b, i] = moment[i] * inverse_widths[a + b, i] * safety + ridge


@lean
def _solve(matrix: Floats, odds: Floats, out: Floats, count: int) -> None:
    """Factorise, compute each degree's probability, and substitute back for the mean.

    The diagonal of `matrix` ends as 1/D.
    """
    for k in range(ORDER):
        for i in range(count):
            matrix[k, k, i] = 1 / max(matrix[k, k, i], 1e-30)
        for a in range(k + 1, ORDER + 1):
            for b in range(k + 1, min(a + 1, ORDER)):
                target, left, right, pivot = matrix[a, b], matrix[a, k], matrix[b, k], matrix[k, k]
                for i in range(count):
                    target[i] -= left[i] * right[i] * pivot[i]
    total, best = out[MEAN], out[EVIDENCE]
    for i in range(count):
        total[i], best[i] = 0, -1e300
    for k in range(ORDER):
        probability, z, pivot, bias = out[AT_LEAST + k], matrix[ORDER, k], matrix[k, k], odds[k]
        for i in range(count):
            total[i] += (z[i] * z[i] * pivot[i] + log(pivot[i])) / 2
            probability[i] = total[i] + bias
            best[i] = max(best[i], probability[i])
    for k in range(ORDER - 1, -1, -1):
        probability = out[AT_LEAST + k]
        for i in range(count):
            total[i] = total[i] * (k < ORDER - 1) + exp(max(probability[i] - best[i], -100.0))
            probability[i] = total[i]
    for i in range(count):
        best[i] += log(total[i])
    for k in range(ORDER - 1, -1, -1):
        mean, probability, whole = out[MEAN + k], out[AT_LEAST + k], out[AT_LEAST]
        for i in range(count):
            probability[i] /= whole[i]
            mean[i] = probability[i] * matrix[ORDER, k, i]
        for a in range(k + 1, ORDER):
            later, factor = out[MEAN + a], matrix[a, k]
            for i in range(count):
                mean[i] -= factor[i] * later[i]
        for i in range(count):
            mean[i] *= matrix[k, k, i]
