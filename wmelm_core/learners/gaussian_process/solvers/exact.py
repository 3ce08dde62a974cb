"""The exact solver: a Cholesky factorisation of the whole covariance matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wmelm_core.learners.gaussian_process.kernel import Kernel
from wmelm_core.learners.gaussian_process.solvers.base import Solver
from wmelm_core.numerics import cholesky
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints


@dataclass(frozen=True)
class Exact(Solver):
    """`whitener` is the upper triangular R with K⁻¹ = RRᵀ. Every row is a centre."""

    noise: Floats
    whitener: Floats

    @classmethod
    def of(cls, kernel: Kernel, x: Floats, w: Floats) -> Self:
        points = kernel.points(x)
        noise = kernel.noise_variances(points, w)
        return cls(kernel, x, w, noise, cholesky.whitener(kernel.matrix(points, points), noise))

    def first_rows(self, n: int) -> Self:
        """The solver of the first `n` rows alone, which needs no new factorisation."""
        whitener = self.whitener[:n, :n]
        return type(self)(self.kernel, self.x[:n], self.w[:n], self.noise[:n], whitener)

    def residuals(self, y: Floats) -> Floats:
        return self.inverse_times(y) / np.einsum("ij,ij->i", self.whitener, self.whitener)[:, None]

    def solve(self, y: Floats, run: Run) -> tuple[Ints, Floats]:
        centres, weights = np.arange(len(y)), self.inverse_times(y)
        # One step of iterative refinement wins back the digits that an explicit inverse loses.
        rest = y - self.mean(self.x, centres, weights, run) - self.noise[:, None] * weights
        return centres, weights + self.inverse_times(rest)

    def inverse_times(self, y: Floats) -> Floats:
        return self.whitener @ (self.whitener.T @ y)

    def inverse_block(self, rows: Ints) -> Floats:
        part = self.whitener[rows]
        return part @ part.T
