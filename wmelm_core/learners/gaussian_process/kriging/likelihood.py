"""Choose a process's hyperparameters θ by their posterior density, with L-BFGS.

With α = K⁻¹z and σ² at its best, the negative log likelihood of the n targets and its gradient are

    L = ½·log det K + ½·n·log(zᵀα) − Σ log|dz/dy|,    ∂L/∂K = ½·(K⁻¹ − n·ααᵀ/zᵀα).

θ is as in `prior`. Several targets may share θ, each with its own σ², and L is then their mean.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import minimize

from wmelm_core.learners.gaussian_process.kriging import covariance
from wmelm_core.learners.gaussian_process.kriging.prior import Form, Prior
from wmelm_core.learners.gaussian_process.kriging.process import ROUNDING, Process, powered
from wmelm_core.numerics import cholesky
from wmelm_core.rows import Rows, subsample
from wmelm_core.stored import Floats

SEARCH_ROWS, MAX_EVALUATIONS = 200, 80
# The search ends when this many steps have together gained less than this times √n.
PATIENCE, TOLERANCE = 4, 0.03


class Optimum(NamedTuple):
    loss: float
    theta: Floats


@dataclass(frozen=True)
class Likelihood:
    """For rows whose inputs are `v`, (d, n), on the prior's axes."""

    prior: Prior
    v: Floats
    y: Floats
    w: Floats

    @classmethod
    def of(cls, rows: Rows, form: Form) -> Self:
        prior = Prior.of(rows, form)
        return cls(prior, prior.axes(rows.x), rows.y, rows.w)

    def take(self, rows: Any) -> Self:
        return replace(self, v=self.v[:, rows].copy(), y=self.y[rows], w=self.w[rows])

    def process(self, theta: Floats) -> Process:
        return Process.of(self.prior.hyperparameters(theta), self.v, self.y, self.w)

    def search(self) -> Optimum:
        """From the likeliest of a few starts, on some of the rows if there are many."""
        if len(self.y) > SEARCH_ROWS:
            return self.take(subsample(np.arange(len(self.y)), SEARCH_ROWS)).search()
        return self.optimised(min(self.prior.starts, key=lambda theta: self.loss(theta)[0]))

    def optimised(self, start: Floats, evaluations: int = MAX_EVALUATIONS) -> Optimum:
        units, history = self.prior.units, [np.inf] * PATIENCE

        def in_units(steps: Floats) -> tuple[float, Floats]:
            loss, gradient = self.loss(start + steps * units)
            return loss, gradient * units

        def stop_if_settled(intermediate_result: Any) -> None:  # SciPy goes by the name
            history.append(intermediate_result.fun)
            if history[-1 - PATIENCE] - history[-1] < TOLERANCE * np.sqrt(len(self.y)):
                raise StopIteration

        # There are no bounds: with them, L-BFGS-B's first step is as long as the gradient.
        found = minimize(
            in_units,
            np.zeros(len(start)),
            jac=True,
            method="L-BFGS-B",
            callback=stop_if_settled,
            options={"maxfun": evaluations, "maxcor": 20},
        )
        return Optimum(float(found.fun), start + found.x * units)

    def loss(self, theta: Floats) -> tuple[float, Floats]:
        """L less the log of the prior, and its gradient by θ."""
        hyper, n = self.prior.hyperparameters(theta), len(self.y)
        u, ends = powered(self.v, hyper.powers), np.expm1(hyper.powers[:, None])
        matrix, products = covariance.lower_triangles(u, *hyper.of_kernel)
        noise = hyper.nugget / self.w
        lower = cholesky.factor(matrix.T, noise + ROUNDING * matrix.diagonal())

        sizes = self.y if hyper.pole is None else abs(self.y - hyper.pole)
        z = self.y if hyper.pole is None else np.log(sizes)
        loss = np.log(lower.diagonal()).sum() + (0 if hyper.pole is None else z.sum())
        z = (z - z.sum(axis=0) / n).reshape(n, -1)
        alpha = lapack.dpotrs(lower, z, lower=True)[0]
        misfits = abs(np.einsum("ij,ij->j", alpha, z)) + 1e-100

        inverse = cholesky.inverse(lower)
        scaled = alpha / np.sqrt(misfits)
        by_entry = blas.dsyrk(-n / len(misfits), scaled, 1.0, inverse, lower=True).copy()  # 2·∂L/∂K
        moves = (self.v * (u * ends + 1) - u * (ends + 1)) / ends  # ∂u/∂t
        by_input, by_slope = covariance.chain_rule(by_entry, products, u, moves, *hyper.of_kernel)
        by_input[1] *= hyper.shares * (1 - hyper.shares)
        by_nugget, by_gap = by_entry.diagonal() @ noise / 2, 0.0
        if hyper.pole is not None:
            by_z = n / misfits * (alpha[:, 0] - alpha.sum() / n) + 1
            by_gap = by_z @ (abs(self.prior.nearest - hyper.pole) / sizes)
        gradient = np.concatenate([by_input.ravel(), [by_slope, by_nugget, by_gap]])
        cost, by_prior = self.prior.cost(theta)
        return loss + n / 2 * np.log(misfits).mean() + cost, gradient + by_prior
