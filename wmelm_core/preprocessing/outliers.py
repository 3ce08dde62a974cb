"""Outliers: rows far from their neighbours' values, with no neighbour that stands out too.

A jump is kept because the neighbours then differ among themselves, and a narrow peak because the
rows beside it rise too.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from wmelm_core.rows import SUBSAMPLE_ROWS, Rows, subsample
from wmelm_core.stored import Floats, Ints

MIN_ROWS = 8
THRESHOLD = (
    8.0  # times the neighbours' scatter, which is about ten standard deviations of the noise
)
SCATTER_QUANTILE = (
    0.8  # low enough to ignore a few outlying neighbours, high enough to see a corner
)
# A neighbour backs a reading by standing out the same way: above the scatter, and by this share.
BACKING, BACKING_SHARE = 2.5, 0.05
HARMLESS = 0.02  # of the target's spread
MAX_SHARE = 0.1  # more than this is a feature of the data
MAX_SUSPECTS = 2000  # among many inputs, where each needs a pass over the rows
BREAK = 3.0  # the ratio at which the largest readings are detached from the rest
# An input this many spreads from the rest is a fill value, and would use up float64's digits.
FILL_VALUE = 1e7


def fill_values(x: Floats) -> Ints:
    """The few rows with an input so far out that no box can hold it and the rest together."""
    low, high = np.quantile(subsample(x, 2000), [0.05, 0.95], axis=0)
    reach = FILL_VALUE * np.where(high > low, high - low, np.inf)
    if max(x.max() - high.min(), low.max() - x.min()) <= reach.min():
        return np.empty(0, np.int64)
    return np.flatnonzero(((x < low - reach) | (x > high + reach)).any(axis=1))


def outlying_targets(rows: Rows) -> Ints:
    """The rows to leave out.

    With few inputs and rows, every row is judged. Otherwise neighbours are dear or say little, and
    only readings that are detached from all the others are.
    """
    (n_rows, n_inputs), y = rows.x.shape, rows.y
    judge_all = n_inputs <= 3 and n_rows <= SUBSAMPLE_ROWS
    suspects = np.arange(n_rows) if judge_all else _detached(y)
    if n_rows < MIN_ROWS or not len(suspects) or (n_inputs > 3 and len(suspects) > MAX_SUSPECTS):
        return np.empty(0, np.int64)

    low, high = np.quantile(subsample(rows.x), [0.05, 0.95], axis=0)
    x = (rows.x - low) / np.where(high > low, high - low, np.ptp(rows.x, axis=0) + 1e-300)
    near = _neighbours(x, suspects, min(12 if n_inputs == 1 else 24, n_rows - 1))
    offsets = x[near] - x[suspects, None]
    # A row that lies far from its neighbours is allowed to differ from them by that much more.
    centre = offsets.mean(axis=1)
    radius = np.linalg.norm(offsets - centre[:, None], axis=2).max(axis=1)
    remoteness = np.maximum(1, np.linalg.norm(centre, axis=1) / (2 * radius + 1e-12))
    harmless = HARMLESS * np.ptp(np.quantile(subsample(y), [0.05, 0.95]))

    level = np.median(y[near], axis=1)
    around = y[near] - level[:, None]
    outlying = _stands_alone(y[suspects] - level, around, remoteness, harmless, n_inputs)
    if judge_all and n_rows >= 4 * MIN_ROWS:
        # On a slope, a smaller spike shows only against a plane through the sound neighbours.
        sound = ~outlying[near]
        design = np.dstack([sound, sound[..., None] * offsets / (radius + 1e-12)[:, None, None]])
        gram = design.mT @ design + 1e-9 * np.eye(1 + n_inputs)
        plane = np.linalg.solve(gram, design.mT @ around[..., None])
        around = (around - (design @ plane)[..., 0]) * sound
        # Neighbours along a line leave the plane free to tilt, so it may only lessen an excess.
        excess = np.clip(y - level - plane[:, 0, 0], -abs(y - level), abs(y - level))
        outlying |= _stands_alone(excess, around, remoteness, harmless, n_inputs)

    # Where most readings are equal, as with rare events or counts, the rest are the signal.
    most = MAX_SHARE * n_rows if harmless > 0 and len(np.unique(subsample(y))) > MIN_ROWS else 1
    return suspects[outlying] if outlying.sum() <= max(most, 1) else np.empty(0, np.int64)


def _stands_alone(
    excess: Floats, around: Floats, remoteness: Floats, harmless: float, n_inputs: int
) -> NDArray[np.bool_]:
    """Whether each row's `excess` is an outlier, given those of its neighbours in order."""
    scatter = np.sort(abs(around), axis=1)[:, int(SCATTER_QUANTILE * (around.shape[1] - 1))]
    scatter = np.maximum(scatter, np.median(scatter))
    closest, needed = (2, 1) if n_inputs == 1 else (8, 2)
    bar = np.maximum(BACKING * scatter, BACKING_SHARE * abs(excess))
    backed = (around[:, :closest] * np.sign(excess)[:, None] > bar[:, None]).sum(axis=1) >= needed
    size = ~backed * abs(excess) / (np.maximum(THRESHOLD * scatter, harmless) * remoteness + 1e-300)
    # Scattered points on rough ground stand out by every amount; outliers are apart from them.
    limit = 1.0
    while n_inputs > 1 and np.sum(size > limit / 2) > 2 * np.sum(size > limit) + 1:
        limit *= 2
    return size > limit


def _detached(y: Floats) -> Ints:
    """The readings beyond a break in the distances from the median."""
    middle, seen = np.median(subsample(y)), subsample(y)
    floor = np.quantile(abs(seen - middle), 1 - MAX_SHARE)
    if max(y.max() - middle, middle - y.min()) <= BREAK * floor:
        return np.empty(0, np.int64)
    distance = abs(y - middle)
    tail = np.sort(np.r_[floor, distance[distance > floor]])
    breaks = tail[1:][tail[1:] > BREAK * tail[:-1]]
    return np.flatnonzero(distance >= breaks.min(initial=np.inf))


def _neighbours(x: Floats, rows: Ints, count: int) -> Ints:
    """For each of `rows`, `count` others, the nearest first; along one input, from both sides."""
    if x.shape[1] == 1:
        order = np.argsort(x[:, 0], kind="stable")
        place = np.argsort(order)[rows, None]
        window = np.clip(place - count // 2, 0, len(x) - count - 1) + np.arange(count + 1)
        return order[np.take_along_axis(window, np.argsort(abs(window - place)), axis=1)[:, 1:]]
    found = KDTree(x.round(9), balanced_tree=False).query(x[rows].round(9), count + 1)[1]
    itself_last = np.argsort(found == rows[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, itself_last, axis=1)[:, :-1]
