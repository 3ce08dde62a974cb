"""Training afresh on the old rows and the new, for a model that still holds them all."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from wmelm_core.model.model import Model
from wmelm_core.model.statistics import Memory
from wmelm_core.pipeline.drift import STANDARD_ERRORS, measure_drift
from wmelm_core.pipeline.new_outliers import screened
from wmelm_core.pipeline.training import MAX_NAMED_ROWS, fit_networks
from wmelm_core.rows import Rows
from wmelm_core.stored import Ints

# The rows of one group share its offset, which may well be three times the usual error.
MOST_SLACK = 9.0


def past_numbers(memory: Memory) -> Ints:
    """The numbers of the rows held. A model of version 0.1.0 knows only their order."""
    return np.arange(len(memory.past.w)) if memory.numbers is None else memory.numbers


def regrown(model: Model, tables: list[Rows], numbers: list[Ints]) -> Model:
    """Each target's rows go in as a block of their own, since targets may lack different rows."""
    y = np.full((sum(map(len, tables)), len(tables)), np.nan)
    y[np.arange(len(y)), np.repeat(range(len(tables)), list(map(len, tables)))] = np.concatenate(
        [rows.y for rows in tables]
    )
    examples = replace(sum(tables[1:], tables[0]), y=y)
    grown = fit_networks(
        model, examples, lambda fraction: None, time.monotonic(), np.concatenate(numbers)
    )
    first_reading = ("rows_without_target", "rows_without_weight")
    report = _with_earlier_outliers(grown.report, model.report)
    return replace(grown, report=report | {key: model.report[key] for key in first_reading})


def _with_earlier_outliers(report: dict[str, Any], earlier: dict[str, Any]) -> dict[str, Any]:
    """Those were not kept, so the new fit did not see them."""
    report = report | {
        "wild_rows": sorted(earlier["wild_rows"] + report["wild_rows"])[:MAX_NAMED_ROWS],
        "n_wild_rows": earlier["n_wild_rows"] + report["n_wild_rows"],
    }
    if targets := report.get("targets"):
        report["targets"] = {
            name: _with_earlier_outliers(own, earlier["targets"][name])
            for name, own in targets.items()
        }
    return report


def rows_disagree(model: Model, grown: Model, tables: list[Rows]) -> bool:
    """Whether even the `grown` model misses the old rows, or the new, by more than `model` expects.

    Then no nodes would do: the same inputs now give another target.
    """
    for target, (new, rows) in enumerate(zip(grown.networks, tables, strict=True)):
        network, memory = model.networks[target], model.memories[target]
        # The expected loss is itself uncertain, if it was learnt from few rows.
        slack = min(np.exp(STANDARD_ERRORS * np.sqrt(2 / memory.grown_on)), MOST_SLACK)
        n_old = len(memory.past.w)
        for part in map(rows.take, (slice(n_old), slice(n_old, None))):
            outputs = new.predict(part.x)
            marks = screened(model, target, part.y, outputs[:, 0])
            test = measure_drift(network, part, outputs, *marks)[0]
            if test.loses_too_much(slack if rows.groups is None else MOST_SLACK):
                return True
    return False
