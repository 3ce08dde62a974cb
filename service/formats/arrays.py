"""Training rows that come as `X` and `y`, in JSON or as NumPy arrays."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from service.api.fields import RowFields, refusal
from service.api.roles import Roles
from service.formats.tables import Limits, ReadOptions, rows_to_frame
from service.formats.tables.context import Context
from service.formats.tables.conversion import Converter
from service.jobs.intake import Rows
from wmelm_core.errors import InputError
from wmelm_core.model.model import Model
from wmelm_core.pipeline.examples import read_weights, require_same_length
from wmelm_core.preprocessing.columns.names import listed
from wmelm_core.preprocessing.columns.table import as_table


def from_arrays(
    fields: RowFields,
    options: ReadOptions,
    model: Model | None,
    X: Any,
    y: Any,
    sample_weight: Any = None,
) -> Rows:
    if not isinstance(X, list | dict | np.ndarray):
        raise refusal("`X` is required: a list of rows, of numbers, or of objects keyed by column.")
    names = _names(fields.feature_names)
    if isinstance(X, np.ndarray):
        frame = _frame(X, "X", names, model)
    elif model and not names and y is not None:
        frame = rows_to_frame(X, schema=model.schema)
    else:
        frame = rows_to_frame(X, names)
    if not frame.height:
        raise InputError("`X` has no rows; training needs at least 3.", "too_few_rows")
    roles = Roles(frame.columns, fields, model, has_y=y is not None)
    if y is not None:
        y = _targets(y, _names(fields.target_names))
        require_same_length(frame.height, y.height)
        for name in set(roles.inputs) & set(y.columns):
            if frame[name].equals(y[name]):
                raise refusal(f"`X` holds the target {name!r} too. Drop it, or use `target`.")
    weights = None if sample_weight is None else pl.Series(read_weights(sample_weight, len(frame)))
    if options == ReadOptions():
        return Rows(iter([roles.batch(frame, y, weights)]))

    context = Context(options, Limits(), model.schema if model else None, whole=True)
    frame = Converter(frame.columns, False, context).first(frame)
    if y is not None:
        unlabelled = options.model_copy(update={"categorical": []})
        y = Converter(y.columns, False, replace(context, options=unlabelled, schema=None)).first(y)
    return Rows(iter([roles.batch(frame, y, weights)]), lambda: context.notes)


def _targets(y: Any, names: list[str] | None) -> pl.DataFrame:
    if isinstance(y, np.ndarray):
        frame = _frame(y, "y", names)
        return frame.cast(pl.Boolean) if y.dtype == bool else frame
    if not isinstance(y, list | dict):
        raise refusal("`y` must be a list with a value, or a row of values, for each row of `X`.")
    table = as_table(y, "y")
    return rows_to_frame(y, names or (None if table.named else list(table.names)))


def _names(given: str | list[str] | None) -> list[str] | None:
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else given


def _frame(
    data: Any, label: str, names: list[str] | None, model: Model | None = None
) -> pl.DataFrame:
    table = as_table(data, label)
    width = len(table.names)
    if model and not (names or table.named):
        given = model.schema.given
        names = list(given) if width == len(given) else model.features
    names = names or list(table.names)
    if not width or len(set(names)) != width or len(names) != width:
        message = f"`{label}` has {width} columns, which does not fit the names {listed(names)}."
        raise InputError(message, "wrong_width")
    return pl.DataFrame([pl.Series(name, table.column(i)) for i, name in enumerate(names)])
