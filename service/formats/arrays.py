"""Training rows that come as `X` and `y`, in JSON or as NumPy arrays, turned into frames."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from service.formats.tables import Limits, ReadOptions, rows_to_frame
from service.formats.tables.context import Context
from service.formats.tables.conversion import Converter
from service.problems import refusal
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.preprocessing.columns.names import listed
from wmelm_core.preprocessing.columns.table import as_table

Names = str | list[str] | None

_LIMITS = Limits()


def input_frame(X: Any, names: Names, schema: Schema | None, has_y: bool) -> pl.DataFrame:
    """`schema` is that of the model to update, whose names go to columns that have none."""
    if not isinstance(X, list | dict | np.ndarray):
        raise refusal("`X` is required: a list of rows, of numbers, or of objects keyed by column.")
    if isinstance(X, np.ndarray):
        frame = _array_frame(X, "X", _split(names), schema)
    else:
        frame = rows_to_frame(X, _split(names), schema if has_y and not names else None)
    if not frame.height:
        raise InputError("`X` has no rows; training needs at least 3.", "too_few_rows")
    return frame


def target_frame(y: Any, names: Names) -> pl.DataFrame:
    if isinstance(y, np.ndarray):
        frame = _array_frame(y, "y", _split(names))
        return frame.cast(pl.Boolean) if y.dtype == bool else frame
    if not isinstance(y, list | dict):
        raise refusal("`y` must be a list with a value, or a row of values, for each row of `X`.")
    table = as_table(y, "y")
    return rows_to_frame(y, _split(names) or (None if table.named else list(table.names)))


def with_options(
    X: pl.DataFrame, y: pl.DataFrame | None, options: ReadOptions, schema: Schema | None
) -> tuple[pl.DataFrame, pl.DataFrame | None, dict[str, Any] | None]:
    """X and y after options such as `missing_values`, and notes on what those changed."""
    if options == ReadOptions():
        return X, y, None
    context = Context(options, _LIMITS, schema, whole=True)
    X = Converter(X.columns, False, context).first(X)
    if y is not None:
        unlabelled = options.model_copy(update={"categorical": []})
        y = Converter(y.columns, False, replace(context, options=unlabelled, schema=None)).first(y)
    return X, y, context.notes


def _split(names: Names) -> list[str] | None:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else names


def check_shape(array: np.ndarray) -> None:
    """The limits on a table's rows and columns hold for an array too."""
    if array.ndim:
        width = len(array.dtype.names or ()) or (array.shape[1] if array.ndim > 1 else 1)
        _LIMITS.check_shape(len(array), width)


def _array_frame(
    array: np.ndarray, label: str, names: list[str] | None, schema: Schema | None = None
) -> pl.DataFrame:
    check_shape(array)
    table = as_table(array, label)
    width = len(table.names)
    if schema and not (names or table.named):
        names = list(schema.given) if width == len(schema.given) else schema.features
    names = names or list(table.names)
    if not width or len(set(names)) != width or len(names) != width:
        message = f"`{label}` has {width} columns, which does not fit the names {listed(names)}."
        raise InputError(message, "wrong_width")
    return pl.DataFrame([pl.Series(name, table.column(i)) for i, name in enumerate(names)])
