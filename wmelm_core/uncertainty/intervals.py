"""How large the error is from place to place, learnt from held-out residuals.

The size σ(x) is the mean |residual| in x's cell, averaged over random partitions of the inputs and
the prediction. Each row is scored by the partitions that it had no part in, so the quantiles of
residual / σ calibrate an interval as in split conformal prediction.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wmelm_core.numerics.compiled import kernel
from wmelm_core.stored import Floats, Ints, Stored, expect
from wmelm_core.uncertainty.tails import CACHED_LEVELS, Tails, conformal_quantile
from wmelm_core.validation.groups import numbered

PARTITIONS = 24
MIN_CELL = 8  # rows
# A cut must raise the Laplace log-likelihood by this much; the best of a few chance cuts gets 1.5.
MIN_GAIN = 2.0
MAX_ROWS = 6000
SHRINKAGES = (0.0, 0.02, 0.1, 0.25, 0.5, 0.75, 1.0)  # towards one size for all rows
TINY = 1e-12
RARE_GAPS = 4 * MIN_CELL  # rows; each partition sees half, and needs a full cell of them
FAR_MORE = 3  # times the mean error, which normal noise passes in under 2% of rows


@dataclass(frozen=True, eq=False)
class ErrorScale(Stored, kind="noise"):
    """Partitions as binary trees, whose roots are the first `PARTITIONS` entries.

    Entry i leads to `links[i, 1]`, plus one if input `links[i, 0]` exceeds `numbers[i]`; input d is
    the prediction. Where the link is 0, `numbers[i]` is the cell's σ. `scores` holds the sorted
    |residual| / σ. Without `tails`, intervals are symmetric.
    """

    links: Ints
    numbers: Floats
    scores: Floats
    tails: Tails | None = None

    @classmethod
    def learn(
        cls,
        x: Floats,
        predicted: Floats,
        residuals: Floats,
        on_limits: NDArray[np.bool_],
        rng: np.random.Generator,
        groups: Ints | None = None,
    ) -> Self:
        """`on_limits` is as for `Tails`. No row is scored by a σ from any of its group."""
        rows = rng.permutation(len(x))[:MAX_ROWS]
        places, sizes = np.column_stack([x[rows], predicted[rows]]), abs(residuals[rows]) + TINY
        labels = (
            np.arange(0) if groups is None or not np.ptp(groups[rows]) else numbered(groups[rows])
        )
        links, numbers, local = _partition(places, sizes, labels, rng.integers(2**31))
        overall = sizes.mean()
        blends = [share * overall + (1 - share) * local for share in SHRINKAGES]
        best = np.argmin([np.mean(np.log(blend) + sizes / blend) for blend in blends])
        cells = links[:, 1] == 0
        numbers[cells] += SHRINKAGES[best] * (overall - numbers[cells])
        scores = sizes / blends[best]
        signed = np.copysign(scores, residuals[rows])
        tails = Tails.learn(signed, predicted[rows], on_limits[:, rows])
        return cls(links, numbers, np.sort(scores), tails)

    @classmethod
    def of_posterior(cls, freedom: float = 10) -> Self:
        """σ = 1 with the scores of Student's t, for errors over a posterior's deviation."""
        from scipy.special import stdtrit

        scores = stdtrit(freedom, np.linspace(0.5, 1, 1001)[1:-1])
        return cls(np.zeros((PARTITIONS, 2), np.int64), np.ones(PARTITIONS), scores)

    def with_cell(self, mark: int, size: float) -> Self:
        """Every partition first cuts off the rows where this 0/1 input is 1, which get σ = `size`.

        The new roots come first, then each old root beside its new cell, then the other entries.
        """
        n = PARTITIONS
        old = self.links + np.outer(self.links[:, 1] > 0, [0, 2 * n])
        roots = np.column_stack([np.full(n, mark), n + 2 * np.arange(n)])
        pairs = np.hstack([old[:n], np.zeros((n, 2), np.int64)]).reshape(-1, 2)
        beside = np.column_stack([self.numbers[:n], np.full(n, size)]).ravel()
        numbers = np.r_[np.full(n, 0.5), beside, self.numbers[n:]]
        return replace(self, links=np.vstack([roots, pairs, old[n:]]), numbers=numbers)

    def size(self, x: Floats, predicted: Floats) -> Floats:
        """σ at each row."""
        return _sizes(x, predicted, self.links, self.numbers)

    @cached_property
    def multiple(self) -> Callable[[float], float]:
        """How many σ hold a given share of new rows."""
        return lru_cache(CACHED_LEVELS)(partial(conformal_quantile, self.scores))

    def check(self, n_inputs: int) -> None:
        expect(self.numbers, (None,))
        expect(self.links, (len(self.numbers), 2), np.int64)
        expect(self.scores, (None,))
        if self.tails is not None:
            self.tails.check()
        axes, ahead = self.links.T
        onward = (ahead > np.arange(len(ahead))) & (ahead < len(ahead) - 1)
        sound = ((ahead == 0) | onward) & (axes >= 0) & (axes <= n_inputs)
        if len(ahead) < PARTITIONS or not len(self.scores) or not sound.all():
            raise ValueError("the noise model is inconsistent")


def rare_gaps(x: Floats, marks: NDArray[np.bool_], residuals: Floats) -> dict[int, float]:
    """The marks of missing inputs whose rows err far more than complete ones, with their σ.

    They have too few rows for a partition to find, and would widen every other row's interval.
    """
    missing, sizes = x[:, marks] > 0.5, abs(residuals)
    complete = sizes[~missing.any(axis=1)]
    if len(complete) < MIN_CELL:
        return {}
    found = {
        int(mark): float(sizes[rows].mean())
        for mark, rows in zip(np.flatnonzero(marks), missing.T, strict=True)
        if 0 < rows.sum() < RARE_GAPS
    }
    return {mark: size for mark, size in found.items() if size > FAR_MORE * complete.mean()}


def betrays_residuals(shifts: Floats, residuals: Floats) -> bool:
    """Whether held-out predictions differ from the model's own by just a sliver of each residual.

    Leaving out one row does that. Among rows with equal inputs, or in a flat model, cuts along
    such predictions would sort the rows by their residuals, which no new row reveals.
    """
    in_step = np.mean(shifts * residuals > 0) > 0.95
    return bool(in_step and abs(shifts).mean() < 0.05 * abs(residuals).mean())


@kernel
def _best_cut(places: Floats, sizes: Floats, rows: Ints) -> tuple[int, float]:
    """The best of a few random cuts of these rows, or input −1 if none is worth making."""
    total = 0.0
    for row in rows:
        total += sizes[row]
    best, best_axis, best_at = len(rows) * np.log(total / len(rows)) - MIN_GAIN, -1, 0.0
    last = places.shape[1] - 1
    for trial in range(min(4 + 2 * last, 16)):
        axis = last if trial < 2 else np.random.randint(last)  # noqa: NPY002
        one, other = np.random.randint(len(rows)), np.random.randint(len(rows))  # noqa: NPY002
        at = (places[rows[one], axis] + places[rows[other], axis]) / 2
        count, part = 0, 0.0
        for row in rows:
            above = places[row, axis] > at
            count += above
            part += above * sizes[row]
        rest = len(rows) - count
        if min(count, rest) >= MIN_CELL:
            cost = count * np.log(part / count) + rest * np.log(max(total - part, TINY) / rest)
            if cost < best:
                best, best_axis, best_at = cost, axis, at
    return best_axis, best_at


@kernel
def _partition(
    places: Floats, sizes: Floats, groups: Ints, seed: int
) -> tuple[Ints, Floats, Floats]:
    """Grow each partition on a random half of the rows, or of the `groups` if there are any.

    Also returns each row's σ by the partitions of the other half.
    """
    np.random.seed(seed)  # noqa: NPY002 (Numba's own generator, one per thread)
    n_rows = len(sizes)
    room = PARTITIONS * (2 + n_rows // MIN_CELL * 2)
    links, numbers, used = np.zeros((room, 2), np.int64), np.zeros(room), PARTITIONS
    rows, local = np.arange(n_rows), np.zeros(n_rows)
    half = (n_rows + 1) // 2
    for root in range(PARTITIONS):
        if root % 2 == 0 and len(groups):
            ranks = np.random.permutation(groups.max() + 1)[groups]  # noqa: NPY002
            rows, half = np.argsort(ranks), np.sum(2 * ranks <= groups.max())
        elif root % 2 == 0:
            for row in range(n_rows):
                other = np.random.randint(row + 1)  # noqa: NPY002
                rows[row], rows[other] = rows[other], rows[row]
        first, last = (0, half) if root % 2 == 0 or n_rows == 1 else (half, n_rows)
        pending = [(root, first, last)]
        while pending:
            entry, start, end = pending.pop()
            axis, at = _best_cut(places, sizes, rows[start:end])
            if axis < 0:
                for row in rows[start:end]:
                    numbers[entry] += sizes[row] / (end - start)
                continue
            middle = start
            for index in range(start, end):
                if places[rows[index], axis] <= at:
                    rows[index], rows[middle] = rows[middle], rows[index]
                    middle += 1
            links[entry, 0], links[entry, 1], numbers[entry] = axis, used, at
            pending.append((used, start, middle))
            pending.append((used + 1, middle, end))
            used += 2
        for index in range(n_rows):
            if not first <= index < last or n_rows == 1:
                size = _cell_size(places[rows[index]], root, links, numbers)
                local[rows[index]] += size / (PARTITIONS // 2)
    return links[:used].copy(), numbers[:used].copy(), local


@kernel
def _cell_size(place: Floats, entry: int, links: Ints, numbers: Floats) -> float:
    while links[entry, 1]:
        entry = links[entry, 1] + (place[links[entry, 0]] > numbers[entry])
    return numbers[entry]


@kernel
def _sizes(x: Floats, predicted: Floats, links: Ints, numbers: Floats) -> Floats:
    sizes, place = np.zeros(len(x)), np.empty(x.shape[1] + 1)
    for row in range(len(x)):
        for axis in range(x.shape[1]):
            place[axis] = x[row, axis]
        place[-1] = predicted[row]
        for root in range(PARTITIONS):
            sizes[row] += _cell_size(place, root, links, numbers) / PARTITIONS
    return sizes
