"""The sum over all the ways to cut a row of cells into segments, forwards and then backwards.

With Eᵢⱼ the prior odds times the evidence of a segment from cell i to cell j,

    Fⱼ₊₁ = Σᵢ Fᵢ·Eᵢⱼ,    P(segment i to j) = P(a segment starts at j + 1)·Fᵢ·Eᵢⱼ / Fⱼ₊₁
"""

from dataclasses import dataclass

import numpy as np

from wmelm_core.learners.changepoints.evidence import EVIDENCE, MEAN, REACH
from wmelm_core.learners.changepoints.layer import ORDER
from wmelm_core.numerics.compiled import exp, lean
from wmelm_core.numerics.elementary import log
from wmelm_core.stored import Floats, Ints

UNLIKELY = 1e-7  # a segment below this chance gives its share to the others that end with it


@dataclass(frozen=True)
class Posterior:
    """Each cell's mean polynomial about its knot, and the chance that a segment starts there.

    Summed over the segments, `reach` is the chance of each degree or more, and `products` holds
    those of their coefficients.
    """

    coefs: Floats
    starts: Floats
    reach: Floats
    products: Floats

    @classmethod
    def of(cls, table: Floats, firsts: Ints, entry: Floats, knots: Floats) -> "Posterior":
        """`table` is from `segments`; `entry` is the log prior odds of a start at each cell."""
        m = len(entry)
        forward, terms = np.zeros(m + 1), np.empty(m)
        _forwards(table, firsts, entry, forward, terms)
        sums = np.zeros((m, ORDER)), np.append(np.zeros(m), 1), np.zeros((ORDER + 3, ORDER))
        _backwards(table, firsts, entry, knots, forward, terms, *sums)
        return cls(sums[0], sums[1][:m], sums[2][ORDER], sums[2][:ORDER])


@lean
def _weigh(evidence: Floats, entry: Floats, forward: Floats, terms: Floats) -> float:
    """Put Fᵢ·Eᵢⱼ over the largest of them in `terms`, and return the log of the largest."""
    best = -1e300
    for i in range(len(entry)):
        terms[i] = forward[i] + entry[i] + evidence[i]
        best = max(best, terms[i])
    for i in range(len(entry)):
        terms[i] = exp(max(terms[i] - best, -100.0))
    return best


@lean
def _forwards(table: Floats, firsts: Ints, entry: Floats, forward: Floats, terms: Floats) -> None:
    for last in range(len(entry)):
        first, total = firsts[last], 0.0
        best = _weigh(table[last, EVIDENCE], entry[first : last + 1], forward[first:], terms)
        for i in range(last + 1 - first):
            total += terms[i]
        forward[last + 1] = best + log(total)


@lean
def _backwards(
    table: Floats,
    firsts: Ints,
    entry: Floats,
    knots: Floats,
    forward: Floats,
    terms: Floats,
    coefs: Floats,
    starts: Floats,
    sums: Floats,
) -> None:
    reach, covering, local = sums[ORDER], sums[ORDER + 1], sums[ORDER + 2]
    for last in range(len(entry) - 1, -1, -1):
        if starts[last + 1] == 0:
            continue
        first = firsts[last]
        _weigh(table[last, EVIDENCE], entry[first : last + 1], forward[first:], terms)
        least, total, end = min(0.5, UNLIKELY / starts[last + 1]), 0.0, knots[last + 2]
        for i in range(last + 1 - first):
            total += terms[i] * (terms[i] >= least)
        for a in range(ORDER):
            covering[a] = 0  # the segments that end at `last` and cover i, in powers of x − end
        reached = False
        for i in range(last + 1 - first):
            if terms[i] >= least:
                chance = factor = terms[i] * starts[last + 1] / total
                starts[first + i] += chance
                reached, per_width = True, 1 / (end - knots[first + i])
                for a in range(ORDER):
                    mean = table[last, MEAN + a, i]
                    reach[a] += chance * table[last, REACH + a, i]
                    covering[a] += factor * mean
                    factor *= per_width
                    for b in range(ORDER):
                        sums[a, b] += chance * mean * table[last, MEAN + b, i]
            if reached:
                for a in range(ORDER):
                    local[a] = covering[a]
                for done in range(ORDER):  # Taylor's shift to the cell's own knot
                    for a in range(ORDER - 2, done - 1, -1):
                        local[a] += (knots[first + i + 1] - end) * local[a + 1]
                    coefs[first + i, done] += local[done]
