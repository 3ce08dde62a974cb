"""The straight line, as a part of a table's network: ridge regression, scored leave-one-out."""

import numpy as np

from wmelm_core.layers.linear import Linear
from wmelm_core.machines.table.task import Part, Task
from wmelm_core.stored import Floats

RIDGES = np.r_[1e-13, 10.0 ** np.arange(-9, 3, 0.5)]  # over the largest eigenvalue


def ridge_fit(task: Task, columns: Floats) -> tuple[Floats, Floats, float]:
    """Weights (1 + m, k) with the constant first, leave-one-out values, and the penalty.

    With HᵀWH = V·diag(s)·Vᵀ, each penalty λ costs one product: the leverages are Σ (HV)²/(s + λ).
    """
    w, held = task.w, task.held
    centre, level = w @ columns / w.sum(), w @ task.targets / w.sum()
    scaled = columns - centre
    scaled *= np.sqrt(w)[:, None]
    if scaled.shape[1] > len(scaled):
        _, roots, axes = np.linalg.svd(scaled, full_matrices=False)
        spectrum, axes = roots**2, axes.T
    else:
        spectrum, axes = np.linalg.eigh(scaled.T @ scaled)
    ridges = RIDGES * (spectrum.max() + 1e-12)
    moment = axes.T @ (scaled.T @ ((task.targets - level) * np.sqrt(w)[:, None]))
    shrink = 1 / (spectrum.clip(0)[:, None] + ridges)
    turned, targets, w = (columns[held] - centre) @ axes, task.targets[held], w[held, None]
    free = np.maximum(1 - w * (turned**2 @ shrink + 1 / task.w.sum()), 1e-9)
    fitted = np.stack([turned @ (shrink * each[:, None]) for each in moment.T], axis=2)
    missed = ((targets - level)[:, None] - fitted) / free[:, :, None]
    losses = w * (missed**2).sum(axis=2)
    honest, total = np.empty(targets.shape), losses.sum(axis=0)
    for group in task.groups:
        honest[group] = missed[group, (total - losses[group].sum(axis=0)).argmin()]
    weights = axes @ (moment * shrink[:, total.argmin(), None])
    return np.vstack([level - centre @ weights, weights]), targets - honest, ridges[total.argmin()]


def fit(task: Task) -> Part:
    spread = task.x.std(axis=0) + 1e-12
    weights, held, _ = ridge_fit(task, task.x / spread)
    weights[1:] /= spread[:, None]
    return Part("line", (Linear(weights),), held)
