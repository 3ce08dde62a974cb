"""A lattice of quadratic B-splines: f(x) = Σₖ βₖ Πₐ B(sideₐ·xₐ − kₐ).

A B-spline of one level is a sum of four of the next, so any number of levels collapse into the
finest. A prediction reads three weights along each input.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.layers.base import Hidden, Layer
from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.stored import Floats, Ints, expect

MAX_UPDATE_NODES = 2100  # an update changes the finest level that has no more nodes than this
# Modes: multiply by H, or by its squared entries. An input's index selects the derivative of H.
VALUES, SQUARES = -1, -2


@dataclass(frozen=True, eq=False)
class SplineLattice(Layer, kind="lattice"):
    """`weights` has side + 2 entries along each input, and each side is a power of two."""

    weights: Floats
    ridge: float

    @property
    def n_nodes(self) -> int:
        return self.weights.size

    def add_values(self, x: Floats, out: Floats) -> None:
        out[:, 0] += lattice_values(x, self.weights)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        for axis in range(x.shape[1]):
            out[:, 0, axis] += lattice_values(x, self.weights, axis)

    @property
    def _update_shape(self) -> tuple[int, ...]:
        sides = np.subtract(self.weights.shape, 2)
        while np.prod(sides + 2) > MAX_UPDATE_NODES:
            sides = np.maximum(sides // 2, 1)
        return tuple(sides + 2)

    def hidden(self, x: Floats) -> Hidden:
        from scipy import sparse

        columns, values = np.zeros((len(x), 1), np.int64), np.ones((len(x), 1))
        for along, size in zip(x.T, self._update_shape, strict=True):
            cell = np.minimum(along * (size - 2), size - 3).astype(np.int64)
            t = along * (size - 2) - cell
            three = np.column_stack([(1 - t) ** 2 / 2, 0.5 + t * (1 - t), t**2 / 2])
            first = columns * size + cell[:, None]
            columns = (first[..., None] + np.arange(3)).reshape(len(x), -1)
            values = (values[..., None] * three[:, None]).reshape(len(x), -1)
        starts = np.arange(len(x) + 1) * columns.shape[1]
        return sparse.csr_array(
            (values.ravel(), columns.ravel(), starts), (len(x), len(self.penalty))
        )

    @property
    def penalty(self) -> Floats:
        return np.full(np.prod(self._update_shape), self.ridge)

    def moved(self, delta: Floats) -> Self:
        return replace(self, weights=add_lattices(self.weights, delta.reshape(self._update_shape)))

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.weights, (None,) * n_inputs)
        sides = np.subtract(self.weights.shape, 2)
        if n_inputs > 3 or n_outputs != 1 or sides.min() < 1 or (sides & (sides - 1)).any():
            raise ValueError("a lattice takes up to three inputs, with sides that are powers of 2")
        if not float(self.ridge) > 0:
            raise ValueError("a lattice's ridge must be positive")


def doubled(scales: Floats, least: float) -> Ints:
    """Powers of two, as nearly in proportion to `scales` as can be, with at least this product."""
    sizes = np.ones(len(scales), np.int64)
    while sizes.prod() < least:
        sizes[(sizes / scales).argmin()] *= 2
    return sizes


def add_lattices(first: Floats, second: Floats) -> Floats:
    """Two lattices as one, by B(x) = (B(2x) + 3B(2x−1) + 3B(2x−2) + B(2x−3)) / 4."""
    shape = np.maximum(first.shape, second.shape)
    total = np.zeros(shape)
    for weights in (first, second):
        for axis, size in enumerate(shape):
            while weights.shape[axis] < size:
                coarse = np.moveaxis(weights, axis, 0)
                fine = np.empty((2 * len(coarse) - 2, *coarse.shape[1:]))
                fine[0::2] = 0.75 * coarse[:-1] + 0.25 * coarse[1:]
                fine[1::2] = 0.25 * coarse[:-1] + 0.75 * coarse[1:]
                weights = np.moveaxis(fine, 0, axis)
        total += weights
    return total


def _padded(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (1,) * (3 - len(shape)) + tuple(shape)


def lattice_values(x: Floats, weights: Floats, mode: int = VALUES) -> Floats:
    """H·β, or its derivative along the input `mode`."""
    out = np.empty(len(x))
    _multiply(x, np.ascontiguousarray(weights).reshape(_padded(weights.shape)), out, mode, False)
    return out


def transposed_product(
    x: Floats, amounts: Floats, shape: tuple[int, ...], mode: int = VALUES
) -> Floats:
    """Hᵀ·amounts, or with each entry of H squared."""
    out = np.zeros(_padded(shape))
    _multiply(x, out, amounts, mode, True)
    return out.reshape(shape)


@inlined
def _basis(x: Floats, row: int, axis: int, size: int, mode: int) -> tuple[int, tuple[float, ...]]:
    """The first of the three nodes that reach a row along one input, and their values."""
    if axis < 0:
        return 0, (1.0, 0.0, 0.0)
    side = size - 2
    cell = min(max(int(x[row, axis] * side), 0), side - 1)
    t = x[row, axis] * side - cell
    if mode == axis:
        return cell, ((t - 1) * side, (1 - 2 * t) * side, t * side)
    a, b, c = (1 - t) ** 2 / 2, 0.5 + t * (1 - t), t * t / 2
    return cell, (a * a, b * b, c * c) if mode == SQUARES else (a, b, c)


@kernel
def _multiply(x: Floats, lattice: Floats, rows: Floats, mode: int, transposed: bool) -> None:
    """Multiply by H, from `lattice` into `rows`, or by Hᵀ the other way."""
    d, (depth, height, width) = x.shape[1], lattice.shape
    flat = lattice.ravel()
    for row in range(len(x)):
        i, first = _basis(x, row, d - 3, depth, mode)
        j, second = _basis(x, row, d - 2, height, mode)
        k, (left, middle, right) = _basis(x, row, d - 1, width, mode)
        total = 0.0
        for a in range(3):
            for b in range(3):
                if a < depth and b < height:
                    at = np.uint64(((i + a) * height + j + b) * width + k)
                    share = first[a] * second[b]
                    one, two = at + np.uint64(1), at + np.uint64(2)
                    if transposed:
                        share *= rows[row]
                        flat[at] += share * left
                        flat[one] += share * middle
                        flat[two] += share * right
                    else:
                        total += share * (left * flat[at] + middle * flat[one] + right * flat[two])
        if not transposed:
            rows[row] = total
