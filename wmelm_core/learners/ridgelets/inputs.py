"""The inputs that ridgelets train on: standardised and partly ranked, or principal components."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wmelm_core.layers.warp import Warp
from wmelm_core.learners.ridgelets.adam import Singles
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats
from wmelm_core.validation.cross_validation import CrossValidation

RANK_SHARE = 0.6  # for the longest tails: ranks shorten tails, but bend linear effects
MIN_SPREAD = 0.15  # so that standardising does not blow up a column that is rarely non-zero
# Inputs are collinear if FEW_COMPONENTS of their principal components hold all but MINOR_VARIANCE
# of the variance.
FEW_COMPONENTS, MINOR_VARIANCE = 0.5, 0.02
MAX_COMPONENTS, ROWS_PER_COMPONENT = 32, 12


@dataclass(frozen=True)
class ScaledInputs:
    """`u` is the inputs after any `warp`. `standard`, in float32, is (u − centre)·scales.

    `scales` has a factor for each input, or is a matrix with a column for each component.
    """

    warp: Warp | None
    u: Floats
    centre: Floats
    scales: Floats
    standard: Singles

    @classmethod
    def ranked(cls, cv: CrossValidation) -> Self:
        """Each input is moved towards its ranks, the more so the longer its tails."""
        # How far each input's ranks are from a straight line: about ¼ for a normal distribution.
        bends = abs(cv.rank_warp.heights - cv.rank_warp.knots).max(axis=1)
        shares = RANK_SHARE * (2 * bends - 0.5).clip(0, 1)
        warp = cv.rank_warp.partly(shares) if shares.any() else None
        u = cv.x if warp is None else warp(cv.x)
        centre, scales = u.mean(axis=0), 1 / np.maximum(u.std(axis=0), MIN_SPREAD)
        return cls(warp, u, centre, scales, ((u - centre) * scales).astype(np.float32))

    @classmethod
    def principal(cls, cv: CrossValidation) -> Self | None:
        """None unless the inputs are collinear, when gradient descent misses faint components."""
        some = subsample(cv.x, 2000)
        centre, spread = some.mean(axis=0), some.std(axis=0) + 1e-3
        _, singular, axes = np.linalg.svd((some - centre) / spread, full_matrices=False)
        rest = singular[int(FEW_COMPONENTS * len(singular)) :]
        if len(singular) < 4 or rest @ rest > MINOR_VARIANCE * singular @ singular:
            return None
        most = np.clip(len(cv.x) // ROWS_PER_COMPONENT, 2, MAX_COMPONENTS)
        count = min(most, (singular > 1e-6 * singular[0]).sum())
        scales = axes[:count].T / spread[:, None]
        scales /= ((cv.x - centre) @ scales).std(axis=0)
        return cls(None, cv.x, centre, scales, ((cv.x - centre) @ scales).astype(np.float32))

    def unstandardised(self, matrix: Floats) -> Floats:
        """The matrix that does to [u, 1] what this one does to [standard, 1]."""
        slopes = matrix[:, :-1]
        slopes = slopes * self.scales if self.scales.ndim == 1 else slopes @ self.scales.T
        return np.column_stack([slopes, matrix[:, -1] - slopes @ self.centre])
