"""Weigh the parts of a table's network by what they predicted for rows that they had not seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import nnls

from wmelm_core.layers.base import Layer, scaled
from wmelm_core.layers.linear import Linear
from wmelm_core.layers.warp import Warped
from wmelm_core.learners.fit import Fit
from wmelm_core.stored import Floats
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

# A part must save this share of the held-out loss, and as much again for each unit of its work.
NEEDLESS = 0.002
WORK = {"ridgelets": 1 / 600, "bells": 1 / 250, "steps": 1 / 25_000}  # per node, by time to predict
PRIOR, CLASS_PRIOR = 4.0, 1.0  # each weight's precision about 0, which keeps them alike and finite
SUM_PRIOR = 400.0  # and that of their sum about 1 in a regression, which few rows cannot settle
CHANCE = 3.0  # the χ² that the best of several useless parts often reaches
NEWTON_STEPS = 30

RowNumbers = slice | np.ndarray
EVERY = slice(None)


def weigh(cv: CrossValidation, parts: Sequence[Candidate], rows: RowNumbers = EVERY) -> Floats:
    """The weights, none negative, with the least penalised loss on these of the held rows."""
    targets, w = (each[..., rows] for each in cv.held_targets)
    values = np.array([part.out_of_fold[rows].T for part in parts])
    if cv.has_classes:
        return _logistic(values, targets, w, cv.intercept[:, None])
    root = np.sqrt(w)
    columns, y = (values[:, 0] * root).T, (targets[0] - cv.intercept) * root
    noise = nnls(columns, y, maxiter=200)[1] ** 2 / len(y)
    adding_up = np.sqrt(SUM_PRIOR) * np.array([not part.fits_residuals for part in parts])
    prior = np.sqrt(noise) * np.vstack([np.sqrt(PRIOR) * np.eye(len(parts)), adding_up])
    wanted = np.r_[y, np.zeros(len(parts)), np.sqrt(noise * SUM_PRIOR)]
    return nnls(np.vstack([columns, prior]), wanted, maxiter=200)[0]


def _logistic(values: Floats, targets: Floats, w: Floats, level: Floats) -> Floats:
    """Newton's method, each step a non-negative least-squares problem, halved while it loses."""
    size, flat = len(values), values.reshape(len(values), -1)
    weights, step, least = np.zeros(size), np.full(size, 1 / size), np.inf
    for _ in range(NEWTON_STEPS):
        trial = weights + step
        logits = (trial @ flat).reshape(targets.shape) + level
        logits -= logits.max(axis=0)
        logits -= np.log(np.exp(logits).sum(axis=0))
        loss = CLASS_PRIOR * trial @ trial / 2 - w @ (logits * targets).sum(axis=0)
        if loss > least:
            step = step / 2
            continue
        weights, least, chances = trial, loss, np.exp(logits)
        means = (values * chances).sum(axis=1)
        curvature = (flat * (w * chances).ravel()) @ flat.T - (means * w) @ means.T
        slope = flat @ (w * (chances - targets)).ravel() + CLASS_PRIOR * weights
        root = np.linalg.cholesky(curvature + CLASS_PRIOR * np.eye(size))
        step = nnls(root.T, root.T @ weights - np.linalg.solve(root, slope))[0] - weights
        if abs(step).max() < 1e-3:
            break
    return weights


def blended(parts: Sequence[Candidate], weights: Floats) -> Floats:
    """The weighted sum of the parts' held-out outputs."""
    return np.tensordot(weights, [part.out_of_fold for part in parts], 1)


def _work(layers: Sequence[Layer]) -> float:
    return sum(
        _work(layer.layers)
        if isinstance(layer, Warped)
        else layer.n_nodes * WORK.get(layer.kind, 0)
        for layer in layers
    )


def sparing(cv: CrossValidation, parts: Sequence[Candidate]) -> Floats:
    """The best weights, but with 0 for the parts that are needless, the lightest first."""
    weights, averaged = weigh(cv, parts), np.array([part.fold_variance for part in parts])

    def loss(weights: Floats) -> float:
        held = cv.losses(blended(parts, weights)).mean()
        return max(held - averaged @ weights**2, held / 2)

    for index in np.argsort(weights).tolist():
        kept = np.flatnonzero(weights * (np.arange(len(parts)) != index))
        if weights[index] and parts[index].n_nodes and len(kept):
            fewer = np.zeros(len(parts))
            fewer[kept] = weigh(cv, [parts[each] for each in kept.tolist()])
            if loss(fewer) <= (1 + NEEDLESS * (1 + _work(parts[index].layers))) * loss(weights):
                weights = fewer
    return weights


def _unless_chance(
    cv: CrossValidation, parts: Sequence[Candidate], weights: Floats, rows: RowNumbers
) -> Floats:
    """The weights; or zeros, if on these rows they beat a constant by no more than chance would."""
    held = blended(parts, weights)
    with_parts, without = cv.losses(held)[rows], cv.losses(0 * held)[rows]
    unit = 0.5 if cv.has_classes else with_parts.mean()
    return weights * (without.sum() - with_parts.sum() > CHANCE * unit)


def stack(cv: CrossValidation, parts: Sequence[Candidate]) -> Fit:
    """The weighted sum of the parts as one network.

    Each group of held rows is predicted under the weights that the other groups would choose.
    """
    weights = _unless_chance(cv, parts, sparing(cv, parts), EVERY)
    held = np.empty(parts[0].out_of_fold.shape)
    for group in cv.blocks:
        others = np.delete(np.arange(len(held)), group)
        theirs = _unless_chance(cv, parts, weigh(cv, parts, others), others)
        held[group] = blended(parts, theirs)[group]
    line = np.vstack([cv.intercept, np.zeros((cv.x.shape[1], len(cv.intercept)))])
    layers, nodes = [], 0
    history: list[dict[str, Any]] = [{"nodes": 0} | cv.score(cv.losses(0 * held).mean())]
    for index in np.flatnonzero(weights).tolist():
        for layer in (scaled(layer, weights[index]) for layer in parts[index].layers):
            if isinstance(layer, Linear):
                line += layer.weights
            else:
                layers.append(layer)
        nodes += parts[index].n_nodes
        so_far = [part for part, weight in zip(parts, weights[: index + 1], strict=False) if weight]
        loss = cv.losses(blended(so_far, weigh(cv, so_far))).mean()
        history.append({"nodes": nodes, "part": parts[index].name} | cv.score(loss))
    listed = [
        {"name": part.name, "weight": float(weight), "nodes": part.n_nodes, "history": part.history}
        for part, weight in zip(parts, weights, strict=True)
    ]
    held += cv.intercept
    values = held if cv.has_classes else held[:, 0]
    return Fit((Linear(line), *layers), cv.held_out, values, {"history": history, "parts": listed})
