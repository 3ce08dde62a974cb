"""Grow one cluster of steps, always cutting the cell where a step gains most.

With G and H a cell's sums of the loss's slope and curvature, a step gains

    G₋²/(H₋ + λ) + G₊²/(H₊ + λ) − G²/(H + λ).

Steps are sought on a coarse grid over each input's ranks, shifted at random for every cluster, so
that the clusters add up to something smooth. A step moves off the grid only for a clear gain.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wmelm_core.compiled import inlined, kernel
from wmelm_core.layers.steps import UNUSED, Shorts

Singles = NDArray[np.float32]
Pairs = NDArray[np.complex64]  # slope + i·curvature, so that one addition sums both
Rows = NDArray[np.uint32]

LANES = 4  # inputs whose histograms are filled in one pass over the rows
_FREE_STEPS = 3  # made for any gain, since inputs that act only together show none at first


class Limits(NamedTuple):
    """λ; the least curvature H of a cell; and two gains, as multiples of a useless step's.

    Past its first few steps, a cluster grows only for `floor`. A step leaves the grid for `clear`.
    """

    ridge: float
    least: float
    floor: float
    clear: float


@inlined
def _gain(below: complex, total: complex, ridge: float, least: float) -> float:
    above = total - below
    gain = below.real**2 / (below.imag + ridge) + above.real**2 / (above.imag + ridge)
    return gain if min(below.imag, above.imag) >= least else np.float32(0)


@kernel
def _count(coarse: NDArray[np.uint8], rows: Rows, pairs: Pairs, out: Pairs) -> None:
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
def _best_step(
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
def _sharpened(
    ranks: Shorts, rows: Rows, pairs: Pairs, cut: int, reach: int, ridge: float, least: float,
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


@kernel
def _divide(ranks: Shorts, cut: int, rows: Rows, spare: Rows) -> int:
    """Put the rows that are not above the cut first, in order, and count them."""
    below, above = np.uint64(0), np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        rows[below], spare[above] = row, row
        moves = np.uint64(ranks[row] > cut)
        below += np.uint64(1) - moves
        above += moves
    for i in range(above):
        rows[below + np.uint64(i)] = spare[i]
    return np.int64(below)


@inlined
def scrambled(number: int) -> int:
    """A well-mixed 32-bit hash: a random number for each row, in a loop that vectorises."""
    number = np.uint32(number)
    number = np.uint32(np.uint32(number ^ (number >> 16)) * np.uint32(0x7FEB352D))
    number = np.uint32(np.uint32(number ^ (number >> 15)) * np.uint32(0x846CA68B))
    return np.uint32(number ^ (number >> 16))


@kernel
def grow(
    ranks: Shorts, n_ranks: Shorts, chosen: Shorts, grid: int, rows: Rows, pairs: Pairs,
    limits: Limits, noise: float, luck: Singles, seed: int, coarse: NDArray[np.uint8], steps: Shorts,
) -> None:  # fmt: skip
    """Fill `steps`, (3, cells), with the parents, inputs and cuts of a cluster on `chosen` inputs.

    The grid has at most 256 cells. `noise` is the gain expected of a useless step. Each cell's
    gains are multiplied by a row of `luck`. `coarse`, (chosen, n), is room to work in.
    """
    size, lanes, margin = steps.shape[1], len(chosen), limits.clear * noise
    ridge, least = np.float32(limits.ridge), np.float32(limits.least)
    pitches, offsets = np.empty(lanes, np.int64), np.empty(lanes, np.int64)
    for lane in range(lanes):
        column, mine = ranks[chosen[lane]], coarse[lane]
        pitches[lane] = min((grid - 1) * 65_536 // n_ranks[chosen[lane]], 65_536)
        offsets[lane] = scrambled(seed - lane - 1) >> 16
        pitch, offset = np.uint32(pitches[lane]), np.uint32(offsets[lane])
        for row in range(len(mine)):
            mine[row] = np.uint32(column[row] * pitch + offset) >> 16

    counts = np.empty((size + 1, grid, lanes), np.complex64)
    room, fine = np.empty(grid * lanes, np.float32), np.empty(512, np.complex64)
    spare, gains = np.empty(len(rows), np.uint32), np.empty(size)
    state = np.empty((size, 5), np.int64)  # start, end, histogram, best lane, best grid cell
    state[0, 0], state[0, 1], state[0, 2] = 0, len(rows), 0
    _count(coarse, rows[0:], pairs, counts[0])
    parent = 0
    for step in range(size):
        steps[0, step], steps[1, step], steps[2, step] = UNUSED, 0, 0
    for step in range(1, size):
        for cell in range(parent, step, max(step - 1 - parent, 1)):  # the two that changed
            gains[cell], state[cell, 3], state[cell, 4] = _best_step(
                counts[state[cell, 2]],
                luck[(seed + step + cell) % len(luck)],
                ridge,
                least,
                room,
                counts[size],
            )
        for cell in range(step):
            parent = cell if gains[cell] > gains[parent] else parent
        if not gains[parent] > (limits.floor if step > _FREE_STEPS else 1e-3) * noise:
            return
        start, end, old, lane = (
            state[parent, 0],
            state[parent, 1],
            state[parent, 2],
            state[parent, 3],
        )
        column, pitch = ranks[chosen[lane]], pitches[lane]
        cut = ((state[parent, 4] + 1) * 65_536 - offsets[lane] - 1) // pitch
        if pitch < 65_536 and gains[parent] > margin:
            reach = 65_536 // pitch
            cut = _sharpened(column, rows[start:end], pairs, cut, reach, ridge, least, margin, fine)
        cut = min(cut, n_ranks[chosen[lane]] - 2)
        middle = start + _divide(column, cut, rows[start:end], spare)
        steps[0, step], steps[1, step], steps[2, step] = parent, chosen[lane], cut
        state[parent, 1], state[step, 0], state[step, 1] = middle, middle, end
        small, large = (parent, step) if middle - start < end - middle else (step, parent)
        state[small, 2], state[large, 2] = step, old
        _count(coarse, rows[state[small, 0] : state[small, 1]], pairs, counts[step])
        whole, part = counts[old].reshape(-1), counts[step].reshape(-1)
        for i in range(len(whole)):
            whole[i] -= part[i]
