"""The steps of a job, as workers run them (graph.py shows how they fit together)."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import cache, reduce
from typing import Any

import numpy as np
import polars as pl

from service.formats.tables import remember
from service.jobs import batches
from service.jobs.judging import judge
from service.jobs.plan import Plan
from service.problems import Problem
from service.registry.promotion import Comparison
from service.registry.records import Record
from service.registry.saved import Saved
from service.store import Store
from wmelm_core.model.model import Model
from wmelm_core.model.saving import load_joblib
from wmelm_core.pipeline import updating
from wmelm_core.pipeline.training import train
from wmelm_core.pipeline.updating import AnySummary
from wmelm_core.preprocessing.columns.cells.labels import respelled
from wmelm_core.rows import subsample
from wmelm_core.scoring.losses import cross_validated_update
from wmelm_core.settings import Recipe

Progress = Callable[[float], None]

_ROW = "row"  # a sampled row's number in the whole table
_ROWS_PER_CLASS = 3  # the fewest taken from each chunk, so that no rare class is missed
_TYPED_BY_HAND = ("csv", "text", "xlsx", "xls")  # formats in which "Yes" and "yes" are one class
_store = cache(Store)


def fit(progress: Progress, store: str, plan: Plan) -> Saved:
    return Saved.of(_trained(plan, _chunk(store, plan, 0), progress), reading=plan.reading)


def update(progress: Progress, store: str, plan: Plan, base: Record) -> Saved:
    model = load(progress, store, base)
    return absorb(progress, plan, model, False, summarise(progress, store, plan, 0, model, False))


def draw(_: Progress, store: str, plan: Plan, chunks: range) -> pl.DataFrame:
    def drawn(chunk: int) -> pl.DataFrame:
        rows = _chunk(store, plan, chunk)
        return rows.with_row_index(_ROW, plan.first_row(chunk)).filter(_sampled(plan, chunk, rows))

    return batches.stacked([drawn(chunk) for chunk in chunks])


def fit_sample(progress: Progress, plan: Plan, *samples: pl.DataFrame) -> Model:
    sample = batches.stacked(samples)
    model = _trained(plan, sample, progress)
    report = _renumbered(model.report, sample[_ROW]) | {"sample_rows": len(sample)}
    return replace(model, report=report)


def load(_: Progress, store: str, record: Record) -> Model:
    return _store(store).load(record)


def summarise(
    _: Progress, store: str, plan: Plan, chunk: int, model: Model, sampled: bool
) -> AnySummary:
    rows = _chunk(store, plan, chunk)
    if sampled:
        rows = rows.filter(~_sampled(plan, chunk, rows))
    X, y, weights = batches.split(rows)
    if batches.weightless(rows) == len(rows):
        # The library would refuse a whole table like this. A chunk just adds nothing.
        y, weights = y.clear(len(y)), None
    return updating.summarise(model, X, y, weights, batches.groups(rows))


def add(_: Progress, *summaries: AnySummary) -> AnySummary:
    return reduce(operator.add, summaries)


def absorb(
    progress: Progress, plan: Plan, model: Model, sampled: bool, *parts: AnySummary
) -> Saved:
    summary = add(progress, *parts)
    if not sampled:
        return Saved.of(updating.absorb(model, summary), reading=plan.reading)
    report = dict(model.report)
    skipped = report["rows_without_target"] + report["rows_without_weight"] + summary.n_skipped
    report["rows_without_weight"] = plan.weightless_rows
    report["rows_without_target"] = skipped - plan.weightless_rows
    report["rows_given"] = plan.n_rows
    scores = model.metrics
    if summary.n_rows:
        model = replace(updating.absorb(model, summary), metrics=scores)
    # Folding in the unsampled rows is reported only if it set rows aside or advises retraining.
    if (update := model.report.get("update")) and (update["retrain"] or update["rows_set_aside"]):
        report["rest"] = update
    if update and update["retrain"]:
        report["warnings"] = report["warnings"] + [
            f"The model was grown on a sample of {report['sample_rows']:,} rows, which does not "
            f"stand for the others. {update['reason']} Train a model for each part of the table."
        ]
    return Saved.of(replace(model, report=report), reading=plan.reading)


def compare(
    _: Progress, store: str, plan: Plan, saved: Saved, base: Record | None, served: Record
) -> Comparison:
    only_weights = base is not None and not saved.report["update"]["regrown"]

    def new() -> Model:
        model = load_joblib(saved.content)
        if not (base and only_weights):
            return model
        # New weights come with no out-of-fold predictions of the new rows.
        rows = _chunk(store, plan, 0)
        rows = rows[subsample(np.arange(len(rows)))]
        table = *batches.split(rows), batches.groups(rows)
        return cross_validated_update(model, _store(store).load(base), *table)

    return judge(_store(store), new, served, rows_are_new=only_weights)


def _chunk(store: str, plan: Plan, chunk: int) -> pl.DataFrame:
    try:
        return batches.from_bytes(_store(store).get(f"{plan.folder}/{batches.file_name(chunk)}"))
    except (FileNotFoundError, pl.exceptions.PolarsError):
        detail = "The job's rows are missing from the store, or damaged. Send the job again."
        raise Problem(
            422, "rows_lost", f"{detail} Workers must share the server's store."
        ) from None


def _trained(plan: Plan, rows: pl.DataFrame, progress: Progress) -> Model:
    X, y, weights = batches.split(rows)
    recipe, required = Recipe.parse(**plan.recipe), X.columns if plan.inputs_named else ()
    if recipe.task == "classification" and (plan.reading or {}).get("format") in _TYPED_BY_HAND:
        y = pl.DataFrame([respelled(column) for column in y])
    model = train(X, y, weights, recipe, progress, groups=batches.groups(rows), required=required)
    return replace(model, schema=remember(model.schema, plan.reading)) if plan.reading else model


def _sampled(plan: Plan, chunk: int, rows: pl.DataFrame) -> np.ndarray:
    """Which of a chunk's rows are in the sample. The seed alone decides, on any worker."""
    rng = np.random.default_rng([plan.recipe["seed"], chunk])
    count = len(rows) * plan.sample_rows // plan.n_rows
    chosen = np.zeros(len(rows), bool)
    chosen[rng.choice(len(rows), count, replace=False, shuffle=False)] = True
    if plan.recipe["task"] == "classification":
        labels = batches.role(rows, batches.TARGET).to_series().alias("label").to_frame()
        early = pl.int_range(pl.len()).over("label") < _ROWS_PER_CLASS
        chosen |= labels.select(early).to_series().to_numpy()
    return chosen


def _renumbered(report: dict[str, Any], numbers: pl.Series) -> dict[str, Any]:
    """The report with its rows numbered as in the whole table."""
    if "wild_rows" not in report:  # targets that share a basis have one list between them
        return report
    report = report | {"wild_rows": numbers.gather(report["wild_rows"]).to_list()}
    if "targets" in report:
        report["targets"] = {k: _renumbered(v, numbers) for k, v in report["targets"].items()}
    return report
