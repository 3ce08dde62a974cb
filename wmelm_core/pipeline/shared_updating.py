"""Updating a model whose targets share one basis: it is fitted afresh to all the rows."""

import time
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.model.model import Model
from wmelm_core.model.shared import SharedMemories
from wmelm_core.pipeline.drift import DriftTest
from wmelm_core.pipeline.training import fit_networks
from wmelm_core.pipeline.update_report import measured_on_new_rows, rows_given, with_update
from wmelm_core.rows import Rows, subsample
from wmelm_core.stored import Floats, Ints

MAX_CELLS = 10_000_000  # of the inputs and targets kept; beyond them, a sample stands for the rows
# New rows have drifted if they multiply the error by this, and it is no longer small.
DRIFT, SMALL = 2.0, 0.03


@dataclass(frozen=True)
class SharedSummary:
    """The new `rows` and their `numbers` in their table, with the counts of a `Summary`."""

    rows: Rows
    numbers: Ints
    n_rows: int
    n_skipped: int
    n_unsupported: int

    def __add__(self, other: Self) -> Self:
        numbers = np.r_[self.numbers, self.n_rows + self.n_skipped + other.numbers]
        return type(self)(
            *_thinned(self.rows + other.rows, numbers),
            self.n_rows + other.n_rows,
            self.n_skipped + other.n_skipped,
            self.n_unsupported + other.n_unsupported,
        )


def _thinned(rows: Rows, numbers: Ints) -> tuple[Rows, Ints]:
    """A sample that weighs as much as all the rows."""
    some = subsample(np.arange(len(rows)), MAX_CELLS // (rows.x.shape[1] + rows.y.shape[1]))
    return replace(rows.take(some), w=rows.w[some] * (len(rows) / max(len(some), 1))), numbers[some]


def refitted(model: Model, new: SharedSummary, reasons: list[str]) -> Model:
    """`reasons` to retrain may be known already."""
    past, first_row = model.memories, rows_given(model)
    assert isinstance(past, SharedMemories) and model.shared is not None
    rows, numbers = _thinned(past.rows + new.rows, np.r_[past.numbers, first_row + new.numbers])
    grown = fit_networks(model, rows, lambda fraction: None, time.monotonic(), numbers)
    before, after, earlier = _rmses(model), _rmses(grown), model.report.get("update", {})
    if drift := bool(np.median(after / np.maximum(before, SMALL * model.shared.scales)) > DRIFT):
        reasons = ["The new rows contradict the old ones: no fit comes near to both.", *reasons]
    elif drift := bool(earlier.get("drift")):
        reasons = [earlier["reason"]]
    if drift:
        grown = _measured(grown, model.outputs(new.rows.x), new.rows)
    update = {
        "first_row": first_row,
        "new_rows": new.n_rows,
        "rows_skipped": new.n_skipped,
        "rows_set_aside": len(past.rows) + new.n_rows - len(rows),
        "regrown": True,
        "drift": drift,
        "retrain": bool(reasons),
        "reason": next(iter(reasons), None),
    }
    first_reading = {
        key: model.report[key] for key in ("rows_without_target", "rows_without_weight")
    }
    grown = replace(grown, n_rows=model.n_rows + new.n_rows, report=grown.report | first_reading)
    return with_update(grown, update, [])


def _measured(model: Model, outputs: Floats, rows: Rows) -> Model:
    """The model with the metrics of `outputs`, which were predicted before it learnt the rows."""
    pairs = zip(outputs.T, rows.y.T, strict=True)
    scored = [Rows(own[:, None], y, rows.w).take(~np.isnan(y)) for own, y in pairs]
    return measured_on_new_rows(
        model, scored, [DriftTest(len(s), 0, 0, 0, 0, 0, 0) for s in scored]
    )


def _rmses(model: Model) -> Floats:
    return np.array([own["rmse"] for own in model.metrics["targets"].values()])
