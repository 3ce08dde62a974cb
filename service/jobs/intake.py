"""Accepts a job: checks its rows a chunk at a time, stores them, and queues it."""

import hashlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from service.jobs import batches
from service.jobs.plan import Plan
from service.registry.promotion import Promote
from service.registry.records import Record, new_id, upload_folder
from service.registry.registry import Registry, Submission
from wmelm_core.errors import InputError
from wmelm_core.model.model import Model
from wmelm_core.pipeline.examples import read_weights
from wmelm_core.preprocessing.columns import read_targets
from wmelm_core.preprocessing.columns.faults import CellError, not_finite
from wmelm_core.preprocessing.columns.groups import read_groups
from wmelm_core.settings import Recipe

# Errors that may be true of one chunk but not of the whole table.
_WHOLE_TABLE_ERRORS = {
    "too_few_rows",
    "one_class",
    "one_group",
    "no_inputs",
    "no_rows",
    "invalid_weights",
}


@dataclass(frozen=True)
class Rows:
    """A table in batches (see batches.py). After the last one, `reading` says how it was read."""

    batches: Iterator[pl.DataFrame]
    reading: Callable[[], dict[str, Any] | None] = lambda: None


@dataclass(frozen=True)
class Base:
    """The model that an update starts from, and how the request referred to it."""

    reference: str
    record: Record
    model: Model


def accept(
    registry: Registry,
    rows: Rows,
    recipe: Recipe,
    *,
    name: str | None,
    inputs_named: bool = False,
    base: Base | None = None,
    promote: Promote = "always",
    idempotency_key: str | None = None,
    fingerprint: str | None = None,
) -> Record:
    """Queue the job, or raise with nothing left stored."""
    # Imported late, since the learners would add a fifth to the server's start-up time.
    from wmelm_core.pipeline.training import check, sample_size
    from wmelm_core.pipeline.updating import require_grouped

    model_id = new_id()
    folder = upload_folder(model_id)
    first = next(rows.batches)
    size = sample_size(first.width)

    def check_all(chunk: pl.DataFrame) -> None:
        X, y, weights = batches.split(chunk)
        if base:
            base.model.schema.encode(X)
            read_targets(y, recipe.task)
            read_weights(weights, len(y))
            if batches.groups(chunk) is not None:
                require_grouped(base.model)
                _check_cells(chunk, recipe.task)
        else:
            check(X, y, weights, recipe, batches.groups(chunk), X.columns if inputs_named else ())

    chunks = batches.regrouped(itertools.chain([first], rows.batches), size)
    counts: list[int] = []
    weightless, digest = 0, hashlib.sha256()
    with registry.orphans.staging(folder) as write:
        for chunk in _checked(chunks, check_all, recipe.task):
            write(batches.file_name(len(counts)), batches.to_bytes(chunk))
            counts.append(len(chunk))
            weightless += batches.weightless(chunk)
            digest.update(batches.digest(chunk))

    reading, data_hash = rows.reading(), digest.hexdigest()
    plan = Plan(
        folder,
        counts,
        weightless,
        size,
        recipe.as_dict(),
        reading,
        promote,
        data_hash,
        inputs_named,
    )
    targets = batches.role(first, batches.TARGET).columns
    facts = recipe.as_dict() | {"targets": targets, "data_hash": data_hash}
    job = Submission(
        model_id,
        name,
        facts,
        vars(plan),
        base=base.reference if base else None,
        parent=base.record if base else None,
        idempotency_key=idempotency_key,
        fingerprint=fingerprint,
    )
    return registry.submit(job)


def _checked(
    chunks: Iterator[pl.DataFrame], check_all: Callable[[pl.DataFrame], None], task: str
) -> Iterator[pl.DataFrame]:
    """The first chunk gets all of the library's checks. Later ones are checked for bad cells."""
    head = list(itertools.islice(chunks, 2))
    try:
        check_all(head[0])
    except InputError as error:
        if len(head) == 1 or error.code not in _WHOLE_TABLE_ERRORS:
            raise
    if len(head) == 1:
        yield head.pop()
        return
    start = 0
    for chunk in itertools.chain((head.pop(0) for _ in range(2)), chunks):
        try:
            _check_cells(chunk, task)
        except CellError as error:
            raise error.moved(start) from None
        start += len(chunk)
        yield chunk


def _check_cells(chunk: pl.DataFrame, task: str) -> None:
    targets = read_targets(batches.role(chunk, batches.TARGET), task)
    for column in batches.role(chunk, batches.INPUT):
        for row in column.is_infinite().arg_true().head(1) if column.dtype.is_float() else ():
            raise not_finite(row, column.name, column[row])
    if batches.WEIGHT in chunk:
        weights = chunk[batches.WEIGHT].cast(pl.Float64, strict=False)
        for row in (~(weights.is_finite() & (weights >= 0))).fill_null(True).arg_true().head(1):
            fault = "is no weight: weights must be finite and not negative."
            value = chunk[batches.WEIGHT][row]
            raise CellError(row, "sample_weight", value, fault, "invalid_weights")
    if (groups := batches.groups(chunk)) is not None:
        X, _, given = batches.split(chunk)
        counted = given is None or chunk[batches.WEIGHT].cast(pl.Float64).to_numpy() > 0
        read_groups(X, groups, (np.isfinite(targets.values).sum(axis=1) > 0) & counted)
