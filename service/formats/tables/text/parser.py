"""Blocks of lines as frames of cells."""

import re
from collections import Counter
from collections.abc import Container, Generator, Iterator
from itertools import chain

import numpy as np
import polars as pl

from service.formats.tables.classes import NA
from service.formats.tables.context import EMPTY_ROWS, Context
from service.formats.tables.layout.footer import footer_length
from service.formats.tables.layout.grid import PROFILE_ROWS, VALUE, Row, cell_type, filled
from service.formats.tables.layout.header import HEAD_ROWS
from service.formats.tables.options import check_size
from service.formats.tables.text import records
from service.formats.tables.text.blocks import past_lines, row_pieces
from service.formats.tables.text.dialect import Dialect
from service.formats.tables.text.numeric import decimal_mark, numeric_columns
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.cells.blanks import MISSING, PADDING
from wmelm_core.preprocessing.columns.faults import quote
from wmelm_core.preprocessing.columns.names import listed

TAIL_BYTES = 1 << 16  # searched for a footer
PIECE_BYTES = 1 << 18  # parsed at a time where odd rows may each become Python objects
FEW_BYTES = 256  # a shorter block is split in less time than the parser takes to start
EMPTY_LINE = re.compile(rb"\n(?:\r?\n)+")


class Parser:
    """Parses a file's blocks in order. Columns that open with plain numbers become floats."""

    def __init__(self, dialect: Dialect, lines_above: int, context: Context) -> None:
        self.context, self.layout, self.separator = context, dialect.layout, dialect.separator
        self.lines_above, self.width = lines_above, dialect.layout.width
        sample = dialect.sample[:PROFILE_ROWS]
        self.n_fields = (Counter(map(len, sample)).most_common(1) or [(self.width, 0)])[0][0]
        if not self._may_end_early(sample):
            self.n_fields = max(self.n_fields, self.width)
        shortest = min(self.n_fields, self.width)
        alike = [row for row in sample if len(row) >= shortest]
        columns = [{row[i].strip() for row in alike} - MISSING for i in range(shortest)]
        blanks = MISSING - {"", NA} if context.classes else MISSING - {""}
        self.blanks = list(blanks.intersection(chain(*sample)))  # each one slows the parser
        self.mark = decimal_mark(columns, self.separator, context)
        self.numeric = numeric_columns(columns, self.mark, context)
        # Lines may end with spare separators, and may leave off last fields that have no name.
        names = (self.layout.header or ["".join(cells) for cells in columns])[:shortest]
        self.fewest_fields = max((i + 1 for i, name in enumerate(names) if name.strip()), default=1)

    def _may_end_early(self, sample: list[Row]) -> bool:
        """Whether the header's last columns, such as one for comments, may be left off a line."""
        spare = filled((self.layout.header or [])[self.n_fields :])
        needed = set(spare) & set(self.context.expected_names)
        is_usual = len(sample) > 2 or self.layout.known_header
        if needed or not (spare and is_usual) or self.separator == records.SPACES:
            return False
        if any(VALUE in map(cell_type, row[self.n_fields :]) for row in sample):
            return False
        self.context.remark("choice", f"Most lines end before {listed(spare)}, read as empty.")
        return True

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
        if len(block) < FEW_BYTES:
            return None
        n_lines, n_separators = _count(block, b"\n" + self.separator.encode())
        n_rows = n_lines = n_lines + (not block.endswith(b"\n"))
        if n_separators < n_lines * (self.n_fields - 1):
            n_rows -= self._lines_in_quotes(block)
        if n_separators < n_rows * (self.n_fields - 1):
            return None  # Polars would pad the short lines in silence
        schema = {str(i): pl.Float64 if i in numeric else pl.String for i in range(self.n_fields)}
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=self.separator,
                schema=schema,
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
            marks += [pl.nth(0).str.contains(r"^(?:[#%@] |!|//)")] if first == 0 else []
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
        numbers = swapped.cast(pl.Float64, strict=False)
        if not (numbers.has_nulls() or numbers.is_nan().any()):
            return numbers
        numbers = numbers.fill_nan(None)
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
