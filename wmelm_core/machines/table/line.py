"""The straight line as a part of a table's network, and the ridge regression behind it."""

import numpy as np

from wmelm_core.layers.linear import Linear
from wmelm_core.machines.table.rounds import Contest
from wmelm_core.machines.table.task import LOGIT_SLOPE, Part, Task
from wmelm_core.stored import Floats

RIDGES = np.r_[1e9, 10.0 ** np.arange(2, -5, -0.5), 1e-6, 1e-8, 1e-10, 1e-12]  # per row


def ridge_path(columns: Floats, y: Floats, w: Floats, ridges: Floats = RIDGES) -> Floats:
    """The weights for each penalty, (ridges, 1 + m, k), with the constant first and unpenalised.

    With HᵀWH = V·diag(s)·Vᵀ, each penalty λ costs one product: β = V·diag(1/(s + λ))·VᵀHᵀWy.
    """
    w = w / w.sum()
    centre, level, root = w @ columns, w @ y, np.sqrt(w)[:, None]
    scaled, y = columns - centre, (y - level) * root
    scaled *= root
    if scaled.shape[1] > len(scaled):  # the same in the dual, where the matrix is smaller
        spectrum, axes = np.linalg.eigh(scaled @ scaled.T)
        moment, axes = axes.T @ y, scaled.T @ axes
    else:
        spectrum, axes = np.linalg.eigh(scaled.T @ scaled)
        moment = axes.T @ (scaled.T @ y)
    weights = axes @ (moment / (abs(spectrum) + ridges[:, None])[:, :, None])
    return np.concatenate([(level - centre @ weights)[:, None], weights], axis=1)


def along(path: Floats, columns: Floats) -> Floats:
    """The outputs for each penalty of a path, (ridges, n, k)."""
    return path[:, :1] + columns @ path[:, 1:]


def is_exact(task: Task, part: Part) -> bool:
    """Whether the line leaves nothing but the rounding of the inputs."""
    return not task.classes and task.losses(part.held).mean() < 1e-13


def fit(task: Task) -> Part:
    spread = task.x.std(axis=0) + 1e-12
    columns, y = task.x / spread, task.centred
    paths = [ridge_path(columns, y, task.weights_without(fold)) for fold in task.left_out]
    contest = Contest(task)
    folds = zip(paths, task.folds, strict=False)
    for held in np.concatenate([along(path, columns[fold]) for path, fold in folds], axis=1):
        contest.enter(held * (LOGIT_SLOPE if task.classes else 1))
    chosen = [path[contest.choice_for(member)] for member, path in enumerate(paths)]
    outputs = [weights[0] + columns @ weights[1:] for weights in chosen]
    return task.regressed("line", [Linear(chosen[-1] / np.r_[1, spread][:, None])], outputs)
