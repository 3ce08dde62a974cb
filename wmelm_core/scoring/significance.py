"""Whether one model's mean loss is higher than another's, and not by chance."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from wmelm_core.stored import Floats, Ints

TIE = 1.02  # a ratio of the mean losses: 1% in RMSE
DOUBLE = 2.0  # this ratio needs only one standard error, as when a few rows hold all the loss


class Losses(NamedTuple):
    """Two models' losses, on the same rows if they are `paired`, and their rows' `groups`."""

    new: Floats
    served: Floats
    groups: tuple[Ints, Ints]
    paired: bool

    @classmethod
    def of(cls, new: Floats, served: Floats, groups: Ints) -> Self:
        known = np.isfinite(new + served)
        return cls(new[known], served[known], (groups[known], groups[known]), True)

    @classmethod
    def unpaired(cls, new: Floats, served: Floats, *groups: Ints) -> Self:
        first, second = np.isfinite(new), np.isfinite(served)
        return cls(new[first], served[second], (groups[0][first], groups[1][second]), False)

    @property
    def n_rows(self) -> int:
        return min(len(self.new), len(self.served))

    def reversed(self) -> "Losses":
        return Losses(self.served, self.new, (self.groups[1], self.groups[0]), self.paired)


@dataclass(frozen=True)
class TTest:
    """A one-sided t test at this `level`, which ignores differences below `floor`.

    Its standard errors are cluster-robust: the rows of one group are not taken to be independent.
    """

    level: float
    floor: float

    def worse(self, found: Losses, ratio: float = TIE) -> bool:
        """Whether the first mean loss is over `ratio` times the second, and not by chance."""
        n_groups = min(len(np.unique(groups)) for groups in found.groups)
        if found.n_rows < 3 or n_groups < 2:
            return False
        new, served = found.new.mean(), found.served.mean()
        if new <= ratio * served + self.floor:
            return False
        parts = [found.new - found.served] if found.paired else [found.new, found.served]
        unit = new  # so that the squares of large losses do not overflow
        variances = map(_variance_of_mean, (part / unit for part in parts), found.groups)
        needed = 1 if new > DOUBLE * served else stdtrit(n_groups - 1, 1 - self.level)
        return bool(new - served > needed * unit * np.sqrt(sum(variances)))


def _variance_of_mean(values: Floats, groups: Ints) -> float:
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], values - values.mean())
    return float(sums @ sums * len(sums) / (len(sums) - 1) / len(values) ** 2)
