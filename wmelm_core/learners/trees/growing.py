"""Grow one cluster of steps, always cutting the cell where a step gains most.

Steps are sought on a coarse grid over each input's ranks, shifted at random for every cluster, so
that the clusters add up to something smooth. A step moves off the grid only for a clear gain.
"""

from typing import Any, NamedTuple

import numpy as np

from wmelm_core.learners.trees.histograms import (
    Bytes,
    Pairs,
    RowNumbers,
    Singles,
    best_step,
    count,
    sharpened,
)
from wmelm_core.learners.trees.layer import UNUSED, Shorts
from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.stored import Ints

_FREE_STEPS = 3  # made for any gain, since inputs that act only together show none at first


class Limits(NamedTuple):
    """λ; the least curvature H of a cell; and two gains, as multiples of a useless step's.

    Past its first few steps, a cluster grows only for `floor`. A step leaves the grid for `clear`.
    """

    ridge: float
    least: float
    floor: float
    clear: float


@kernel
def _divide(ranks: Shorts, cut: int, rows: RowNumbers, spare: RowNumbers) -> np.int64:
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
def scrambled(number: Any) -> Any:
    """A well-mixed 32-bit hash: a random number for each row, in a loop that vectorises."""
    number = np.uint32(number)
    number = np.uint32(np.uint32(number ^ (number >> 16)) * np.uint32(0x7FEB352D))
    number = np.uint32(np.uint32(number ^ (number >> 15)) * np.uint32(0x846CA68B))
    return np.uint32(number ^ (number >> 16))


@kernel
def _coarsen(
    ranks: Shorts, n_ranks: Shorts, chosen: Shorts, grid: int, seed: int, coarse: Bytes
) -> tuple[Ints, Ints]:
    """Fill in each row's grid cell, (rank·pitch + offset) >> 16, and return pitches and offsets."""
    pitches, offsets = np.empty(len(chosen), np.int64), np.empty(len(chosen), np.int64)
    for lane in range(len(chosen)):
        column, mine = ranks[chosen[lane]], coarse[lane]
        pitches[lane] = min((grid - 1) * 65_536 // n_ranks[chosen[lane]], 65_536)
        offsets[lane] = scrambled(seed - lane - 1) >> 16
        pitch, offset = np.uint32(pitches[lane]), np.uint32(offsets[lane])
        for row in range(len(mine)):
            mine[row] = np.uint32(column[row] * pitch + offset) >> 16
    return pitches, offsets


@kernel
def grow(
    ranks: Shorts, n_ranks: Shorts, chosen: Shorts, grid: int, rows: RowNumbers, pairs: Pairs,
    limits: Limits, noise: float, luck: Singles, seed: int, coarse: Bytes, steps: Shorts,
) -> None:  # fmt: skip
    """Fill `steps`, (3, cells), with the parents, inputs and cuts of a cluster on `chosen` inputs.

    The grid has at most 256 cells. `noise` is the gain expected of a useless step. Each cell's
    gains are multiplied by a row of `luck`. `coarse`, (chosen, n), is room to work in.
    """
    size, lanes, margin = steps.shape[1], len(chosen), limits.clear * noise
    ridge, least = np.float32(limits.ridge), np.float32(limits.least)
    pitches, offsets = _coarsen(ranks, n_ranks, chosen, grid, seed, coarse)
    counts = np.empty((size + 1, grid, lanes), np.complex64)
    room, fine = np.empty(grid * lanes, np.float32), np.empty(512, np.complex64)
    spare, gains = np.empty(len(rows), np.uint32), np.empty(size)
    state = np.empty((size, 5), np.int64)  # start, end, histogram, best lane, best grid cell
    state[0, 0], state[0, 1], state[0, 2] = 0, len(rows), 0
    count(coarse, rows[0:], pairs, counts[0])
    parent = 0
    for step in range(size):
        steps[0, step], steps[1, step], steps[2, step] = UNUSED, 0, 0
    for step in range(1, size):
        for cell in range(parent, step, max(step - 1 - parent, 1)):  # the two that changed
            mine, lucky = counts[state[cell, 2]], luck[(seed + step + cell) % len(luck)]
            best = best_step(mine, lucky, ridge, least, room, counts[size])
            gains[cell], state[cell, 3], state[cell, 4] = best
        for cell in range(step):
            parent = cell if gains[cell] > gains[parent] else parent
        if not gains[parent] > (limits.floor if step > _FREE_STEPS else 1e-3) * noise:
            return
        start, end, old, lane, place = state[parent]
        column, pitch = ranks[chosen[lane]], pitches[lane]
        cut = ((place + 1) * 65_536 - offsets[lane] - 1) // pitch
        if pitch < 65_536 and gains[parent] > margin:
            reach = 65_536 // pitch
            cut = sharpened(column, rows[start:end], pairs, cut, reach, ridge, least, margin, fine)
        cut = min(cut, n_ranks[chosen[lane]] - 2)
        middle = start + _divide(column, cut, rows[start:end], spare)
        steps[0, step], steps[1, step], steps[2, step] = parent, chosen[lane], cut
        state[parent, 1], state[step, 0], state[step, 1] = middle, middle, end
        small, large = (parent, step) if middle - start < end - middle else (step, parent)
        state[small, 2], state[large, 2] = step, old
        count(coarse, rows[state[small, 0] : state[small, 1]], pairs, counts[step])
        whole, part = counts[old].reshape(-1), counts[step].reshape(-1)
        for i in range(len(whole)):
            whole[i] -= part[i]
