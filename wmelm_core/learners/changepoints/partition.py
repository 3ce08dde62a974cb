"""The change-point model, and its posterior for one choice of bins.

Breaks follow a Poisson process. Between two breaks the curve is a polynomial of random degree,
whose Legendre coefficients have independent Gaussian priors. The noise is Gaussian.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Legendre, Polynomial
from numpy.polynomial.polynomial import polyval

from wmelm_core.learners.changepoints.averaging import Posterior
from wmelm_core.learners.changepoints.curve import Curve
from wmelm_core.learners.changepoints.evidence import segment_table
from wmelm_core.learners.changepoints.layer import ORDER, PiecewisePolynomial
from wmelm_core.stored import Floats, Ints

MIN_DISTINCT_ROWS = 20  # with fewer, no break or node could be told from noise
FIRST_BINS, MAX_BINS = 160, 1500  # time grows with the bins, times the bins in a segment
MAX_SPANNED = 3.5  # a segment that crosses more expected breaks than this is not considered
SPLIT = 4  # new bins from an old one
# A bin is split, or merged with the next, at these probabilities of a break beside it.
SPLIT_PROBABILITY, MERGE_PROBABILITY = 0.2, 1e-3
MISFIT = 4.0  # a bin is also split if its χ² is this many standard deviations too high
# A clear jump is located to within NEAR rows, and has no other break within ALONE rows.
NEAR, ALONE = 2, 15
MIN_JUMP = 2.5  # and is this many standard deviations of the noise high
MIN_NOISE_VARIANCE = 1e-9  # below it, the evidence is mostly rounding error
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
    """`noise` is σ², and `rate` the breaks for each unit of x. `degrees` has each degree's
    probability, and `variances` each Legendre coefficient's variance.
    """

    noise: float
    rate: float
    degrees: Floats
    variances: Floats


@dataclass(frozen=True)
class Partition:
    """Bin c holds the curve's points from `cuts[c]` up to `cuts[c + 1]`.

    A segment that ends with bin c starts no earlier than bin `firsts[c]`.
    """

    curve: Curve
    cuts: Ints
    firsts: Ints
    prior: Prior

    @cached_property
    def knots(self) -> Floats:
        """The middle of each bin, with 0 before them and 1 after."""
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
        table = segment_table(rows, self.cuts, self.firsts, self.knots, precision, odds)
        start_odds = np.log(np.append(1, prior.rate * np.diff(self.knots[1:-1])))
        return Posterior.of(table, self.firsts, start_odds, self.knots)

    @property
    def breaks(self) -> Floats:
        """The probability of a break before each bin; 1 for the first."""
        return self._posterior.starts

    def layer(self) -> PiecewisePolynomial:
        groups = np.round(self.breaks.cumsum()).astype(np.int64) - 1
        return PiecewisePolynomial(
            self.knots[1:-1], self._posterior.coefs, groups, self.prior.noise
        )

    @cached_property
    def residuals(self) -> Floats:
        return self.curve.y - self.layer().at(self.curve.x[:, None])

    @property
    def degrees_of_freedom(self) -> float:
        """The expected number of coefficients and breaks."""
        return min(self._posterior.at_least.sum() + self.breaks.sum(), 0.75 * len(self.curve))

    def noise_variance(self, residuals: Floats, degrees_of_freedom: float) -> float:
        squares = float(self.curve.w @ residuals**2) + self.curve.scatter
        return squares / (self.curve.n_rows - degrees_of_freedom) + MIN_NOISE_VARIANCE

    def reestimated_prior(self) -> Prior:
        """One step of expectation-maximisation, with a pseudo-count of one segment."""
        breaks, at_least, products = self.breaks, self._posterior.at_least, self._posterior.products
        counts = 1 / ORDER - np.diff(at_least, append=0)
        sizes = ((TO_LEGENDRE @ products) * TO_LEGENDRE).sum(axis=1)
        return Prior(
            self.noise_variance(self.residuals, self.degrees_of_freedom),
            breaks.sum() - 0.5,
            counts / counts.sum(),
            (sizes + FIRST_VARIANCES) / (at_least + 1),
        )

    def refined_cuts(self) -> Ints:
        """Cuts that are closer where a break is likely or the fit is poor, and wider elsewhere."""
        cuts, sizes, inner = self.cuts, np.diff(self.cuts), np.r_[0, self.breaks[1:], 0]
        squares = np.add.reduceat(self.curve.w * self.residuals**2, cuts[:-1]) / self.prior.noise
        misfit = (squares - sizes) / (2 * sizes) ** 0.5
        priority = np.maximum((inner[:-1] + inner[1:]) / SPLIT_PROBABILITY, misfit / MISFIT)
        quiet = (inner[1:-1] < MERGE_PROBABILITY) & (np.maximum(priority[:-1], priority[1:]) < 0.5)
        small = sizes[:-1] + sizes[1:] <= len(self.curve) / FIRST_BINS
        kept = np.delete(cuts, 1 + np.flatnonzero(quiet & small)[::2])
        wanted = np.flatnonzero((priority > 1) & (sizes > 1))
        room = max(MAX_BINS - len(kept), 0) // (SPLIT - 1)
        split = wanted[np.argsort(-priority[wanted] * sizes[wanted], kind="stable")[:room], None]
        return np.union1d(kept, cuts[split] + sizes[split] * np.arange(1, SPLIT) // SPLIT)

    def firsts_for(self, cuts: Ints) -> Ints:
        """`firsts` for new cuts, which skips the segments that cross many likely breaks."""
        before = np.interp(cuts[:-1], self.cuts[:-1], self.breaks.cumsum())
        return np.searchsorted(before, before - MAX_SPANNED)

    def jumps(self) -> Floats:
        """(jumps, 3): each clear jump's position, the width of its gap, and its height."""
        knots, coefs, cuts = self.knots[1:-1], self._posterior.coefs, self.cuts[1:-1]
        probability, gaps = self.breaks[1:], np.diff(knots)
        heights = coefs[1:, 0] - polyval(gaps, coefs[:-1].T, tensor=False)
        apart = np.abs(cuts[:, None] - cuts)
        neighbours = (apart > NEAR) & (apart <= ALONE)
        clear = ((apart <= NEAR) @ probability > 0.8) & (neighbours @ probability < 0.3)
        clear &= ((apart <= NEAR) * probability).argmax(axis=1) == np.arange(len(cuts))
        clear &= np.abs(heights) > MIN_JUMP * probability * self.prior.noise**0.5
        return np.column_stack([knots[:-1] + gaps / 2, gaps, heights / (probability + 1e-9)])[clear]
