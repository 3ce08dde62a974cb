"""Inputs as trees see them: each value's rank among its input's thresholds."""

import numpy as np
from numpy.typing import NDArray

from wmelm_core.numerics.compiled import kernel
from wmelm_core.stored import Floats

Shorts = NDArray[np.uint16]
Bytes = NDArray[np.uint8]

TILE = 512  # rows that pass through a tree together


def ranked(x: Floats, edges: Floats) -> Shorts:
    """(d, n rounded up to whole tiles): how many of its input's edges each value exceeds."""
    ranks = np.zeros((x.shape[1], -(-len(x) // TILE) * TILE), np.uint16)
    for start in range(0, len(x), TILE):
        rank(x[start : start + TILE], edges, ranks, start)
    return ranks


@kernel
def rank(x: Floats, edges: Floats, out: Shorts, start: int) -> None:
    """Bisection, into zeros at `out[:, start:]`, with the rows innermost so their loads overlap."""
    low, at = np.empty(len(x), np.uint64), np.empty(len(x))
    for axis in range(x.shape[1]):
        thresholds, size = edges[axis], edges.shape[1]
        if thresholds[0] > 1:  # padding lies beyond the box
            continue
        while size > 1 and thresholds[size // 2] > 1:
            size = (size + 1) // 2
        for row in range(len(x)):
            low[row], at[row] = 0, x[row, axis]
        while size > 1:
            half = np.uint64(size // 2)
            for row in range(len(x)):
                low[row] += half * np.uint64(at[row] > thresholds[low[row] + half])
            size -= size // 2
        for row in range(len(x)):
            out[axis, start + row] = low[row] + np.uint64(at[row] > thresholds[low[row]])
