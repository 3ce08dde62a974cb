"""The paper's WM-ELM: resolution levels are added one at a time, by extending one factorisation."""

from dataclasses import replace
from typing import Any

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.layers.least_squares import GrowingSolve, normal_equations
from wmelm_core.layers.linear import TREND_PENALTY, Linear
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.paper.dyadic import Dyadic
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.settings import WMELMParams
from wmelm_core.stored import Floats
from wmelm_core.validation.folds import has_few_groups, make_folds

MAX_NODES = 5500  # six levels of two inputs or four of three; the factor then takes 240 MB
RIDGES = (1e-10, 1e-7, 1e-5, 1e-3)  # per row; each level takes the one that validates best
ONE_FOLD_ROWS = 1000  # from here on, one held-out fifth is enough to judge by


def fit(data: Rows, params: WMELMParams, run: Run) -> Fit:
    """Add levels until the training error is under `tol`.

    If it never is, as with noisy data, keep the levels that did best on held-out rows.
    """
    n_rows, n_inputs = data.x.shape
    folds = make_folds(data, run.rng)
    folds = folds[:1] if n_rows >= ONE_FOLD_ROWS and not has_few_groups(data) else folds
    held_rows = np.concatenate(folds)
    held = data.take(held_rows)
    wavelet = "gaussian" if params.wavelet == "auto" else params.wavelet
    counts = np.cumsum([2 ** (level * n_inputs) for level in range(1, params.max_level + 1)])
    n_levels = max(1, int((counts <= min(2 * n_rows, MAX_NODES)).sum()))

    layers: list[Layer] = []
    solve, fold_solves = GrowingSolve(), [GrowingSolve() for _ in folds]
    stages: list[tuple[tuple[Layer, ...], Floats]] = []
    history: list[dict[str, Any]] = []
    for level in range(n_levels + 1):
        layer: Layer = (
            Dyadic.empty(wavelet, level, n_inputs) if level else Linear(np.zeros((1 + n_inputs, 1)))
        )
        gram, moment = _new_equations([*layers, layer], data)
        by_fold = [_new_equations([*layers, layer], data.take(fold)) for fold in folds]
        best = np.inf
        for ridge in np.multiply(RIDGES, n_rows) if level else [TREND_PENALTY]:
            extended = [
                fold_solve.extended(gram - fold_gram, moment - fold_moment, ridge)
                for fold_solve, (fold_gram, fold_moment) in zip(fold_solves, by_fold, strict=True)
            ]
            predicted = np.concatenate(
                [
                    base.values(base.moved([*layers, layer], fold_solve.weights()), data.x[fold])[
                        :, 0
                    ]
                    for fold_solve, fold in zip(extended, folds, strict=True)
                ]
            )
            if (error := _rmse(predicted, held)) < best:
                best, chosen = error, (float(ridge), extended, predicted)
            run.progress(0.5 ** (n_levels + 1 - level))
        ridge, fold_solves, predicted = chosen
        layers.append(replace(layer, ridge=ridge) if isinstance(layer, Dyadic) else layer)
        solve = solve.extended(gram, moment, ridge)
        if not level:
            continue

        network = base.moved(layers, solve.weights())
        stages.append((network, predicted))
        history.append({"level": level, "nodes": int(counts[level - 1]), "rmse": best})
        reached = _rmse(base.values(network, data.x)[:, 0], data) <= params.tol
        if reached or run.expired:
            break

    kept = len(stages) if reached else 1 + int(np.argmin([step["rmse"] for step in history]))
    network, predicted = stages[kept - 1]
    report = {
        "wavelets": {wavelet: int(counts[kept - 1])},
        "nodes_per_level": {str(j): 2 ** (j * n_inputs) for j in range(1, kept + 1)},
        "history": history,
        "reached_tol": reached,
    }
    return Fit(network, held_rows, predicted, report)


def _new_equations(layers: list[Layer], data: Rows) -> tuple[Floats, Floats]:
    """The rows of the normal equations that belong to the last layer."""
    gram, moment = normal_equations(layers, data.x, data.y[:, None], data.w)
    new = len(layers[-1].penalty)
    return gram[-new:], moment[-new:]


def _rmse(predicted: Floats, data: Rows) -> float:
    return float(np.sqrt(np.average((predicted - data.y) ** 2, weights=data.w)))
