"""How good a model is, on rows that it was not fitted to, and which inputs it leans on."""

from collections.abc import Callable
from typing import Any

import numpy as np

from wmelm_core.model.statistics import probabilities
from wmelm_core.rows import Rows, subsample
from wmelm_core.stored import Floats, Ints

IMPORTANCE_PROBES = 8000  # predictions to spend on all the inputs together
SHUFFLED_BLOCKS = (
    256  # of features. With more features than this, neighbours are shuffled together.
)


def scores(actual: Floats, outputs: Floats, w: Floats) -> dict[str, Any]:
    """The metrics of a network's `outputs`: its predictions, or a logit for each class."""
    if outputs.shape[1] > 1:
        return class_metrics(actual, outputs, w)
    return regression_metrics(actual, outputs[:, 0], w)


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
    return {
        "accuracy": float(np.average(logits.argmax(axis=1) == codes, weights=w)),
        "log_loss": float(np.average(log_losses(codes, logits), weights=w)),
        "roc_auc": roc_auc(codes, probabilities(logits), w),
    }


def log_losses(codes: Floats, logits: Floats) -> Floats:
    chances = probabilities(logits)[np.arange(len(codes)), codes.astype(np.int64)]
    return -np.log(chances.clip(1e-15))


def roc_auc(codes: Floats, chances: Floats, w: Floats) -> float | None:
    """The mean over the classes of P(a row of the class ranks above a row of another).

    Ties count half. It is None if the rows are all of one class.
    """
    present, areas = np.unique(codes[w > 0]).astype(np.int64), []
    if len(present) < 2:
        return None
    for code in present:
        ranks = np.unique(chances[:, code], return_inverse=True)[1]
        own, rest = (np.bincount(ranks, w * side) for side in (codes == code, codes != code))
        areas.append((own / own.sum()) @ (np.cumsum(rest) - rest / 2) / rest.sum())
    return float(np.mean(areas))


def held_out(rows: Rows, n_held: int) -> dict[str, Any]:
    """What the metrics are measured on."""
    if rows.groups is None:
        return {"held_out": "rows", "rows": n_held}
    return {"held_out": "groups", "groups": len(np.unique(rows.groups))}


def averaged(by_target: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Each metric's mean over the targets that have it, and then the targets one by one."""
    first, *others = by_target.values()
    if not others:
        return first
    known = {key: [m[key] for m in by_target.values() if m[key] is not None] for key in first}
    means = {key: float(np.mean(values)) if values else None for key, values in known.items()}
    return means | {"targets": by_target}


def shuffled_changes(outputs: Callable[[Floats], Floats], x: Floats, source: Ints) -> Floats:
    """(features, outputs): the squared, standardised change when a feature alone is shuffled.

    `source` gives the feature of each column of `x`. The blocks of a wide table that matter most
    are halved in turn, and the features of a block that remains share its change equally.
    """
    n_features = int(source.max()) + 1
    rows = subsample(x, int(np.clip(IMPORTANCE_PROBES // n_features, 16, 500)))
    donors = np.random.default_rng(0).permutation(rows)
    before = outputs(rows)
    spread = before.std(axis=0) + 1e-300
    changes = np.zeros((n_features, before.shape[1]))
    sizes = np.zeros(n_features, np.int64)  # of each feature's block

    def shuffle(features: Ints, n_blocks: int) -> None:
        for block in np.array_split(features, n_blocks):
            mixed = np.where((source >= block[0]) & (source <= block[-1]), donors, rows)
            changes[block] = (((outputs(mixed) - before) / spread) ** 2).sum(axis=0) / len(block)
            sizes[block] = len(block)

    shuffle(np.arange(n_features), min(n_features, SHUFFLED_BLOCKS))
    for _ in range(SHUFFLED_BLOCKS):
        if not (divisible := changes.sum(axis=1) * sizes * (sizes > 1)).any():
            break
        first = divisible.argmax()
        shuffle(first + np.arange(sizes[first]), 2)
    return changes


def shares(features: list[str], changes: Floats) -> dict[str, float]:
    """Each feature's importance, which is its share of the changes."""
    return dict(zip(features, (changes / (changes.sum() or 1)).tolist(), strict=True))
