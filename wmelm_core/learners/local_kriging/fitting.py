"""Choose the kernels by leave-one-out error, and krige every node of a lattice."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.ndimage import spline_filter
from scipy.spatial import KDTree

from wmelm_core.learners.local_kriging.tiles import Kernels, averaged, krige
from wmelm_core.learners.splines.bins import Bins
from wmelm_core.learners.splines.layer import add_lattices, doubled, lattice_values
from wmelm_core.numerics.compiled import in_blocks
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints

NEIGHBOURS, ROWS_PER_TILE = 48, 8
NODES_PER_ROW, MAX_NODES = 10, 2**22  # at least; and 32 MB of weights at most
# The round kernels that are tried: each length in row spacings, smoothness and noise.
ROUND = list(product([3, 12], [0, 0.8, 0.97, 1], [1e-5, 1e-3, 0.03]))
STRETCHES, DIRECTIONS = (2.2, 5), 8  # and how the best of those is then stretched
MAX_KERNELS, MIN_GAIN = 8, 0.003  # a further kernel must save this share of the squared error
FIRST_ROWS, CHOOSING_ROWS = 400, 2500  # that choose the round kernel, and the others
MAX_CROWDING = 16
FADE = 1.0, 3.0  # tile widths from the nearest row, over which kriging gives way to the fallback


@dataclass(frozen=True)
class LocalKriging:
    """`x`, (n, 3), `y` and `w` are the rows, pooled in the cells of a lattice with these `sides`.

    `metric` maps the unit box to a space where the rows are about 1 apart, in which `tree` is
    built. A tile is `tile` cells wide along each input.
    """

    x: Floats
    y: Floats
    w: Floats
    metric: Floats
    tree: KDTree
    sides: Ints
    tile: Ints
    kernels: Kernels
    crowding: float

    @classmethod
    def of(cls, rows: Rows, metric: Floats) -> Self:
        """With the round kernels. `metric`, (d, d), says how the inputs compare in scale."""
        n, d = rows.x.shape
        crowded = crowding(rows.x)
        n = int(n * crowded)  # as many rows as would fill the box at their own spacing
        metric = metric * (n / abs(np.linalg.det(metric))) ** (1 / d)
        scales = np.linalg.norm(metric, axis=1)
        sides = doubled(scales, min(NODES_PER_ROW * n, MAX_NODES))
        tile = doubled(sides / scales, ROWS_PER_TILE * sides.prod() / n / 2**0.5).clip(1, sides)
        bins = Bins.of(rows.x, rows.w, rows.y, sides)
        x, padded = _padded(bins.x), np.eye(3)
        padded[:d, :d] = metric
        tree = KDTree(bins.x @ metric, balanced_tree=False, compact_nodes=False)
        lengths, smoothness, noise = np.array(ROUND).T.copy()
        kernels = Kernels(padded / lengths[:, None, None], smoothness, noise)
        return cls(x, bins.total / bins.w, bins.w, metric, tree, sides, tile, kernels, crowded)

    def with_best_kernel(self, judged: Rows) -> Self:
        some = judged.take(slice(FIRST_ROWS))
        errors = some.w @ (self._left_out(some.x)[0] - some.y[:, None]) ** 2
        return replace(self, kernels=self.kernels.take([int(errors.argmin())]))

    def with_stretched_kernels(self, judged: Rows, rng: np.random.Generator) -> Self:
        """Kernels are added one by one, each the one that helps the average most."""
        some, pool = (
            judged.take(slice(CHOOSING_ROWS)),
            _variants(self.kernels, len(self.sides), rng),
        )
        predictions, scores = replace(self, kernels=pool)._left_out(some.x)

        def error(chosen: list[int]) -> float:
            mean = averaged(predictions[:, chosen], scores[:, chosen])
            return float(some.w @ (mean - some.y) ** 2)

        chosen = [0]
        while len(chosen) < MAX_KERNELS:
            more = min(([*chosen, k] for k in range(len(pool.noise)) if k not in chosen), key=error)
            if error(more) > (1 - MIN_GAIN) * error(chosen):
                break
            chosen = more
        return replace(self, kernels=pool.take(chosen))

    def left_out(self, x: Floats) -> Floats:
        """The predictions of these training rows, each without the rows of its own cell."""
        return averaged(*self._left_out(x))

    def _left_out(self, x: Floats) -> tuple[Floats, Floats]:
        def block(rows: slice) -> tuple[Floats, Floats]:
            cells = (x[rows] * self.sides).astype(np.int64).clip(0, self.sides - 1)
            near = self._nearest(
                (cells // self.tile + 0.5) * self.tile / self.sides, NEIGHBOURS + 1
            )[1]
            own = (
                (self.x[near, : x.shape[1]] * self.sides).astype(np.int64).clip(0, self.sides - 1)
                == cells[:, None]
            ).all(axis=2)
            others = np.take_along_axis(near, own.argsort(axis=1, kind="stable")[:, :-1], axis=1)
            found = krige(
                self.x,
                self.y,
                self.w,
                others,
                _padded(x[rows]),
                np.zeros((3, 1)),
                self.kernels,
                False,
            )
            return found[0][:, :, 0], found[1]

        predictions, scores = zip(*in_blocks(block, len(x), 250), strict=True)
        return np.vstack(predictions), np.vstack(scores)

    def _nearest(self, x: Floats, count: int) -> Any:
        return self.tree.query(x @ self.metric, min(count, len(self.y)))

    def lattice(self, fallback: Floats, share: float, run: Run) -> Floats:
        """The spline weights of `fallback`, moved by this share towards kriging near the rows."""
        d, counts = len(self.sides), self.sides // self.tile
        origins = (np.indices(tuple(counts)).reshape(d, -1).T + 0.5) / counts
        offsets = (np.indices(tuple(self.tile)).reshape(d, -1).T + 0.5 - self.tile / 2) / self.sides
        width, change = (
            np.linalg.norm(self.metric / counts[:, None], axis=1).max() * self.crowding ** (1 / d),
            np.zeros((len(origins), len(offsets))),
        )

        def block(tiles: slice) -> None:
            run.progress(tiles.start / len(origins))
            distances, near = self._nearest(origins[tiles], NEIGHBOURS)
            shares = np.interp(distances[:, 0] / width, FADE, [share, 0])
            if run.expired or not len(used := np.flatnonzero(shares)):
                return
            at = origins[tiles][used]
            kriged = krige(
                self.x,
                self.y,
                self.w,
                near[used],
                _padded(at),
                _padded(offsets).T.copy(),
                self.kernels,
                True,
            )[0][:, 0]
            before = lattice_values((at[:, None] + offsets).reshape(-1, d), fallback)
            change[tiles][used] = shares[used, None] * (kriged - before.reshape(kriged.shape))

        in_blocks(block, len(origins), 500)
        by_axis = np.arange(2 * d).reshape(2, d).T.ravel()  # each input's tile, then its cell
        values = change.reshape(*counts, *self.tile).transpose(by_axis).reshape(self.sides)
        return add_lattices(fallback, np.pad(spline_filter(values, 2, mode="reflect"), 1, "edge"))


def crowding(x: Floats) -> float:
    """How many times as dense as an even spread the rows lie, as they do along survey lines.

    It is judged by the other rows that share a row's cell, on a grid of about one row to a cell.
    Their number is squared, as suits rows along lines.
    """
    side = round(len(x) ** (1 / x.shape[1]))
    cells = (x * side).astype(np.int64).clip(0, side - 1) @ side ** np.arange(x.shape[1])
    counts = np.bincount(cells)
    return float(np.clip(((counts @ counts) / len(x) - 1) ** 2, 1, MAX_CROWDING))


def _padded(x: Floats) -> Floats:
    return np.pad(x, ((0, 0), (0, 3 - x.shape[1])))


def _variants(best: Kernels, d: int, rng: np.random.Generator) -> Kernels:
    """The kernel itself; a noisier, a rougher and a smoother one; and stretched ones."""
    (metric,), (smoothness,), (noise,) = best
    found = [
        (metric, smoothness, noise),
        (metric, smoothness, noise + 0.05),
        (metric, 0, noise),
        (metric, 1, 1e-5),
    ]
    angles = np.pi * np.arange(DIRECTIONS) / DIRECTIONS
    across = np.c_[np.cos(angles), np.sin(angles), (d > 2) * rng.normal(size=DIRECTIONS)]
    for stretch, direction in product(STRETCHES, across):
        along = np.outer(direction, direction) / (direction @ direction)
        found.append(
            (metric @ (np.eye(3) + (stretch - 1) * along) / stretch ** (1 / d), smoothness, noise)
        )
    return Kernels(*(np.array(each, float) for each in zip(*found, strict=True)))
