"""Which separator a text file uses: the one that splits the most lines alike into values."""

import re
from dataclasses import dataclass, replace
from itertools import accumulate

from service.formats.tables.context import Context
from service.formats.tables.layout.footer import footer_length
from service.formats.tables.layout.grid import VALUE, WORD, Grid, Row, cell_type, filled, is_comment
from service.formats.tables.layout.header import Layout, is_setting
from service.formats.tables.text.records import ONE_COLUMN, SPACES, quoted_cells, split_lines

# In order of preference. A comma comes late, because it is also a decimal mark.
SEPARATORS = ("\t", ";", "|", ",", SPACES, ONE_COLUMN)
NUMBER = re.compile(r"\W?(?:[\d.]+,\d+|\d{1,3}(?:,\d{3})+[.\d]*)\W?")  # with commas of its own
ANY_SEPARATOR = re.compile(r"[\s,;|]+")
# A cell that matches shows that the separator is wrong. A comma before a space may be punctuation.
UNSPLIT = {ONE_COLUMN: re.compile(r"[\t;|]|,(?! )"), SPACES: re.compile(r"^[^\s,;|]+[,;|]-?\d\S*$")}
LEAD = re.compile(r"\s*(?:([#%!]+|//)|~\w+\s|\w+:\s)?\s*")  # may stand before spaced names
DOUBT = 0.9  # scales a separator's score for each sign that it is wrong
LAST_RESORT = 0.1  # a score below that of any separator that explains a line
SAMPLE_ROWS, SAMPLE_COLUMNS = 8, 100  # searched for cells that hold several values


@dataclass(frozen=True)
class Dialect:
    """The table's data begins `skipped` lines down, with the rows in `sample`."""

    separator: str
    layout: Layout
    skipped: int
    sample: list[Row]


def find_dialect(lines: list[str], context: Context) -> Dialect:
    separator = context.options.separator
    if declared := re.fullmatch(r'(?i)"?sep=([^\w"])"?\W*', lines[0]):  # Excel's convention
        separator = separator or (declared[1] if declared[1] in SEPARATORS else None)
        lines = ["\n", *lines[1:]]
    if separator:
        return _split_by(separator, lines, context)
    text = "".join(lines)
    scored: list[tuple[tuple[bool, float], Dialect]] = []
    for separator in (mark for mark in SEPARATORS if mark in text or mark == ONE_COLUMN):
        dialect = _split_by(separator, lines, context)
        layout = dialect.layout
        as_tabs = separator == SPACES and any(dialect.sample == d.sample for _, d in scored)
        if as_tabs and (layout.subheadings or not lines[dialect.skipped - 1][:1].isalnum()):
            continue  # or the words of a remark would become a header
        if layout.width > 1 or separator == ONE_COLUMN:
            score = _lines_explained(dialect, lines, context)
            scored.append(((layout.known_header, score), dialect))
            is_typical = layout.known_header if context.schema else layout.value_columns
            if is_typical and score > len(dialect.sample) and score * 2 > len(lines):
                break  # it explains every row, a header, and most of the file
    return max(scored, key=lambda pair: pair[0])[1]


def _split_by(separator: str, lines: list[str], context: Context) -> Dialect:
    rows = split_lines("".join(lines).encode(), separator)
    starts = [0, *accumulate(1 + "".join(row).count("\n") for row in rows)]
    if separator == SPACES and (grid := Grid(rows)).run:
        for i, row in enumerate(rows):
            if is_comment(row) or (i < grid.run[0] and len(row) > grid.width):
                rows[i] = _spaced_names(lines[starts[i]], row, grid.width if i < grid.run[0] else 0)
    layout = context.layout_of(Grid(rows))
    body = rows[layout.start :]
    body = body[: len(body) - footer_length(body, layout, context.is_label)]
    body = [row for row in body if any(map(str.strip, row))]
    return Dialect(separator, _fitted(layout, body, separator), starts[layout.start], body)


def _spaced_names(line: str, row: Row, width: int) -> Row:
    """Between spaces, a header may follow a # or a label, and its names may hold single spaces."""
    text = LEAD.sub("", line, 1).strip()
    for gap in (r"\s+", r"\s{2,}|\t", r"\s+(?![\s(\[])"):
        first, *others = names = [name.strip('"') for name in re.split(gap, text)]
        if len(names) == width and WORD in map(cell_type, names) and not re.search("=|: ", text):
            return [f"# {first}" if is_comment(row) else first, *others]
    return [line.strip()] if is_comment(row) else row


def _fitted(layout: Layout, body: list[Row], separator: str) -> Layout:
    """Reconcile a header with rows of another length. Failing that, the header sets the width."""
    header, width = layout.header, layout.width
    if not header or (is_comment(header) and len(header) == 1 < width):
        return replace(layout, header=None)
    if re.match(r"#\s+\S", header[0]) or (header[0].startswith("#") and layout.known_header):
        header = [header[0].lstrip("# ") or "#", *header[1:]]
    if body and len(header) > width and not filled(header[width:]):
        return replace(layout, header=header[:width])
    if len(header) > width or any(filled(row[len(header) :]) for row in body):
        if len(header) + 1 == width and _has_row_names(body, layout):
            return replace(layout, header=["", *header])
        is_sentence = abs(len(header) - width) > 1 or re.search(r"^\W|=|: ", " ".join(header))
        if separator == SPACES and is_sentence and not layout.known_header:
            return replace(layout, header=None)
    return replace(layout, header=header, width=len(header))


def _has_row_names(body: list[Row], layout: Layout) -> bool:
    """R writes row numbers or names as a first column with no heading."""
    firsts = [row[0] for row in body]
    counted = firsts in ([str(i + base) for i in range(len(body))] for base in (0, 1))
    named = len(set(firsts)) == len(firsts) and 0 not in layout.value_columns
    return len(body) > 2 and all(len(row) == layout.width for row in body) and (counted or named)


def _lines_explained(dialect: Dialect, lines: list[str], context: Context) -> float:
    """How many lines this separator splits alike into single values, the header included."""
    layout, separator, schema = dialect.layout, dialect.separator, context.schema
    body = [row for row in dialect.sample if not (layout.is_remark(row) or is_setting(row))]
    sample = [row[:SAMPLE_COLUMNS] for row in body[:: len(body) // SAMPLE_ROWS + 1]]

    def is_unsplit(row: Row) -> bool:
        return any(UNSPLIT[separator].search(cell) and not NUMBER.fullmatch(cell) for cell in row)

    if separator == ONE_COLUMN and any(map(is_unsplit, [layout.header or [], *sample])):
        return 0
    if separator == SPACES and not layout.header and all(map(is_unsplit, sample)):
        return 0
    if not layout.value_columns and separator in (SPACES, not schema and ONE_COLUMN):
        return LAST_RESORT / (1 + (separator == SPACES))  # any prose splits in these two ways

    fewest = max(layout.value_columns, default=0) + 1 if separator != SPACES else 0
    fewest = min(fewest, layout.width) if fewest > 1 else layout.width
    alike = sum(len(row) >= fewest and not filled(row[layout.width :]) for row in body)
    names = [*(layout.header or ()), *[""] * SAMPLE_COLUMNS]
    unsplit = sum(sum(map(_holds_several, row, names)) for row in sample)
    score = alike**2 / max(len(body), 1) * (1 - unsplit / max(sum(map(len, sample)), 1))
    # A line above one column, with a gap between, is more likely a title than a header.
    titled = separator == ONE_COLUMN and not lines[dialect.skipped - 1].strip()
    score += bool(layout.header and not titled)
    start = "".join(lines[max(dialect.skipped - 1, 0) :][:SAMPLE_ROWS]).encode()
    misquoted = b'"' in start and not all(c[3] for c in quoted_cells(separator).finditer(start))
    score *= DOUBT ** (misquoted + (not layout.value_columns))
    if schema and not layout.header:
        known = schema.habits
        used = max((i + 1 for row in body for i, cell in enumerate(row) if cell), default=0)
        widths = map(len, (known.columns, schema.given, schema.features))
        score *= 1 if any(used <= width <= layout.width for width in widths) else DOUBT**3
        if separator == known.separator or (separator == ONE_COLUMN and known.decimal == ","):
            score *= 1.001  # the training file's separator wins a tie
    return score


def _holds_several(cell: str, name: str) -> bool:
    """Whether a cell is mostly values with separators between, and its name splits alike."""
    if cell_type(cell) != WORD:
        return False
    parts = list(map(cell_type, ANY_SEPARATOR.split(cell.strip()[:200])))
    named_alike = not name or len(ANY_SEPARATOR.split(name.strip())) == len(parts)
    return named_alike and parts.count(VALUE) >= max(2, len(parts) / 2)
