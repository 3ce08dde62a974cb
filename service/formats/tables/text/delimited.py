"""CSV, TSV and space-aligned text."""

from collections.abc import Iterator
from itertools import chain

from service.formats.tables.context import Cells, Context, no_rows
from service.formats.tables.layout.header import HEAD_ROWS
from service.formats.tables.text.blocks import past_lines
from service.formats.tables.text.dialect import SAMPLE_ROWS, find_dialect
from service.formats.tables.text.parser import Parser
from service.formats.tables.text.records import ONE_COLUMN, SPACES

HEAD_BYTES = 1 << 18


def read_delimited(blocks: Iterator[tuple[bytes, bool]], context: Context) -> Cells:
    block, last = next(blocks)
    above = context.options.skip_rows or 0
    start = past_lines(block, 0, above)
    lines = _head_lines(block, start)
    if not "".join(lines).strip():
        raise no_rows()
    dialect = find_dialect(lines, context)
    if not dialect.layout.width:
        raise no_rows()
    context.limits.check_shape(0, dialect.layout.width)
    context.notes["format"] = "text" if dialect.separator == SPACES else "csv"
    if dialect.separator != ONE_COLUMN:
        context.notes["separator"] = dialect.separator
    context.skip_above(dialect.layout, above + dialect.skipped)
    block = block[past_lines(block, start, dialect.skipped) :]
    parser = Parser(dialect, above + dialect.skipped, context)
    return Cells(dialect.layout.header, parser.frames(chain([(block, last)], blocks)), untyped=True)


def _head_lines(block: bytes, start: int) -> list[str]:
    """Enough lines from `start` to find the table in. Comments do not count towards the limit."""
    lines: list[str] = []
    counted, at = 0, start
    while at < len(block) and counted < HEAD_ROWS and len(lines) < 20 * HEAD_ROWS:
        if at - start > HEAD_BYTES and counted >= SAMPLE_ROWS:
            break
        end = past_lines(block, at, 1)
        lines.append(block[at:end].decode().replace("\r", ""))
        counted += not lines[-1].startswith("#")
        at = end
    return lines
