"""Delete the ridgelets that the others make redundant, by an L½ penalty.

With H the standardised nodes less their linear part, and β₀ the trained weights, β minimises

    mean |H·(β − β₀)|² + λ·Σ|βⱼ|^½

by iteratively reweighted least squares. That sends most small weights to 0. The remaining weights
are then solved again without the penalty, so that the network's values barely change.
"""

import numpy as np

from wmelm_core.learners.ridgelets.fold_model import RidgeletNetwork
from wmelm_core.learners.ridgelets.inputs import ScaledInputs
from wmelm_core.learners.ridgelets.layer import Ridgelets
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats

NEGLIGIBLE = 0.03  # λ = (NEGLIGIBLE·RMSE)^(3/2), which is too small to cost accuracy
ROWS, PASSES = 2000, 15
RIDGE = 1e-9  # keeps the solve regular when two nodes are nearly equal


def survivors(gram: Floats, weights: Floats, penalty: float) -> np.ndarray:
    """Whether each node keeps a weight. At least one does."""
    moment, sizes = gram @ weights, np.linalg.norm(weights, axis=1)
    for _ in range(PASSES):
        ridge = penalty / 4 / (sizes**1.5 + 1e-30) + RIDGE
        sizes = np.linalg.norm(np.linalg.solve(gram + np.diag(ridge), moment), axis=1)
    return sizes >= min(0.01 * penalty ** (2 / 3), sizes.max())


def pruned(net: RidgeletNetwork, inputs: ScaledInputs, error: float) -> RidgeletNetwork:
    """A network of one stage, with fewer nodes. `error` is its RMSE."""
    rows, nodes = subsample(np.arange(len(inputs.u)), ROWS), net.nodes
    line = np.column_stack([inputs.standard[rows], np.ones(len(rows))])
    if len(rows) < 2 * (line.shape[1] + nodes.n_nodes):
        return net  # too few rows to tell what a node does between them
    values = nodes.nodes(inputs.u[rows])
    spread = values.std(axis=0) + 1e-6
    linear_part = np.linalg.solve(
        line.T @ line + RIDGE * len(rows) * np.eye(line.shape[1]), line.T @ values
    )
    nonlinear = (values - line @ linear_part) / spread
    gram, before = nonlinear.T @ nonlinear / len(rows), nodes.weights[0] * spread[:, None]
    kept = survivors(gram, before, (NEGLIGIBLE * error) ** 1.5)

    after, among = before * kept[:, None], gram[np.ix_(kept, kept)] + RIDGE * np.eye(kept.sum())
    after[kept] += np.linalg.solve(among, gram[kept] @ (before - after))
    lost = linear_part @ ((before - after) / spread[:, None])
    weights = (after / spread[:, None])[kept]
    fewer = Ridgelets.one_stage(nodes.first[0, kept], weights, nodes.ridge)
    return RidgeletNetwork(fewer, net.line + inputs.unstandardised(lost.T).T)
