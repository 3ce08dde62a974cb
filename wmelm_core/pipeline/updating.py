"""Folding new rows into a model.

The fitted weights β₀ and the old rows' G₀ = H₀ᵀW₀H₀ are sufficient statistics for the weights of
the same columns H, so with r = y − f(x) on the new rows,

    β = β₀ + (G₀ + Λ + H₁ᵀW₁H₁)⁻¹ H₁ᵀW₁r

is the penalised least-squares fit to all the rows. For classes it is a damped Newton step. Large
layers tie their nodes into fewer columns, so for them this is the best fit within a subspace.

The sums over new rows add up across chunks, which is also how a very large table is fitted.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.forecasting import layout
from wmelm_core.layers import base
from wmelm_core.layers.least_squares import normal_equations
from wmelm_core.learners.gaussian_process.bayesian import fitting as bayesian
from wmelm_core.learners.gaussian_process.kriging import fitting as kriging
from wmelm_core.learners.monotone import fitting as monotone
from wmelm_core.model.forecaster import Forecaster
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
from wmelm_core.pipeline.choice import FEW_INPUTS
from wmelm_core.pipeline.drift import DriftTest, measure_drift
from wmelm_core.pipeline.examples import examples_of, rows_for, targets_for, usable, with_groups
from wmelm_core.pipeline.linking import admitting
from wmelm_core.pipeline.new_outliers import screened
from wmelm_core.pipeline.regrowth import past_numbers, regrown, rows_disagree
from wmelm_core.pipeline.shared_updating import SharedSummary, refitted
from wmelm_core.pipeline.update_report import measured_on_new_rows, rows_given, with_update
from wmelm_core.preprocessing.columns import Encoded
from wmelm_core.preprocessing.columns.alignment import require_aligned
from wmelm_core.preprocessing.columns.features import Quantity
from wmelm_core.preprocessing.columns.names import match_columns
from wmelm_core.preprocessing.columns.schema import NO_ROWS
from wmelm_core.preprocessing.columns.table import as_table
from wmelm_core.rows import Rows, subsample
from wmelm_core.stored import Ints

REFITTED = bayesian.NAME, kriging.NAME, monotone.NAME  # rows cannot move their weights one by one
OUTGROWN = 3  # a small table that has grown this many times over can afford better nodes
SCORED_CELLS = 50_000  # outputs kept for the metrics of new rows; an RMSE is then within 1%


@dataclass(frozen=True)
class TargetSummary:
    """One target's part of a summary. `rows` is None once they are too many to keep.

    `numbers` are those of `rows` in their table. `scored` is a sample whose `x` is the outputs.
    `least` and `most` are the extremes of the targets, without outliers.
    """

    statistics: SufficientStatistics
    drift: DriftTest
    rows: Rows | None
    numbers: Ints
    scored: Rows
    least: float
    most: float
    moves_on: bool  # the rows move a forecast on, which is then fitted afresh

    def followed_by(self, other: Self, first_row: int) -> Self:
        rows = None if self.rows is None or other.rows is None else self.rows + other.rows
        moves_on = self.moves_on or other.moves_on
        kept = rows if rows is not None and _can_keep(rows, moves_on) else None
        return type(self)(
            self.statistics + other.statistics,
            self.drift + other.drift,
            kept,
            NO_ROWS if kept is None else np.r_[self.numbers, first_row + other.numbers],
            _thinned(self.scored + other.scored),
            min(self.least, other.least),
            max(self.most, other.most),
            moves_on,
        )


@dataclass(frozen=True)
class Summary:
    """What some new rows mean for one model, in a size that does not grow with them. Adds up."""

    by_target: tuple[TargetSummary, ...]
    n_rows: int
    n_skipped: int
    n_unsupported: int
    n_blank: int

    def __add__(self, other: Self) -> Self:
        pairs = zip(self.by_target, other.by_target, strict=True)
        return type(self)(
            tuple(a.followed_by(b, self.n_rows + self.n_skipped) for a, b in pairs),
            self.n_rows + other.n_rows,
            self.n_skipped + other.n_skipped,
            self.n_unsupported + other.n_unsupported,
            self.n_blank + other.n_blank,
        )


AnySummary = Summary | SharedSummary


@serial_blas()
def summarise(model: Model, X: Any, y: Any, weights: Any = None, groups: Any = None) -> AnySummary:
    require_aligned(X=X, y=y, sample_weight=weights, groups=groups)
    encoded = model.schema.encode(X)
    examples = examples_of(encoded.matrix, _targets(model, y), weights)
    examples = grouped(model, examples, X, groups)
    used, blank = usable(examples).sum(axis=1) > 0, _blank(model, encoded)
    counts = int(used.sum()), int((~used).sum()), int(used[encoded.unsupported].sum())
    examples = replace(examples, w=examples.w * ~blank)
    if model.shared is not None:
        return SharedSummary(examples.take(used & ~blank), np.flatnonzero(used & ~blank), *counts)
    by_target = tuple(
        _summarise_target(model, target, *rows_for(examples, target))
        for target in range(len(model.targets))
    )
    return Summary(by_target, *counts, int(used[blank].sum()))


@serial_blas()
def absorb(model: Model, summary: AnySummary) -> Model:
    """The model that has also learnt from the summarised rows.

    If they need nodes that it lacks, it grows them where it still has all the rows. If it has not,
    or if the new rows contradict the old, `report["update"]` says to retrain, and why.
    """
    if not summary.n_rows:
        raise InputError("None of the new rows has a target and a weight above zero.", "no_rows")
    if isinstance(summary, SharedSummary):
        return refitted(model, summary, _without_place(summary))
    parts = list(zip(model.networks, model.memories, summary.by_target, strict=True))
    tests = [new.drift for new in summary.by_target]
    drifts = [why for net, old, new in parts if (why := new.drift.verdict(net, old.grown_on))]
    reasons = drifts + [why for _, old, new in parts if (why := _outgrown(old, new))]
    first_row, earlier = rows_given(model), model.report.get("update", {})
    small = any(part["name"] in REFITTED and part["weight"] for part in _parts(model))
    in_doubt = earlier.get("drift") or any(test.loses_too_much() for test in tests)
    if any(new.moves_on for new in summary.by_target):  # a series is expected to change
        reasons, in_doubt = ["The rows are too many to move the forecast on."], False
    updated = _regrown(model, summary, bool(in_doubt)) if reasons or small else None
    if regrow := updated is not None:
        drifts, reasons, earlier = [], [], {}
    if updated is None:
        networks, memories = zip(*(_with_new_weights(*p, first_row) for p in parts), strict=True)
        updated = replace(model, networks=networks, memories=memories)
        updated = admitting(updated, [(new.least, new.most) for new in summary.by_target])
    if drifts:
        updated = measured_on_new_rows(updated, [new.scored for new in summary.by_target], tests)
    elif earlier.get("drift"):
        reasons = []  # the drift is still what stands in the way
    reasons += _without_place(summary)
    reason = reasons[0] if reasons else earlier.get("reason")
    update = {
        "first_row": first_row,
        "new_rows": summary.n_rows,
        "rows_skipped": summary.n_skipped,
        "rows_set_aside": summary.n_blank + (0 if regrow else max(t.set_aside for t in tests)),
        "regrown": regrow,
        "drift": bool(drifts or earlier.get("drift")),
        "retrain": bool(reason),
        "reason": reason,
    }
    return with_update(replace(updated, n_rows=model.n_rows + summary.n_rows), update, tests)


def _blank(model: Model, encoded: Encoded) -> np.ndarray:
    """Which rows lack one of few inputs, where training had no gaps. They are set aside, since
    the median that stands in for it would draw a false line across a curve or a surface."""
    schema, rows, blank = model.schema, encoded.unsupported, np.zeros(len(encoded.matrix), bool)
    if len(schema.inputs) <= FEW_INPUTS:
        for number, feature in enumerate(schema.inputs):
            if isinstance(feature, Quantity) and not feature.flagged:
                blank[rows] |= (
                    encoded.matrix[rows, schema.source.searchsorted(number)] == feature.fill
                )
    return blank


def _without_place(summary: AnySummary) -> list[str]:
    if summary.n_unsupported <= 0.01 * summary.n_rows:
        return []
    return [
        f"{summary.n_unsupported} new rows have a category, or lack a value, that the model's "
        "inputs have no place for."
    ]


def require_grouped(model: Model) -> None:
    if not _is_grouped(model):
        message = "The model was trained without `groups`. Leave them out, or retrain with them."
        raise InputError(message, "invalid_groups")


def _is_grouped(model: Model) -> bool:
    return bool(model.report.get("validation", {}).get("held_out") == "groups")


def grouped(model: Model, examples: Rows, X: Any, groups: Any) -> Rows:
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


def _summarise_target(model: Model, target: int, rows: Rows, numbers: Ints) -> TargetSummary:
    network, memory = model.networks[target], model.memories[target]
    sums, w = network.sums(rows.x), rows.w / memory.unit_weight
    outputs = network.link.predictions(sums.copy())
    marks = screened(model, target, rows.y, outputs[:, 0])
    drift, trusted, sound = measure_drift(network, rows, outputs, *marks)
    extremes = rows.y[sound].min(initial=np.inf), rows.y[sound].max(initial=-np.inf)
    scored = _thinned(Rows(outputs, rows.y, rows.w).take(sound))
    if network.n_outputs == 1:
        residuals = (network.link.fitted(rows.y)[:, None] - sums) / network.scale
    else:
        chances = probabilities(outputs)
        bound = curvature(chances)
        wanted = rows.y[:, None] == np.arange(network.n_outputs)
        residuals, w = (wanted - chances) / bound[:, None], w * bound
    statistics = SufficientStatistics.of(network.box(rows.x), w * trusted, residuals, memory.grid)
    moves_on = isinstance(network, Forecaster) and network.is_moved_by(rows.x)
    if not _can_keep(rows, moves_on):
        statistics, numbers = statistics.compact(network), NO_ROWS
    kept = rows if _can_keep(rows, moves_on) else None
    return TargetSummary(statistics, drift, kept, numbers, scored, *extremes, moves_on)


def _can_keep(rows: Rows, moves_on: bool) -> bool:
    return len(rows) <= layout.MAX_ROWS if moves_on else is_small(rows)


def _thinned(rows: Rows) -> Rows:
    """A sample that weighs as much as all the rows."""
    some = rows.take(subsample(np.arange(len(rows)), 1000 + SCORED_CELLS // rows.x.shape[1]))
    return replace(some, w=some.w * (len(rows) / max(len(some), 1)))


def _all_rows(memory: Memory, summary: TargetSummary) -> Rows | None:
    known = isinstance(memory.past, Rows) and summary.rows is not None
    return memory.past + summary.rows if known else None  # type: ignore[operator, return-value]


def _all_numbers(memory: Memory, summary: TargetSummary, first_row: int) -> Ints:
    return np.r_[past_numbers(memory), first_row + summary.numbers]


def _outgrown(memory: Memory, summary: TargetSummary) -> str | None:
    total = memory.n_rows + summary.drift.n_rows
    if isinstance(memory.past, Rows) and total >= OUTGROWN * memory.grown_on:
        return f"The nodes were grown on {memory.grown_on} rows, and there are now {total}."
    return None


def _with_new_weights(
    network: Network, memory: Memory, summary: TargetSummary, first_row: int
) -> tuple[Network, Memory]:
    statistics = memory.statistics(network) + summary.statistics
    rows = _all_rows(memory, summary)
    keep_rows = rows is not None and is_small(rows)
    statistics = statistics if keep_rows else statistics.compact(network)
    delta = _correction(network, statistics)
    past = rows if rows is not None and keep_rows else statistics.settled()
    numbers = _all_numbers(memory, summary, first_row) if keep_rows else None
    return (
        replace(network, layers=base.moved(network.layers, delta)),
        replace(memory, past=past, numbers=numbers, n_rows=memory.n_rows + summary.drift.n_rows),
    )


def _correction(network: Network, statistics: SufficientStatistics) -> np.ndarray:
    gram, moment = normal_equations(
        network.layers, statistics.points, statistics.missed, statistics.w
    )
    gram += statistics.gram
    gram[np.diag_indices(len(gram))] += base.penalty(network.layers) + 1e-13 * gram.diagonal()
    return np.linalg.solve(gram, moment + statistics.moment)


def _regrown(model: Model, summary: Summary, in_doubt: bool) -> Model | None:
    """None if the rows are too many to have been kept, or if the new ones contradict the old."""
    pairs = list(zip(model.memories, summary.by_target, strict=True))
    tables = [rows for pair in pairs if (rows := _all_rows(*pair)) is not None]
    if len(tables) < len(pairs):
        return None
    grown = regrown(model, tables, [_all_numbers(*pair, rows_given(model)) for pair in pairs])
    return None if in_doubt and rows_disagree(model, grown, tables) else grown
