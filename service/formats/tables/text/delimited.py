"""CSV, TSV and space-aligned text."""

import csv
from collections.abc import Iterator
from itertools import chain

from service.formats.tables.context import Cells, Context, no_rows
from service.formats.tables.text.blocks import past_lines
from service.formats.tables.text.dialect import (
    ONE_COLUMN,
    SPACES,
    find_dialect,
    head_lines,
)
from service.formats.tables.text.parser import LONGEST_CELL, Parser
from wmelm_core.errors import LimitError


def read_delimited(blocks: Iterator[tuple[bytes, bool]], context: Context) -> Cells:
    block, last = next(blocks)
    above = context.options.skip_rows or 0
    start = past_lines(block, 0, above)
    lines = head_lines(block, start)
    if not "".join(lines).strip():
        raise no_rows()
    longest = max(lines, key=len)
    marks = ",;\t| " if len(longest) > LONGEST_CELL else ",;\t|"
    context.limits.check_shape(0, max(map(longest.count, marks)) // 4)  # some may be within cells
    try:
        dialect = find_dialect(lines, context)
    except csv.Error:
        raise LimitError(f"The file has a cell of more than {LONGEST_CELL:,} characters.") from None
    if not dialect.layout.width:
        raise no_rows()
    context.limits.check_shape(0, dialect.layout.width)
    context.notes["format"] = "text" if dialect.separator == SPACES else "csv"
    if dialect.separator != ONE_COLUMN:
        context.notes["separator"] = dialect.separator
    context.passed_over(dialect.layout, above + dialect.skipped)
    block = block[past_lines(block, start, dialect.skipped) :]
    parser = Parser(dialect, above + dialect.skipped, context)
    return Cells(dialect.layout.header, parser.frames(chain([(block, last)], blocks)), spelled=True)
