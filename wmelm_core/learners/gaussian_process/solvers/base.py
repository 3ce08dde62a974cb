"""The interface of the solvers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.learners.gaussian_process.kernel import Kernel
from wmelm_core.numerics.compiled import in_blocks
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints

BLOCK = 1024  # rows at a time, where a matrix for all of them would be too large


@dataclass(frozen=True)
class Solver(ABC):
    """A process at rows `x`, (n, d), of weights `w`. The targets' covariance is

        K = k(x, x) + diag(1/w).

    K does not depend on the targets, so one solver serves any number of them.
    """

    kernel: Kernel
    x: Floats
    w: Floats

    @abstractmethod
    def residuals(self, y: Floats) -> Floats:
        """The leave-one-out residuals (K⁻¹y)ᵢ / (K⁻¹)ᵢᵢ of each column of `y`, (n, k)."""

    @abstractmethod
    def inverse_times(self, y: Floats) -> Floats:
        """K⁻¹y."""

    @abstractmethod
    def inverse_block(self, rows: Ints) -> Floats:
        """K⁻¹ on these rows and the same columns."""

    @abstractmethod
    def solve(self, y: Floats, run: Run) -> tuple[Ints, Floats]:
        """The mean for `y`, (n, k): the m rows that are its centres, and their weights, (m, k)."""

    def layers(self, y: Floats, run: Run) -> list[Layer]:
        """The mean for `y`, (n,) or (n, k), as layers."""
        centres, weights = self.solve(y.reshape(len(y), -1), run)
        if len(centres) == len(y):  # updates move the first centres, so spread those well
            order = run.rng.permutation(len(y))
            centres, weights = centres[order], weights[order]
        return self.kernel.layers(self.x[centres], weights)

    def mean(self, x: Floats, centres: Ints, weights: Floats, run: Run) -> Floats:
        """Σᵢ αᵢ k(x, cᵢ) at each row of `x`, for each column of `weights`."""
        points = self.kernel.points(self.x[centres])

        def block(rows: slice) -> Floats:
            run.progress(1.0)  # raises if the fit was cancelled
            return self.kernel.product(self.kernel.points(x[rows]), points, weights)

        return np.vstack(in_blocks(block, len(x), BLOCK))
