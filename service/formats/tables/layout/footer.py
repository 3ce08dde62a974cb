"""Totals and notes below a table."""

import re
from collections.abc import Callable, Sequence

from service.formats.tables.layout.grid import VALUE, WORD, Grid, Row, cell_type, filled
from service.formats.tables.layout.header import RULE, Layout

TOTAL = re.compile(r"(?i)(?:grand )?(?:totals?|sum|summe|gesamt)\W*")
# These may also be labels. They mark a footer only in a value column, or below a gap or a total.
STATISTIC = re.compile(
    r"(?i)(?:average|avg|mean|mittelwert|median|min(?:imum)?|max(?:imum)?|count|sd|std|std?\W*dev)\W*"
)
CLOSING = re.compile(rf"```|\(\d+ rows?(?: affected)?\)|{RULE.pattern}")


def footer_length(rows: Sequence[Row], layout: Layout, is_label: Callable[[str], bool]) -> int:
    """How many rows end the table: the first note below its last row of data, and all after it."""
    end = len(rows)
    for i in reversed(range(len(rows))):
        if not (cells := filled(rows[i])):
            end -= end == i + 1
        elif not is_label(cells[0]) and _is_note(rows, i, layout, end == i + 1 < len(rows)):
            end = i
        elif _is_data(rows[i], layout) and not STATISTIC.fullmatch(cells[0]):
            break
    footer = rows[end:]
    return 0 if footer and Grid(footer).has_table(range(len(footer))) else len(footer)


def _is_data(row: Row, layout: Layout) -> bool:
    if len(row) <= max(layout.value_columns, default=layout.width - 1):
        return False
    types = {cell_type(row[j]) for j in layout.value_columns}
    fits = VALUE in types or WORD not in types
    return fits and not (filled(row[layout.width :]) or _is_misplaced(row, layout))


def _is_misplaced(row: Row, layout: Layout) -> bool:
    """Whether the row begins with a word where the table has values."""
    place = next(j for j, cell in enumerate(row) if filled([cell]))
    return place in layout.value_columns and cell_type(row[place]) == WORD


def _is_note(rows: Sequence[Row], i: int, layout: Layout, above_note: bool) -> bool:
    row, (first, *others) = rows[i], filled(rows[i])
    is_short = len(row) < layout.width
    if layout.is_remark(row) or CLOSING.fullmatch(" ".join(row)):
        return True
    if cell_type(first) != WORD or layout.width == 1 or not i:
        return False
    misplaced, apart = _is_misplaced(row, layout), not filled(rows[i - 1])
    if TOTAL.fullmatch(first) or (STATISTIC.fullmatch(first) and (misplaced or apart)):
        return i > 1 and not any(first in filled(other[:2]) for other in rows[:i])
    is_prose = " " in first or not (first[0].isalnum() and first[-1].isalnum())
    if apart and (first.endswith(":") or (is_prose and (misplaced or len(row) != layout.width))):
        return True
    if VALUE in map(cell_type, others) or not (layout.value_columns or is_short or apart):
        return False
    if others:
        return (apart and len(row) != layout.width) or (is_prose and is_short)
    # In a column of labels, a label alone is a row of missing values.
    is_sentence = first.count(" ") > 2 or ":" in first or is_short or misplaced
    return apart or above_note or (is_prose and is_sentence)
