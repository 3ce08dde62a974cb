"""Where a curve breaks, and the mean of the polynomials between the breaks.

Breaks fall at random, at some rate. Between two of them the curve is a polynomial of random degree,
whose Legendre coefficients are Gaussian. Breaks are tried only between cells of rows; each pass
splits the cells beside a likely break, and re-estimates the noise and the prior.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Legendre, Polynomial
from numpy.polynomial.polynomial import polyval

from wmelm_core.learners.changepoints.averaging import Posterior
from wmelm_core.learners.changepoints.curve import Curve
from wmelm_core.learners.changepoints.evidence import segments
from wmelm_core.learners.changepoints.layer import ORDER, PiecewisePolynomial
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints

MIN_DISTINCT_ROWS = 20  # distinct rows; with fewer, no break or node could be told from chance
FIRST_CELLS, MOST_CELLS = 160, 1500  # time grows with these, times the cells to a segment
SPANNED = 3.5  # expected breaks that a segment may still reach across
PASSES, FEWEST_PASSES = 12, 4
SPLIT = 4  # new cells from an old one
LIKELY, IDLE = 0.2, 1e-3  # chances of a break at which a cell is split, or merged with the next
MISFIT = 4.0  # standard deviations of χ² at which a cell is split, whatever the breaks
NEAR, ALONE = 2, 15  # rows within which a jump's place is known, and no other break falls
HIGH = 2.5  # a clear jump, in standard deviations of the noise
QUIETEST = 1e-9  # the least noise variance: below it the evidence is mostly rounding
# From coefficients of the powers of u to those of the Legendre polynomials on [−1, 0].
TO_LEGENDRE = np.column_stack(
    [
        np.pad(Polynomial.basis(k).convert([-1, 0], Legendre).coef, (0, ORDER - 1 - k))
        for k in range(ORDER)
    ]
).astype(np.float64)
FIRST_VARIANCES: Floats = np.exp2(-np.arange(ORDER), dtype=np.float64)


@dataclass(frozen=True)
class Prior:
    """σ², breaks for each unit of x, each degree's chance, each Legendre coefficient's variance."""

    noise: float
    rate: float
    degrees: Floats
    variances: Floats


@dataclass(frozen=True)
class Partition:
    """Cell c holds the curve's places from `cuts[c]` up to `cuts[c + 1]`. A segment that ends
    with it starts no earlier than cell `firsts[c]`."""

    curve: Curve
    cuts: Ints
    firsts: Ints
    prior: Prior

    @cached_property
    def knots(self) -> Floats:
        x = self.curve.x
        middles = (x[self.cuts[:-1]] + x[self.cuts[1:] - 1]) / 2
        return np.concatenate([[0], middles, [1]])

    @cached_property
    def _posterior(self) -> Posterior:
        prior, w = self.prior, self.curve.w / self.prior.noise
        precision = (TO_LEGENDRE.T / prior.variances) @ TO_LEGENDRE
        pivots = TO_LEGENDRE.diagonal() ** 2 / prior.variances
        odds = np.log(prior.degrees) + np.log(pivots).cumsum() / 2
        rows = self.curve.x, w, w * self.curve.y
        table = segments(rows, self.cuts, self.firsts, self.knots, precision, odds)
        entry = np.log(np.append(1, prior.rate * np.diff(self.knots[1:-1])))
        return Posterior.of(table, self.firsts, entry, self.knots)

    @property
    def breaks(self) -> Floats:
        """The chance of a break before each cell; 1 for the first."""
        return self._posterior.starts

    def layer(self, share: float = 1.0) -> PiecewisePolynomial:
        groups = np.round(self.breaks.cumsum()).astype(np.int64) - 1
        return PiecewisePolynomial(
            self.knots[1:-1], share * self._posterior.coefs, groups, self.prior.noise
        )

    @cached_property
    def residuals(self) -> Floats:
        return self.curve.y - self.layer().at(self.curve.x[:, None])

    @property
    def freedom(self) -> float:
        """The expected number of coefficients and breaks."""
        return min(self._posterior.reach.sum() + self.breaks.sum(), 0.75 * len(self.curve))

    def noise_left(self, residuals: Floats, freedom: float) -> float:
        squares = float(self.curve.w @ residuals**2) + self.curve.scatter
        return squares / (self.curve.n_rows - freedom) + QUIETEST

    def learnt(self) -> Prior:
        """One step of expectation-maximisation, each estimate steadied by one made-up segment."""
        breaks, reach, products = self.breaks, self._posterior.reach, self._posterior.products
        counts = 1 / ORDER - np.diff(reach, append=0)
        sizes = ((TO_LEGENDRE @ products) * TO_LEGENDRE).sum(axis=1)
        return Prior(
            self.noise_left(self.residuals, self.freedom),
            breaks.sum() - 0.5,
            counts / counts.sum(),
            (sizes + FIRST_VARIANCES) / (reach + 1),
        )

    def zoomed(self) -> Ints:
        """Cuts that are closer where a break is likely or the fit is poor, and wider elsewhere."""
        cuts, sizes, inner = self.cuts, np.diff(self.cuts), np.r_[0, self.breaks[1:], 0]
        squares = np.add.reduceat(self.curve.w * self.residuals**2, cuts[:-1]) / self.prior.noise
        misfit = (squares - sizes) / (2 * sizes) ** 0.5
        urge = np.maximum((inner[:-1] + inner[1:]) / LIKELY, misfit / MISFIT)
        quiet = (inner[1:-1] < IDLE) & (np.maximum(urge[:-1], urge[1:]) < 0.5)
        small = sizes[:-1] + sizes[1:] <= len(self.curve) / FIRST_CELLS
        kept = np.delete(cuts, 1 + np.flatnonzero(quiet & small)[::2])
        wanted = np.flatnonzero((urge > 1) & (sizes > 1))
        room = max(MOST_CELLS - len(kept), 0) // (SPLIT - 1)
        split = wanted[np.argsort(-urge[wanted] * sizes[wanted], kind="stable")[:room], None]
        return np.union1d(kept, cuts[split] + sizes[split] * np.arange(1, SPLIT) // SPLIT)

    def earliest(self, cuts: Ints) -> Ints:
        """`firsts` for new cuts, so that no time goes on segments across many likely breaks."""
        before = np.interp(cuts[:-1], self.cuts[:-1], self.breaks.cumsum())
        return np.searchsorted(before, before - SPANNED)

    def jumps(self) -> Floats:
        """(jumps, 3): the middle and the width of the gap that holds each, and its height."""
        knots, coefs, cuts = self.knots[1:-1], self._posterior.coefs, self.cuts[1:-1]
        chances, gaps = self.breaks[1:], np.diff(knots)
        heights = coefs[1:, 0] - polyval(gaps, coefs[:-1].T, tensor=False)
        apart = np.abs(cuts[:, None] - cuts)
        rivals = (apart > NEAR) & (apart <= ALONE)
        clear = ((apart <= NEAR) @ chances > 0.8) & (rivals @ chances < 0.3)
        clear &= ((apart <= NEAR) * chances).argmax(axis=1) == np.arange(len(cuts))
        clear &= np.abs(heights) > HIGH * chances * self.prior.noise**0.5
        return np.column_stack([knots[:-1] + gaps / 2, gaps, heights / (chances + 1e-9)])[clear]


def partition(curve: Curve, run: Run) -> Partition:
    steps = np.diff(curve.y) ** 2 / (1 / curve.w[1:] + 1 / curve.w[:-1])
    noise = np.median(steps) / 0.455 + QUIETEST  # the median of χ² with one degree of freedom
    prior = Prior(noise, 5.0, np.full(ORDER, 1 / ORDER), FIRST_VARIANCES)
    cuts = np.unique(np.linspace(0, len(curve), FIRST_CELLS + 1).round().astype(np.int64))
    now = Partition(curve, cuts, np.zeros(len(cuts) - 1, np.int64), prior)
    for done in range(1, PASSES):
        run.progress(done / PASSES)
        cuts = now.zoomed()
        settled = len(np.setdiff1d(cuts, now.cuts)) < SPLIT and done >= FEWEST_PASSES
        now = Partition(curve, cuts, now.earliest(cuts), now.learnt())
        if settled or run.expired:
            break
    return now
