"""Rows grouped into tiles of near neighbours, and a model of the residual on each tile.

The residual is modelled as noise of variance σ², plus a smooth *background*: signal that later
nodes or a Gaussian process will explain. On each tile the background is a random polynomial, which
raises the variance along the k-th orthonormal polynomial eₖ from σ² to vₖ. Generalised least
squares then whitens a residual r, in units of σ, to

    r − Σₖ (1 − σ/√vₖ)(eₖ·r) eₖ

Whitening discounts smooth misfit, so jumps and peaks are found before smooth nodes can blur them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from wmelm_core.learners.wavelets.formula import EXPONENTS, TILE, tiled
from wmelm_core.numerics.neighbourhoods import neighbourhoods
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats, Ints

BASIS_SIZE = 20  # polynomials eₖ; a multiple of 4, since the kernel takes four at a time
MIN_NOISE_VARIANCE = 1e-10  # below it, the Hessian is mostly rounding error
MAX_VARIANCE_RATIO = 1e6  # of vₖ/σ², for the same reason
MIN_VARIANCE_RATIO = 1.2  # a smaller vₖ/σ² is not worth the time to whiten


def tile_order(x: Floats, rng: np.random.Generator) -> Ints:
    """Row indices, tile after tile. Each call draws slightly different tile borders."""
    return np.concatenate(neighbourhoods(x * rng.uniform(0.8, 1.25, x.shape[1]), TILE))


@dataclass(frozen=True)
class Tiles:
    """`x` is (tiles, d, TILE). The target `y` and the scale `root_w` are (tiles, TILE).

    `root_w` is 1/σ, or 0 for padding. `basis`, (tiles, k, TILE), holds eₖ·√(1 − σ/√vₖ), with k = 0
    if there is no background.
    """

    x: Floats
    y: Floats
    root_w: Floats
    basis: Floats

    @classmethod
    def of(cls, data: Rows, background: bool) -> "Tiles":
        """Tile rows that are already in `tile_order`, taking σ = 1 and each vₖ as infinite."""
        x, padding = tiled(data.x), np.zeros(-len(data) % TILE)
        y, root_w = (np.append(each, padding).reshape(-1, TILE) for each in (data.y, data.w**0.5))
        count = min(BASIS_SIZE, len(data) // 12 * 4) * background
        if not count:
            return cls(x, y, root_w, np.empty((len(x), 0, TILE)))
        low, span = x.min(axis=2, keepdims=True), np.ptp(x, axis=2, keepdims=True)
        angles = np.arccos(2 * (x - low) / (span + 1e-300) - 1).astype("f")
        degrees = EXPONENTS[x.shape[1] - 1, :count, : x.shape[1]].T.astype("f")
        chebyshev = np.cos(angles[..., None] * degrees[:, None]).prod(axis=1)
        return cls(x, y, root_w, np.linalg.qr(chebyshev * root_w[..., None]).Q.mT.copy())

    def __getitem__(self, tiles: Any) -> "Tiles":
        return Tiles(self.x[tiles], self.y[tiles], self.root_w[tiles], self.basis[tiles])

    def with_target(self, y: Floats) -> "Tiles":
        return Tiles(self.x, y, self.root_w, self.basis)

    @cached_property
    def points(self) -> Floats:
        """`x` as rows again, padding included."""
        return self.x.mT.reshape(-1, self.x.shape[1])

    @cached_property
    def whitened(self) -> Floats:
        """`y`, whitened by the formula above."""
        scaled = self.root_w * self.y
        return scaled - ((self.basis @ scaled[..., None]).mT @ self.basis)[:, 0]

    @cached_property
    def sum_of_squares(self) -> float:
        """The whitened squared error of predicting zero."""
        return float(np.vdot(self.whitened, self.whitened))

    def noise_model(self, residuals: Floats, n_coefs: int) -> "NoiseModel":
        """Estimate σ² and the vₖ by maximum likelihood, with vₖ falling as k rises."""
        scaled, n = self.root_w * residuals, np.count_nonzero(self.root_w)
        projections = (self.basis @ scaled[..., None])[..., 0] ** 2
        rest = (
            max(np.vdot(scaled, scaled) - projections.sum(), 0) / (n - projections.size)
            + MIN_NOISE_VARIANCE
        )
        counts = [len(projections)] * projections.shape[1] + [n - projections.size]
        variances = isotonic_regression(
            [*projections.mean(axis=0), rest], weights=counts, increasing=False
        ).x
        ratios = (variances[:-1] / variances[-1]).clip(max=MAX_VARIANCE_RATIO)
        noise = (variances[-1] * n / max(n - n_coefs, 1)) ** 0.5
        # The polynomials worth whitening, rounded up to a multiple of 4.
        kept = -(-(ratios > MIN_VARIANCE_RATIO).sum() // 4) * 4
        basis = self.basis[:, :kept] * (1 - ratios[:kept, None] ** -0.5) ** 0.5
        deviance = n * np.log(variances[-1]) + len(projections) * np.log(ratios).sum()
        tiles = replace(self, root_w=self.root_w / noise, basis=basis)
        return NoiseModel(
            tiles, noise, deviance, kept == BASIS_SIZE and ratios[-1] > MIN_VARIANCE_RATIO
        )


@dataclass(frozen=True)
class NoiseModel:
    """`tiles` whiten under this model, `noise` is σ, and `deviance` is −2 log likelihood.

    `rough` says that the background has variance even along the last, finest eₖ.
    """

    tiles: Tiles
    noise: float
    deviance: float
    rough: bool
