"""Grow one tree leaf-wise: always split the leaf that gains most.

Splits are sought between coarse bins of each input's ranks. The bins are shifted at random for each
tree, so that many trees add up to a smooth function. A split moves off the bins' borders only for a
clear gain. A *slot* is an input's position among those chosen for the tree.
"""

from typing import Any, NamedTuple

import numpy as np

from wmelm_core.learners.trees.histograms import (
    Derivatives,
    RowNumbers,
    best_split,
    fill_histograms,
    refined_cut,
)
from wmelm_core.learners.trees.layer import UNUSED
from wmelm_core.learners.trees.ranks import Bytes, Shorts
from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.stored import Ints

_FREE_SPLITS = 3  # made for any gain, since a pure interaction shows none at the first split


class SplitLimits(NamedTuple):
    """The ridge λ on leaf weights, a leaf's least sum of Hessians, and two thresholds.

    Past its first few, a split must gain `min_gain`. It leaves the bins' borders only if that gains
    `refine_gain` more. Both are multiples of the gain expected from noise.
    """

    ridge: float
    min_hessian: float
    min_gain: float
    refine_gain: float


@kernel
def _partition(ranks: Shorts, cut: int, rows: RowNumbers, spare: RowNumbers) -> np.int64:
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
def hashed(number: Any) -> Any:
    """A well-mixed 32-bit hash: a random number for each row, in a loop that vectorises."""
    number = np.uint32(number)
    number = np.uint32(np.uint32(number ^ (number >> 16)) * np.uint32(0x7FEB352D))
    number = np.uint32(np.uint32(number ^ (number >> 15)) * np.uint32(0x846CA68B))
    return np.uint32(number ^ (number >> 16))


@kernel
def _bin_rows(
    ranks: Shorts, n_ranks: Shorts, chosen: Shorts, n_bins: int, seed: int, binned: Bytes
) -> tuple[Ints, Ints]:
    """Fill in each row's bin, (rank·pitch + offset) >> 16, and return pitches and offsets."""
    pitches, offsets = np.empty(len(chosen), np.int64), np.empty(len(chosen), np.int64)
    for slot in range(len(chosen)):
        column, bins = ranks[chosen[slot]], binned[slot]
        pitches[slot] = min((n_bins - 1) * 65_536 // n_ranks[chosen[slot]], 65_536)
        offsets[slot] = hashed(seed - slot - 1) >> 16
        pitch, offset = np.uint32(pitches[slot]), np.uint32(offsets[slot])
        for row in range(len(bins)):
            bins[row] = np.uint32(column[row] * pitch + offset) >> 16
    return pitches, offsets


@kernel
def grow_tree(
    ranks: Shorts, n_ranks: Shorts, chosen: Shorts, n_bins: int, rows: RowNumbers,
    derivatives: Derivatives, limits: SplitLimits, noise: float, seed: int,
    binned: Bytes, splits: Shorts,
) -> None:  # fmt: skip
    """Fill `splits`, (3, leaves), with the parents, inputs and cuts of a tree on `chosen` inputs.

    `n_bins` is at most 256, and `noise` is the gain expected from noise. `binned`, (chosen, n),
    is scratch space.
    """
    n_leaves, slots, margin = splits.shape[1], len(chosen), limits.refine_gain * noise
    ridge, min_hessian = np.float32(limits.ridge), np.float32(limits.min_hessian)
    pitches, offsets = _bin_rows(ranks, n_ranks, chosen, n_bins, seed, binned)
    histograms = np.empty((n_leaves + 1, n_bins, slots), np.complex64)
    scratch, fine = np.empty(n_bins * slots, np.float32), np.empty(512, np.complex64)
    spare, gains = np.empty(len(rows), np.uint32), np.empty(n_leaves)
    # Each leaf's first row, end, histogram, best slot and best bin.
    state = np.empty((n_leaves, 5), np.int64)
    state[0, 0], state[0, 1], state[0, 2] = 0, len(rows), 0
    fill_histograms(binned, rows[0:], derivatives, histograms[0])
    parent = 0
    for split in range(n_leaves):
        splits[0, split], splits[1, split], splits[2, split] = UNUSED, 0, 0
    for split in range(1, n_leaves):
        for leaf in range(parent, split, max(split - 1 - parent, 1)):  # the two changed leaves
            own = histograms[state[leaf, 2]]
            best = best_split(own, ridge, min_hessian, scratch, histograms[n_leaves])
            gains[leaf], state[leaf, 3], state[leaf, 4] = best
        for leaf in range(split):
            parent = leaf if gains[leaf] > gains[parent] else parent
        if not gains[parent] > (limits.min_gain if split > _FREE_SPLITS else 1e-3) * noise:
            return
        start, end, old, slot, bin_ = state[parent]
        column, pitch = ranks[chosen[slot]], pitches[slot]
        cut = ((bin_ + 1) * 65_536 - offsets[slot] - 1) // pitch
        if pitch < 65_536 and gains[parent] > margin:
            reach = 65_536 // pitch
            cut = refined_cut(
                column, rows[start:end], derivatives, cut, reach, ridge, min_hessian, margin, fine
            )
        cut = min(cut, n_ranks[chosen[slot]] - 2)
        middle = start + _partition(column, cut, rows[start:end], spare)
        splits[0, split], splits[1, split], splits[2, split] = parent, chosen[slot], cut
        state[parent, 1], state[split, 0], state[split, 1] = middle, middle, end
        small, large = (parent, split) if middle - start < end - middle else (split, parent)
        state[small, 2], state[large, 2] = split, old
        fill_histograms(
            binned, rows[state[small, 0] : state[small, 1]], derivatives, histograms[split]
        )
        # The larger leaf's histograms are its parent's less the smaller leaf's.
        whole, part = histograms[old].reshape(-1), histograms[split].reshape(-1)
        for i in range(len(whole)):
            whole[i] -= part[i]
