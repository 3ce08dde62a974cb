"""Reading a file whole, or in chunks of bounded memory, by the same steps."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, fields, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from service.formats.tables.binary.npy import read_npy
from service.formats.tables.binary.workbook import read_workbook
from service.formats.tables.classes import ClassColumn
from service.formats.tables.context import Cells, Context, in_chunks
from service.formats.tables.conversion import Converter
from service.formats.tables.layout.totals import without_totals
from service.formats.tables.naming import name_columns, side_notes
from service.formats.tables.options import Limits, ReadOptions, check_size
from service.formats.tables.rows import read_json
from service.formats.tables.source import Source, check_ratio, open_source, size_of
from service.formats.tables.text.blocks import decoded, line_blocks
from service.formats.tables.text.delimited import read_delimited
from wmelm_core.preprocessing.columns import ParseOptions, Schema
from wmelm_core.preprocessing.columns.faults import CellError

# It also matches after a comment or a code fence, so that such a file gets an error about JSON.
JSON_START = re.compile(
    rb"\s*(?:(?://|```).*\n\s*)?"
    rb'(?:\{\s*["}]|\[\s*(?:[\[\]{"]|-?[0-9.]+\s*[,eE]|[0-9.-]+\s*\]\s*$|null\b))'
)
JSON_GROWTH = 4  # decoded JSON takes several times the memory of its text
LABEL_BYTES = 64  # text up to this length may repeat any number of times, as labels do

# One pass over a file. After the first chunk, the caller sends the names of the columns it needs.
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
    classes: ClassColumn | None = None,
) -> Table:
    """Read a file, whose format is found from its content.

    With the `schema` of the model that the rows are for, they are parsed with the options of its
    training file. A few rows cannot always show their own decimal mark or date order.
    """
    options, limits = options or ReadOptions(), limits or Limits()
    context = Context(options, limits, schema, whole=True, classes=classes)
    with closing(_frames(source, context)) as frames:
        return Table(next(frames), context.notes)


class Scan:
    """A file that gives its rows in chunks, as often as it is asked."""

    def __init__(self, source: bytes | Path, context: Context) -> None:
        self._source, self._context = source, context
        self._begun = [self._begin()]  # kept, so that the first chunk is not read twice
        self.columns: list[str] = self._begun[0][0].columns
        self.notes = context.notes

    @property
    def left_out(self) -> list[str]:
        """The remarks on rows left out so far. Each such row shifts the answers below it."""
        remarks = zip(self.notes["remark_kinds"], self.notes["remarks"], strict=True)
        return [sentence for kind, sentence in remarks if kind == "rows_left_out"]

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return self.select(None)

    def select(self, names: Sequence[str] | None) -> Generator[pl.DataFrame]:
        """The chunks of the named columns. A bad cell in another column is not an error."""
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
    classes: ClassColumn | None = None,
) -> Scan:
    """As `read_table`, for a file of any size. Its first chunk settles the types."""
    options, limits = options or ReadOptions(), limits or Limits()
    return Scan(source, Context(options, limits, schema, whole=False, classes=classes))


def remember(schema: Schema, notes: dict[str, Any]) -> Schema:
    """`schema` with the parse options of its training file, which later files are read with."""
    names = [field.name for field in fields(ParseOptions) if notes.get(field.name)]
    found: dict = {n: tuple(notes[n]) if isinstance(notes[n], list) else notes[n] for n in names}
    return replace(schema, habits=replace(schema.habits, **found))


def _frames(data: bytes | Path, context: Context) -> Frames:
    with open_source(data, context) as source:
        cells = _cells(source, context)
        chunks = _within_limits(iter(cells.chunks), size_of(data), context)
        first = _joined(list(chunks), context) if context.whole else next(chunks)
        places = name_columns(cells.header, first, context)
        names = context.notes["columns"] = list(places.values())
        beside = side_notes(places, first, context) if cells.untyped else set()

        def named(chunk: pl.DataFrame) -> pl.DataFrame:
            chunk = chunk.clone() if chunk.width == len(names) else chunk[:, list(places)]
            chunk.columns = names
            empty = [pl.lit(None, pl.Float64).alias(places[j]) for j in beside]
            return chunk.with_columns(empty) if empty else chunk

        if context.verbatim:
            wanted = yield named(first)
            for chunk in chunks:
                yield named(chunk)[:, list(wanted or names)]
            return
        converter = Converter(names, cells.untyped, context)
        first = converter.first(named(first))
        second = list(islice(chunks, 1))
        if cells.untyped and not (second or context.schema):
            first = without_totals(first)
            if n_totals := context.notes["rows"] - first.height:
                sentence = f"Left out rows that are totals of those above: {n_totals:,}."
                context.remark("rows_left_out", sentence)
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


def _cells(source: Source, context: Context) -> Cells:
    in_memory = context.limits.max_memory_bytes
    if source.format == "npy":
        return read_npy(source, context)
    if source.format in ("parquet", "arrow"):
        from service.formats.tables.binary import arrow  # pyarrow is slow to load

        read = arrow.read_parquet if source.format == "parquet" else arrow.read_arrow
        return read(source.seekable(in_memory), context)
    if source.format != "text":
        return read_workbook(source.seekable(in_memory), source.format, context)
    pieces = decoded(source, context)
    first = next(pieces, b"").removeprefix(b"\xef\xbb\xbf")
    if JSON_START.match(first):
        source.limit = min(source.limit, in_memory // JSON_GROWTH)
        text = b"".join([first, *pieces])
        check_ratio(source.taken, source.packed.tell(), JSON_GROWTH)
        return read_json(text, context)
    return read_delimited(line_blocks(first, pieces), context)


def _within_limits(
    chunks: Iterator[pl.DataFrame], file_size: int, context: Context
) -> Iterator[pl.DataFrame]:
    """Count the rows, and refuse a table past any limit, whatever its format.

    A format may store a text once for many cells. It counts for each, since later steps copy it.
    """
    rows = text = long_text = 0
    for chunk in chunks:
        rows = context.notes["rows"] = rows + chunk.height
        context.limits.check_shape(rows, chunk.width)
        for series in (s for s in chunk if isinstance(s.dtype, pl.String | pl.Categorical)):
            lengths = (series.str if series.dtype == pl.String else series.cat).len_bytes()
            size = int(lengths.cast(pl.Int64).sum())
            text += size
            long_text += max(size - LABEL_BYTES * chunk.height, 0)
        check_ratio(long_text, file_size)
        numbers = 8 * rows * chunk.width if context.whole else 0
        check_size(max(numbers, text), context.max_bytes, "The table")
        yield chunk


def _joined(chunks: list[pl.DataFrame], context: Context) -> pl.DataFrame:
    """The chunks as one frame. A column that is text in any chunk becomes text in all."""
    if all(chunk.dtypes == chunks[0].dtypes for chunk in chunks[1:]):
        return pl.concat(chunks, rechunk=False)
    mark = context.options.decimal or context.notes.get("decimal") or "."
    mixed = {name for chunk in chunks for name, dtype in chunk.schema.items() if dtype == pl.String}

    def written(series: pl.Series) -> pl.Series:
        if series.name not in mixed or series.dtype == pl.String:
            return series
        return series.cast(pl.String).str.replace(r"\.0$", "").str.replace(".", mark, literal=True)

    return pl.concat([pl.DataFrame(list(map(written, chunk))) for chunk in chunks], rechunk=False)
