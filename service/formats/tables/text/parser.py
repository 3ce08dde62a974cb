"""Blocks of lines as frames of cells."""

import re
from collections import Counter
from collections.abc import Container, Generator, Iterator
from itertools import chain, islice

import numpy as np
import polars as pl

from service.formats.tables.context import EMPTY_ROWS, Context
from service.formats.tables.layout.footer import footer_length
from service.formats.tables.layout.grid import PROFILE_ROWS, VALUE, Row, cell_type, filled
from service.formats.tables.layout.header import HEAD_ROWS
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
from wmelm_core.preprocessing.columns.names import listed

TAIL_BYTES = 1 << 16  # searched for a footer
PIECE_BYTES = 1 << 18  # parsed at a time where odd rows may each become Python objects
PADDED_CELLS = 20  # of a column, to look up among a model's labels
EMPTY_LINE = re.compile(rb"\n(?:\r?\n)+")
# A number with no leading zero and at most 15 whole digits. Any other may be a code.
PLAIN = r"[+-]?(?:(?:0|[1-9][0-9]{{0,14}})(?:[{0}][0-9]*)?|[{0}][0-9]+)(?:[eE][+-]?[0-9]+)?"


class Parser:
    """Parses a file's blocks in order. Columns that open with plain numbers become floats."""

    def __init__(self, dialect: Dialect, lines_above: int, context: Context) -> None:
        self.context, self.layout, self.separator = context, dialect.layout, dialect.separator
        self.lines_above, self.width = lines_above, dialect.layout.width
        sample = dialect.sample[:PROFILE_ROWS]
        self.n_fields = (Counter(map(len, sample)).most_common(1) or [(self.width, 0)])[0][0]
        self.n_fields = (
            self.n_fields if self._may_end_early(sample) else max(self.n_fields, self.width)
        )
        shortest = min(self.n_fields, self.width)
        alike = [row for row in sample if len(row) >= shortest]
        columns = [{row[i].strip() for row in alike} - MISSING for i in range(shortest)]
        self.blanks = list(MISSING.intersection(chain(*sample)) - {""})  # each one slows the parser
        self.mark = self._decimal_mark(columns)
        plain = re.compile(PLAIN.format(self.mark or "."))
        typed = enumerate(columns if self.mark and not context.verbatim else [])
        self.numeric = {i for i, cells in typed if cells and all(map(plain.fullmatch, cells))}
        self.numeric -= {i for i in self.numeric if self._may_be_labels(columns[i])}
        # Lines may end with spare separators, and may leave off last fields that have no name.
        names = (self.layout.header or ["".join(cells) for cells in columns])[:shortest]
        self.fewest_fields = max((i + 1 for i, name in enumerate(names) if name.strip()), default=1)

    def _may_be_labels(self, cells: set[str]) -> bool:
        """Whether a float would lose a last zero that tells a label, such as 1.10, from another."""
        padded = (cell for cell in cells if cell[-1] == "0" and re.search(r"\.[0-9]+0$", cell))
        if self.context.schema:
            return any(map(self.context.is_label, islice(padded, PADDED_CELLS)))
        return spelt_in_two_ways(cells) or bool(self.context.options.categorical and any(padded))

    def _may_end_early(self, sample: list[Row]) -> bool:
        """Whether the header's last columns, such as one for comments, may be left off a line."""
        spare = filled((self.layout.header or [])[self.n_fields :])
        if (
            not spare
            or self.separator == records.SPACES
            or set(spare) & {*self.context.expected_names}
        ):
            return False
        if any(VALUE in map(cell_type, row[self.n_fields :]) for row in sample):
            return False
        self.context.remark("choice", f"Most lines end before {listed(spare)}, read as empty.")
        return len(sample) > 2 or self.layout.known_header

    def _decimal_mark(self, columns: list[set[str]]) -> str | None:
        """The decimal mark, or None if the first rows leave it in doubt."""
        context = self.context
        proved = {
            mark
            for mark in ".,"
            if any(
                any(mark in cell and not re.match(AMBIGUOUS, cell) for cell in cells)
                and all(map(re.compile(PLAIN.format(mark)).fullmatch, cells))
                for cells in columns
            )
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
            frame = self._parse_regular(block, self.numeric)
            if frame is None:
                limit = self.context.limits.max_memory_bytes
                check_size(8 * block.count(b"\n") * self.width, limit, "A chunk")  # rows get padded
                pieces = row_pieces(block, max(PIECE_BYTES, self.width << 10))
                text = pl.concat(map(self._parse_irregular, pieces))
                frame = pl.DataFrame([self._as_floats(series) for series in text])
            yield frame

    def _without_footer(self, block: bytes) -> bytes:
        blank = b"\r\n \t" + self.separator.encode()
        content = len(block.rstrip(blank))
        block = block[: past_lines(block, content, 1)] if content else b""
        lines = block[-TAIL_BYTES:].splitlines(keepends=True)[len(block) > TAIL_BYTES :]
        rows = records.split_lines(b"".join(lines[-HEAD_ROWS:]), self.separator)
        notes = rows[len(rows) - footer_length(rows, self.layout, self.context.is_label) :]
        length = sum(1 + "".join(row).count("\n") for row in notes)
        footer = b"".join(lines[len(lines) - length :])
        if not footer.strip(blank) or footer.count(b'"') % 2:
            return block
        first = footer.strip(blank).splitlines()[0].decode()
        self._leave_out(f"Left out the totals or notes below the table, from {quote(first)}.")
        return block[: -len(footer)]

    def _parse_regular(self, block: bytes, numeric: Container[int]) -> pl.DataFrame | None:
        """The fast path, for a block that holds only rows of data. Otherwise None."""
        n_lines, n_separators = _count(block, b"\n" + self.separator.encode())
        n_rows = n_lines = n_lines + (not block.endswith(b"\n"))
        if n_separators < n_lines * (self.n_fields - 1):
            n_rows -= self._lines_in_quotes(block)
        if n_separators < n_rows * (self.n_fields - 1):
            return None  # Polars would pad the short lines in silence
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=self.separator,
                schema={
                    str(i): pl.Float64 if i in numeric else pl.String for i in range(self.n_fields)
                },
                null_values=self.blanks if numeric and self.blanks else None,
                decimal_comma=self.mark == ",",
            )
        except pl.exceptions.PolarsError:
            return None
        if b'"' in block:
            if frame.height != n_rows and frame.height != n_lines - self._lines_in_quotes(block):
                return None
            inside = pl.col(pl.String).str.count_matches(self.separator, literal=True).sum()
            n_separators -= sum(sum(row) for row in frame.select(inside).rows())
        if n_separators != frame.height * (self.n_fields - 1) or self._has_odd_rows(frame):
            return None
        self.lines_above += n_lines
        frame = frame.fill_nan(None) if numeric and (b"n" in block or b"N" in block) else frame
        spare = [pl.lit(None, pl.String).alias(str(i)) for i in range(frame.width, self.width)]
        return frame.with_columns(spare) if spare else frame.drop(frame.columns[self.width :])

    def _has_odd_rows(self, frame: pl.DataFrame) -> bool:
        """Whether a row may be empty, a comment, the header again, or too long."""
        marks = [pl.nth(i).str.strip_chars(PADDING) != "" for i in range(self.width, frame.width)]
        types, first = frame.dtypes, min(self.layout.value_columns, default=frame.width)
        if first < frame.width and types[first] == pl.String:
            marks += [pl.nth(0).str.starts_with("# ")] if first == 0 else []
            marks += [pl.nth(first) == name for name in (self.layout.header or [])[first:][:1]]
        if all(s.has_nulls() for s in frame if s.dtype != pl.String):
            blank = pl.col(pl.String).fill_null("").str.strip_chars(PADDING) == ""
            marks.append(pl.all_horizontal(pl.col(pl.Float64).is_null(), blank))
        return bool(marks) and frame.select(pl.any_horizontal(marks).any()).item()

    def _parse_irregular(self, block: bytes) -> pl.DataFrame:
        """Every cell as text. Each row that is not plain data is mended, dropped or refused."""
        packed = block if b'"' in block else EMPTY_LINE.sub(b"\n", block)
        if (frame := self._parse_regular(packed, ())) is not None:
            if n_empty := block.count(b"\n") - packed.count(b"\n"):
                self._leave_out(EMPTY_ROWS)
                self.lines_above += n_empty
            return frame
        self._lines_in_quotes(block)  # raises for an unclosed quote
        rows = []
        for row in records.split_lines(block, self.separator):
            rows += [(row + [""] * self.width)[: self.width]] if self._is_data(row) else []
            self.lines_above += 1 + "".join(row).count("\n")
        return pl.DataFrame(rows, {str(i): pl.String for i in range(self.width)}, orient="row")

    def _as_floats(self, text: pl.Series) -> pl.Series:
        """A numeric column as floats, if all its cells in this block are plain numbers."""
        if int(text.name) not in self.numeric:
            return text
        swapped = text.str.replace_many([",", "."], [".", ","]) if self.mark == "," else text
        numbers = swapped.cast(pl.Float64, strict=False).fill_nan(None)
        return numbers if text.filter(numbers.is_null()).is_in(list(MISSING)).all() else text

    def _is_data(self, row: Row) -> bool:
        """Whether the row belongs in the table. Raises if it does but is ragged."""
        if not "".join(row).strip(PADDING) and (self.width > 1 or not row):
            self._leave_out(EMPTY_ROWS)
        elif self.layout.value_columns and (
            row[: self.width] == self.layout.header or row in self.layout.subheadings
        ):
            self._leave_out("Left out the repeats of the header.")
        elif self.layout.is_remark(row):
            self._leave_out("Left out the comments among the rows.")
        elif len(row) >= self.fewest_fields and not filled(row[self.width :]):
            return True
        else:
            model = "the header names" if self.layout.header else "the other lines have"
            remedy = (
                "Put quotes around a cell that contains the separator"
                if len(row) > self.width
                else "Give every line a field for each column, empty or NA if it has no value"
            )
            raise InputError(
                f"Line {self.lines_above + 1} has {len(row)} fields, but {model} {self.width}: "
                f"{quote(self.separator.join(row))}. {remedy}. If the table was mistaken, set "
                "`separator`, `header` or `skip_rows`.",
                "ragged_rows",
            )
        return False

    def _lines_in_quotes(self, block: bytes) -> int:
        """How many line ends stand inside cells. Raises if an unclosed quote swallows any."""
        count = 0
        for cell in records.quoted_cells(self.separator).finditer(block) if b'"' in block else ():
            count += cell[2].count(b"\n")
            if not cell[3] and b"\n" in cell[2]:
                line = self.lines_above + block.count(b"\n", 0, cell.start()) + 1
                raise InputError(
                    f"Line {line} has a quoted cell that does not end properly. Close the quote, "
                    'and write a quote mark inside a cell as "".',
                    "unreadable_file",
                )
        return count

    def _leave_out(self, remark: str) -> None:
        self.context.remark("rows_left_out", remark)


def _count(block: bytes, marks: bytes) -> list[int]:
    """How often each byte occurs. In steps that fit the cache, NumPy beats `bytes.count`."""
    codes = np.frombuffer(block, np.uint8)
    steps = [codes[at : at + PIECE_BYTES] for at in range(0, len(codes), PIECE_BYTES)]
    return [sum(int(np.count_nonzero(step == mark)) for step in steps) for mark in marks]
