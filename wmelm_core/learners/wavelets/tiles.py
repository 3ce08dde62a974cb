"""Rows in tiles of near neighbours, and how much of a residual on them is to be expected.

A residual is noise plus a background that later nodes, or whole levels, will explain. On each tile
the background is a polynomial: along the k-th orthonormal polynomial eₖ it raises the variance
from σ² to vₖ. A residual r, in units of σ, is whitened to

    r − Σₖ (1 − σ/√vₖ)(eₖ·r) eₖ

Against such a background a jump or a peak stands out before any smooth node has smeared it.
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

POLYNOMIALS = 20  # about a third of a tile's rows; the kernel takes them four at a time
QUIETEST = 1e-10  # the least noise variance: below it the Hessian is mostly rounding
LOUDEST = 1e6  # the most vₖ/σ², for the same reason
NEGLIGIBLE = 1.2  # a vₖ/σ² that is not worth the time to whiten


def tile_order(x: Floats, rng: np.random.Generator) -> Ints:
    """The rows, tile after tile. Each draw cuts the box a little differently."""
    return np.concatenate(neighbourhoods(x * rng.uniform(0.8, 1.25, x.shape[1]), TILE))


@dataclass(frozen=True)
class Tiles:
    """`x` is (tiles, d, TILE); `y` and `root_w`, which is 1/σ or 0 for padding, are (tiles, TILE).

    `drift`, (tiles, k, TILE), holds eₖ·√(1 − σ/√vₖ); k is 0 where there is no background.
    """

    x: Floats
    y: Floats
    root_w: Floats
    drift: Floats

    @classmethod
    def of(cls, data: Rows, background: bool) -> "Tiles":
        """Rows that are already in `tile_order`, with σ = 1 and any background's vₖ infinite."""
        x, padding = tiled(data.x), np.zeros(-len(data) % TILE)
        y, root_w = (np.append(each, padding).reshape(-1, TILE) for each in (data.y, data.w**0.5))
        count = min(POLYNOMIALS, len(data) // 12 * 4) * background
        if not count:
            return cls(x, y, root_w, np.empty((len(x), 0, TILE)))
        low, span = x.min(axis=2, keepdims=True), np.ptp(x, axis=2, keepdims=True)
        angles = np.arccos(2 * (x - low) / (span + 1e-300) - 1).astype("f")
        degrees = EXPONENTS[x.shape[1] - 1, :count, : x.shape[1]].T.astype("f")
        chebyshev = np.cos(angles[..., None] * degrees[:, None]).prod(axis=1)
        return cls(x, y, root_w, np.linalg.qr(chebyshev * root_w[..., None]).Q.mT.copy())

    def __getitem__(self, tiles: Any) -> "Tiles":
        return Tiles(self.x[tiles], self.y[tiles], self.root_w[tiles], self.drift[tiles])

    def aimed_at(self, y: Floats) -> "Tiles":
        return Tiles(self.x, y, self.root_w, self.drift)

    @cached_property
    def points(self) -> Floats:
        """`x` as rows again, padding included."""
        return self.x.mT.reshape(-1, self.x.shape[1])

    @cached_property
    def white(self) -> Floats:
        """`y`, whitened."""
        scaled = self.root_w * self.y
        return scaled - ((self.drift @ scaled[..., None]).mT @ self.drift)[:, 0]

    @cached_property
    def squares(self) -> float:
        """The weighted squared error of fitting nothing."""
        return float(np.vdot(self.white, self.white))

    def calibrated(self, residuals: Floats, n_coefs: int) -> "NoiseModel":
        """The σ² and the falling vₖ that are likeliest for these residuals."""
        scaled, n = self.root_w * residuals, np.count_nonzero(self.root_w)
        along = (self.drift @ scaled[..., None])[..., 0] ** 2
        rest = max(np.vdot(scaled, scaled) - along.sum(), 0) / (n - along.size) + QUIETEST
        counts = [len(along)] * along.shape[1] + [n - along.size]
        pooled = isotonic_regression(
            [*along.mean(axis=0), rest], weights=counts, increasing=False
        ).x
        ratios = (pooled[:-1] / pooled[-1]).clip(max=LOUDEST)
        noise = (pooled[-1] * n / max(n - n_coefs, 1)) ** 0.5
        kept = -(-(ratios > NEGLIGIBLE).sum() // 4) * 4
        drift = self.drift[:, :kept] * (1 - ratios[:kept, None] ** -0.5) ** 0.5
        deviance = n * np.log(pooled[-1]) + len(along) * np.log(ratios).sum()
        tiles = replace(self, root_w=self.root_w / noise, drift=drift)
        return NoiseModel(tiles, noise, deviance, kept == POLYNOMIALS and ratios[-1] > NEGLIGIBLE)


@dataclass(frozen=True)
class NoiseModel:
    """`noise` is σ and `deviance` −2 log likelihood. A `rough` background reaches the last eₖ."""

    tiles: Tiles
    noise: float
    deviance: float
    rough: bool
