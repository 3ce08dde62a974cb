"""Which separator a text file uses: the one that makes the most regular table of its start."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from service.formats.tables.context import Context
from service.formats.tables.layout import (
    HEAD_ROWS,
    PROFILE_ROWS,
    Layout,
    Row,
    filled,
    find_layout,
    footer_length,
    is_comment,
    look,
)
from wmelm_core.preprocessing.columns.cells.blanks import PADDING
from wmelm_core.preprocessing.columns.names import positional_name

SPACES = " "
ONE_COLUMN = "\x1f"  # stands for no separator at all
# In order of preference. A comma comes late, because it is also a decimal mark.
SEPARATORS = ("\t", ";", "|", ",", SPACES, ONE_COLUMN)
HEAD_BYTES = 1 << 18
NUMBER = re.compile(r"\W?(?:[\d.]+,\d+|\d{1,3}(?:,\d{3})+[.\d]*)\W?")  # with commas of its own
ANY_SEPARATOR = re.compile(r"[\s,;|]+")
OTHER_SEPARATOR = re.compile(r"[^\s,;|]+[,;|]-?\d\S*")
FEWEST_LINES = 8  # looked at even if they are longer than that


@dataclass(frozen=True)
class Dialect:
    """The table begins `skipped` lines down, with `sample`, and has `layout.width` columns."""

    separator: str
    layout: Layout
    skipped: int
    sample: list[Row]
    fault: float = 0.0


def split_lines(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Row]:
    if separator == SPACES:
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def split_each(lines: Iterable[str], separator: str) -> list[Row]:
    """A row for each line, whatever its quotes."""
    return [next(split_lines([line.rstrip("\r\n")], separator), []) for line in lines]


def head_lines(block: bytes, start: int) -> list[str]:
    """Enough lines from `start` to find the table in."""
    lines: list[str] = []
    counted, at = 0, start
    while at < len(block) and (counted < HEAD_ROWS and len(lines) < 20 * HEAD_ROWS):
        if at - start > HEAD_BYTES and counted >= FEWEST_LINES:
            break
        end = block.find(b"\n", at) + 1 or len(block)
        lines.append(block[at:end].decode().replace("\r", ""))
        counted += not lines[-1].startswith("#")
        at = end
    return lines


def find_dialect(lines: list[str], context: Context) -> Dialect:
    separator = context.options.separator
    if declared := re.fullmatch(r'(?i)"?sep=([^\w"])"?\W*', lines[0]):
        separator = separator or (declared[1] if declared[1] in SEPARATORS else None)
        lines = ["\n", *lines[1:]]
    if separator:
        return _try(separator, lines, context)
    text = "".join(lines[-PROFILE_ROWS:])
    tried = []
    for separator in SEPARATORS:
        if separator in text or separator == ONE_COLUMN:
            dialect = _try(separator, lines, context)
            if dialect.layout.width > 1 or separator == ONE_COLUMN:
                tried.append(dialect)
                layout = dialect.layout
                if dialect.fault <= 0 and (
                    layout.known_header if context.schema else layout.header
                ):
                    break
    return min(tried, key=lambda dialect: dialect.fault)


def _try(separator: str, lines: list[str], context: Context) -> Dialect:
    rows, starts, misquoted = _rows(lines, separator)
    if separator == SPACES:
        rows = [
            [lines[at].strip()] if is_comment(row) else row
            for row, at in zip(rows, starts, strict=False)
        ]
    options, names = context.options, context.expected_names
    exact = options.skip_rows is not None
    layout = find_layout(rows, options.header, names, exact)
    if options.header is None and layout.header and _was_headerless(layout, context):
        layout = find_layout(rows, False, names, exact)
    if separator == SPACES and options.header is not False:
        layout = _with_spaced_header(layout, rows, [lines[at] for at in starts[:-1]])
    body = rows[layout.start :]
    body = body[: len(body) - footer_length(body, layout, context.is_label)]
    body = [row for row in body if "".join(row).strip(PADDING)]
    layout = _with_fitted_header(layout, body, separator)
    fault = _fault(separator, layout, body[:PROFILE_ROWS], context) + misquoted / 2
    above = [row for row in rows[: layout.start][-1:] if not is_comment(row)]
    if not layout.header and any(map(filled, above)):
        fault += 0.25  # it may be another separator's header
    if separator == ONE_COLUMN and layout.header and not all(map(filled, above)):
        fault += 0.1  # a title is likelier
    return Dialect(separator, layout, starts[layout.start], body, fault)


def _was_headerless(layout: Layout, context: Context) -> bool:
    """A row of labels alone looks like a header, but not if the training file had none."""
    nameless = positional_name(0) in context.habits.columns
    return nameless and not layout.valued and not layout.known_header


def _rows(lines: list[str], separator: str) -> tuple[list[Row], list[int], bool]:
    """The rows, the line where each starts (and where they end), and whether a quote was amiss."""
    reader = split_lines(lines, separator, strict=True)
    rows, starts = [], [0]
    try:
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)  # type: ignore[attr-defined]
    except csv.Error:
        at = starts.pop()
        return rows + split_each(lines[at:], separator), [*starts, *range(at, len(lines) + 1)], True
    return rows, starts, False


def _with_spaced_header(layout: Layout, rows: list[Row], lines: list[str]) -> Layout:
    """Between spaces, a header may hide behind a label or a #, or have spaces within its names."""
    if layout.header and len(layout.header) == layout.width:
        return layout
    for i in [i for i in range(layout.start) if filled(rows[i])][-1:]:
        line = re.sub(r"^\s*(?:#+|%+|//|\w+:\s)", "", lines[i]).strip()
        for names in (*split_each([line], SPACES), re.split(r"\s{2,}|\t", line)):
            if len(names) == layout.width and "w" in map(look, names) and ": " not in line:
                return replace(layout, header=names)
    return layout


def _with_fitted_header(layout: Layout, body: list[Row], separator: str) -> Layout:
    """The layout with one name for each column, where a header of another length has a reason."""
    header = layout.header
    if not header:
        return layout
    if is_comment(header) and len(header) != layout.width and not layout.known_header:
        return replace(layout, header=None)
    if re.match(r"#\s+\S", header[0]) or (header[0].startswith("#") and layout.known_header):
        header = [header[0].lstrip("# ") or "#", *header[1:]]
    if len(header) == layout.width or not body:
        return replace(layout, header=header, width=len(header))
    if len(header) < layout.width and not any(filled(row[len(header) :]) for row in body):
        return replace(layout, header=header, width=len(header))
    if len(header) > layout.width and not filled(header[layout.width :]):
        return replace(layout, header=header[: layout.width])
    firsts = [row[0] for row in body]
    counted = firsts in ([str(i + base) for i in range(len(body))] for base in (0, 1))
    labelled = len(set(firsts)) == len(firsts) and 0 not in layout.valued
    regular = len(body) > 2 and all(len(row) == layout.width for row in body)
    if len(header) + 1 == layout.width and regular and (counted or labelled):
        return replace(layout, header=["", *header])  # R gives its row names no heading
    if separator == SPACES and abs(len(header) - layout.width) > 1 and not layout.known_header:
        return replace(layout, header=None)  # a sentence
    return replace(layout, header=header, width=len(header))


def _fault(separator: str, layout: Layout, body: list[Row], context: Context) -> float:
    """How unlike a table the rows are when split this way: 0 for a regular one."""
    body = [row for row in body if not is_comment(row)]
    ragged = sum(len(row) < layout.width or filled(row[layout.width :]) > 0 for row in body)
    cells = [cell for row in body[:FEWEST_LINES] for cell in row[:100]]
    names = [*(layout.header or ()), *[""] * 100][:100]
    glued = sum(
        _is_glued(*pair) for row in body[:FEWEST_LINES] for pair in zip(row, names, strict=False)
    )
    fault = ragged / max(len(body), 1) + glued / max(len(cells), 1)
    if separator == ONE_COLUMN:
        unsplit = (cell for cell in (*(layout.header or ()), *cells) if not NUMBER.fullmatch(cell))
        fault += 1.5 * any(re.search(r"[\t;|]|,(?! )", cell) for cell in unsplit)
    if not layout.valued and not context.schema:
        fault += 0.05  # most tables have numbers
    if separator == SPACES and not layout.valued:
        fault += 0.5  # words have spaces between them anyway
    if separator == SPACES and body and not layout.header:
        fault += all(map(_has_other_separator, body[:FEWEST_LINES]))
    if context.schema and not layout.header:
        widths = (context.habits.columns, context.schema.given, context.schema.features)
        used = max((i + 1 for row in body for i, cell in enumerate(row) if cell), default=0)
        fault += 0.3 * all(not used <= len(names) <= layout.width for names in widths)
        habits = context.schema.habits
        if separator == habits.separator or (separator == ONE_COLUMN and habits.decimal == ","):
            fault -= 0.01
    return fault - layout.known_header


def _is_glued(cell: str, name: str) -> bool:
    """Several values in one cell, which another separator would part, as it would their name."""
    if look(cell) != "w":
        return False
    parts = [look(part) for part in ANY_SEPARATOR.split(cell.strip()[:200])]
    named_alike = not name or len(ANY_SEPARATOR.split(name.strip())) == len(parts)
    return named_alike and parts.count("v") >= max(2, len(parts) / 2)


def _has_other_separator(row: Row) -> bool:
    """Just before a number, as in CET,0.5."""
    return any(OTHER_SEPARATOR.fullmatch(cell) and not NUMBER.fullmatch(cell) for cell in row)
