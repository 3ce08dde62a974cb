"""The Vecchia solver, for many rows of a rough function.

A few features Φ carry the long range of the kernel, so the rest, S = K − ΦΦᵀ, has a short range.
Vecchia's approximation orders the rows, and lets each group of neighbours depend only on the
nearest earlier rows. That gives S⁻¹ ≈ BBᵀ with B sparse, and by Woodbury's identity

    K⁻¹ = S⁻¹ − CᵀC,    C = L⁻¹ΦᵀS⁻¹,    LLᵀ = I + ΦᵀS⁻¹Φ.

This approximate inverse gives the residuals. For the weights, it preconditions GMRES on the true K.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse.linalg import LinearOperator, gmres

from wmelm_core.learners.gaussian_process.kernel import Kernel
from wmelm_core.learners.gaussian_process.solvers.base import Solver
from wmelm_core.learners.gaussian_process.solvers.basis import Basis
from wmelm_core.numerics import cholesky
from wmelm_core.numerics.neighbourhoods import neighbourhoods
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints

# By the number of inputs: how many features, rows to a group, and earlier rows that it depends on.
SIZES = {1: (48, 48, 100), 2: (100, 64, 220), 3: (100, 64, 300)}
GOLDEN = 0.6180339887  # the fractional parts of its multiples shuffle sorted rows evenly
ITERATIONS, ROUNDS = 60, 3  # the most iterations in a round of GMRES, and the most rounds
# What GMRES aims to leave of the targets, and the most that it may leave, over the leave-one-out
# error. Rounding can keep it from its aim if the rows have next to no noise.
TOLERANCE, ACCEPTABLE = 0.02, 0.5
NOISE_FACTORS = (1, 10, 1e3, 1e6)  # tried in turn until GMRES converges; noise conditions K better

Blocks = list[tuple[Ints, Floats]]


@dataclass(frozen=True)
class Vecchia(Solver):
    """Every row is a centre.

    blocks: for each group, the rows where its columns of B are not zero, and the values there.
    correction: C.
    diagonal: that of K⁻¹.
    """

    basis: Basis
    blocks: Blocks
    correction: Floats
    diagonal: Floats

    @classmethod
    def of(cls, kernel: Kernel, x: Floats, w: Floats, basis: Basis) -> Self:
        points, (n, d) = kernel.points(x), x.shape
        rank, group_size, n_earlier = SIZES[min(d, 3)]
        features, noise = (
            basis.features(slice(None))[:, :rank].copy(),
            kernel.noise_variances(points, w),
        )
        blocks, diagonal = Blocks(), np.zeros(n)
        for earlier, group in _groups(points[:d].T, group_size, n_earlier):
            rows = np.append(earlier, group)
            near, long_range = points[:, rows], features[rows]
            short_range = kernel.matrix(near, near) - long_range @ long_range.T
            lower = cholesky.factor(short_range, noise[rows])
            units = np.eye(len(rows), len(group), -len(earlier))
            block = solve_triangular(lower, units, lower=True, trans="T", check_finite=False)
            blocks.append((rows, block))
            diagonal[rows] += np.einsum("ij,ij->i", block, block)
        solved = _short_range_inverse(blocks, features)
        correction = (solved @ cholesky.whitener(features.T @ solved, 1.0)).T
        corrected = diagonal - np.einsum("ij,ij->j", correction, correction)
        return cls(kernel, x, w, basis, blocks, correction, np.maximum(corrected, 1e-13 * diagonal))

    def residuals(self, y: Floats) -> Floats:
        return self.inverse_times(y) / self.diagonal[:, None]

    def solve(self, y: Floats, run: Run) -> tuple[Ints, Floats]:
        return np.arange(len(y)), np.column_stack([self._weights(each, run) for each in y.T])

    def inverse_times(self, y: Floats) -> Floats:
        return _short_range_inverse(self.blocks, y) - self.correction.T @ (self.correction @ y)

    def inverse_block(self, rows: Ints) -> Floats:
        correction, places = self.correction[:, rows], np.full(len(self.x), -1)
        out, places[rows] = -correction.T @ correction, np.arange(len(rows))
        for reached, block in self.blocks:
            at = places[reached]
            if len(part := block[at >= 0]):
                out[np.ix_(at[at >= 0], at[at >= 0])] += part @ part.T
        return out

    def _weights(self, y: Floats, run: Run) -> Floats:
        """K⁻¹y. If GMRES cannot find it, the weights for more noise, which fit more smoothly."""
        for factor in NOISE_FACTORS:
            solver = (
                self if factor == 1 else self.of(self.kernel, self.x, self.w / factor, self.basis)
            )
            if (weights := solver._gmres(y, run)) is not None:
                return weights
            logging.getLogger(__name__).warning("GMRES failed at %g times the noise", factor)
        raise np.linalg.LinAlgError("the weights of a Gaussian process did not converge")

    def _gmres(self, y: Floats, run: Run) -> Floats | None:
        """K⁻¹y, or None if GMRES does not come close enough."""
        n, centres = len(y), np.arange(len(y))

        def covariance_times(weights: Floats) -> Floats:
            return self.mean(self.x, centres, weights[:, None], run)[:, 0] + weights / self.w

        system = LinearOperator(
            (n, n), lambda v: covariance_times(self.inverse_times(v)), dtype=float
        )
        weights = self.inverse_times(y)
        rest, error = y - covariance_times(weights), np.linalg.norm(weights / self.diagonal)
        # Each round solves for what the weights so far leave, and so mends their rounding errors.
        for _ in range(ROUNDS):
            step, failed = gmres(
                system, rest, rtol=0, atol=TOLERANCE * error, restart=ITERATIONS, maxiter=1
            )
            weights += self.inverse_times(step)
            if not failed:
                return weights
            rest = y - covariance_times(weights)
            if np.linalg.norm(rest) <= ACCEPTABLE * error:
                return weights
        return None


def _short_range_inverse(blocks: Blocks, y: Floats) -> Floats:
    """S⁻¹y ≈ BBᵀy."""
    out = np.zeros(y.shape)
    for rows, block in blocks:
        out[rows] += block @ (block.T @ y[rows])
    return out


def _groups(places: Floats, size: int, n_earlier: int) -> Iterator[tuple[Ints, Ints]]:
    """For each group in Vecchia's order, the nearest earlier rows and then its own.

    The rows come in batches that double in size. Each batch covers the whole space, more densely
    than the last, and is cut into groups of `size` neighbours.
    """
    n = len(places)
    order, done = np.argsort(np.arange(n) * GOLDEN % 1), n_earlier
    yield order[:0], order[:done]
    while done < n:
        batch = order[done : 2 * done if 2.5 * done < n else n].copy()
        for group in neighbourhoods(places[batch], size):
            rows, earlier = batch[group], places[order[:done]]
            outside = earlier - earlier.clip(places[rows].min(axis=0), places[rows].max(axis=0))
            distance = np.einsum("ij,ij->i", outside, outside)  # to the box round the group
            yield order[np.argpartition(distance, n_earlier - 1)[:n_earlier]], rows
            order[done : done + len(rows)] = rows
            done += len(rows)
