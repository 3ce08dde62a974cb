"""Boosted trees as ONNX operators."""

import numpy as np
from onnx.numpy_helper import from_array

from wmelm_core.layers.onnx_graph import ML, Value
from wmelm_core.learners.trees.layer import UNUSED, Trees


def trees(layer: Trees, x: Value) -> Value:
    """Each cluster is a decision tree for each output: steps are branches, and cells leaves."""
    n_clusters, n_cells, n_outputs = layer.weights.shape
    used = np.logical_and.accumulate(layer.parents[:, 1:] != UNUSED, axis=1)
    used = np.c_[np.zeros(n_clusters, bool), used & (layer.parents[:, 1:] < np.arange(1, n_cells))]
    numbers = np.cumsum(used).reshape(used.shape) - 1
    # Where a row in each cell goes next: to a branch by its number, or to leaf ℓ as −1 − ℓ.
    onward = -1 - np.arange(used.size).reshape(used.shape)
    stays, moves = np.zeros((2, *used.shape), np.int64)
    for step in range(n_cells - 1, 0, -1):
        clusters = np.flatnonzero(used[:, step])
        parents = layer.parents[clusters, step]
        stays[clusters, step], moves[:, step] = onward[clusters, parents], onward[:, step]
        onward[clusters, parents] = numbers[clusters, step]
    roots = onward[:, 0]
    uncut = layer.weights[roots < 0, 0].sum(axis=0)
    if not (n_branches := int(used.sum())):
        return x.columns([0]) * 0.0 + uncut

    def for_each_output(goals: np.ndarray) -> list[int]:
        strides = np.where(goals < 0, used.size, n_branches) * np.arange(n_outputs)[:, None]
        return (np.where(goals < 0, -1 - goals, goals) + strides).ravel().tolist()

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
        leaf_targetids=np.arange(n_outputs).repeat(used.size).tolist(),
        leaf_weights=from_array(np.moveaxis(layer.weights, 2, 0).ravel().astype(float)),
    )
    return summed + uncut
