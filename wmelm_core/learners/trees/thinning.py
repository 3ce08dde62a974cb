"""Fewer trees that predict nearly the same. Trees of a small learning rate are much alike."""

from dataclasses import replace

import numpy as np

from wmelm_core.learners.trees.adding import find_leaves
from wmelm_core.learners.trees.layer import Trees
from wmelm_core.learners.trees.ranks import TILE, Bytes, Shorts, ranked
from wmelm_core.numerics.compiled import kernel
from wmelm_core.numerics.subsets import fewest
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats

MAX_CELLS = 4_000_000  # points times outputs times trees
PRIOR = 0.01  # holds each tree's factor near 1, for the leaves that few of the points reach


def thinned(layer: Trees, x: Floats, allowed: float) -> list[Trees]:
    """Each tree that is kept is multiplied by one factor."""
    count, _, k = layer.weights.shape
    x = subsample(x, MAX_CELLS // (count * k))
    leaves = _leaves(ranked(x, layer.edges), layer.parents, layer.inputs, layer.cuts)
    values = layer.weights[np.arange(count)[:, None], leaves[:, : len(x)]]
    kept, factors = fewest(values.reshape(count, -1).T, np.ones((count, 1)), PRIOR, allowed / k)
    factors, kept = factors[np.argsort(kept)], np.sort(kept)  # updates group trees by their age
    splits = {name: getattr(layer, name)[kept] for name in ("parents", "inputs", "cuts")}
    fewer = replace(layer, **splits, weights=layer.weights[kept] * factors[:, None])
    return [fewer.without_unused_edges()]


@kernel
def _leaves(ranks: Shorts, parents: Shorts, inputs: Shorts, cuts: Shorts) -> Bytes:
    """(trees, rows): the leaf that each row falls in."""
    leaves = np.empty((len(parents), ranks.shape[1]), np.uint8)
    for tree in range(len(parents)):
        for start in range(0, ranks.shape[1], TILE):
            find_leaves(ranks, start, parents[tree], inputs[tree], cuts[tree], leaves[tree, start:])
    return leaves
