"""The low-rank solver: ridge regression on the features Φ of a few centres.

With W = diag(w), the features' coefficients are β = (ΦᵀWΦ + I)⁻¹ΦᵀWy, and the weights of the
centres are α = L⁻ᵀβ. The method is also known as the subset of regressors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wmelm_core.learners.gaussian_process.solvers.base import BLOCK, Solver
from wmelm_core.learners.gaussian_process.solvers.basis import Basis
from wmelm_core.numerics import cholesky
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints

ROUNDING = 1e-14  # the relative error of ΦᵀWΦ, which the penalty must exceed


@dataclass(frozen=True)
class LowRank(Solver):
    basis: Basis

    @cached_property
    def _factors(self) -> tuple[Floats, Floats]:
        """R, with RRᵀ = (ΦᵀWΦ + I)⁻¹, and S = ΦR. The fitted values are SSᵀWy."""
        features = self.basis.features(slice(None))
        weighted = features * self.w[:, None] ** 0.5
        gram = weighted.T @ weighted
        whitener = cholesky.whitener(gram, 1 + ROUNDING * gram.diagonal())
        return whitener, features @ whitener

    def residuals(self, y: Floats) -> Floats:
        scores = self._factors[1]
        leverage = self.w * np.einsum("ij,ij->i", scores, scores)
        fitted = scores @ (scores.T @ (self.w[:, None] * y))
        return (y - fitted) / np.maximum(1 - leverage, 1e-12)[:, None]

    def inverse_times(self, y: Floats) -> Floats:
        scores, w = self._factors[1], self.w[:, None]
        return w * (y - scores @ (scores.T @ (w * y)))

    def inverse_block(self, rows: Ints) -> Floats:
        part = self._factors[1][rows] * self.w[rows, None]
        return np.diag(self.w[rows]) - part @ part.T

    def solve(self, y: Floats, run: Run) -> tuple[Ints, Floats]:
        whitener, scores = self._factors
        coefs = whitener @ (scores.T @ (self.w[:, None] * y))
        return self.basis.centres, self.basis.whitener @ coefs

    def statistics(self, y: Floats, rows: Ints, run: Run) -> Floats:
        """[ΦᵀWΦ, ΦᵀWy] over some rows, (m, m + k), without holding the features of them all.

        These sufficient statistics add up over rows, so a fold is left out by subtracting its own.
        """
        m = len(self.basis.centres)
        total = np.zeros((m, m + y.shape[1]))
        for block in np.array_split(rows, 1 + len(rows) // BLOCK):
            run.progress(0.0)  # raises if the fit was cancelled
            root = np.sqrt(self.w[block])[:, None]
            features = self.basis.features(block) * root
            total += np.hstack([features.T @ features, features.T @ (y[block] * root)])
        return total

    def path(self, statistics: Floats, ranks: Sequence[int], penalties: Sequence[float]) -> Floats:
        """α, (m, ranks, penalties, k), on that many first centres and with that penalty for I."""
        m = len(statistics)
        gram, moments = np.hsplit(statistics, [m])
        coefs = np.zeros((m, len(ranks), len(penalties), moments.shape[1]))
        for j, penalty in enumerate(penalties):
            whitener = cholesky.whitener(gram, max(penalty, ROUNDING * gram.trace()))
            whitened = whitener.T @ moments
            for i, rank in enumerate(ranks):
                coefs[:rank, i, j] = whitener[:rank, :rank] @ whitened[:rank]
        return np.tensordot(self.basis.whitener, coefs, 1)
