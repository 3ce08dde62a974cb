"""The forward-backward recursion over all the ways to divide the bins into segments.

With Eᵢⱼ the prior odds times the evidence of a segment from bin i to bin j,

    Fⱼ₊₁ = Σᵢ Fᵢ·Eᵢⱼ,    P(segment i to j) = P(a segment starts at j + 1)·Fᵢ·Eᵢⱼ / Fⱼ₊₁
"""

from dataclasses import dataclass

import numpy as np

from wmelm_core.learners.changepoints.evidence import AT_LEAST, EVIDENCE, MEAN
from wmelm_core.learners.changepoints.layer import ORDER
from wmelm_core.numerics.compiled import lean
from wmelm_core.numerics.elementary import exp, log
from wmelm_core.stored import Floats, Ints

UNLIKELY = 1e-7  # a less probable segment is skipped, and the rest are renormalised


@dataclass(frozen=True)
class Posterior:
    """`coefs` is each bin's mean polynomial about its knot, and `starts` the probability that a
    segment starts there.

    The rest are expected sums over the segments: `at_least[k]` counts those of degree k or more,
    and `products` adds up the outer products of their coefficients.
    """

    coefs: Floats
    starts: Floats
    at_least: Floats
    products: Floats

    @classmethod
    def of(cls, table: Floats, firsts: Ints, start_odds: Floats, knots: Floats) -> "Posterior":
        """`table` is from `segment_table`; `start_odds` is the log prior odds of each break."""
        m = len(start_odds)
        forward, terms = np.zeros(m + 1), np.empty(m)
        _forwards(table, firsts, start_odds, forward, terms)
        sums = np.zeros((m, ORDER)), np.append(np.zeros(m), 1), np.zeros((ORDER + 3, ORDER))
        _backwards(table, firsts, start_odds, knots, forward, terms, *sums)
        return cls(sums[0], sums[1][:m], sums[2][ORDER], sums[2][:ORDER])


@lean
def _scaled_terms(evidence: Floats, start_odds: Floats, forward: Floats, terms: Floats) -> float:
    """Put Fᵢ·Eᵢⱼ over the largest of them in `terms`, and return the log of the largest."""
    best = -1e300
    for i in range(len(start_odds)):
        terms[i] = forward[i] + start_odds[i] + evidence[i]
        best = max(best, terms[i])
    for i in range(len(start_odds)):
        terms[i] = exp(max(terms[i] - best, -100.0))
    return best


@lean
def _forwards(
    table: Floats, firsts: Ints, start_odds: Floats, forward: Floats, terms: Floats
) -> None:
    for last in range(len(start_odds)):
        first, total = firsts[last], 0.0
        best = _scaled_terms(
            table[last, EVIDENCE], start_odds[first : last + 1], forward[first:], terms
        )
        for i in range(last + 1 - first):
            total += terms[i]
        forward[last + 1] = best + log(total)


@lean
def _backwards(
    table: Floats, firsts: Ints, start_odds: Floats, knots: Floats, forward: Floats, terms: Floats,
    coefs: Floats, starts: Floats, sums: Floats,
) -> None:  # fmt: skip
    at_least, covering, local = sums[ORDER], sums[ORDER + 1], sums[ORDER + 2]
    for last in range(len(start_odds) - 1, -1, -1):
        if starts[last + 1] == 0:
            continue
        first = firsts[last]
        _scaled_terms(table[last, EVIDENCE], start_odds[first : last + 1], forward[first:], terms)
        threshold, total, end = min(0.5, UNLIKELY / starts[last + 1]), 0.0, knots[last + 2]
        for i in range(last + 1 - first):
            total += terms[i] * (terms[i] >= threshold)
        for a in range(ORDER):
            covering[a] = 0  # the segments that end at `last` and cover i, in powers of x − end
        reached = False
        for i in range(last + 1 - first):
            if terms[i] >= threshold:
                probability = factor = terms[i] * starts[last + 1] / total
                starts[first + i] += probability
                reached, per_width = True, 1 / (end - knots[first + i])
                for a in range(ORDER):
                    mean = table[last, MEAN + a, i]
                    at_least[a] += probability * table[last, AT_LEAST + a, i]
                    covering[a] += factor * mean
                    factor *= per_width
                    for b in range(ORDER):
                        sums[a, b] += probability * mean * table[last, MEAN + b, i]
            if reached:
                for a in range(ORDER):
                    local[a] = covering[a]
                for done in range(ORDER):  # Taylor's shift to the bin's own knot
                    for a in range(ORDER - 2, done - 1, -1):
                        local[a] += (knots[first + i + 1] - end) * local[a + 1]
                    coefs[first + i, done] += local[done]
