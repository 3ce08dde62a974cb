"""From a table to a model."""

import math
import threading
import time
from collections.abc import Callable, Container
from dataclasses import replace
from typing import Any

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.model import sample
from wmelm_core.model.model import Model
from wmelm_core.model.statistics import probabilities
from wmelm_core.numerics.compiled import serial_blas
from wmelm_core.pipeline import metrics
from wmelm_core.pipeline.baseline import baseline_metrics, no_better_than_baseline
from wmelm_core.pipeline.choice import ignored_settings, require_fit
from wmelm_core.pipeline.dates import fit_dated
from wmelm_core.pipeline.directions import directions_for
from wmelm_core.pipeline.examples import (
    examples_of,
    require_same_length,
    require_two_groups,
    rows_for,
    usable,
    with_groups,
)
from wmelm_core.pipeline.fitting import Fitted
from wmelm_core.pipeline.leaks import leak_warnings
from wmelm_core.pipeline.shared_training import train_shared
from wmelm_core.pipeline.sharing import require_shareable, should_share
from wmelm_core.preprocessing.columns import Schema, Targets, read_targets
from wmelm_core.preprocessing.columns.alignment import require_aligned
from wmelm_core.preprocessing.columns.groups import group_column
from wmelm_core.preprocessing.columns.table import as_table
from wmelm_core.preprocessing.scaling import MinMaxScaler
from wmelm_core.rows import Rows, subsample
from wmelm_core.run import Run
from wmelm_core.settings import Recipe
from wmelm_core.stored import Ints

MIN_ROWS = 3
MAX_NAMED_ROWS = 1000  # outliers listed in a report
SAMPLE_ROWS, SAMPLE_CELLS = 1_000_000, 10_000_000
TIMED_OUT = (
    "Training stopped at its time limit, with the best model by then. A longer `time_limit` may "
    "give a better one."
)


def sample_size(n_columns: int) -> int:
    """How many rows of a very large table to grow the nodes on; the rest are folded in after."""
    return min(SAMPLE_ROWS, SAMPLE_CELLS // max(n_columns, 1))


def check(
    X: Any, y: Any, weights: Any, recipe: Recipe, groups: Any = None, required: Container[str] = ()
) -> None:
    """Raise the InputError that training on this would."""
    schema, _, examples = _prepare(X, y, weights, recipe, groups, required)
    for target in range(examples.y.shape[1]):
        MinMaxScaler.around(rows_for(examples, target)[0].x, np.zeros(schema.width, bool))


def train(
    X: Any,
    y: Any,
    weights: Any,
    recipe: Recipe,
    progress: Callable[[float], None] = lambda fraction: None,
    groups: Any = None,
    required: Container[str] = (),
) -> Model:
    """`progress` hears of the share done, from any thread, and may raise to cancel.

    The columns in `required` are inputs, even if they look like row numbers or identifiers.
    """
    start = time.monotonic()
    schema, targets, examples = _prepare(X, y, weights, recipe, groups, required)
    classes = None if targets.classes is None else targets.classes.tolist()
    blank = Model(
        recipe,
        recipe.algorithm,
        schema,
        targets.names,
        targets.flat,
        classes,
        networks=(),
        memories=(),
        held=sample.HeldRows(examples.x[:0], examples.y[:0], examples.y[:0]),
        n_rows=0,
        metrics={},
        report={},
    )
    return fit_networks(blank, examples, progress, start, np.arange(len(examples)))


@serial_blas()
def fit_networks(
    model: Model, examples: Rows, progress: Callable[[float], None], start: float, row_numbers: Ints
) -> Model:
    """`model` with new networks, grown on these examples. Its time limit runs from `start`.

    The user knows the examples by their `row_numbers`.
    """
    recipe, schema = model.recipe, model.schema
    end = start + (recipe.params["time_limit"] or math.inf)
    progress = _never_backwards(progress)
    if model.shared is not None or (not model.networks and should_share(examples, schema, recipe)):
        run = Run(np.random.default_rng(recipe.seed), progress, end)
        model, report, reports = train_shared(model, examples, row_numbers, run)
    else:
        model, report, reports = _train_each(model, examples, row_numbers, progress, end)

    changes = metrics.shuffled_changes(model.outputs, model.held.x, schema.source)
    for own, column in zip(reports.values(), changes.T, strict=False):
        own["importance"] = metrics.shares(schema.features, column)
    report["rows_given"] = len(examples)
    report["rows_without_target"] = int(np.isnan(examples.y).all(axis=1).sum())
    report["rows_without_weight"] = int((examples.w == 0).sum())
    report["left_out"] = schema.left_out
    report["words_among_numbers"] = schema.words_among_numbers()
    report["importance"] = metrics.shares(schema.features, changes.sum(axis=1))
    report["timed_out"] = time.monotonic() > end
    warnings = report["warnings"] + [TIMED_OUT] * report["timed_out"]
    report["warnings"] = ignored_settings(recipe, model.algorithm) + warnings
    return replace(model, report=report | ({"targets": reports} if len(reports) > 1 else {}))


def _train_each(
    model: Model, examples: Rows, row_numbers: Ints, progress: Callable[[float], None], end: float
) -> tuple[Model, dict[str, Any], dict[str, dict[str, Any]]]:
    """The model without its report; the start of that; and what it says of each target."""
    recipe, schema, count = model.recipe, model.schema, len(model.targets)
    directions = directions_for(schema, recipe)
    fits, scores, reports, warnings = [], {}, {}, []
    for target, name in enumerate(model.targets):
        now = time.monotonic()
        run = Run(
            np.random.default_rng(recipe.seed), progress, now + (end - now) / (count - target)
        )
        rows, numbers = rows_for(examples, target)
        stage = run.stage(target / count, (target + 1) / count)
        rows = replace(rows, n_classes=len(model.classes or ()), directions=directions)
        fit = fit_dated(rows, schema, recipe, stage)
        held = rows.y[fit.held_rows], fit.held_values, rows.w[fit.held_rows]
        scored = held if fit.backtest is None else (fit.backtest.y, fit.backtest.x, fit.backtest.w)
        scores[name] = metrics.scores(*scored)
        if fit.rmse is not None:
            scores[name] = metrics.rescaled(scores[name], fit.rmse, rows.y)
        found = scores[name] if fit.backtest is None else metrics.scores(*held)
        warnings += leak_warnings(name, rows, schema)
        warnings += no_better_than_baseline(name, len(rows), *held, found)
        validation = metrics.held_out(rows, len(fit.held_rows)) | fit.report.get("validation", {})
        reports[name] = fit.report | {
            "validation": validation | {"baseline": baseline_metrics(*scored)},
            "held_out_rows": len(fit.held_rows),
            "n_wild_rows": len(fit.outliers),
            "wild_rows": row_numbers[numbers[fit.outliers[:MAX_NAMED_ROWS]]].tolist(),
        }
        memory = fit.memory.renumbered(row_numbers[numbers])
        fits.append(replace(fit, held_rows=numbers[fit.held_rows], memory=memory))

    model = replace(
        model,
        algorithm=fits[0].algorithm,
        networks=tuple(fit.network for fit in fits),
        memories=tuple(fit.memory for fit in fits),
        held=_held_sample(examples, fits),
        n_rows=int(usable(examples).any(axis=1).sum()),
        metrics=metrics.averaged(scores),
    )
    return model, reports[model.targets[0]] | {"warnings": warnings}, reports


def _never_backwards(progress: Callable[[float], None]) -> Callable[[float], None]:
    """A learner's threads report out of turn."""
    most, lock = 0.0, threading.Lock()

    def report(fraction: float) -> None:
        nonlocal most
        with lock:
            most = max(most, fraction)
            progress(most)

    return report


def _prepare(
    X: Any, y: Any, weights: Any, recipe: Recipe, groups: Any, required: Container[str]
) -> tuple[Schema, Targets, Rows]:
    require_aligned(X=X, y=y, sample_weight=weights, groups=groups)
    targets = read_targets(y, recipe.task)
    require_shareable(recipe, len(targets.names))
    require_same_length(as_table(X).n_rows, len(targets.values))
    examples = examples_of(np.empty((len(targets.values), 0)), targets.values, weights)
    for name, count in zip(targets.names, usable(examples).sum(axis=0), strict=True):
        if count < MIN_ROWS:
            raise InputError(
                f"Training needs at least {MIN_ROWS} rows with a value of {name!r} and a weight "
                f"above zero; got {count} (n_samples = {count}).",
                "too_few_rows",
            )
    if targets.classes is not None and not np.ptp(rows_for(examples, 0)[0].y):
        raise InputError(
            f"Classification needs two classes or more; {targets.names[0]!r} has one class.",
            "one_class",
        )
    examples = with_groups(examples, X, groups)
    require_two_groups(examples, targets.names)
    schema = Schema.learn(X, targets.values, group_column(X, groups), required, examples.groups)
    if not schema.width:
        reasons = "; ".join(f"{c['column']!r}: {c['reason']}" for c in schema.left_out[:10])
        raise InputError(
            f"No column can serve as an input ({reasons}). Add one that holds numbers, dates or "
            "labels that recur.",
            "no_inputs",
        )
    require_fit(recipe, schema.width)
    directions_for(schema, recipe)
    return (
        schema,
        targets,
        replace(examples, x=np.require(schema.encode(X).matrix, requirements=["C", "W"])),
    )


def _held_sample(examples: Rows, fits: list[Fitted]) -> sample.HeldRows:
    count = min(sample.MAX_ROWS, sample.MAX_CELLS // examples.x.shape[1] + 10)
    rows = subsample(np.sort(fits[0].held_rows), count)
    predicted = np.full((len(rows), len(fits)), np.nan)
    for target, fit in enumerate(fits):
        _, here, there = np.intersect1d(rows, fit.held_rows, return_indices=True)
        values = fit.held_values[there]
        predicted[here, target] = values.argmax(axis=1) if values.shape[1] > 1 else values[:, 0]
    chances = None
    if values.shape[1] > 1:  # a classifier, which has one target
        chances = probabilities(values)[here, examples.y[rows, 0].astype(np.int64)]
    return sample.HeldRows.of(examples.take(rows), predicted, chances)
