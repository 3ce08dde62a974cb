"""One Gaussian process with fixed hyperparameters, on warped inputs and a warped target.

Each input goes through a Box-Cox power, scaled to run from 0 to 1 over the unit box:

    v = log(x − origin), rescaled to [0, 1],    u = (exp(t·v) − 1)/(exp(t) − 1).

So t = 0 is the logarithm, and the t that undoes the rescaling is the input itself. The target is
z = y, or z = log|y − pole|, standardised. Then z = f(u) + noise, where f has the covariance σ²·k
and a row of weight w has noise of variance σ²·nugget/w.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from wmelm_core.learners.gaussian_process.kriging import covariance
from wmelm_core.stored import Floats, Stored, expect

ROUNDING = 1e-14  # the relative error of a covariance, which is added to the noise
LEAST_VARIANCE = 1e-15  # of the prior's; below this, the subtraction leaves only rounding
BLOCK = 256  # points whose covariances with the rows are held at once


@dataclass(frozen=True, eq=False)
class LogAxes(Stored, kind="log_axes"):
    """v = log(max(x − origin, least)/least)/span for each input. The fields are (d, 1)."""

    origin: Floats
    least: Floats
    span: Floats

    def __call__(self, x: Floats) -> Floats:
        """v, (d, n), for `x`, (n, d)."""
        shifted = np.maximum(x.T - self.origin, self.least, order="C")
        return np.log(shifted / self.least) / self.span

    def derivative(self, x: Floats) -> Floats:
        shifted = x.T - self.origin
        return (shifted >= self.least) / (np.maximum(shifted, self.least) * self.span)

    def check(self, n_inputs: int) -> None:
        for each in (self.origin, self.least, self.span):
            expect(each, (n_inputs, 1))


def powered(v: Floats, powers: Floats) -> Floats:
    """u, (d, n)."""
    return np.expm1(powers[:, None] * v) / np.expm1(powers)[:, None]


@dataclass(frozen=True, eq=False)
class Hyperparameters(Stored, kind="kriging_hyperparameters"):
    """t, r and ρ for each input, and b, as in `covariance`. `pole` is None for a plain target."""

    powers: Floats
    rates: Floats
    shares: Floats
    slope: float
    matern: bool
    nugget: float
    pole: float | None

    @property
    def of_kernel(self) -> tuple[Floats, Floats, float, bool]:
        return self.rates, self.shares, self.slope, self.matern

    def check(self, n_inputs: int) -> None:
        for each in (self.powers, self.rates, self.shares):
            expect(each, (n_inputs,))
        expect(np.array([self.slope, self.nugget, self.pole or 0.0]), (3,))
        if not (isinstance(self.slope, float) and isinstance(self.matern, bool)):
            raise ValueError("a kriging kernel has a field of the wrong type")


@dataclass(frozen=True)
class Process:
    """The posterior, given the rows at `centres` u, (d, m). Methods take v, (d, n)."""

    hyper: Hyperparameters
    centres: Floats
    y: Floats
    w: Floats

    @classmethod
    def of(cls, hyper: Hyperparameters, v: Floats, y: Floats, w: Floats) -> Self:
        return cls(hyper, powered(v, hyper.powers), y, w)

    @cached_property
    def target(self) -> tuple[Floats, float, float]:
        """z at the rows, and the mean and deviation that were taken out."""
        pole = self.hyper.pole
        warped = self.y if pole is None else np.log(abs(self.y - pole))
        mean, spread = warped.mean(), warped.std()
        return (warped - mean) / spread, mean, spread

    def unwarped(self, z: Floats) -> tuple[Floats, Floats]:
        """y and dy/dz."""
        pole, (_, mean, spread) = self.hyper.pole, self.target
        if pole is None:
            return mean + spread * z, np.full(len(z), spread)
        size = np.sign(self.y[0] - pole) * np.exp(mean + spread * z)
        return pole + size, spread * size

    @cached_property
    def whitener(self) -> Floats:
        """R, with RRᵀ = K⁻¹."""
        from wmelm_core.numerics.cholesky import whitener  # so that predicting needs no SciPy

        among = covariance.between(self.centres, self.centres, *self.hyper.of_kernel)
        return whitener(among, self.hyper.nugget / self.w + ROUNDING * among.diagonal())

    @cached_property
    def weights(self) -> Floats:
        """The weights α = K⁻¹z."""
        return self.whitener @ (self.target[0] @ self.whitener)

    @cached_property
    def signal(self) -> float:
        """σ², at its most likely."""
        return float(np.mean((self.target[0] @ self.whitener) ** 2))

    @cached_property
    def left_out_variances(self) -> Floats:
        """The variance of each row's z given the others, noise included, over σ²."""
        return np.reciprocal((self.whitener**2).sum(axis=1))

    def left_out(self) -> Floats:
        """The prediction of each row's y from the others."""
        z = self.target[0]
        guess = z - self.weights * self.left_out_variances
        return self.unwarped(guess.clip(z.min() - 2, z.max() + 2))[0]

    def _covariances(self, u: Floats) -> Iterator[Floats]:
        """k between blocks of the points and the rows."""
        for start in range(0, max(u.shape[1], 1), BLOCK):
            block = u[:, start : start + BLOCK].copy()
            yield covariance.between(block, self.centres, *self.hyper.of_kernel)

    def mean(self, v: Floats, weights: Floats) -> Floats:
        """The posterior mean of f, for the weights α."""
        blocks = self._covariances(powered(v, self.hyper.powers))
        return np.concatenate([between @ weights for between in blocks])

    def variance(self, v: Floats) -> Floats:
        """The posterior variance of f, over σ²."""
        u = powered(v, self.hyper.powers)
        prior = 2 + self.hyper.slope * ((u - 0.5) ** 2).sum(axis=0)
        known = [((between @ self.whitener) ** 2).sum(axis=1) for between in self._covariances(u)]
        return np.maximum(prior - np.concatenate(known), LEAST_VARIANCE * prior)

    def gradient(self, v: Floats, weights: Floats) -> Floats:
        """∂f/∂v, (d, n), for the weights α."""
        powers, u = self.hyper.powers[:, None], powered(v, self.hyper.powers)
        by_u = covariance.mean_gradient(u, self.centres, weights, *self.hyper.of_kernel)
        return by_u * powers * np.exp(powers * v) / np.expm1(powers)
