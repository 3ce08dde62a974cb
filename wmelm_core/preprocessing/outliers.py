"""Outliers: rows far from their neighbours' values, with no neighbour that stands out too.

A jump is kept because the neighbours then differ among themselves, and a narrow peak because the
rows beside it rise too. A rare event is kept because it belongs to the tail of the others: an
outlier must also lie beyond a break in that tail.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from wmelm_core.numerics.skewness import l_skewness
from wmelm_core.rows import MAX_SET_POINTS, SUBSAMPLE_ROWS, Rows, subsample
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
# What loggers and surveys write for a missing reading: nines, and the ends of integer types.
NINES = [nines + part for nines in 10.0 ** np.arange(2, 10) - 1 for part in (0, 0.9, 0.99)]
CODES = np.array([*NINES, 999.25, 2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1])
# A tail breaks at a step this many times its index, which is estimated from the next few steps.
TAIL_BREAK, TAIL_STEPS = 6.0, 20
SURE_BREAK = 20.0  # a ratio that breaks any tail
MIN_TAIL_STEPS = 5  # among rare events, a step that is lacking counts as one of a heavy tail
LONE_SETTING = 0.5  # the gap, over its neighbours' radius, past which they cannot speak for a row


def fill_values(x: Floats) -> Ints:
    """The few rows with an input so far out that no box can hold it and the rest together."""
    low, high = np.quantile(subsample(x, 2000), [0.05, 0.95], axis=0)
    reach = FILL_VALUE * np.where(high > low, high - low, np.inf)
    if max(x.max() - high.min(), low.max() - x.min()) <= reach.min():
        return np.empty(0, np.int64)
    return np.flatnonzero(((x < low - reach) | (x > high + reach)).any(axis=1))


def missing_codes(y: Floats) -> Ints:
    """The rows whose target is a code such as −9999, however many and wherever they are.

    It must lie far beyond all the real readings, or be negative where none of them is.
    """
    if not _is_code(np.array([y.min(), y.max()])).any():
        return np.empty(0, np.int64)
    coded = _is_code(y)
    if len(real := y[~coded]) < 3:
        return np.empty(0, np.int64)
    least, most = real.min(), real.max()
    reach = BREAK * (most - least) or (abs(most) * BREAK or np.inf)
    floor = max(least - reach, 0) if least >= 0 else least - reach
    return np.flatnonzero(coded & (((y < floor) & (y < 0)) | (y > max(most + reach, BREAK * most))))


def _is_code(y: Floats) -> NDArray[np.bool_]:
    """To the precision of a 32-bit float. The largest of those are fill values too.

    Long runs of nines round to a power of ten, which is a real value, as in a dilution series.
    """
    size = abs(y).clip(max=1e38)
    coded = np.isin(size.astype(np.float32), CODES.astype(np.float32))
    return (coded & (size % 10 != 0)) | (size > 9e36)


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
    if n_inputs == 1:
        remoteness[abs(offsets).min(axis=(1, 2)) > LONE_SETTING * radius] = np.inf
    replicate, most = ~offsets.any(axis=2), max(int(MAX_SHARE * n_rows), 1)

    def judged(excess: Floats, around: Floats) -> NDArray[np.bool_]:
        scatter = np.sort(abs(around), axis=1)[:, int(SCATTER_QUANTILE * (around.shape[1] - 1))]
        scatter = np.maximum(scatter, np.median(scatter))
        excess = excess * ~_is_backed(excess, around, scatter, replicate, n_inputs)
        alone = abs(excess) / remoteness > np.maximum(THRESHOLD * scatter, harmless)
        if not alone.any():
            return alone
        if by_value:
            return alone & beyond_tail(y - np.median(subsample(y)), most)[suspects]
        # Only where a jump or a peak widens the scatter does it rescale a row's excess.
        unit = np.maximum(scatter, max(np.quantile(scatter, 0.9), harmless / THRESHOLD)) / 2.5
        return alone & _past_break(excess / (unit + 1e-300), most, 0)

    level = np.median(y[near], axis=1)
    around = y[near] - level[:, None]
    # Where most readings are equal, as with rare events, the scatter says nothing of their size.
    by_value = not judge_all or np.mean(y == np.median(y)) >= 0.5
    outlying = judged(y[suspects] - level, around)
    if not by_value and n_rows >= 4 * MIN_ROWS:
        # On a slope, a smaller spike shows only against a plane through the sound neighbours.
        sound = ~outlying[near]
        design = np.dstack([sound, sound[..., None] * offsets / (radius + 1e-12)[:, None, None]])
        gram = design.mT @ design + 1e-9 * np.eye(1 + n_inputs)
        plane = np.linalg.solve(gram, design.mT @ around[..., None])
        around = (around - (design @ plane)[..., 0]) * sound
        # Neighbours along a line leave the plane free to tilt, so it may only lessen an excess.
        excess = np.clip(y - level - plane[:, 0, 0], -abs(y - level), abs(y - level))
        outlying |= judged(excess, around)
    if not outlying.any() or outlying.sum() > most:
        return np.empty(0, np.int64)
    # A target that was set to a few values is no misreading, even among rows set to another.
    found = suspects[outlying]
    set_points = np.unique(subsample(np.delete(y, found)))
    return found if len(set_points) > MAX_SET_POINTS else found[~np.isin(y[found], set_points)]


def _is_backed(
    excess: Floats, around: Floats, scatter: Floats, replicate: NDArray[np.bool_], n_inputs: int
) -> NDArray[np.bool_]:
    """Whether a row's closest neighbours, or a replicate of it, stand out the same way."""
    closest, needed = (2, 1) if n_inputs == 1 else (8, 2)
    along = around * np.sign(excess)[:, None]
    bar = np.maximum(BACKING * scatter, BACKING_SHARE * abs(excess))
    twins = replicate & (along > abs(excess)[:, None] / 2)
    alike = 2 * twins.sum(axis=1) >= np.maximum(replicate.sum(axis=1), 1)
    return alike | ((along[:, :closest] > bar[:, None]).sum(axis=1) >= needed)


def beyond_tail(excess: Floats, most: int) -> NDArray[np.bool_]:
    """Which of these deviations, up to `most` of each sign, lie past a break in their tail."""
    if not excess.any():
        return excess != 0
    return _past_break(excess / np.median(abs(excess[excess != 0])), most, MIN_TAIL_STEPS)


def _past_break(excess: Floats, most: int, min_steps: int) -> NDArray[np.bool_]:
    """`beyond_tail` for deviations in units of a usual one.

    Down a tail, the i-th step between the sorted logs is about γ/i, where the index γ is small for
    normal noise and near 1 for a very long tail. Hill's estimator takes γ from the next steps.
    They are few, so γ is taken to be at least the other deviations' L-skewness.
    """
    beyond = np.zeros(len(excess), bool)
    for sizes in (excess, -excess):
        logs = -np.sort(-np.log1p(sizes[sizes > 0]))
        steps = -np.diff(logs, append=0.0)
        for last in np.flatnonzero(steps[:most] > np.log(BREAK) / 2)[::-1]:
            below = steps[last + 1 :][:TAIL_STEPS]
            lacking = max(min_steps - len(below), 0)
            total = float(below @ np.arange(1, len(below) + 1)) + lacking
            index = total / max(len(below) + lacking, 1)
            past = np.log1p(sizes.clip(0)) >= logs[last]
            index = max(index, l_skewness(subsample(sizes[~past])))
            if steps[last] > min(TAIL_BREAK * index, np.log(SURE_BREAK)):
                beyond |= past
                break
    return beyond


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
