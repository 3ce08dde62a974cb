"""Which separator a text file uses: the one that splits the most lines alike into values."""

import re
from dataclasses import dataclass, replace
from itertools import accumulate

from service.formats.tables.context import Context
from service.formats.tables.layout.footer import footer_length
from service.formats.tables.layout.grid import VALUE, WORD, Row, cell_type, filled, is_comment
from service.formats.tables.layout.header import Layout, find_layout
from service.formats.tables.text.records import ONE_COLUMN, SPACES, quoted_cells, split_lines
from wmelm_core.preprocessing.columns.names import positional_name

# In order of preference. A comma comes late, because it is also a decimal mark.
SEPARATORS = ("\t", ";", "|", ",", SPACES, ONE_COLUMN)
NUMBER = re.compile(r"\W?(?:[\d.]+,\d+|\d{1,3}(?:,\d{3})+[.\d]*)\W?")  # with commas of its own
ANY_SEPARATOR = re.compile(r"[\s,;|]+")
SEPARATOR = re.compile(r"[\t;|]|,(?! )")  # a comma before a space may be punctuation
GLUED_NUMBER = re.compile(r"[^\s,;|]+[,;|]-?\d\S*")  # as in CET,0.5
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
    scored = []
    for separator in SEPARATORS:
        if separator in text or separator == ONE_COLUMN:
            dialect = _split_by(separator, lines, context)
            layout = dialect.layout
            as_tabs = separator == SPACES and any(dialect.sample == d.sample for _, d in scored)
            if as_tabs and is_comment([lines[dialect.skipped - 1]]):
                continue  # or the words of the comment would become a header
            if layout.width > 1 or separator == ONE_COLUMN:
                score = _lines_explained(dialect, lines, context)
                scored.append(((layout.known_header, score), dialect))
                is_typical = layout.known_header if context.schema else layout.value_columns
                if is_typical and score > len(dialect.sample):
                    break  # it explains every line, and a header
    return max(scored, key=lambda pair: pair[0])[1]


def _split_by(separator: str, lines: list[str], context: Context) -> Dialect:
    rows = split_lines("".join(lines).encode(), separator)
    starts = [0, *accumulate(1 + "".join(row).count("\n") for row in rows)]
    texts = [lines[at] for at in starts[:-1]]
    if separator == SPACES:
        rows = [[t.strip()] if is_comment(row) else row for row, t in zip(rows, texts, strict=True)]
    options, names = context.options, context.expected_names
    exact = options.skip_rows is not None
    layout = find_layout(rows, options.header, names, exact, context.expected_words)
    # A row of labels alone looks like a header, but is none if the training file had none.
    headerless = positional_name(0) in context.parse_options.columns
    if options.header is None and headerless and not (layout.value_columns or layout.known_header):
        layout = find_layout(rows, False, names, exact)
    if separator == SPACES and options.header is not False:
        layout = _with_spaced_header(layout, [t for t in texts[: layout.start] if t.strip()])
    body = rows[layout.start :]
    body = body[: len(body) - footer_length(body, layout, context.is_label)]
    body = [row for row in body if any(map(str.strip, row))]
    layout = _with_fitted_header(layout, body, separator)
    return Dialect(separator, layout, starts[layout.start], body)


def _with_spaced_header(layout: Layout, lines_above: list[str]) -> Layout:
    """Between spaces, a header may follow a # or a label, and its names may hold single spaces."""
    if lines_above and len(layout.header or ()) != layout.width:
        line = re.sub(r"^\s*(?:#+|%+|//|\w+:\s)", "", lines_above[-1]).strip()
        for names in (*split_lines(line.encode(), SPACES), re.split(r"\s{2,}|\t", line)):
            if len(names) == layout.width and WORD in map(cell_type, names) and ": " not in line:
                return replace(layout, header=names)
    return layout


def _with_fitted_header(layout: Layout, body: list[Row], separator: str) -> Layout:
    """Reconcile a header with rows of another length. Failing that, the header sets the width."""
    header, width = layout.header, layout.width
    if not header or (is_comment(header) and len(header) != width and not layout.known_header):
        return replace(layout, header=None)
    if re.match(r"#\s+\S", header[0]) or (header[0].startswith("#") and layout.known_header):
        header = [header[0].lstrip("# ") or "#", *header[1:]]
    if body and len(header) > width and not filled(header[width:]):
        return replace(layout, header=header[:width])
    if len(header) > width or any(filled(row[len(header) :]) for row in body):
        if len(header) + 1 == width and _has_row_names(body, layout):
            return replace(layout, header=["", *header])
        if separator == SPACES and abs(len(header) - width) > 1 and not layout.known_header:
            return replace(layout, header=None)  # it is a sentence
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
    body = [row for row in dialect.sample if not is_comment(row)]
    sample = [row[:SAMPLE_COLUMNS] for row in body[:SAMPLE_ROWS]]
    if separator == ONE_COLUMN and any(map(_has_separator, [layout.header or [], *sample])):
        return 0
    if separator == SPACES and not layout.header and all(map(_has_glued_number, sample)):
        return 0
    if not layout.value_columns and (
        separator == SPACES or (separator == ONE_COLUMN and not schema)
    ):
        return LAST_RESORT / (1 + (separator == SPACES))  # any prose splits in these two ways

    alike = sum(len(row) >= layout.width and not filled(row[layout.width :]) for row in body)
    names = [*(layout.header or ()), *[""] * SAMPLE_COLUMNS]
    unsplit = sum(sum(map(_holds_several, row, names)) for row in sample)
    score = alike**2 / max(len(body), 1) * (1 - unsplit / max(sum(map(len, sample)), 1))
    # A line above one column, with a gap between, is more likely a title than a header.
    titled = separator == ONE_COLUMN and not lines[dialect.skipped - 1].strip()
    score += bool(layout.header and not titled)
    start = "".join(lines[max(dialect.skipped - 1, 0) :][:SAMPLE_ROWS]).encode()
    misquoted = not all(cell[3] for cell in quoted_cells(separator).finditer(start))
    score *= DOUBT ** (misquoted + (not layout.value_columns))
    if schema and not layout.header:
        known = schema.habits
        used = max((i + 1 for row in body for i, cell in enumerate(row) if cell), default=0)
        widths = map(len, (known.columns, schema.given, schema.features))
        score *= 1 if any(used <= width <= layout.width for width in widths) else DOUBT**3
        if separator == known.separator or (separator == ONE_COLUMN and known.decimal == ","):
            score *= 1.001  # the training file's separator wins a tie
    return score


def _has_separator(row: Row) -> bool:
    return any(SEPARATOR.search(cell) and not NUMBER.fullmatch(cell) for cell in row)


def _has_glued_number(row: Row) -> bool:
    return any(GLUED_NUMBER.fullmatch(cell) and not NUMBER.fullmatch(cell) for cell in row)


def _holds_several(cell: str, name: str) -> bool:
    """Whether a cell is mostly values with separators between, and its name splits alike."""
    if cell_type(cell) != WORD:
        return False
    parts = list(map(cell_type, ANY_SEPARATOR.split(cell.strip()[:200])))
    named_alike = not name or len(ANY_SEPARATOR.split(name.strip())) == len(parts)
    return named_alike and parts.count(VALUE) >= max(2, len(parts) / 2)
