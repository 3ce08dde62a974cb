"""Shows how a file is read, before anything is trained on it."""

import math
from pathlib import Path
from typing import Any, Literal

import polars as pl
from fastapi import APIRouter, Request
from pydantic import BaseModel

from service.api.predict_docs import BINARY
from service.api.uploads import receive
from service.parts import PartsDep
from service.problems import Problem, responses
from service.tables import Limits, ReadOptions, read_table, scan_table

router = APIRouter(tags=["Training"])

ROWS_SHOWN = 6
LONGEST_CELL = 80


class ColumnOut(BaseModel):
    name: str
    type: Literal["number", "date", "time", "boolean", "text"]
    missing: int


class Preview(BaseModel):
    """`reading` is what a model's report would say of the file, and `rows` are its first few."""

    reading: dict[str, Any]
    columns: list[ColumnOut]
    rows: list[list[Any]]


_FIELDS = {name: {"type": "string", "example": ""} for name in ReadOptions.model_fields}
_FORM = {"type": "object", "required": ["file"], "properties": {"file": BINARY["schema"]} | _FIELDS}
_BODIES = {"multipart/form-data": {"schema": _FORM}, "application/octet-stream": BINARY}


@router.post(
    "/preview",
    summary="See how a file is read",
    responses=responses(400, 413, 422),
    openapi_extra={"requestBody": {"required": True, "content": _BODIES}},
)
async def preview(request: Request, parts: PartsDep) -> Preview:
    """Takes a file and reading options as /train does. Nothing is stored."""
    async with receive(request, parts.settings) as upload:
        if upload.source is None:
            raise Problem(422, "invalid_request", "Send a table, as with -F file=@data.csv.")
        options = ReadOptions.model_validate(upload.fields, extra="forbid")
        return await request.app.state.lanes.run(
            _look, upload.source, options, parts.settings.limits
        )


def _look(source: bytes | Path, options: ReadOptions, limits: Limits) -> Preview:
    """A large file is read through in chunks, to count its rows and gaps in bounded memory."""
    table: Any = (scan_table if isinstance(source, Path) else read_table)(source, options, limits)
    chunks = table if isinstance(source, Path) else [table.frame]
    heads, gaps = zip(*((_head(chunk), chunk.null_count()) for chunk in chunks), strict=True)
    missing = pl.concat(gaps).sum().row(0)
    columns = [
        ColumnOut(name=name, type=_type(dtype), missing=count)
        for (name, dtype), count in zip(heads[0][0].items(), missing, strict=True)
    ]
    return Preview(reading=table.notes, columns=columns, rows=heads[0][1])


def _head(frame: pl.DataFrame) -> tuple[pl.Schema, list[list[Any]]]:
    return frame.schema, [list(map(_shown, row)) for row in frame.head(ROWS_SHOWN).iter_rows()]


def _type(dtype: pl.DataType) -> Any:
    kinds = {
        pl.Date: "date",
        pl.Datetime: "date",
        pl.Time: "time",
        pl.Duration: "time",
        pl.Boolean: "boolean",
    }
    return "number" if dtype.is_numeric() else kinds.get(dtype.base_type(), "text")


def _shown(cell: Any) -> Any:
    if cell is None or (isinstance(cell, int | float) and math.isfinite(cell)):
        return cell
    return str(cell)[:LONGEST_CELL]
