"""Weigh the parts of a table's network by what they predicted for rows that they had not seen."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize, nnls

from wmelm_core.layers.base import Layer
from wmelm_core.layers.linear import Linear
from wmelm_core.layers.warp import Warped
from wmelm_core.machines.base import Fit
from wmelm_core.machines.table.task import Part, Task
from wmelm_core.stored import Floats

# A part that adds less than this share to the held-out loss when left out is not worth running.
NEEDLESS = 0.002
SHRINK = 2.0  # pulls the weights towards each other, as this many rows' worth of evidence would


def weigh(task: Task, parts: list[Part]) -> tuple[Floats, Floats]:
    """The parts' weights, and held-out values under weights that the other groups chose."""
    level = task.constant(task.w)
    values = np.stack([part.held - level for part in parts], axis=2)
    every = np.ones(len(values), bool)
    weights = _solve(task, values, level, every)
    least = task.losses(level + values @ weights).sum()
    kept = np.arange(len(parts))
    for index in np.argsort(weights)[:-1]:
        others = kept[kept != index]
        fewer = _solve(task, values[:, :, others], level, every)
        if task.losses(level + values[:, :, others] @ fewer).sum() <= (1 + NEEDLESS) * least:
            kept, weights = others, np.bincount(others, fewer, len(parts))
    honest = np.empty(values.shape[:2])
    for group in task.groups:
        rows = every.copy()
        rows[group] = False
        honest[group] = level + values[group] @ _solve(task, values, level, rows)
    return weights, honest


def _solve(task: Task, values: Floats, level: Floats, rows: np.ndarray) -> Floats:
    targets, w, values = task.targets[task.held[rows]], task.w[task.held[rows]], values[rows]
    if not task.classes:
        root = np.sqrt(w)
        return nnls(values[:, 0] * root[:, None], (targets - level)[:, 0] * root, maxiter=200)[0]
    by_part = np.ascontiguousarray(values.transpose(2, 1, 0))
    flat, wanted = by_part.reshape(len(by_part), -1), targets.T

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = (weights @ flat).reshape(wanted.shape) + level[:, None]
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        total = odds.sum(axis=0)
        value = w @ (np.log(total) - (logits * wanted).sum(axis=0)) + weights @ weights / 8
        return value, flat @ (w * (odds / total - wanted)).ravel() + weights / 4

    start = np.full(len(flat), 1 / len(flat))
    return minimize(loss, start, jac=True, bounds=[(0, None)] * len(flat), tol=1e-6).x


def _scaled(layer: Layer, factor: float) -> Layer:
    if isinstance(layer, Warped):
        return replace(layer, layers=tuple(_scaled(inner, factor) for inner in layer.layers))
    return replace(layer, weights=layer.weights * factor)  # type: ignore[type-var, attr-defined]


def stack(task: Task, parts: list[Part]) -> Fit:
    """The weighted sum of the parts as one network, with its report."""
    weights, held = weigh(task, parts)
    line = np.zeros((1 + task.x.shape[1], task.targets.shape[1]))
    line[0] = (1 - weights.sum()) * task.constant(task.w)
    layers, history, nodes = [], [], 0
    for part, weight in zip(parts, weights, strict=True):
        for layer in part.layers if weight else ():
            if isinstance(layer, Linear):
                line += weight * layer.weights
            else:
                layers.append(_scaled(layer, weight))
        if weight:
            history += [step | {"nodes": nodes + step["nodes"]} for step in part.history]
            nodes += part.n_nodes
    history.append({"nodes": nodes} | task.score(task.losses(held).mean()))
    listed = [
        {"name": part.name, "weight": float(weight), "nodes": part.n_nodes}
        | task.score(task.losses(part.held).mean())
        for part, weight in zip(parts, weights, strict=True)
    ]
    values = held if task.classes else held[:, 0]
    return Fit((Linear(line), *layers), task.held, values, {"history": history, "parts": listed})
