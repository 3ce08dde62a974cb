"""How far a stand-in may stray from a network."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from wmelm_core.rows import subsample
from wmelm_core.stored import Floats, Stored, expect

PROBES, NEIGHBOURS = 400, 4
SHARE = 0.05  # of the curve's own error, which it raises by an eighth of 1%
NOISE_SHARE = 0.15  # which adds about 1% to an error that is all noise
LEAST_CURVE_ERROR = 0.05  # is taken to be this share of the whole error, noise included
ROW_SHARE = 0.5  # of the error at a training row, where an interpolant has next to none


@dataclass(frozen=True, eq=False)
class Tolerance(Stored, kind="tolerance"):
    """The `errors` that a table may have at these `probes`, which lie between training rows."""

    probes: Floats
    errors: Floats

    @classmethod
    def of(cls, x: Floats, error_size: Callable[[Floats], Floats], noise_share: float) -> Self:
        """`noise_share` is the noise's part of the errors, whose local size is `error_size`."""
        rows = np.unique(subsample(x).round(9), axis=0)  # the same in any units
        some = rows[np.random.default_rng(0).permutation(len(rows))[:PROBES]]
        ranks = (1 + np.arange(len(some)) % NEIGHBOURS).clip(max=len(rows) - 1)
        near = np.argpartition(cdist(some, rows), np.unique(ranks))[np.arange(len(some)), ranks]
        probes = (some + rows[near]) / 2
        curve_share = np.sqrt(max(1 - noise_share**2, LEAST_CURVE_ERROR**2))
        errors = np.minimum(SHARE * curve_share * error_size(probes), ROW_SHARE * error_size(some))
        return cls(probes, errors + 1e-12)

    def under(self, noise: float) -> Self:
        """Errors that are also small beside this noise."""
        return replace(self, errors=self.errors.clip(max=NOISE_SHARE * noise + 1e-12))

    @property
    def strict(self) -> Self:
        """What a table aims at where that costs little."""
        return replace(self, errors=self.errors / 4)

    def excess(self, differences: Floats) -> float:
        """The root mean square of differences at the probes, in units of the errors."""
        return float(np.mean((differences / self.errors) ** 2) ** 0.5)

    def check(self, n_inputs: int) -> None:
        expect(self.errors, (None,))
        expect(self.probes, (len(self.errors), n_inputs))
        if n_inputs > 3 or not len(self.errors) or not (self.errors > 0).all():
            raise ValueError("a tolerance needs up to three inputs, and positive errors")
