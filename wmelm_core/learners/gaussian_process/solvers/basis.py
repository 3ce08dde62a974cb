"""Low-rank (Nyström) approximations of a kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from wmelm_core.learners.gaussian_process.kernel import Kernel
from wmelm_core.numerics import cholesky
from wmelm_core.stored import Floats, Ints

TOLERANCE = 0.2  # noise variances, summed over the rows, that may go unexplained for each centre
JITTER = 1e-12  # of the diagonal, since centres drawn at random may all but coincide


@dataclass(frozen=True)
class Basis:
    """k(x, x) ≈ ΦΦᵀ, with features Φ = k(x, c)·L⁻ᵀ for m centres c, where LLᵀ = k(c, c).

    centres: the numbers of the rows that are centres.
    whitener: L⁻ᵀ. It is upper triangular, so the first r features use only the first r centres.
    features: gives Φ for some row numbers, (rows, m).
    complete: whether what the features leave of the kernel is known to be lost in the noise.
    """

    centres: Ints
    whitener: Floats
    features: Callable[[Ints | slice], Floats]
    complete: bool = False

    @classmethod
    def on(cls, kernel: Kernel, x: Floats, centres: Ints) -> Self:
        """With these rows as centres. Features are computed when asked for, to save memory."""
        points = kernel.points(x[centres])
        whitener = cholesky.whitener(
            kernel.matrix(points, points), JITTER * kernel.diagonal(points)
        )
        return cls(
            centres, whitener, lambda rows: kernel.matrix(kernel.points(x[rows]), points) @ whitener
        )

    @classmethod
    def pivoted(cls, kernel: Kernel, x: Floats, w: Floats, max_rank: int) -> Self:
        """By pivoted Cholesky: each next centre is the row with the most unexplained variance."""
        points, max_rank = kernel.points(x), max(min(len(x) // 3, max_rank), 1)
        unexplained, totals = kernel.diagonal(points), list[float]()
        features, centres = np.empty((max_rank, len(x))), np.empty(max_rank, np.int64)
        for rank in range(max_rank):
            pivot = centres[rank] = (unexplained * w).argmax()
            column = kernel.matrix(points[:, [pivot]], points)[0]
            column -= features[:rank, pivot] @ features[:rank]
            features[rank] = column / unexplained[pivot] ** 0.5
            unexplained -= features[rank] ** 2
            totals.append(float(unexplained @ w))
            if complete := totals[-1] < TOLERANCE * (rank + 1):
                break
            # Give up halfway if even a hopeful extrapolation of the decline misses the tolerance.
            if rank == max_rank // 2 > 50:
                decline = totals[-1] / totals[max_rank // 4]
                if totals[-1] * decline**3 > TOLERANCE * max_rank:
                    break
        features, centres = features[: rank + 1], centres[: rank + 1]
        whitener = solve_triangular(features[:, centres], np.eye(rank + 1))
        return cls(centres, whitener, lambda rows: features.T[rows], complete)
