"""What every format's reader is given, and what it hands back."""

from collections.abc import Generator, Iterable
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import polars as pl

from service.formats.tables.classes import ClassColumn
from service.formats.tables.layout.grid import Grid
from service.formats.tables.layout.header import Layout, find_layout
from service.formats.tables.options import Limits, ReadOptions
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns import ParseOptions, Schema
from wmelm_core.preprocessing.columns.faults import quote
from wmelm_core.preprocessing.columns.features import Category
from wmelm_core.preprocessing.columns.names import fold, listed, positional_name

CHUNK_CELLS = 2_000_000  # 16 MB of numbers, enough to hide the fixed cost of a chunk
EMPTY_ROWS = "Left out the empty rows among the others."

RemarkKind = Literal["rows_left_out", "columns_left_out", "choice"]


@dataclass
class Context:
    """One pass over one file. `schema` is that of the model which the rows are for, if any.

    A `verbatim` pass types no column: a text file's cells stay as they are written.
    """

    options: ReadOptions
    limits: Limits
    schema: Schema | None
    whole: bool
    verbatim: bool = False
    classes: ClassColumn | None = None
    notes: dict[str, Any] = field(default_factory=lambda: {"remarks": [], "remark_kinds": []})

    @property
    def parse_options(self) -> ParseOptions:
        """The training file's parse options. Its decimal mark needs the same separator."""
        known = self.schema.habits if self.schema else ParseOptions()
        alike = self.notes.get("separator", known.separator) == known.separator
        return known if alike else replace(known, decimal=None)

    @property
    def expected_names(self) -> list[str]:
        return self.schema.features if self.schema else []

    @property
    def max_bytes(self) -> int:
        limits = self.limits
        return min(limits.max_bytes, limits.max_memory_bytes) if self.whole else limits.max_bytes

    def is_label(self, text: str) -> bool:
        """Whether the model knows `text` as a category."""
        inputs = self.schema.inputs if self.schema else ()
        return any(isinstance(feature, Category) and feature.knows(text) for feature in inputs)

    def layout_of(self, grid: Grid) -> Layout:
        """Where the table stands, given the user's options and what the model knows."""
        header, exact = self.options.header, self.options.skip_rows is not None
        inputs = self.schema.inputs if self.schema else ()
        words = [fold(word) for feature in inputs for word in feature.words]
        layout = find_layout(grid, header, self.expected_names, exact, words)
        # A row of labels alone looks like a header, but is none if the training file had none.
        headerless = header is None and positional_name(0) in self.parse_options.columns
        if headerless and not (layout.value_columns or layout.known_header):
            return find_layout(grid, False, exact=exact)
        return layout

    def skip_above(self, layout: Layout, n_above: int) -> None:
        """Record that `n_above` rows, any header included, stand above the data."""
        self.notes["skipped_rows"] = n_above - bool(layout.header)
        if layout.stacked:
            above = self.notes["skipped_rows"] - len(layout.subheadings)
            raise InputError(
                f"The file holds more than one table: another begins at line {above + 1}. Set "
                f"`skip_rows` to {above} to read that one, or send the upper one by itself.",
                "several_tables",
            )
        for row in layout.subheadings[:3]:
            self.remark("rows_left_out", f"Left out {quote(' '.join(row))} below the header.")

    def skip_nested(self, names: list[str]) -> None:
        if names:
            sentence = f"Passed over {listed(names)}, whose cells are lists or records."
            self.remark("columns_left_out", sentence)

    def remark(self, kind: RemarkKind, sentence: str) -> None:
        if sentence not in self.notes["remarks"]:
            self.notes["remarks"].append(sentence)
            self.notes["remark_kinds"].append(kind)


@dataclass
class Cells:
    """A file's `header`, if it has one, and its rows in at least one chunk.

    In an `untyped` format, such as CSV, columns have no types, so text may stand for numbers.
    """

    header: list[str] | None
    chunks: Iterable[pl.DataFrame]
    untyped: bool = False


def chunk_rows(width: int) -> int:
    return max(CHUNK_CELLS // max(width, 1), 1)


def in_chunks(frame: pl.DataFrame) -> Generator[pl.DataFrame]:
    step = chunk_rows(frame.width)
    for start in range(0, max(frame.height, 1), step):
        yield frame.slice(start, step)


def no_rows(fault: str = "is empty") -> InputError:
    return InputError(f"The file {fault}. Send a table with at least one row.", "empty_file")


@contextmanager
def reading(what: str) -> Generator[None]:
    """Report any failure of a decoder, even a Rust panic, as a damaged file."""
    try:
        yield
    except BaseException as error:
        is_panic = type(error).__name__ == "PanicException"  # no shared class to import
        if isinstance(error, InputError) or not (is_panic or isinstance(error, Exception)):
            raise
        reason = str(error).partition("\n")[0][:200]
        raise InputError(
            f"The file starts like {what}, but is damaged or cut short ({reason}). Save it again.",
            "unreadable_file",
        ) from None
