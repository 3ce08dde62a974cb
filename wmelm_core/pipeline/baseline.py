"""The trivial model that a fit must beat: the mean, or the frequencies of the classes."""

from typing import Any

import numpy as np

from wmelm_core.pipeline import metrics
from wmelm_core.stored import Floats

# With fewer rows, or fewer that differ from the commonest value, a real gain could go unseen.
ROWS_TO_TELL, HELD_OUT_TO_TELL, EVENTS_TO_TELL = 30, 20, 10
# A smaller gain than this share of the baseline's loss must also be more than chance.
CLEAR_GAIN = 0.1
STANDARD_ERRORS = 1.5


def baseline_metrics(actual: Floats, outputs: Floats, w: Floats) -> dict[str, Any]:
    """The metrics of the best constant, on the rows for which a model gave these `outputs`."""
    return metrics.scores(actual, _constant(actual, outputs, w), w)


def no_better_than_baseline(
    name: str, n_rows: int, actual: Floats, outputs: Floats, w: Floats, found: dict[str, Any]
) -> list[str]:
    """A warning if the held-out `outputs`, whose metrics are `found`, gain nothing on it."""
    commonest = np.unique(actual, return_counts=True)[1].max()
    if (
        n_rows < ROWS_TO_TELL
        or len(actual) < HELD_OUT_TO_TELL
        or len(actual) - commonest < EVENTS_TO_TELL
    ):
        return []
    constant = _constant(actual, outputs, w)
    trivial = metrics.scores(actual, constant, w)
    if "rmse" in found:
        if found["r2"] is None or found["r2"] >= CLEAR_GAIN:
            return []
        gains = ((actual[:, None] - np.c_[constant, outputs]) / trivial["rmse"]) ** 2 @ [1, -1]
        rival, key, label = "its mean does", "rmse", "RMSE"
    else:
        if found["log_loss"] <= (1 - CLEAR_GAIN) * trivial["log_loss"]:
            return []
        gains = metrics.log_losses(actual, constant) - metrics.log_losses(actual, outputs)
        rival, key, label = "the frequencies of its classes do", "log_loss", "log loss"
    shares = w / w.sum()
    gain = shares @ gains
    if gain > STANDARD_ERRORS * np.linalg.norm(shares * (gains - gain)):
        return []
    return [
        f"The model predicts {name!r} no better than {rival}, to within chance: the held-out "
        f"{label} is {found[key]:.3g}, and the baseline's is {trivial[key]:.3g}. It needs other "
        "inputs or more rows."
    ]


def _constant(actual: Floats, outputs: Floats, w: Floats) -> Floats:
    if outputs.shape[1] == 1:
        return np.full(outputs.shape, np.average(actual, weights=w))
    shares = np.bincount(actual.astype(np.int64), w, outputs.shape[1]) / w.sum()
    return np.broadcast_to(np.log(shares.clip(1e-300)), outputs.shape)
