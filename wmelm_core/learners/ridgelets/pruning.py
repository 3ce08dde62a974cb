"""Delete the ridgelets whose work the others can do, by the L½ penalty.

With H the standardised nodes, less what the line can express, the weights minimise

    mean |H·(β − β₀)|² + λ·Σ|βⱼ|^½

by reweighted least squares. That sends most small weights to exactly 0. The nodes that are left are
then solved for again, without the penalty, so that the network stays nearly what it was.
"""

import numpy as np

from wmelm_core.learners.ridgelets.inputs import ScaledInputs
from wmelm_core.learners.ridgelets.layer import Ridgelets
from wmelm_core.learners.ridgelets.member import Net
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats

NEGLIGIBLE = 0.03  # λ is this share of the error to the power 3/2, which costs no accuracy
ROWS, PASSES = 2000, 15
RIDGE = 1e-9  # keeps near copies of a node apart


def survivors(gram: Floats, weights: Floats, penalty: float) -> np.ndarray:
    """Whether each node keeps a weight. At least one does."""
    moment, sizes = gram @ weights, np.linalg.norm(weights, axis=1)
    for _ in range(PASSES):
        pull = penalty / 4 / (sizes**1.5 + 1e-30) + RIDGE
        sizes = np.linalg.norm(np.linalg.solve(gram + np.diag(pull), moment), axis=1)
    return sizes >= min(0.01 * penalty ** (2 / 3), sizes.max())


def pruned(net: Net, inputs: ScaledInputs, error: float) -> Net:
    """A network of one stage, with fewer nodes. `error` is its RMSE."""
    rows, nodes = subsample(np.arange(len(inputs.u)), ROWS), net.nodes
    line = np.column_stack([inputs.standard[rows], np.ones(len(rows))])
    if len(rows) < 2 * (line.shape[1] + nodes.n_nodes):
        return net  # too few rows to tell what a node does between them
    values = nodes.nodes(inputs.u[rows])
    spread = values.std(axis=0) + 1e-6
    straight = np.linalg.solve(
        line.T @ line + RIDGE * len(rows) * np.eye(line.shape[1]), line.T @ values
    )
    curved = (values - line @ straight) / spread
    gram, before = curved.T @ curved / len(rows), nodes.weights[0] * spread[:, None]
    kept = survivors(gram, before, (NEGLIGIBLE * error) ** 1.5)

    after, among = before * kept[:, None], gram[np.ix_(kept, kept)] + RIDGE * np.eye(kept.sum())
    after[kept] += np.linalg.solve(among, gram[kept] @ (before - after))
    lost = straight @ ((before - after) / spread[:, None])
    weights, second = (after / spread[:, None])[None, kept], np.empty((1, 0, 1 + kept.sum()))
    fewer = Ridgelets(nodes.first[0, kept][None], second, weights, nodes.ridge)
    return Net(fewer, net.line + inputs.unstandardised(lost.T).T)
