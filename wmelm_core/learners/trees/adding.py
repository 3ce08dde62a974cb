"""Add clusters of steps one after another, each a damped Newton step on what is still missed."""

import numpy as np

from wmelm_core.learners.trees.growing import Limits, grow, scrambled
from wmelm_core.learners.trees.histograms import Pairs, Singles
from wmelm_core.learners.trees.layer import Shorts
from wmelm_core.numerics.compiled import exp, kernel
from wmelm_core.numerics.vectors import TILE, locate
from wmelm_core.stored import Floats, Ints


@kernel
def _slopes(outputs: Floats, targets: Singles, w: Singles, room: Floats, pairs: Pairs) -> None:
    """Each row's downhill slope and curvature of the loss, for each output; all are (k, n)."""
    k, n = outputs.shape
    if k == 1:
        for row in range(n):
            pairs[0, row] = complex(w[row] * (targets[0, row] - outputs[0, row]), w[row])
        return
    total = room[k]
    for row in range(n):
        total[row] = 0
    for output in range(k):
        for row in range(n):
            room[output, row] = exp(outputs[output, row])
            total[row] += room[output, row]
    for output in range(k):
        for row in range(n):
            chance = room[output, row] / total[row]
            slope, curvature = targets[output, row] - chance, chance * (1 - chance) + 1e-9
            pairs[output, row] = complex(w[row] * slope, w[row] * curvature)


@kernel
def add_clusters(
    ranks: Shorts, n_ranks: Shorts, targets: Singles, w: Singles, outputs: Floats,
    chosen: Shorts, grids: Ints, seeds: Ints, luck: Singles, share: float, rate: float,
    limits: Limits, steps: Shorts, weights: Floats,
) -> None:  # fmt: skip
    """Fill `steps`, (clusters, 3, cells), and `weights`, and bring `outputs`, (k, n), up to date.

    A cluster's shape comes from a random `share` of the rows and from one output; its weights
    come from all the rows, for every output. Rows of weight 0 are only predicted.
    """
    k, n = outputs.shape
    pairs, room = np.empty((k, n), np.complex64), np.empty((k + 1, n if k > 1 else 0))
    rows, tiles = np.empty(n + 1, np.uint32), np.empty((1, ranks.shape[1]), np.uint8)
    cells = tiles[0]
    coarse = np.empty((chosen.shape[1], n), np.uint8)
    sums = np.empty((4, steps.shape[2]), np.complex64)
    limit = np.uint32(share * (2**32 - 1))
    for cluster in range(len(steps)):
        _slopes(outputs, targets, w, room, pairs)
        seed, count = seeds[cluster], np.uint64(0)
        for row in range(n):
            cells[row] = (scrambled(seed + row) <= limit) & (w[row] > 0)
        for row in range(n):
            rows[count] = row
            count += cells[row]
        lead, squares, curvature = pairs[seed % k], np.float32(0), np.float32(0)
        for row in range(n):
            squares += lead[row].real ** 2
            curvature += lead[row].imag
        noise, mine = squares / curvature, steps[cluster]
        grow(
            ranks, n_ranks, chosen[cluster], grids[cluster], rows[:count], lead, limits, noise,
            luck, seed, coarse, mine,
        )  # fmt: skip
        for start in range(0, n, TILE):
            locate(ranks, start, mine[0], mine[1], mine[2], tiles, 0)
        for output in range(k):
            for cell in range(sums.shape[1]):
                sums[0, cell] = sums[1, cell] = sums[2, cell] = sums[3, cell] = 0
            for row in range(n):  # four running sums, so that no addition waits for the last
                sums[np.uint64(row & 3), cells[row]] += pairs[output, row]
            for cell in range(sums.shape[1]):
                total = sums[0, cell] + sums[1, cell] + sums[2, cell] + sums[3, cell]
                weights[cluster, cell, output] = rate * total.real / (total.imag + limits.ridge)
            for row in range(n):
                outputs[output, row] += weights[cluster, cells[row], output]
