"""How good a model is, on rows that it was not fitted to, and which inputs it leans on."""

from collections.abc import Callable
from typing import Any

import numpy as np

from wmelm_core.model.statistics import probabilities
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats, Ints

IMPORTANCE_PROBES = 8000  # predictions to spend on all the inputs together


def regression_metrics(actual: Floats, predicted: Floats, w: Floats) -> dict[str, Any]:
    """`r2` is None for a constant target."""
    scale = abs(actual).max() or 1.0
    residuals, spread = (
        (actual - predicted) / scale,
        (actual - np.average(actual, weights=w)) / scale,
    )
    error, variance = np.average(residuals**2, weights=w), np.average(spread**2, weights=w)
    return {
        "rmse": float(np.sqrt(error) * scale),
        "mae": float(np.average(abs(residuals), weights=w) * scale),
        "r2": float(1 - error / variance) if np.ptp(actual) > 1e-15 * scale else None,
    }


def rescaled(found: dict[str, Any], rmse: float, actual: Floats) -> dict[str, Any]:
    """The metrics of errors that are shaped like those `found`, but have this RMSE."""
    mae = found["mae"] / found["rmse"] * rmse if found["rmse"] else rmse
    return {"rmse": rmse, "mae": mae, "r2": float(1 - (rmse / actual.std()) ** 2)}


def class_metrics(codes: Floats, logits: Floats, w: Floats) -> dict[str, Any]:
    chances = probabilities(logits)[np.arange(len(codes)), codes.astype(np.int64)]
    return {
        "accuracy": float(np.average(logits.argmax(axis=1) == codes, weights=w)),
        "log_loss": float(np.average(-np.log(chances.clip(1e-15)), weights=w)),
    }


def averaged(by_target: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Each metric's mean over the targets that have it, and then the targets one by one."""
    first, *others = by_target.values()
    if not others:
        return first
    known = {key: [m[key] for m in by_target.values() if m[key] is not None] for key in first}
    means = {key: float(np.mean(values)) if values else None for key, values in known.items()}
    return means | {"targets": by_target}


def importance(outputs: Callable[[Floats], Floats], x: Floats, source: Ints) -> Floats:
    """Each feature's share of the squared change in the outputs when it alone is shuffled.

    `source` gives the feature of each column of `x`.
    """
    n_features = int(source.max()) + 1
    rows = subsample(x, int(np.clip(IMPORTANCE_PROBES // n_features, 16, 500)))
    donors = np.random.default_rng(0).permutation(rows)
    before = outputs(rows)
    spread = before.std(axis=0) + 1e-300
    changes = np.array(
        [
            np.sum(((outputs(np.where(source == feature, donors, rows)) - before) / spread) ** 2)
            for feature in range(n_features)
        ]
    )
    return changes / (changes.sum() or 1)
