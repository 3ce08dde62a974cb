"""Boosted trees as ONNX operators."""

import numpy as np
from onnx.numpy_helper import from_array

from wmelm_core.layers.onnx_graph import ML, Value
from wmelm_core.learners.trees.layer import UNUSED, Trees


def trees(layer: Trees, x: Value) -> Value:
    """One TreeEnsemble node, with a copy of each tree for each output."""
    n_trees, n_leaves, n_outputs = layer.weights.shape
    used = np.logical_and.accumulate(layer.parents[:, 1:] != UNUSED, axis=1)
    used = np.c_[np.zeros(n_trees, bool), used & (layer.parents[:, 1:] < np.arange(1, n_leaves))]
    numbers = np.cumsum(used).reshape(used.shape) - 1
    # Where a row in each leaf goes next: to a branch by its number, or to leaf ℓ as −1 − ℓ.
    onward = -1 - np.arange(used.size).reshape(used.shape)
    stays, moves = np.zeros((2, *used.shape), np.int64)
    for split in range(n_leaves - 1, 0, -1):
        split_trees = np.flatnonzero(used[:, split])
        parents = layer.parents[split_trees, split]
        stays[split_trees, split], moves[:, split] = onward[split_trees, parents], onward[:, split]
        onward[split_trees, parents] = numbers[split_trees, split]
    roots = onward[:, 0]
    uncut = layer.weights[roots < 0, 0].sum(axis=0)
    if not (n_branches := int(used.sum())):
        return x.columns([0]) * 0.0 + uncut

    # onnxruntime 1.21 and 1.22 take a root for a leaf if its children, a branch and a leaf, have
    # the same number. Unused leaves at the start keep each tree's leaves above its branches.
    unused = np.zeros(n_leaves, np.int64)

    def for_each_output(goals: np.ndarray) -> list[int]:
        strides = np.where(goals < 0, used.size, n_branches) * np.arange(n_outputs)[:, None]
        return (np.where(goals < 0, len(unused) - 1 - goals, goals) + strides).ravel().tolist()

    inputs = layer.inputs[used]
    summed = x.op(
        "TreeEnsemble",
        domain=ML,
        n_targets=n_outputs,
        tree_roots=for_each_output(roots[roots >= 0]),
        nodes_featureids=inputs.tolist() * n_outputs,
        nodes_splits=from_array(np.tile(layer.edges[inputs, layer.cuts[used]], n_outputs)),
        nodes_modes=from_array(np.zeros(n_branches * n_outputs, np.uint8)),  # x ≤ split is true
        nodes_truenodeids=for_each_output(stays[used]),
        nodes_trueleafs=(stays[used] < 0).astype(int).tolist() * n_outputs,
        nodes_falsenodeids=for_each_output(moves[used]),
        nodes_falseleafs=(moves[used] < 0).astype(int).tolist() * n_outputs,
        leaf_targetids=np.r_[unused, np.arange(n_outputs).repeat(used.size)].tolist(),
        leaf_weights=from_array(np.r_[unused, np.moveaxis(layer.weights, 2, 0).ravel()]),
    )
    return summed + uncut
