"""Find the best step in a cell from histograms of the loss's slope and curvature.

With G and H a cell's sums of those two, a step gains

    G₋²/(H₋ + λ) + G₊²/(H₊ + λ) − G²/(H + λ).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wmelm_core.learners.trees.layer import Shorts
from wmelm_core.numerics.compiled import inlined, kernel

Singles = NDArray[np.float32]
Pairs = NDArray[np.complex64]  # slope + i·curvature, so that one addition sums both
Bytes = NDArray[np.uint8]
RowNumbers = NDArray[np.uint32]

LANES = 4  # inputs whose histograms are filled in one pass over the rows


@inlined
def _gain(below: complex, total: complex, ridge: float, least: float) -> Any:
    above = total - below
    gain = below.real**2 / (below.imag + ridge) + above.real**2 / (above.imag + ridge)
    return gain if min(below.imag, above.imag) >= least else np.float32(0)


@kernel
def count(coarse: Bytes, rows: RowNumbers, pairs: Pairs, out: Pairs) -> None:
    """The histograms of these rows, (grid, inputs)."""
    for cell in range(len(out)):
        for lane in range(out.shape[1]):
            out[cell, lane] = 0
    for lane in range(0, len(coarse), LANES):
        a, b, c, d = coarse[lane], coarse[lane + 1], coarse[lane + 2], coarse[lane + 3]
        first = np.uint64(lane)
        for i in range(len(rows)):
            row = rows[i]
            pair = pairs[row]
            out[a[row], first] += pair
            out[b[row], first + np.uint64(1)] += pair
            out[c[row], first + np.uint64(2)] += pair
            out[d[row], first + np.uint64(3)] += pair


@kernel
def best_step(
    counts: Pairs, luck: Singles, ridge: float, least: float, room: Singles, sums: Pairs
) -> tuple[float, int, int]:
    """The gain, lane and grid cell of the best step in one cell's histograms."""
    lanes = counts.shape[1]
    flat, below = counts.reshape(-1), sums.reshape(-1)
    for lane in range(lanes):
        below[lane] = flat[lane]
    for i in range(len(flat) - lanes):
        below[np.uint64(i + lanes)] = below[i] + flat[np.uint64(i + lanes)]
    total = below[len(flat) - 1]
    uncut = total.real**2 / (total.imag + ridge)
    for i in range(len(flat)):
        room[i] = max(_gain(below[i], total, ridge, least) - uncut, np.float32(0)) * luck[i]
    bits, best = room.view(np.int32), np.int64(0)  # positive floats sort as their bits do
    for i in range(len(flat)):
        best = max(best, (np.int64(bits[i]) << 32) - i)
    at = -best & 0xFFFFFFFF
    return room[at], at % lanes, at // lanes


@kernel
def sharpened(
    ranks: Shorts, rows: RowNumbers, pairs: Pairs, cut: int, reach: int, ridge: float, least: float,
    margin: float, fine: Pairs,
) -> int:  # fmt: skip
    """The best cut within `reach` of this one, if it gains `margin` more."""
    low, size = max(cut - reach, 0), 2 * reach + 2
    for i in range(size):
        fine[i] = 0
    for i in range(len(rows)):
        fine[np.uint64(min(max(ranks[rows[i]] - low, 0), size - 1))] += pairs[rows[i]]
    for i in range(1, size):
        fine[i] += fine[i - 1]
    first, last, most = cut, cut, _gain(fine[cut - low], fine[size - 1], ridge, least) + margin
    for i in range(size - 1):
        gain = _gain(fine[i], fine[size - 1], ridge, least)
        if gain > most:
            first, last, most = low + i, low + i, gain
        elif gain == most:
            last = low + i
    return (first + last) // 2  # the middle of a stretch with no rows
