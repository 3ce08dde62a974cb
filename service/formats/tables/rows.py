"""Rows that came as JSON."""

import json
import math
from collections.abc import Sequence
from typing import Any

import orjson
import polars as pl

from service.formats.tables.context import Cells, Context, in_chunks, no_rows
from service.formats.tables.layout.grid import PROFILE_ROWS, Grid
from service.formats.tables.layout.header import find_layout
from service.formats.tables.options import Limits, check_size
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.preprocessing.columns.cells.objects import to_series
from wmelm_core.preprocessing.columns.faults import not_finite, quote
from wmelm_core.preprocessing.columns.names import listed, match_columns
from wmelm_core.preprocessing.columns.table import Table, as_table


def rows_to_frame(
    X: Any,
    names: Sequence[str] | None = None,
    schema: Schema | None = None,
    limits: Limits | None = None,
) -> pl.DataFrame:
    """A list of rows, a flat list, a list of objects or an object of columns, as a frame.

    Rows without keys get `names`, or the names that `schema` has for so many columns, or x0,
    x1 and so on. With a `schema`, columns that it does not use are not looked at.
    """
    if not isinstance(X, list | dict):
        raise InputError(f"X must be a list of rows, not {quote(X)}.", "invalid_shape")
    table = as_table(X)
    _check_shape(table.n_rows, len(table.names), limits or Limits())
    if schema is not None:
        as_given = len(table.names) == len(schema.given)
        names = schema.given if as_given else schema.features
    if names is not None and not table.n_rows:
        return pl.DataFrame(schema=dict.fromkeys(names, pl.Float64))
    names = table.names if table.named or names is None else _fitting(names, table)
    used = match_columns(schema.features, names) if schema else [None]
    places = range(len(names)) if None in used else set(used) or {0}
    return pl.DataFrame([_series(name, table, i) for i, name in enumerate(names) if i in places])


def _check_shape(n_rows: int, n_columns: int, limits: Limits) -> None:
    """Objects that share no keys make a table far larger than their text."""
    limits.check_shape(n_rows, n_columns)
    check_size(8 * n_rows * n_columns, limits.max_memory_bytes, "The table")


def _fitting(names: Sequence[str], table: Table) -> Sequence[str]:
    if len(set(names)) < len(names):
        raise InputError(f"The names {listed(names)} must all differ.", "ambiguous_column")
    if len(names) == len(table.names):
        return names
    found = "X is a flat list" if table.flat else f"Row 0 of X has {len(table.names)} values"
    raise InputError(
        f"{found}, but each row needs {len(names)}: {listed(names)}. "
        "Give X as a list of rows, each with those values in that order.",
        "wrong_width",
    )


def _series(name: str, table: Table, place: int) -> pl.Series:
    """JSON has null for a missing value, so NaN and infinity are errors."""
    values = table.values(place)
    series = to_series(name, values).alias(name.encode(errors="backslashreplace").decode())
    if series.dtype == pl.Float64:
        series = series.fill_nan(None)
        if series.null_count() == values.count(None) and series.is_finite().all():
            return series
    elif series.dtype != pl.String:
        return series
    for row, value in enumerate(values):
        if type(value) is float and not math.isfinite(value):
            raise not_finite(row, name, value)
    return series


def read_json(text: bytes, context: Context) -> Cells:
    context.notes["format"] = "json"
    rows = _decode(text)
    if not rows:
        raise no_rows()
    names = None
    if isinstance(rows, list) and isinstance(rows[0], list) and _is_header(rows, context):
        names, rows = [str(name) for name in rows[0]], rows[1:]
    if isinstance(rows, list) and rows and isinstance(rows[0], dict):
        _drop_nested(rows, context)
    frame = rows_to_frame(rows, names, limits=context.limits)
    named = names or isinstance(rows, dict) or isinstance(rows[0], dict)
    return Cells(frame.columns if named else None, in_chunks(frame))


def _drop_nested(rows: list[Any], context: Context) -> None:
    nested = [name for name, cell in rows[0].items() if isinstance(cell, list | dict)]
    if 0 < len(nested) < len(rows[0]):
        context.skip_nested(nested)
        unwanted = set(nested)
        for row in (row for row in rows if isinstance(row, dict)):
            for name in unwanted.intersection(row):
                del row[name]


def _is_header(rows: list[Any], context: Context) -> bool:
    if context.options.header is not None:
        return context.options.header
    start = [row for row in rows[:PROFILE_ROWS] if isinstance(row, list)]
    cells = [["" if cell is None else str(cell) for cell in row] for row in start]
    all_text = all(isinstance(cell, str) for cell in rows[0])
    return all_text and find_layout(Grid(cells), names=context.expected_names).header is not None


def _decode(text: bytes) -> Any:
    """The table in a JSON document, or in JSON lines, in a form that `rows_to_frame` takes."""
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError:
        documents = _documents(text.decode())
        document = documents if len(documents) > 1 else documents[0]
    if not isinstance(document, dict):
        return document
    if isinstance(names := document.get("columns"), list) and "data" in document:
        frame = rows_to_frame(document["data"], [str(name) for name in names])
        return frame.to_dict(as_series=False)
    nested = [
        value
        for value in document.values()
        if isinstance(value, list) and value and isinstance(value[0], list | dict)
    ]
    if len(nested) == 1 and "y" not in document:
        return nested[0]  # the other members are metadata
    if document and all(isinstance(column, dict) for column in document.values()):
        labels = dict.fromkeys(label for column in document.values() for label in column)
        if all(map(str.isdigit, document)) and not any(map(str.isdigit, labels)):
            return list(document.values())  # an object of rows, keyed by row number
        _check_shape(len(labels), len(document), Limits())
        return {name: [column.get(label) for label in labels] for name, column in document.items()}
    return document


def _documents(text: str) -> list[Any]:
    """Consecutive documents. Unlike orjson, `json` accepts NaN, so an error can name its cell."""
    decoder, documents, text = json.JSONDecoder(), [], text.rstrip()
    end = 0
    try:
        while end < len(text):
            while text[end].isspace():
                end += 1
            document, end = decoder.raw_decode(text, end)
            documents.append(document)
    except (ValueError, RecursionError) as error:
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"The file is not valid JSON: {reason}.", "unreadable_file") from None
    return documents
