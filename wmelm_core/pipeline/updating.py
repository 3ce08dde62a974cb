"""Folding new rows into a model.

The fitted weights β₀ and the old rows' G₀ = H₀ᵀW₀H₀ are sufficient statistics for the weights of
the same columns H, so with r = y − f(x) on the new rows,

    β = β₀ + (G₀ + Λ + H₁ᵀW₁H₁)⁻¹ H₁ᵀW₁r

is the penalised least-squares fit to all the rows. For classes it is a damped Newton step. Large
layers tie their nodes into fewer columns, so for them this is the best fit within a subspace.

The sums over new rows add up across chunks, which is also how a very large table is fitted.
"""

import time
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.layers import base
from wmelm_core.layers.least_squares import normal_equations
from wmelm_core.learners.gaussian_process.bayesian import fitting as bayesian
from wmelm_core.model.model import Model
from wmelm_core.model.network import Network
from wmelm_core.model.statistics import (
    Memory,
    SufficientStatistics,
    curvature,
    is_small,
    probabilities,
)
from wmelm_core.numerics.compiled import serial_blas
from wmelm_core.pipeline.drift import DriftTest, measure_drift
from wmelm_core.pipeline.examples import examples_of, rows_for, targets_for, usable, with_groups
from wmelm_core.pipeline.training import fit_networks
from wmelm_core.preprocessing.columns.names import match_columns
from wmelm_core.preprocessing.columns.table import as_table
from wmelm_core.rows import Rows

OUTGROWN = 3  # a small table that has grown this many times over can afford better nodes


@dataclass(frozen=True)
class TargetSummary:
    """One target's part of a summary. `rows` is None once they are too many to keep."""

    statistics: SufficientStatistics
    drift: DriftTest
    rows: Rows | None

    def __add__(self, other: Self) -> Self:
        rows = None if self.rows is None or other.rows is None else self.rows + other.rows
        kept = rows if rows is not None and is_small(rows) else None
        return type(self)(self.statistics + other.statistics, self.drift + other.drift, kept)


@dataclass(frozen=True)
class Summary:
    """What some new rows mean for one model, in a size that does not grow with them. Adds up."""

    by_target: tuple[TargetSummary, ...]
    n_rows: int
    n_skipped: int
    n_unsupported: int

    def __add__(self, other: Self) -> Self:
        return type(self)(
            tuple(a + b for a, b in zip(self.by_target, other.by_target, strict=True)),
            self.n_rows + other.n_rows,
            self.n_skipped + other.n_skipped,
            self.n_unsupported + other.n_unsupported,
        )


@serial_blas()
def summarise(model: Model, X: Any, y: Any, weights: Any = None, groups: Any = None) -> Summary:
    encoded = model.schema.encode(X)
    examples = examples_of(encoded.matrix, _targets(model, y), weights)
    examples = _grouped(model, examples, X, groups)
    by_target = tuple(
        _summarise_target(network, memory, rows_for(examples, target)[0])
        for target, (network, memory) in enumerate(zip(model.networks, model.memories, strict=True))
    )
    used = usable(examples).sum(axis=1) > 0
    return Summary(
        by_target, int(used.sum()), int((~used).sum()), int(used[encoded.unsupported].sum())
    )


@serial_blas()
def absorb(model: Model, summary: Summary) -> Model:
    """The model that has also learnt from the summarised rows.

    If they need nodes that it lacks, it grows them where it still has all the rows; else
    `report["update"]` says to retrain, and why.
    """
    if not summary.n_rows:
        raise InputError("None of the new rows has a target and a weight above zero.", "no_rows")
    parts = list(zip(model.networks, model.memories, summary.by_target, strict=True))
    reasons = [reason for part in parts if (reason := _reason_to_regrow(*part))]
    tables = [_all_rows(memory, new) for _, memory, new in parts]
    # A Bayesian process is small, and has no weights that new rows could move.
    small = any(part["name"] == bayesian.NAME and part["weight"] for part in _parts(model))
    regrow = (bool(reasons) or small) and None not in tables
    if regrow:
        updated = _regrown(model, [rows for rows in tables if rows is not None])
    else:
        networks, memories = zip(*(_with_new_weights(*part) for part in parts), strict=True)
        updated = replace(model, networks=networks, memories=memories)

    unmet = [] if regrow else reasons
    if summary.n_unsupported > 0.01 * summary.n_rows:
        unmet.append(
            f"{summary.n_unsupported} new rows have a category, or lack a value, that the model's "
            "inputs have no place for."
        )
    earlier = model.report.get("update", {}).get("reason")
    unmet = unmet or ([earlier] if earlier and not regrow else [])
    update = {
        "new_rows": summary.n_rows,
        "rows_skipped": summary.n_skipped,
        "rows_set_aside": 0 if regrow else max(s.drift.set_aside for s in summary.by_target),
        "regrown": regrow,
        "retrain": bool(unmet),
        "reason": unmet[0] if unmet else None,
    }
    report = updated.report | {"update": update}
    return replace(updated, n_rows=model.n_rows + summary.n_rows, report=report)


def require_grouped(model: Model) -> None:
    if not _is_grouped(model):
        message = "The model was trained without `groups`. Leave them out, or retrain with them."
        raise InputError(message, "invalid_groups")


def _is_grouped(model: Model) -> bool:
    return bool(model.report.get("validation", {}).get("held_out") == "groups")


def _grouped(model: Model, examples: Rows, X: Any, groups: Any) -> Rows:
    """Without `groups`, the model's column gives them; without that, the rows are one new group."""
    if groups is None and not _is_grouped(model):
        return examples
    require_grouped(model)
    if groups is None and (column := model.schema.group_column):
        table, given = as_table(X), model.schema.given
        if table.named and match_columns([column], table.names) != [None]:
            groups = column
        elif not table.named and len(table.names) == len(given):
            groups = table.names[given.index(column)]
    if groups is None:
        return replace(examples, groups=np.full(len(examples), model.n_rows))
    return with_groups(examples, X, groups)


def _parts(model: Model) -> list[dict[str, Any]]:
    reports = model.report.get("targets", {"": model.report}).values()
    return [part for report in reports for part in report.get("parts", [])]


def _targets(model: Model, y: Any) -> np.ndarray:
    values, unknown = targets_for(model, y)
    for label in unknown[:1]:
        raise InputError(f"The model has no class {label!r}; retrain it to add one.", "new_class")
    return values


def _summarise_target(network: Network, memory: Memory, rows: Rows) -> TargetSummary:
    outputs, w = network.predict(rows.x), rows.w / memory.unit_weight
    drift, trusted = measure_drift(network, rows, outputs)
    if network.n_outputs == 1:
        residuals = (rows.y[:, None] - outputs) / network.scale
    else:
        chances = probabilities(outputs)
        bound = curvature(chances)
        wanted = rows.y[:, None] == np.arange(network.n_outputs)
        residuals, w = (wanted - chances) / bound[:, None], w * bound
    statistics = SufficientStatistics.of(network.box(rows.x), w * trusted, residuals, memory.grid)
    if is_small(rows):
        return TargetSummary(statistics, drift, rows)
    return TargetSummary(statistics.compact(network), drift, None)


def _all_rows(memory: Memory, summary: TargetSummary) -> Rows | None:
    known = isinstance(memory.past, Rows) and summary.rows is not None
    return memory.past + summary.rows if known else None  # type: ignore[operator, return-value]


def _reason_to_regrow(network: Network, memory: Memory, summary: TargetSummary) -> str | None:
    """Why these nodes will not do for the new rows, if they will not."""
    total = memory.n_rows + summary.drift.n_rows
    if isinstance(memory.past, Rows) and total >= OUTGROWN * memory.grown_on:
        return f"The nodes were grown on {memory.grown_on} rows, and there are now {total}."
    return summary.drift.verdict(network, memory.grown_on)


def _with_new_weights(
    network: Network, memory: Memory, summary: TargetSummary
) -> tuple[Network, Memory]:
    statistics = memory.statistics(network) + summary.statistics
    rows = _all_rows(memory, summary)
    keep_rows = rows is not None and is_small(rows)
    statistics = statistics if keep_rows else statistics.compact(network)
    delta = _correction(network, statistics)
    past = rows if rows is not None and keep_rows else statistics.settled()
    return (
        replace(network, layers=base.moved(network.layers, delta)),
        replace(memory, past=past, n_rows=memory.n_rows + summary.drift.n_rows),
    )


def _correction(network: Network, statistics: SufficientStatistics) -> np.ndarray:
    gram, moment = normal_equations(
        network.layers, statistics.points, statistics.missed, statistics.w
    )
    gram += statistics.gram
    gram[np.diag_indices(len(gram))] += base.penalty(network.layers) + 1e-13 * gram.diagonal()
    return np.linalg.solve(gram, moment + statistics.moment)


def _regrown(model: Model, tables: list[Rows]) -> Model:
    """Each target's rows go in as a block of their own, since targets may lack different rows."""
    y = np.full((sum(map(len, tables)), len(tables)), np.nan)
    y[np.arange(len(y)), np.repeat(range(len(tables)), list(map(len, tables)))] = np.concatenate(
        [rows.y for rows in tables]
    )
    joined = sum(tables[1:], tables[0])
    grown = fit_networks(
        model,
        Rows(joined.x, y, joined.w, groups=joined.groups),
        lambda fraction: None,
        time.monotonic(),
    )
    first_reading = ("rows_without_target", "rows_without_weight")
    return replace(grown, report=grown.report | {key: model.report[key] for key in first_reading})
