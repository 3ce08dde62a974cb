"""Shows how a file is read, before anything is trained on it."""

import math
from datetime import datetime
from typing import Any

import polars as pl
from anyio import from_thread
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from service.api.degenerate import require_table
from service.api.schemas import BINARY, form
from service.formats.tables import Limits, ReadOptions, read_table, scan_table
from service.formats.uploads import Upload
from service.parts import PartsDep
from service.problems import refusal, responses
from service.serving.threads import while_connected
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.preprocessing.columns.cells.kinds import kind_of, tidied
from wmelm_core.preprocessing.columns.choosing import labels_rows
from wmelm_core.preprocessing.columns.faults import CellError

router = APIRouter(tags=["Training"])

ROWS_SHOWN = 6
LONGEST_CELL = 80


class ColumnOut(BaseModel):
    name: str
    type: str = Field(description="number, date, time or text.")
    missing: int
    labels_rows: bool = Field(description="It looks like a row number, an identifier or free text.")
    task: str | None = Field(description="What it suits as a target. Null for dates and free text.")


class ProblemOut(BaseModel):
    code: str
    detail: str
    column: str | None = Field(description="Null if the fault is in the file as a whole.")


class Preview(BaseModel):
    """`reading` is what a model's report would say of the file, and `rows` are its first few."""

    reading: dict[str, Any]
    columns: list[ColumnOut]
    rows: list[list[Any]]
    problems: list[ProblemOut] = Field(description="What /train would refuse, with its message.")


_FORM = form(ReadOptions.model_json_schema()["properties"])
_BODIES = {"multipart/form-data": _FORM, "application/octet-stream": BINARY}


@router.post(
    "/preview",
    summary="See how a file is read",
    responses=responses(400, 413, 415, 422),
    openapi_extra={"requestBody": {"required": True, "content": _BODIES}},
)
async def preview(request: Request, parts: PartsDep) -> Preview:
    """Takes a file and reading options as /train does. Nothing is stored."""
    state = request.app.state
    async with state.uploads.receive(request) as upload:
        if not upload.source:
            raise refusal("Send a table, as with -F file=@data.csv.")
        options = ReadOptions.model_validate(upload.fields, extra="forbid")
        with while_connected(request):
            return await state.threads.run(_look, upload, options, parts.settings.limits)


def _look(upload: Upload, options: ReadOptions, limits: Limits) -> Preview:
    """A large file is read through in chunks, to count its rows and gaps in bounded memory."""
    source = upload.table()
    whole = isinstance(source, bytes) and not source.startswith(b"PAR1")  # as /train reads it
    table: Any = (read_table if whole else scan_table)(source, options, limits)
    chunks = [table.frame] if whole else table
    rest = iter(chunks)
    first = next(rest)
    missing, n_rows, check = first.null_count(), first.height, _CellCheck()
    check.read(first, 0)
    for chunk in rest:
        from_thread.check_cancelled()
        check.read(chunk, n_rows)
        missing, n_rows = missing + chunk.null_count(), n_rows + chunk.height
    try:
        require_table(first.columns, table.notes)
        check.require_input(first.columns)
    except InputError as error:
        check.faults[None] = error
    columns = [
        ColumnOut(
            name=series.name,
            type=kind_of(tidied(series)),
            missing=count,
            labels_rows=labels_rows(series),
            task=_likely_task(tidied(series).drop_nulls()),
        )
        for series, count in zip(first, missing.row(0), strict=True)
    ]
    rows = [list(map(_shown, row)) for row in first.head(ROWS_SHOWN).iter_rows()]
    problems = [
        ProblemOut(code=error.code, detail=str(error), column=name)
        for name, error in check.faults.items()
    ]
    return Preview(reading=table.notes, columns=columns, rows=rows, problems=problems)


def _likely_task(cells: pl.Series) -> str | None:
    """Classes are 0 and 1, or labels that most rows share with another."""
    kind = kind_of(cells)
    if kind == "number":
        binary = cells.n_unique() == 2 and set(cells.cast(float, strict=False)) == {0, 1}
        return "classification" if binary else "regression"
    return (
        "classification"
        if kind == "text" and 2 * cells.is_duplicated().sum() >= len(cells)
        else None
    )


class _CellCheck:
    """Finds each column's first bad cell by the steps of training, which learn and then encode."""

    def __init__(self) -> None:
        self.faults: dict[str | None, InputError] = {}
        self._schemas: dict[str, Schema] = {}

    def read(self, chunk: pl.DataFrame, start: int) -> None:
        for series in chunk:
            is_sound = series.dtype.is_float() and not series.is_infinite().any()
            if is_sound or series.name in self.faults or series.is_empty():
                continue
            try:
                if schema := self._schemas.get(series.name):
                    schema.encode(series.to_frame())
                else:
                    self._schemas[series.name] = Schema.learn(series.to_frame())
            except InputError as error:
                placed = error.moved(start) if isinstance(error, CellError) else error
                self.faults[series.name] = placed

    def require_input(self, columns: list[str]) -> None:
        if all(name in self._schemas and not self._schemas[name].width for name in columns):
            raise InputError(
                "No column can serve as an input, since each is constant, an identifier or free "
                "text. Add one that holds numbers, dates or labels that recur.",
                "no_inputs",
            )


def _shown(cell: Any) -> Any:
    if cell is None or (isinstance(cell, int | float) and math.isfinite(cell)):
        return cell
    text = str(cell)
    return (text.removesuffix(" 00:00:00") if isinstance(cell, datetime) else text)[:LONGEST_CELL]
