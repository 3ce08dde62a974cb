"""Blocks of lines as frames of cells."""

import re
from collections import Counter
from collections.abc import Generator, Iterator
from itertools import islice
from typing import cast

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow.csv import InvalidRow

from service.formats.tables.context import EMPTY_ROWS, Context
from service.formats.tables.layout.footer import footer_length
from service.formats.tables.layout.grid import PROFILE_ROWS, Row, filled, is_comment
from service.formats.tables.options import check_size
from service.formats.tables.text import records
from service.formats.tables.text.blocks import past_lines, row_pieces
from service.formats.tables.text.dialect import Dialect
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.cells.blanks import MISSING, PADDING
from wmelm_core.preprocessing.columns.cells.numbers import (
    AMBIGUOUS,
    may_be_grouped,
    spelt_in_two_ways,
)
from wmelm_core.preprocessing.columns.faults import quote

TAIL_BYTES = 1 << 16  # searched for a footer
PIECE_BYTES = 1 << 18  # parsed at a time where odd rows may each become Python objects
PADDED_CELLS = 20  # of a column, to look up among a model's labels
# A number with no leading zero and at most 15 whole digits. Any other may be a code.
PLAIN = r"[+-]?(?:(?:0|[1-9][0-9]{{0,14}})(?:[{0}][0-9]*)?|[{0}][0-9]+)(?:[eE][+-]?[0-9]+)?"


class Parser:
    """Parses a file's blocks in order. Columns that open with plain numbers become floats."""

    def __init__(self, dialect: Dialect, lines_above: int, context: Context) -> None:
        self.context, self.layout, self.separator = context, dialect.layout, dialect.separator
        self.lines_above, self.width = lines_above, dialect.layout.width
        sample = [row for row in dialect.sample[:PROFILE_ROWS] if len(row) >= self.width]
        columns = [{row[i].strip() for row in sample} - MISSING for i in range(self.width)]
        self.mark = self._decimal_mark(columns)
        plain = re.compile(PLAIN.format(self.mark or "."))
        filled_columns = [(i, cells) for i, cells in enumerate(columns) if cells and self.mark]
        self.numeric = {
            i
            for i, cells in filled_columns
            if all(map(plain.fullmatch, cells))
            and not (context.verbatim or self._may_be_labels(cells))
        }
        # Lines may end with spare separators, and may leave off last fields that have no name.
        self.n_fields = (Counter(map(len, sample)).most_common(1) or [(self.width, 0)])[0][0]
        names = self.layout.header or ["".join(cells) for cells in columns]
        self.fewest_fields = max((i + 1 for i, name in enumerate(names) if name.strip()), default=1)

    def _may_be_labels(self, cells: set[str]) -> bool:
        """Whether a float would lose a last zero that tells a label, such as 1.10, from another."""
        padded = (cell for cell in cells if re.search(r"\.[0-9]+0$", cell))
        if self.context.schema:
            return any(map(self.context.is_label, islice(padded, PADDED_CELLS)))
        return spelt_in_two_ways(cells) or bool(self.context.options.categorical and any(padded))

    def _decimal_mark(self, columns: list[set[str]]) -> str | None:
        """The decimal mark, or None if the first rows leave it in doubt."""
        context = self.context
        proved = {
            mark
            for mark in ".,"
            for cells in columns
            if any(mark in cell and not re.match(AMBIGUOUS, cell) for cell in cells)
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
        return "." if context.parse_options.decimal != "," else None

    def frames(self, blocks: Iterator[tuple[bytes, bool]]) -> Generator[pl.DataFrame]:
        for block, last in blocks:
            block = self._without_footer(block) if last else block
            block = records.unpadded(block, self.separator)
            n_lines = _count_lines(block)
            frame = self._parse_regular(block)
            if frame is None or frame.height < n_lines:
                self._check_lines(block)
            if frame is None:
                limit = self.context.limits.max_memory_bytes
                check_size(8 * n_lines * self.width, limit, "A chunk")  # short rows get padded
                text = pl.concat(map(self._parse_irregular, row_pieces(block, PIECE_BYTES)))
                frame = pl.DataFrame([self._as_floats(series) for series in text])
            else:
                self.lines_above += n_lines
            yield frame

    def _without_footer(self, block: bytes) -> bytes:
        blank = b"\r\n \t" + self.separator.encode()
        content = len(block.rstrip(blank))
        block = block[: past_lines(block, content, 1)] if content else b""
        lines = block[-TAIL_BYTES:].splitlines(keepends=True)[len(block) > TAIL_BYTES :]
        rows = records.split_lines(b"".join(lines[-PROFILE_ROWS:]), self.separator)
        notes = rows[len(rows) - footer_length(rows, self.layout, self.context.is_label) :]
        length = sum(1 + "".join(row).count("\n") for row in notes)
        footer = b"".join(lines[len(lines) - length :])
        if not footer.strip(blank) or footer.count(b'"') % 2:
            return block
        first = footer.strip(blank).splitlines()[0].decode()
        self._leave_out(f"Left out the totals or notes below the table, from {quote(first)}.")
        return block[: -len(footer)]

    def _parse_regular(self, block: bytes) -> pl.DataFrame | None:
        """The fast path, for a block that holds only rows of data. Otherwise None."""
        types = [pa.float64() if i in self.numeric else pa.string() for i in range(self.n_fields)]
        try:
            frame = _frame(records.parse(block, self.separator, types, decimal=self.mark or "."))
        except pa.ArrowInvalid:
            return None
        is_regular = not (self._empty(frame) | self._suspects(frame)).any()
        return frame[:, : self.width] if is_regular else None

    def _empty(self, frame: pl.DataFrame) -> pl.Series:
        """Marks the rows with no cell filled. In a table of one column, they are missing values."""
        if self.width == 1 or not all(s.has_nulls() for s in frame if s.dtype != pl.String):
            return pl.Series(np.zeros(frame.height, bool))
        blank = pl.col(pl.String).str.strip_chars(PADDING) == ""
        return frame.select(pl.all_horizontal(pl.col(pl.Float64).is_null(), blank)).to_series()

    def _suspects(self, frame: pl.DataFrame) -> pl.Series:
        """Marks the rows that may be a comment, the header again, or too long."""
        marks = pl.Series(np.zeros(frame.height, bool))
        if (first := frame.to_series()).dtype == pl.String:
            marks |= first.str.starts_with("# ") & (0 in self.layout.value_columns)
        for place in sorted(self.layout.value_columns)[:1]:
            cells = frame.to_series(min(place, self.width - 1))
            if self.layout.header and cells.dtype == pl.String:
                marks |= cells == self.layout.header[int(cells.name)]
        for spare in map(frame.to_series, range(self.width, frame.width)):
            marks |= spare.str.strip_chars(PADDING) != ""
        return marks

    def _parse_irregular(self, block: bytes) -> pl.DataFrame:
        """Parse every cell as text, then mend, drop or refuse each row that is not plain data."""
        block.decode()  # raises if it is not UTF-8
        ragged: list[InvalidRow] = []
        types = [pa.string()] * self.n_fields
        frame = _frame(records.parse(block, self.separator, types, ragged.append))
        odd = records.split_ragged(ragged, self.separator)
        numbers = pl.int_range(1, frame.height + len(odd) + 1, eager=True).alias("record")
        numbers, suspects = numbers.filter(~numbers.is_in(list(odd))), self._suspects(frame)
        odd.update(
            zip(numbers.filter(suspects), map(list, frame.filter(suspects).rows()), strict=True)
        )
        if (empty := self._empty(frame)).any():
            self._leave_out(EMPTY_ROWS)
        frame = frame[:, : self.width].with_columns(numbers).filter(~(suspects | empty))
        fitted = [[*row, n] for n in sorted(odd) if (row := self._fitted(odd[n], n, block))]
        if fitted:
            frame = frame.vstack(pl.DataFrame(fitted, frame.schema, orient="row")).sort("record")
        self.lines_above += block.count(b"\n")
        return frame.drop("record")

    def _as_floats(self, text: pl.Series) -> pl.Series:
        """A numeric column as floats, if all its cells in this block are plain numbers."""
        if int(text.name) not in self.numeric:
            return text
        swapped = text.str.replace_many([",", "."], [".", ","]) if self.mark == "," else text
        numbers = swapped.cast(pl.Float64, strict=False)
        return numbers if text.filter(numbers.is_null()).is_in(list(MISSING)).all() else text

    def _fitted(self, row: Row, record: int, block: bytes) -> Row | None:
        """The row at the table's width, or None if it is not data. Raises if it is ragged."""
        if not filled(row):
            self._leave_out(EMPTY_ROWS)
        elif row[: self.width] == self.layout.header and self.layout.value_columns:
            self._leave_out("Left out the repeats of the header.")
        elif is_comment(row) and (len(row) != self.width or 0 in self.layout.value_columns):
            self._leave_out("Left out the comments among the rows.")
        elif len(row) >= self.fewest_fields and not filled(row[self.width :]):
            return (row + [""] * self.width)[: self.width]
        else:
            raise self._ragged(row, records.line_of(record, block, self.separator))
        return None

    def _ragged(self, row: Row, line: int) -> InputError:
        model = "the header names" if self.layout.header else "the other lines have"
        remedy = (
            "Put quotes around a cell that contains the separator"
            if len(row) > self.width
            else "Give every line a field for each column, empty or NA if it has no value"
        )
        line += self.lines_above
        return InputError(
            f"Line {line} has {len(row)} fields, but {model} {self.width}: "
            f"{quote(self.separator.join(row))}. {remedy}. If the table was mistaken, set "
            "`separator`, `header` or `skip_rows`.",
            "ragged_rows",
        )

    def _check_lines(self, block: bytes) -> None:
        """The parser skips empty lines and lets an unclosed quote swallow lines, both silently."""
        quoted = records.quoted_cells(self.separator)
        for cell in quoted.finditer(block) if b'"' in block else ():
            if not cell[3] and b"\n" in cell[0]:
                line = self.lines_above + block.count(b"\n", 0, cell.start()) + 1
                raise InputError(
                    f"Line {line} has a quoted cell that does not end properly. Close the quote, "
                    'and write a quote mark inside a cell as "".',
                    "unreadable_file",
                )
        bare = b"\n" + (quoted.sub(rb"\1_", block) if b'"' in block else block)
        if b"\n\n" in bare or b"\n\r\n" in bare:
            self._leave_out(EMPTY_ROWS)

    def _leave_out(self, remark: str) -> None:
        self.context.remark("rows_left_out", remark)


def _count_lines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8)[:-1] == ord("\n"))) + bool(block)


def _frame(table: pa.Table) -> pl.DataFrame:
    return cast(pl.DataFrame, pl.from_arrow(table, rechunk=False))
