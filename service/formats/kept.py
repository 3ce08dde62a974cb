"""The columns that `keep` copies from a request into its reply."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from service.formats.column_names import find_columns
from service.formats.tables import Limits, ReadOptions, Scan
from service.formats.tables.context import Context
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.preprocessing.columns.cells.objects import to_series
from wmelm_core.preprocessing.columns.table import as_table


@dataclass(frozen=True)
class Kept:
    """`chunks()` gives the columns with these `names`, with a row for each answer."""

    names: list[str]
    chunks: Callable[[], Iterable[pl.DataFrame]]

    @classmethod
    def of_file(
        cls,
        keep: str | list[str],
        file: bytes | Path,
        options: ReadOptions | None,
        limits: Limits,
        schema: Schema,
    ) -> Self:
        """The file is read again as the reply is written, so its columns need no memory."""
        context = Context(options or ReadOptions(), limits, schema, whole=False, verbatim=True)
        scan = Scan(file, context)
        names = find_columns(keep, scan.columns)
        return cls(names, lambda: scan.select(names))

    @classmethod
    def of_rows(cls, keep: str | list[str], rows: Any, schema: Schema) -> Self:
        table = as_table(rows)
        known = [n for n in (schema.given, schema.features) if len(n) == len(table.names)]
        columns = list(table.names if table.named or not known else known[0])
        names = find_columns(keep, columns)
        frame = pl.DataFrame({n: to_series(n, table.values(columns.index(n))) for n in names})
        return cls(names, lambda: [frame])
