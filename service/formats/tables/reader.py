"""Reading a file whole, or in chunks of bounded memory, by the same steps."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from service.formats.tables.binary.arrow import read_arrow
from service.formats.tables.binary.npy import read_npy
from service.formats.tables.binary.parquet import read_parquet
from service.formats.tables.binary.workbook import read_workbook
from service.formats.tables.context import Cells, Context, in_chunks
from service.formats.tables.conversion import Converter
from service.formats.tables.layout import without_totals
from service.formats.tables.naming import name_columns
from service.formats.tables.options import Limits, ReadOptions, check_size
from service.formats.tables.rows import read_json
from service.formats.tables.source import Source, open_source
from service.formats.tables.text.blocks import decoded, line_blocks
from service.formats.tables.text.delimited import read_delimited
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns import Habits, Schema
from wmelm_core.preprocessing.columns.faults import CellError

# Also after a comment or a code fence, so that the error is about JSON.
JSON_START = re.compile(
    rb"\s*(?:(?://|```).*\n\s*)?"
    rb'(?:\{\s*["}]|\[\s*(?:[\[\]{"]|-?[0-9.]+\s*[,eE]|[0-9.-]+\s*\]\s*$|null\b))'
)
JSON_GROWTH = 4  # decoded JSON takes several times the memory of its text

# One pass over a file. After the first chunk, it is sent the columns wanted of the others.
Frames = Generator[pl.DataFrame, Sequence[str] | None, None]


@dataclass(frozen=True)
class Table:
    """The typed rows, and `notes` on how they were read, ready for JSON."""

    frame: pl.DataFrame
    notes: dict[str, Any]


def read_table(
    source: bytes | Path,
    options: ReadOptions | None = None,
    limits: Limits | None = None,
    schema: Schema | None = None,
) -> Table:
    """Read a file, whose format is found from its content.

    Give the `schema` of the model that the rows are for, and they are read as its training file
    was, even where they are too few to show how.
    """
    context = Context(options or ReadOptions(), limits or Limits(), schema, whole=True)
    with closing(_frames(source, context)) as frames:
        return Table(next(frames), context.notes)


class Scan:
    """A file that gives its rows in chunks, as often as it is asked."""

    def __init__(self, source: bytes | Path, context: Context) -> None:
        self._source, self._context = source, context
        self._begun = [self._begin()]  # the pass that found the columns also gives the first rows
        self.columns: list[str] = self._begun[0][0].columns
        self.notes = context.notes

    @property
    def left_out(self) -> list[str]:
        """The remarks on rows passed over so far, which shift the rows below them."""
        return [remark for remark in self.notes["remarks"] if remark.startswith("Left out")]

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return self.select(None)

    def select(self, names: Sequence[str] | None) -> Generator[pl.DataFrame]:
        """Only these columns, so that faults in the others do not matter."""
        first, frames = self._begun.pop() if self._begun else self._begin()
        with closing(frames), suppress(StopIteration):
            yield from in_chunks(first if names is None else first[:, list(names)])
            while True:
                yield from in_chunks(frames.send(names))

    def _begin(self) -> tuple[pl.DataFrame, Frames]:
        frames = _frames(self._source, self._context)
        return next(frames), frames


def scan_table(
    source: bytes | Path,
    options: ReadOptions | None = None,
    limits: Limits | None = None,
    schema: Schema | None = None,
) -> Scan:
    """As `read_table`, for a file of any size. Its first chunk settles the types."""
    return Scan(source, Context(options or ReadOptions(), limits or Limits(), schema, whole=False))


def remember(schema: Schema, notes: dict[str, Any]) -> Schema:
    """`schema`, knowing how its training file was written, for the files that come later."""
    habits = Habits(
        decimal=notes.get("decimal") or schema.habits.decimal,
        date_order=notes.get("date_order") or schema.habits.date_order,
        missing_values=tuple(notes.get("missing_values", schema.habits.missing_values)),
        columns=tuple(notes.get("columns", schema.habits.columns)),
        separator=notes.get("separator", schema.habits.separator),
    )
    return replace(schema, habits=habits)


def _frames(data: bytes | Path, context: Context) -> Frames:
    with open_source(data, context) as source, _as_text():
        cells = _cells(source, context)
        chunks = _counted(iter(cells.chunks), context)
        first = _joined(list(chunks), context) if context.whole else next(chunks)
        places = name_columns(cells.header, first, context)
        names = context.notes["columns"] = list(places.values())

        def named(chunk: pl.DataFrame) -> pl.DataFrame:
            return pl.DataFrame({name: chunk.to_series(place) for place, name in places.items()})

        converter = Converter(names, cells.spelled, context)
        first = converter.first(named(first))
        second = list(islice(chunks, 1))
        if cells.spelled and not (second or context.schema):
            first = without_totals(first)
            if n_totals := context.notes["rows"] - first.height:
                context.remark(f"Left out rows that are totals of those above: {n_totals:,}.")
                context.notes["rows"] = first.height
        wanted = yield first
        kept = list(names if wanted is None else wanted)
        needed = set(converter.expected if wanted is None and context.schema else kept)
        row = first.height
        for chunk in chain(second, chunks):
            try:
                yield converter.later(named(chunk)[:, kept], needed)
            except CellError as error:
                raise error.moved(row) from None
            row += chunk.height


@contextmanager
def _as_text() -> Generator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"The file is not in one text encoding throughout ({error}). Set `encoding` "
            "to the one it was saved in, such as 'cp1252' or 'cp1251', or save it as UTF-8.",
            "wrong_encoding",
        ) from None


def _cells(source: Source, context: Context) -> Cells:
    in_memory = context.limits.max_memory_bytes
    if source.format == "npy":
        return read_npy(source, context)
    if source.format == "parquet":
        return read_parquet(source.seekable(in_memory), context)
    if source.format == "arrow":
        return read_arrow(source.seekable(in_memory), context)
    if source.format != "text":
        return read_workbook(source.seekable(in_memory), source.format, context)
    pieces = decoded(source, context)
    first = next(pieces, b"").removeprefix(b"\xef\xbb\xbf")
    if JSON_START.match(first):
        source.limit = min(source.limit, in_memory // JSON_GROWTH)
        return read_json(b"".join([first, *pieces]), context)
    return read_delimited(line_blocks(first, pieces), context)


def _counted(chunks: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
    rows = 0
    for chunk in chunks:
        rows = context.notes["rows"] = rows + chunk.height
        context.limits.check_shape(rows, chunk.width)
        if context.whole:
            check_size(8 * rows * chunk.width, context.max_bytes, "The table")
        yield chunk


def _joined(chunks: list[pl.DataFrame], context: Context) -> pl.DataFrame:
    """One frame. A column that some block could not parse as numbers is text in them all."""
    mark = context.options.decimal or context.notes.get("decimal") or "."
    mixed = {name for chunk in chunks for name, dtype in chunk.schema.items() if dtype == pl.String}

    def written(series: pl.Series) -> pl.Series:
        if series.name not in mixed or series.dtype == pl.String:
            return series
        return series.cast(pl.String).str.replace(r"\.0$", "").str.replace(".", mark, literal=True)

    if len(chunks) == 1:
        return chunks[0]
    return pl.concat([pl.DataFrame(list(map(written, chunk))) for chunk in chunks], rechunk=False)
