"""The boosting loop: each new tree takes a shrunken Newton step on the loss."""

import numpy as np

from wmelm_core.learners.trees.growing import SplitLimits, grow_tree, hashed
from wmelm_core.learners.trees.histograms import Derivatives, Singles
from wmelm_core.learners.trees.ranks import TILE, Bytes, Shorts
from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.numerics.elementary import exp
from wmelm_core.stored import Floats, Ints


@kernel
def _derivatives(
    outputs: Floats, targets: Singles, w: Singles, scratch: Floats, derivatives: Derivatives
) -> None:
    """Each row's negative gradient and Hessian of the loss, for each output; all are (k, n)."""
    k, n = outputs.shape
    if k == 1:
        for row in range(n):
            derivatives[0, row] = complex(w[row] * (targets[0, row] - outputs[0, row]), w[row])
        return
    total = scratch[k]
    for row in range(n):
        total[row] = 0
    for output in range(k):
        for row in range(n):
            scratch[output, row] = exp(outputs[output, row])
            total[row] += scratch[output, row]
    for output in range(k):
        for row in range(n):
            probability = scratch[output, row] / total[row]
            gradient = targets[output, row] - probability
            hessian = probability * (1 - probability) + 1e-9
            derivatives[output, row] = complex(w[row] * gradient, w[row] * hessian)


@inlined
def find_leaves(
    ranks: Shorts, start: int, parents: Shorts, inputs: Shorts, cuts: Shorts, leaves: Bytes
) -> None:
    """Fill `leaves` with those of one tree for the TILE rows from `start`, without branching."""
    for row in range(TILE):
        leaves[row] = 0
    for split in range(1, len(parents)):
        column, cut = ranks[inputs[split], start:], cuts[split]
        parent, new = np.uint8(parents[split]), np.uint8(split)
        for row in range(TILE):
            moves = (leaves[row] == parent) & (column[row] > cut)
            leaves[row] = max(leaves[row], np.uint8(new * moves))


@kernel
def add_trees(
    ranks: Shorts, n_ranks: Shorts, targets: Singles, w: Singles, outputs: Floats,
    chosen: Shorts, bin_counts: Ints, seeds: Ints, share: float, rate: float,
    limits: SplitLimits, splits: Shorts, weights: Floats,
) -> None:  # fmt: skip
    """Fill `splits`, (trees, 3, leaves), and `weights`, and add the trees to `outputs`, (k, n).

    A tree's splits are chosen on a random `share` of the rows and on one output. Its leaf weights
    come from all the rows, for every output. Rows of weight 0 are only predicted.
    """
    k, n = outputs.shape
    derivatives, scratch = np.empty((k, n), np.complex64), np.empty((k + 1, n if k > 1 else 0))
    rows, leaves = np.empty(n + 1, np.uint32), np.empty(ranks.shape[1], np.uint8)
    binned = np.empty((chosen.shape[1], n), np.uint8)
    sums = np.empty((4, splits.shape[2]), np.complex64)
    limit = np.uint32(share * (2**32 - 1))
    for tree in range(len(splits)):
        _derivatives(outputs, targets, w, scratch, derivatives)
        seed, count = seeds[tree], np.uint64(0)
        for row in range(n):  # until the tree is grown, `leaves` marks the sampled rows
            leaves[row] = (hashed(seed + row) <= limit) & (w[row] > 0)
        for row in range(n):
            rows[count] = row
            count += leaves[row]
        shaping, squares, hessian = derivatives[seed % k], np.float32(0), np.float32(0)
        for row in range(n):
            squares += shaping[row].real ** 2
            hessian += shaping[row].imag
        noise, tree_splits = squares / hessian, splits[tree]
        grow_tree(
            ranks, n_ranks, chosen[tree], bin_counts[tree], rows[:count], shaping, limits, noise,
            seed, binned, tree_splits,
        )  # fmt: skip
        for start in range(0, n, TILE):
            find_leaves(
                ranks, start, tree_splits[0], tree_splits[1], tree_splits[2], leaves[start:]
            )
        for output in range(k):
            for leaf in range(sums.shape[1]):
                sums[0, leaf] = sums[1, leaf] = sums[2, leaf] = sums[3, leaf] = 0
            for row in range(n):  # four running sums, so that no addition waits for the last
                sums[np.uint64(row & 3), leaves[row]] += derivatives[output, row]
            for leaf in range(sums.shape[1]):
                total = sums[0, leaf] + sums[1, leaf] + sums[2, leaf] + sums[3, leaf]
                weights[tree, leaf, output] = rate * total.real / (total.imag + limits.ridge)
            for row in range(n):
                outputs[output, row] += weights[tree, leaves[row], output]
