"""How far an interval reaches on each side, so that it is as lopsided as the noise.

Each end is the conformal quantile of the signed scores, residual / σ, that leaves half of the
misses beyond it. Two refinements:

- Few rows say little about each tail alone. So unless the scores are clearly skewed, both ends
  come from their absolute values.
- Where more rows sit exactly on a limit of the target's range than an end may miss, as zeros do
  among small counts, the end is that limit. It is calibrated on the other rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from wmelm_core.numerics.skewness import skew_in_errors
from wmelm_core.stored import Floats, Stored, expect

# The shares of rows beyond one end at which the ends are tabulated.
SHARES = np.r_[np.arange(20, 0, -1) / 40, 0.015, 0.01, 0.005, 0.0025, 1e-3, 5e-4, 1e-4, 1e-17]
# A quantile of few rows is often too short. With n rows, it aims to miss n / (n + this) as many.
CAUTION_ROWS = 6
CHANCE_SKEW, CLEAR_SKEW = 1.5, 2.5  # in standard errors
MIN_ROWS = 20  # away from a limit, for them to calibrate its end alone
EVERYWHERE = 1e300
CACHED_LEVELS = 8  # finding a level's quantiles takes longer than predicting a row


class Ends(NamedTuple):
    """The lower and the upper end's `multiples` and `pinned`, (2, 1), at one level.

    `pinned` is None if neither end is ever the range's limit.
    """

    multiples: Floats
    pinned: Floats | None

    def on_limits(self, predicted: Floats) -> NDArray[np.bool_]:
        """(2, n): where each end is the range's limit."""
        return np.array([predicted, -predicted]) <= self.pinned


@dataclass(frozen=True, eq=False)
class Tails(Stored, kind="tails"):
    """For each of the falling `shares`, (k,), the lower and the upper end's values, (2, k).

    An end lies `multiples` σ from the prediction. It is the range's limit instead if the
    prediction, negated for the upper end, is no more than `pinned`.
    """

    shares: Floats
    multiples: Floats
    pinned: Floats

    @classmethod
    def learn(cls, scores: Floats, predicted: Floats, on_limits: NDArray[np.bool_]) -> Self:
        """`on_limits`, (2, n), marks the rows whose target is the lower or the upper limit."""
        misses = SHARES * len(scores) / (len(scores) + CAUTION_ROWS)
        sizes = np.sort(abs(scores))
        even = np.array([conformal_quantile(sizes, 1 - 2 * miss) for miss in misses])
        trust = np.clip(
            (abs(skew_in_errors(scores)) - CHANCE_SKEW) / (CLEAR_SKEW - CHANCE_SKEW), 0, 1
        )
        multiples, pinned = np.empty((2, 2, len(SHARES)))
        for side, outward in enumerate((-1, 1)):
            order = np.argsort(outward * scores)
            ordered, inward = outward * scores[order], -outward * predicted[order]
            pinned[side] = _crowded_up_to(inward, on_limits[side, order])
            for index, miss in enumerate(misses):
                free = ordered[inward > pinned[side, index]]
                own = conformal_quantile(free if len(free) >= MIN_ROWS else ordered, 1 - miss)
                share = trust if len(free) == len(ordered) else 1
                multiples[side, index] = max(share * own + (1 - share) * even[index], 0)
        return cls(SHARES, np.maximum.accumulate(multiples, axis=1), pinned)

    @cached_property
    def at(self) -> Callable[[float], Ends]:
        """The two ends for a level."""
        return lru_cache(CACHED_LEVELS)(partial(_ends, self.shares, self.multiples, self.pinned))

    def check(self) -> None:
        expect(self.shares, (None,))
        for table in (self.multiples, self.pinned):
            expect(table, (2, len(self.shares)))


def _ends(shares: Floats, multiples: Floats, pinned: Floats, level: float) -> Ends:
    place, places = -np.log((1 - level) / 2), -np.log(shares)
    pinned = pinned[:, [abs(places - place).argmin()]]
    multiples = np.array([[np.interp(place, places, side)] for side in multiples])
    return Ends(multiples, pinned if pinned.max() > -EVERYWHERE else None)


def conformal_quantile(scores: Floats, level: float) -> float:
    """The value that a new score stays below with this chance. `scores` is sorted."""
    return float(conformal_quantiles(scores, level))


def conformal_quantiles(scores: Floats, level: float) -> Floats:
    """The same for each column of `scores`."""
    count = len(scores)
    rank = level * (count + 1)
    if rank <= count:
        below = max(int(rank), 1) - 1
        pair = scores[below : below + 2]
        return pair[0] + max(rank - below - 1, 0) * (pair[-1] - pair[0])
    # Too few rows were held out to see that far: go on along an exponential tail.
    return scores[-1] * np.log1p(-min(level, 1 - 1e-16)) / -np.log(count + 1)


def _crowded_up_to(inward: Floats, on_limit: NDArray[np.bool_]) -> Floats:
    """For each of `SHARES`, the last `inward` at which more than that share is on the limit."""
    if not on_limit.any():
        return np.full(len(SHARES), -EVERYWHERE)
    from scipy.optimize import isotonic_regression

    order = np.argsort(inward)
    # One more row on the limit, past all the others, keeps a chance run from ending the crowd.
    chances = isotonic_regression(np.r_[on_limit[order], 1.0], increasing=False).x
    return np.r_[-EVERYWHERE, inward[order], EVERYWHERE][np.searchsorted(-chances, -SHARES)]
