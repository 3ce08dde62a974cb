"""Blocks of lines as frames of cells.

Polars reads each block. Where it fails or might have passed over a fault (a short row, a blank
line, a line break in a cell), Python's reader takes that block instead, and names the line.
"""

import csv
import io
import re
from collections.abc import Generator, Iterator
from functools import reduce
from operator import and_

import polars as pl

from service.formats.tables.context import EMPTY_ROWS, Context
from service.formats.tables.layout import PROFILE_ROWS, Row, filled, footer_length, is_comment
from service.formats.tables.text.blocks import past_lines
from service.formats.tables.text.dialect import (
    SPACES,
    Dialect,
    split_each,
    split_lines,
)
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.cells.blanks import MISSING
from wmelm_core.preprocessing.columns.cells.numbers import EITHER_WAY, may_be_grouped
from wmelm_core.preprocessing.columns.faults import quote

LONGEST_CELL = 1 << 20
csv.field_size_limit(LONGEST_CELL)

# With no leading zero, and few enough digits to be exact, lest it be a code.
PLAIN = r"[+-]?(?:(?:0|[1-9][0-9]{{0,14}})(?:[{0}][0-9]*)?|[{0}][0-9]+)(?:[eE][+-]?[0-9]+)?"


class Parser:
    """Blocks to frames. Columns that open with plain numbers are parsed straight to floats."""

    def __init__(self, dialect: Dialect, lines_above: int, context: Context) -> None:
        self.context = context
        self.layout = dialect.layout
        self.separator = dialect.separator
        self.line = lines_above
        self.width = dialect.layout.width
        self.texts: dict[str, type[pl.DataType]] = {str(i): pl.String for i in range(self.width)}
        sample = [row for row in dialect.sample[:PROFILE_ROWS] if len(row) >= self.width]
        columns = [{row[i].strip() for row in sample} - MISSING for i in range(self.width)]
        self.mark = self._decimal_mark(columns)
        plain = re.compile(PLAIN.format(self.mark or "."))
        self.types = self.texts | {
            str(i): pl.Float64
            for i, cells in enumerate(columns)
            if self.mark and cells and all(map(plain.fullmatch, cells))
        }
        self.blanks = sorted({cell for row in sample for cell in row} & MISSING - {""})
        # Fields that may be left off the end of a row, because nothing names them.
        names = self.layout.header or ["".join(cells) for cells in columns]
        self.needed = max((i + 1 for i, name in enumerate(names) if name), default=1)

    def _decimal_mark(self, columns: list[set[str]]) -> str | None:
        """The decimal mark, if it is safe to parse by before the whole columns have been seen."""
        context = self.context
        proved = {
            mark
            for mark in ".,"
            for cells in columns
            if any(mark in cell and not re.match(EITHER_WAY, cell) for cell in cells)
            and all(map(re.compile(PLAIN.format(mark)).fullmatch, cells))
        }
        if len(proved) == 1:
            context.notes["decimal"] = min(proved)
        mark = context.options.decimal or context.notes.get("decimal")
        has_labels = context.schema and "level" in context.schema.roles
        if mark == "," and (self.separator == "," or has_labels or context.options.categorical):
            return None
        if mark or len(proved) == 2:
            return mark
        commas = any(re.search(r"\d,\d", cell) for cells in columns for cell in cells)
        grouped = self.separator == "\t" and any(map(may_be_grouped, columns))
        if commas or grouped or self.separator == ";":
            return None
        return "." if context.habits.decimal != "," else None

    def frames(self, blocks: Iterator[tuple[bytes, bool]]) -> Generator[pl.DataFrame]:
        for block, last in blocks:
            if last:
                block = self._without_footer(block)
            frame = self._quickly(block)
            if frame is None:
                frame = self._carefully(block)
            else:
                self.line += frame.height
            yield frame

    def _without_footer(self, block: bytes) -> bytes:
        blank = b"\r\n \t" + self.separator.encode()
        content = len(block.rstrip(blank))
        block = block[: past_lines(block, content, 1)] if content else b""
        lines = block[-(1 << 16) :].splitlines(keepends=True)[len(block) > 1 << 16 :][
            -PROFILE_ROWS:
        ]
        rows = split_each((line.decode() for line in lines), self.separator)
        length = footer_length(rows, self.layout, self.context.is_label)
        footer = b"".join(lines[len(lines) - length :])
        if not footer.strip(blank) or footer.count(b'"') % 2:
            return block
        first = footer.strip(blank).splitlines()[0].decode()
        self.context.remark(f"Left out the totals or notes below the table, from {quote(first)}.")
        return block[: -len(footer)]

    def _quickly(self, block: bytes) -> pl.DataFrame | None:
        if self.separator == SPACES and block:
            block = _single_spaced(block)
        # With a decimal comma, Polars would still take the point of 1.234 for a decimal mark.
        typed = self.types != self.texts and not (self.mark == "," and b"." in block)
        for types in [self.types, self.texts] if typed else [self.texts]:
            try:
                frame = pl.read_csv(
                    block,
                    has_header=False,
                    separator=self.separator,
                    schema=types,
                    null_values=self.blanks or None,
                    decimal_comma=self.mark == ",",
                )
            except pl.exceptions.PolarsError:
                continue
            return self._typed(frame) if self._is_regular(frame, block) else None
        return None

    def _is_regular(self, frame: pl.DataFrame, block: bytes) -> bool:
        """Whether every line was one full row with something in it."""
        texts = [series for series in frame if series.dtype == pl.String]
        quoted = b'"' in block
        if quoted and any(series.str.contains(r'\n|^\s+"').any() for series in texts):
            return False
        header = self.layout.header
        if header and any((series == header[int(series.name)]).any() for series in texts[-1:]):
            return False
        numbers = [series for series in frame if series.dtype != pl.String]
        if all(series.has_nulls() for series in numbers):
            empty = [series.is_null() for series in numbers]
            empty += [series.str.strip_chars().fill_null("") == "" for series in texts]
            if reduce(and_, empty).any():
                return False
        if not frame.to_series(-1).has_nulls():
            return True
        inside = (series.str.count_matches(self.separator, literal=True).sum() for series in texts)
        between = block.count(self.separator.encode()) - (sum(inside) if quoted else 0)
        return between == frame.height * (self.width - 1)

    def _carefully(self, block: bytes) -> pl.DataFrame:
        reader = split_lines(io.StringIO(block.decode(), newline=""), self.separator, strict=True)
        rows, start, width = [], self.line, self.width
        try:
            for row in reader:
                if row == self.layout.header and self.layout.valued:
                    self.context.remark("Left out the repeats of the header.")
                elif len(row) == width and row[0].strip() and not row[0].startswith("# "):
                    rows.append(row)
                elif fitted := self._fitted(row):
                    rows.append(fitted)
                self.line = start + reader.line_num  # type: ignore[attr-defined]
        except csv.Error as error:
            raise InputError(
                f"Line {self.line + 1} has a quoted cell that does not end properly ({error}). "
                'Close the quote, and write a quote mark inside a cell as "".',
                "unreadable_file",
            ) from None
        columns = zip(*rows, strict=True) if rows else [()] * width
        return self._typed(pl.DataFrame(dict(zip(self.texts, columns, strict=True)), self.texts))

    def _typed(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Floats after all, for the columns of a block that one odd column made text."""
        for text in frame:
            if text.dtype != self.types[text.name]:
                swapped = (
                    text.str.replace_many([",", "."], [".", ","]) if self.mark == "," else text
                )
                numbers = swapped.cast(pl.Float64, strict=False)
                if text.filter(numbers.is_null()).is_in(list(MISSING)).all():
                    frame = frame.with_columns(numbers)
        return frame

    def _fitted(self, row: Row) -> Row | None:
        """An odd row at the table's width, None if it is empty or a comment, or an error."""
        if not filled(row):
            if row == [""] and self.width == 1 and self.separator != SPACES:
                return row
            self.context.remark(EMPTY_ROWS)
            return None
        if is_comment(row) and (len(row) != self.width or 0 in self.layout.valued):
            self.context.remark("Left out the comments among the rows.")
            return None
        if len(row) >= self.needed and not filled(row[self.width :]):
            return (row + [""] * self.width)[: self.width]
        model = "the header names" if self.layout.header else "the other lines have"
        remedy = (
            "Put quotes around a cell that contains the separator"
            if len(row) > self.width
            else "Give every line a field for each column, empty or NA if it has no value"
        )
        raise InputError(
            f"Line {self.line + 1} has {len(row)} fields, but {model} {self.width}: "
            f"{quote(self.separator.join(row))}. {remedy}. If the table was mistaken, set "
            "`separator`, `header` or `skip_rows`.",
            "ragged_rows",
        )


def _single_spaced(block: bytes) -> bytes:
    lines = pl.read_lines(block).to_series().str.strip_chars()
    return lines.str.replace_all(r"[ \t]{2,}|\t", " ").str.join("\n").item().encode() + b"\n"
