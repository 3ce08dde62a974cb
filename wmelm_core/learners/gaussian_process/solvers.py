"""Whole levels solved in the dual: α = K⁻¹y, and a row's leave-one-out error is αᵢ / (K⁻¹)ᵢᵢ.

A smooth or noisy surface needs few centres, and is solved through them. A rough one keeps every
row as a centre, and is solved by GMRES, helped by those few centres and by local inverses.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.sparse.linalg import LinearOperator, gmres

from wmelm_core.layers.base import Layer
from wmelm_core.layers.linear import Linear
from wmelm_core.learners.gaussian_process.multiscale.kernel import (
    ROUNDING,
    MultiscaleKernel,
    factored,
)
from wmelm_core.learners.gaussian_process.multiscale.layer import MultiscaleProcess, weighted_sums
from wmelm_core.numerics.compiled import in_blocks
from wmelm_core.numerics.neighbourhoods import neighbourhoods
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints

FEW = 400  # centres; beyond this, neighbourhoods are cheaper
UNSEEN = 0.2  # noise variances that the rows around one centre may leave unexplained
ONE_BLOCK = 1000  # rows that are simply inverted together
# Each for one, two and three inputs.
COARSE = (48, 100, 100)  # centres that carry the long range
CORE = (48, 64, 64)  # rows to a neighbourhood
HALO = (100, 220, 300)  # earlier rows that it depends on
GOLDEN = 0.6180339887  # multiples of it deal sorted rows out evenly
SOLVED = 0.02  # what GMRES may leave, as a share of the leave-one-out error


class Solver(ABC):
    def __init__(self, kernel: MultiscaleKernel, x: Floats, w: Floats) -> None:
        self.kernel, self.x, self.w, self.points = kernel, x, w, kernel.points(x)

    @abstractmethod
    def residuals(self, y: Floats) -> Floats:
        """The leave-one-out errors of each column of `y`, (n, k)."""

    @abstractmethod
    def _solve(self, y: Floats, run: Run) -> tuple[Ints, Floats]:
        """The rows that are centres, and their weights."""

    def layers(self, y: Floats, run: Run) -> list[Layer]:
        kernel = self.kernel
        rows, weights = self._solve(y, run)
        line = kernel.trend**0.5 * self.points[3:, rows] @ weights
        trend = Linear(np.append(line[0] - line[1:].sum(), 2 * line[1:])[:, None])
        levels = MultiscaleProcess(
            kernel.metric, kernel.variances, kernel.warped(self.x[rows]), weights
        )
        return [trend, kernel.within(levels)]


@dataclass(frozen=True)
class Coarse:
    """K ≈ FᵀF + diag(1/w), by a pivoted Cholesky factorisation. `whole` if nothing else shows."""

    pivots: Ints
    features: Floats
    whole: bool

    @classmethod
    def of(cls, kernel: MultiscaleKernel, x: Floats, w: Floats, most: int) -> "Coarse":
        points, most = kernel.points(x), max(min(len(x) // 3, most), 1)
        left = kernel.variances.sum() + (points[3:] ** 2).sum(axis=0)
        features, pivots = np.empty((most, len(x))), np.empty(most, np.int64)
        for rank in range(most):
            pivot = pivots[rank] = (left * w).argmax()
            column = kernel.between(points[:, [pivot]], points)[0]
            column -= features[:rank, pivot] @ features[:rank]
            features[rank] = column / left[pivot] ** 0.5
            left -= features[rank] ** 2
            if whole := (unseen := left @ w) < UNSEEN * (rank + 1):
                break
            if rank == most // 4:
                earlier = unseen
            elif rank == most // 2 > 50 and unseen * (unseen / earlier) ** 3 > UNSEEN * most:
                break  # even if it fell faster from here, it would not get there
        return cls(pivots[: rank + 1], features[: rank + 1], whole)


def solver_for(kernel: MultiscaleKernel, x: Floats, w: Floats) -> Solver:
    coarse = Coarse.of(kernel, x, w, FEW)
    return (FewCentres if coarse.whole else AllCentres)(kernel, x, w, coarse)


class FewCentres(Solver):
    """K ≈ FᵀF + diag(1/w), where F is `features`."""

    def __init__(self, kernel: MultiscaleKernel, x: Floats, w: Floats, coarse: Coarse) -> None:
        super().__init__(kernel, x, w)
        self.pivots, self.features = coarse.pivots, (features := coarse.features)
        weighted = features * w**0.5
        gram = weighted @ weighted.T
        self.factor = np.linalg.cholesky(gram + np.diag(1 + 1e-14 * gram.diagonal()))
        self.basis = solve_triangular(self.factor, features, lower=True, check_finite=False)

    def residuals(self, y: Floats) -> Floats:
        leverage = self.w * np.einsum("ij,ij->j", self.basis, self.basis)
        fitted = self.basis.T @ (self.basis @ (self.w[:, None] * y))
        return (y - fitted) / np.maximum(1 - leverage, 1e-12)[:, None]

    def _solve(self, y: Floats, run: Run) -> tuple[Ints, Floats]:
        weights = cho_solve((self.factor, True), self.features @ (self.w * y))
        return self.pivots, solve_triangular(self.features[:, self.pivots], weights)


class AllCentres(Solver):
    """What the coarse part leaves, R = K − FᵀF, has a short range. Take the rows in ever denser
    random batches, and let each neighbourhood depend only on the nearest earlier rows: then
    R⁻¹ ≈ BᵀB with B sparse (Vecchia's approximation), and

        K⁻¹ = R⁻¹ − R⁻¹Fᵀ(I + F·R⁻¹Fᵀ)⁻¹F·R⁻¹
    """

    def __init__(self, kernel: MultiscaleKernel, x: Floats, w: Floats, coarse: Coarse) -> None:
        super().__init__(kernel, x, w)
        n, d = x.shape
        self.coarse = coarse.features[: COARSE[d - 1] * (n > ONE_BLOCK)].T.copy()
        self.blocks, self.diagonal = [], np.zeros(n)
        for halo, rows in _in_turn(self.points[:d].T, CORE[d - 1], HALO[d - 1]):
            around = np.append(halo, rows)
            points, near = self.points[:, around], self.coarse[around]
            matrix = kernel.between(points, points)
            floor = 1 / w[around] + ROUNDING * matrix.diagonal()
            factor = factored(matrix - near @ near.T, floor)
            units = np.eye(len(around), len(rows), -len(halo))
            block = solve_triangular(factor, units, lower=True, trans="T", check_finite=False)
            self.blocks.append((around, block))
            self.diagonal[around] += np.einsum("ij,ij->i", block, block)
        spread = self._local_inverse(self.coarse)
        middle = np.linalg.cholesky(np.eye(spread.shape[1]) + self.coarse.T @ spread)
        self.correction = solve_triangular(middle, spread.T, lower=True, check_finite=False)
        lowered = self.diagonal - np.einsum("ij,ij->j", self.correction, self.correction)
        self.diagonal = np.maximum(lowered, ROUNDING * self.diagonal)

    def _local_inverse(self, y: Floats) -> Floats:
        out = np.zeros(y.shape)
        for around, block in self.blocks:
            out[around] += block @ (block.T @ y[around])
        return out

    def _near_inverse(self, y: Floats) -> Floats:
        return self._local_inverse(y) - self.correction.T @ (self.correction @ y)

    def residuals(self, y: Floats) -> Floats:
        return self._near_inverse(y) / self.diagonal[:, None]

    def _solve(self, y: Floats, run: Run) -> tuple[Ints, Floats]:
        n, places, line = len(y), self.points[:3], self.points[3:]

        def times(weights: Floats) -> Floats:
            def block(rows: slice) -> Floats:
                run.progress(1.0)
                at = places[:, rows].copy()
                return weighted_sums(at, places, self.kernel.variances, weights)

            levels = np.concatenate(in_blocks(block, n, 1024))
            return levels + line.T @ (line @ weights) + weights / self.w

        # Solving for what a first guess leaves also mends the rounding of the explicit inverses.
        weights, enough = self._near_inverse(y), SOLVED * np.linalg.norm(self.residuals(y[:, None]))
        system = LinearOperator((n, n), lambda v: times(self._near_inverse(v)), dtype=float)
        rest, _ = gmres(system, y - times(weights), rtol=0, atol=enough, restart=60, maxiter=1)
        order = run.rng.permutation(n)  # so that the centres that new rows move are well spread
        return order, (weights + self._near_inverse(rest))[order]


def _in_turn(places: Floats, core: int, halo: int) -> Iterator[tuple[Ints, Ints]]:
    """The nearest earlier rows of each neighbourhood, and its own."""
    n = len(places)
    order = np.argsort(np.arange(n) * GOLDEN % 1)
    done = n if n <= ONE_BLOCK else halo
    yield order[:0], order[:done]
    while done < n:
        batch = order[done : 2 * done if 2.5 * done < n else n].copy()
        for group in neighbourhoods(places[batch], core):
            rows, earlier = batch[group], places[order[:done]]
            outside = earlier - earlier.clip(places[rows].min(axis=0), places[rows].max(axis=0))
            distance = np.einsum("ij,ij->i", outside, outside)
            yield order[np.argpartition(distance, halo - 1)[:halo]], rows
            order[done : done + len(rows)] = rows
            done += len(rows)
