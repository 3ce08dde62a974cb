"""The fitted curve: a polynomial at each knot, blended linearly from one knot to the next.

Between the knots c and c′, a share t of the way along,

    f(x) = (1 − t)·p(x − c) + t·p′(x − c′)

and beyond the outer knots, t stays at 0 or 1. Where p and p′ disagree, f is a ramp: the mean of a
jump that may lie anywhere between the two.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wmelm_core.layers.base import Hidden, Layer
from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.stored import Floats, Ints, expect

ORDER = 5  # coefficients to a polynomial
BUCKETS = 4096  # of the table that finds a row's knots without a search
UPDATE_PRIOR = 0.1  # the prior deviation of an update's change to a segment


@dataclass(frozen=True, eq=False)
class PiecewisePolynomial(Layer, kind="pieces"):
    """`knots`, (m,), rise; `coefs`, (m, ORDER), go by rising power.

    `groups` numbers the segment of each knot. A segment counts as one node, and an update adds a
    straight line to it. `noise` is σ².
    """

    knots: Floats
    coefs: Floats
    groups: Ints
    noise: float

    @property
    def n_nodes(self) -> int:
        return int(self.groups[-1]) + 1

    @cached_property
    def _buckets(self) -> Ints:
        before = np.searchsorted(self.knots, np.arange(BUCKETS + 1) / BUCKETS) - 1
        return before.clip(0, len(self.knots) - 2)

    def at(self, x: Floats, derivative: bool = False) -> Floats:
        return _interpolate(x, self.knots, self.coefs, self._buckets, derivative, np.empty(len(x)))

    def add_values(self, x: Floats, out: Floats) -> None:
        out[:, 0] += self.at(x)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        out[:, 0, 0] += self.at(x, derivative=True)

    @cached_property
    def _segments(self) -> tuple[Floats, Floats]:
        """The middle and the half-width of each group, out to the knots on either side."""
        first = np.searchsorted(self.groups, np.arange(self.n_nodes + 1))
        ends = np.r_[0, self.knots, 1]
        low, high = ends[first[:-1]], ends[first[1:] + 1]
        return (low + high) / 2, (high - low) / 2 + 1e-12

    def hidden(self, x: Floats) -> Hidden:
        from scipy import sparse

        left = (np.searchsorted(self.knots, x[:, 0]) - 1).clip(0, len(self.knots) - 2)[:, None]
        t = ((x - self.knots[left]) / (self.knots[left + 1] - self.knots[left])).clip(0, 1)
        hats, groups = np.hstack([1 - t, t]), self.groups[left + np.arange(2)]
        middles, halves = self._segments
        values = np.hstack([hats, hats * (x - middles[groups]) / halves[groups]])
        places = np.arange(len(x)).repeat(4), np.hstack([2 * groups, 2 * groups + 1]).ravel()
        return sparse.csr_array((values.ravel(), places), (len(x), len(self.penalty)))

    @property
    def penalty(self) -> Floats:
        return np.full(2 * self.n_nodes, self.noise / UPDATE_PRIOR**2)

    def moved(self, delta: Floats) -> Self:
        (middles, halves), coefs = self._segments, self.coefs.copy()
        slopes = (delta[1::2, 0] / halves)[self.groups]
        coefs[:, 0] += delta[2 * self.groups, 0] + slopes * (self.knots - middles[self.groups])
        coefs[:, 1] += slopes
        return replace(self, coefs=coefs)

    def scaled(self, factor: float) -> Self:
        return replace(self, coefs=self.coefs * factor)

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.knots, (None,))
        expect(self.coefs, (len(self.knots), ORDER))
        expect(self.groups, self.knots.shape, np.int64)
        if (n_inputs, n_outputs) != (1, 1) or len(self.knots) < 2 or not float(self.noise) > 0:
            raise ValueError("a piecewise polynomial needs one input, one output and two knots")
        steps = np.diff(self.groups, prepend=0)
        if not (np.diff(self.knots) > 0).all() or ((steps < 0) | (steps > 2)).any():
            raise ValueError("the knots and groups of a piecewise polynomial must rise")

    def places(self) -> tuple[Floats, Floats]:
        middles, halves = self._segments
        return middles[:, None], halves[:, None]


@inlined
def _horner(coefs: Floats, knot: int, at: float) -> tuple[float, float]:
    value, slope = 0.0, 0.0
    for k in range(ORDER - 1, -1, -1):
        value, slope = value * at + coefs[knot, k], slope * at + value
    return value, slope


@kernel
def _interpolate(
    x: Floats, knots: Floats, coefs: Floats, buckets: Ints, derivative: bool, out: Floats
) -> Floats:
    for row in range(len(x)):
        at = x[row, 0]
        left = buckets[min(max(int(at * BUCKETS), 0), BUCKETS)]
        while left < len(knots) - 2 and knots[left + 1] <= at:
            left += 1
        per_width = 1 / (knots[left + 1] - knots[left])
        along = (at - knots[left]) * per_width
        t = min(max(along, 0.0), 1.0)
        a, a_slope = _horner(coefs, left, at - knots[left])
        b, b_slope = _horner(coefs, left + 1, at - knots[left + 1])
        slope = a_slope + t * (b_slope - a_slope) + (t == along) * (b - a) * per_width
        out[row] = slope if derivative else a + t * (b - a)
    return out
