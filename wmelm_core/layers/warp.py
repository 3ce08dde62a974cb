"""Smooth monotone maps of each input, which spread out the ranges where rows are dense."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Hidden, Layer, Wrapper
from wmelm_core.numerics.compiled import kernel
from wmelm_core.stored import Floats, Ints, Stored, expect

TILE_ROWS = 128  # taken an input at a time
STRAIGHT = 1e-13  # an input whose curve is this close to u = x is only copied


@dataclass(frozen=True, eq=False)
class Warp(Stored, kind="warp"):
    """For each input, a rising cubic Hermite curve from [0, 1] onto [0, 1].

    All three arrays are (d, knots): where the knots are, and the curve's value and slope there.
    """

    knots: Floats
    heights: Floats
    slopes: Floats

    @classmethod
    def through(cls, knots: Floats, heights: Floats) -> Self:
        """The curves through these points, which must rise strictly along each row.

        A knot's slope is the harmonic mean of its two chords, which keeps the curve monotone.
        """
        chords = np.diff(heights) / np.diff(knots)
        inner = 2 / (1 / chords[:, 1:] + 1 / chords[:, :-1])
        slopes = np.hstack([chords[:, :1], inner, chords[:, -1:]])
        return cls(*map(np.ascontiguousarray, (knots, heights, slopes)))

    @classmethod
    def to_ranks(cls, x: Floats, share: float | Floats = 1.0, n_knots: int = 17) -> Self:
        """u = (1 − share)·x + share·rank(x), with one share for all inputs or one for each."""
        even = np.linspace(0, 1, n_knots)
        knots, ranks = np.empty((2, x.shape[1], n_knots))
        for axis, quantiles in enumerate(np.quantile(x[:: 1 + len(x) // 50_000], even, axis=0).T):
            quantiles[[0, -1]] = 0, 1
            distinct, tie = np.unique(quantiles.round(12), return_inverse=True)
            rank = np.bincount(tie, even) / np.bincount(tie)
            spots = np.linspace(0, len(distinct) - 1, n_knots)
            knots[axis] = np.interp(spots, np.arange(len(distinct)), distinct)
            ranks[axis] = np.interp(knots[axis], distinct, (rank - rank[0]) / np.ptp(rank))
        share = np.reshape(share, (-1, 1))
        return cls.through(knots, (1 - share) * knots + share * ranks)

    def partly(self, share: float | Floats) -> Self:
        """u = (1 − share)·x + share·warp(x), with one share for all inputs or one for each."""
        share = np.reshape(share, (-1, 1))
        heights = self.knots + share * (self.heights - self.knots)
        return type(self)(self.knots, heights, 1 + share * (self.slopes - 1))

    @cached_property
    def _cubics(self) -> tuple[Ints, Floats, Floats]:
        """The inputs that are bent; their knots; and each piece's coefficients of (x − knot)ⁱ."""
        strays = abs(self.heights - self.knots) + abs(self.slopes - 1)
        bent = np.flatnonzero(strays.max(axis=1) > STRAIGHT)
        knots, heights, slopes = self.knots[bent], self.heights[bent], self.slopes[bent]
        width, left, right = np.diff(knots), slopes[:, :-1], slopes[:, 1:]
        chord = np.diff(heights) / width
        square, cube = (3 * chord - 2 * left - right) / width, (left + right - 2 * chord) / width**2
        return bent, knots, np.stack([heights[:, :-1], left, square, cube], axis=2)

    def __call__(self, x: Floats) -> Floats:
        return _evaluate(x, *self._cubics, False, np.empty(x.shape))

    def slope(self, x: Floats) -> Floats:
        """du/dx, (n, d)."""
        return _evaluate(x, *self._cubics, True, np.empty(x.shape))

    def inverse(self, u: Floats) -> Floats:
        """The x that maps to `u`, by linear interpolation, which is enough for plots."""
        curves = zip(u.T, self.heights, self.knots, strict=True)
        return np.column_stack([np.interp(*curve) for curve in curves])

    def check(self, n_inputs: int) -> None:
        expect(self.knots, (n_inputs, None))
        expect(self.heights, self.knots.shape)
        expect(self.slopes, self.knots.shape)
        if self.knots.shape[1] < 2 or not (np.diff(self.knots) > 0).all():
            raise ValueError("a warp's knots must rise")


@kernel
def _evaluate(
    x: Floats, bent: Ints, knots: Floats, cubics: Floats, derivative: bool, out: Floats
) -> Floats:
    column, pieces = np.empty(TILE_ROWS), np.empty(TILE_ROWS, np.uint64)
    for start in range(0, len(x), TILE_ROWS):
        some, own = x[start : start + TILE_ROWS], out[start : start + TILE_ROWS]
        for row in range(len(some)):
            for axis in range(x.shape[1]):
                own[row, axis] = 1.0 if derivative else min(max(some[row, axis], 0.0), 1.0)
        for index in range(len(bent)):
            axis = bent[index]
            for row in range(len(some)):
                column[row], pieces[row] = some[row, axis], 0
            for knot in range(1, knots.shape[1] - 1):
                at = knots[index, knot]
                for row in range(len(some)):
                    pieces[row] += np.uint64(column[row] >= at)
            for row in range(len(some)):
                piece = pieces[row]
                t, left = column[row] - knots[index, piece], cubics[index, piece, 1]
                square, cube = cubics[index, piece, 2], cubics[index, piece, 3]
                if derivative:
                    own[row, axis] = left + t * (2 * square + 3 * t * cube)
                else:
                    height = cubics[index, piece, 0] + t * (left + t * (square + t * cube))
                    own[row, axis] = min(height, 1.0) if height > 0 else 0.0
    return out


@dataclass(frozen=True, eq=False)
class Warped(Wrapper, kind="warped"):
    """Layers that see the inputs through a warp: f(x) = Σ layer(warp(x))."""

    warp: Warp
    layers: tuple[Layer, ...]

    def add_values(self, x: Floats, out: Floats) -> None:
        warped = self.warp(x)
        for layer in self.layers:
            layer.add_values(warped, out)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        out += base.gradient(self.layers, self.warp(x), out.shape[1]) * self.warp.slope(x)[:, None]

    def hidden(self, x: Floats) -> Hidden:
        return base.hidden(self.layers, self.warp(x))

    def check(self, n_inputs: int, n_outputs: int) -> None:
        self.warp.check(n_inputs)
        for layer in self.layers:
            layer.check(n_inputs, n_outputs)

    def places(self) -> tuple[Floats, Floats] | None:
        if (found := base.places(self.layers)) is None:
            return None
        centres, half = found
        low, high = self.warp.inverse(centres - half), self.warp.inverse(centres + half)
        return self.warp.inverse(centres), (high - low) / 2
