"""Predict many rows at once, with a set of rows held as 512 bits.

Each threshold has the set of rows above it, and each leaf the set of rows in it, so a split takes
one "and" for all the rows. Row r is bit r // 64 of byte r % 64.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wmelm_core.learners.trees.ranks import TILE, Bytes, Shorts, rank
from wmelm_core.numerics.compiled import inlined, kernel, lean
from wmelm_core.numerics.vectors import load, repeated, store
from wmelm_core.stored import Floats, Ints

TREES = 8  # whose weights are added in one pass over the rows
_BYTES = TILE // 8


@kernel
def _sets(count: int) -> Bytes:
    """Empty sets, each in one cache line."""
    buffer = np.zeros((count + 1) * _BYTES, np.uint8)
    start = -np.int64(buffer.ctypes.data) % _BYTES
    return buffer[start : start + count * _BYTES]


@lean
def _fill_above(ranks: Shorts, starts: Ints, above: Bytes) -> None:
    """Set `starts[i] + r` gets the rows whose rank in input i is r or more. Set 0 is empty."""
    for index in range(starts[-1]):
        store(above, index, repeated(0))
    for axis in range(len(ranks)):
        first, last = starts[axis], starts[axis + 1] - 1
        for row in range(TILE if last > first else 0):
            index = min(first + ranks[axis, row], last)
            above[np.uint64(index * _BYTES + row % _BYTES)] |= 1 << row // _BYTES
        rows = repeated(0)
        for index in range(last, first, -1):
            rows = rows | load(above, index)
            store(above, index, rows)
    store(above, 0, repeated(0))


@inlined
def _exchanged(low: Any, high: Any, shift: int, mask: int) -> tuple[Any, Any]:
    """One step in transposing 8 x 8 bits: the masked bits of `high` swap with higher of `low`."""
    change = ((low >> shift) ^ high) & mask * 0x0101010101010101
    return low ^ (change << shift), high ^ change


@inlined
def _number_rows(members: Bytes, n_leaves: int, leaves: Bytes, at: int) -> None:
    """From each leaf's set, each row's leaf number, into the 8 vectors of `leaves` from `at`."""
    b0 = b1 = b2 = b3 = b4 = b5 = b6 = b7 = repeated(0)  # the rows whose number has each bit
    for leaf in range(0, n_leaves, 8):
        m1, m2, m3 = load(members, leaf + 1), load(members, leaf + 2), load(members, leaf + 3)
        m5, m6, m7 = load(members, leaf + 5), load(members, leaf + 6), load(members, leaf + 7)
        upper = load(members, leaf + 4) | m5 | m6 | m7
        b0, b1, b2 = b0 | m1 | m3 | m5 | m7, b1 | m2 | m3 | m6 | m7, b2 | upper
        rows = load(members, leaf) | m1 | m2 | m3 | upper
        b3 = b3 | rows & -(leaf >> 3 & 1)
        b4 = b4 | rows & -(leaf >> 4 & 1)
        b5 = b5 | rows & -(leaf >> 5 & 1)
        b6 = b6 | rows & -(leaf >> 6 & 1)
        b7 = b7 | rows & -(leaf >> 7 & 1)
    (b0, b1), (b2, b3) = _exchanged(b0, b1, 1, 0x55), _exchanged(b2, b3, 1, 0x55)
    (b4, b5), (b6, b7) = _exchanged(b4, b5, 1, 0x55), _exchanged(b6, b7, 1, 0x55)
    (b0, b2), (b1, b3) = _exchanged(b0, b2, 2, 0x33), _exchanged(b1, b3, 2, 0x33)
    (b4, b6), (b5, b7) = _exchanged(b4, b6, 2, 0x33), _exchanged(b5, b7, 2, 0x33)
    (b0, b4), (b1, b5) = _exchanged(b0, b4, 4, 0x0F), _exchanged(b1, b5, 4, 0x0F)
    (b2, b6), (b3, b7) = _exchanged(b2, b6, 4, 0x0F), _exchanged(b3, b7, 4, 0x0F)
    vectors = b0, b1, b2, b3, b4, b5, b6, b7
    for index in range(8):
        store(leaves, at + index, vectors[index])


@lean
def _add_tile(
    above: Bytes, parents: Shorts, tests: NDArray[np.uint32], weights: Floats, members: Bytes,
    leaves: Bytes, sums: Floats, n_rows: int,
) -> None:  # fmt: skip
    n_leaves = parents.shape[1]
    for first in range(0, len(parents), TREES):
        for tree in range(first, first + TREES):
            store(members, 0, repeated(-1))
            for split in range(1, n_leaves):
                parent = parents[tree, split]
                rows = load(members, parent)
                moved = rows & load(above, tests[tree, split])
                store(members, parent, rows ^ moved)
                store(members, split, moved)
            _number_rows(members, n_leaves, leaves, 8 * (tree - first))
        for output in range(len(sums)):
            own, total = weights[output, first:], sums[output]
            for row in range(n_rows):
                value = 0.0
                for tree in range(TREES):
                    value += own[tree, leaves[np.uint64(tree * TILE + row)]]
                total[row] += value


@kernel
def add_values(
    x: Floats, edges: Floats, starts: Ints, parents: Shorts, tests: NDArray[np.uint32],
    weights: Floats, out: Floats,
) -> None:  # fmt: skip
    """The arguments between `edges` and `out` come from `tables`."""
    above, members, leaves = _sets(starts[-1]), _sets(parents.shape[1] + 8), _sets(8 * TREES)
    ranks, sums = np.zeros((x.shape[1], TILE), np.uint16), np.empty((out.shape[1], TILE))
    for start in range(0, len(x), TILE):
        some = x[start : start + TILE]
        rank(some, edges, ranks, 0)
        _fill_above(ranks, starts, above)
        sums.fill(0)
        _add_tile(above, parents, tests, weights, members, leaves, sums, len(some))
        for row in range(len(some)):
            for output in range(len(sums)):
                out[start + row, output] += sums[output, row]


def tables(
    n_inputs: int, parents: Shorts, inputs: Shorts, cuts: Shorts, weights: Floats
) -> tuple[np.ndarray, ...]:
    """Where each input's sets start; each split's parent and set; the weights, (k, trees, leaves).

    A split that was never made takes the empty set. Trees of weight 0 fill the last pass.
    """
    made, counts = parents < np.arange(parents.shape[1]), np.zeros(n_inputs, np.int64)
    np.maximum.at(counts, inputs[made], cuts[made].astype(np.int64) + 1)
    starts, more = np.r_[0, np.cumsum(counts + 1)], ((0, -len(parents) % TREES), (0, 0))
    tests = (made * (starts[inputs] + cuts + 1)).astype(np.uint32)
    by_output = np.ascontiguousarray(np.pad(weights.transpose(2, 0, 1), ((0, 0), *more)))
    splits = (np.ascontiguousarray(np.pad(each, more)) for each in (made * parents, tests))
    return starts, *splits, by_output
