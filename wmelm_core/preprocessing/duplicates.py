"""Duplicate rows, which would otherwise fall on both sides of a split and flatter the metrics."""

from dataclasses import replace

import numpy as np

from wmelm_core.numerics.compiled import kernel
from wmelm_core.rows import SUBSAMPLE_ROWS, Rows, subsample
from wmelm_core.stored import Floats, Ints

# With fewer distinct rows or values than this, equal rows arise by chance and are new evidence.
FEW = 20
# If inputs have few values and rows recur more often than this, they recur by chance.
MAX_COPIES = 5


def merge_duplicates(rows: Rows) -> tuple[Rows, Ints | None]:
    """One row for each set of duplicates, with their summed weight, and its row number.

    Equal rows of different groups are separate evidence, and stay apart.
    """
    keys = row_hashes(rows.x, rows.y.copy())
    if rows.groups is not None:
        keys += rows.groups.view(np.uint64)
    # Duplicates share a hash, so a slice of the hashes' range shows whether there are any.
    some = keys[keys < np.uint64(min(SUBSAMPLE_ROWS * 2**64 // len(rows), 2**64 - 1))]
    if np.diff(np.sort(some)).all():
        return rows, None
    distinct = 1 + np.count_nonzero(np.diff(np.sort(keys)))
    if distinct < FEW:
        return rows, None
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first)
    merged = rows.take(first[order])
    if _equal_by_chance(merged, len(rows) / distinct):
        return rows, None
    return replace(merged, w=np.bincount(copy_of, rows.w).astype(float)[order]), first[order]


def _equal_by_chance(distinct: Rows, recurrence: float) -> bool:
    fine_inputs = any(len(np.unique(column)) > FEW for column in subsample(distinct.x).T)
    if not fine_inputs and recurrence > MAX_COPIES:
        return True
    fine_target = len(np.unique(distinct.y)) > len(distinct) / 2
    places = len(np.unique(row_hashes(distinct.x, np.zeros(len(distinct)))))
    inputs_fix_target = places > 0.9 * len(distinct)
    return not (fine_target or inputs_fix_target)


@kernel
def row_hashes(x: Floats, y: Floats) -> np.ndarray:
    """A 64-bit hash of each row's bits, written over `y`."""
    cells, keys = x.view(np.uint64), y.view(np.uint64)
    for row in range(len(x)):
        key = _mixed(keys[row])
        for column in range(x.shape[1]):
            key = _mixed(key + cells[row, column])
        keys[row] = key
    return keys


@kernel
def _mixed(key: np.uint64) -> np.uint64:
    odd, half = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
    key = (key ^ (key >> half)) * odd
    return (key ^ (key >> half)) * odd + np.uint64(1)
