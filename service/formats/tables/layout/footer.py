"""Totals and notes below a table."""

import re
from collections.abc import Callable, Sequence

from service.formats.tables.layout.grid import VALUE, WORD, Row, cell_type, filled, is_comment
from service.formats.tables.layout.header import Layout
from wmelm_core.preprocessing.columns.cells.blanks import PADDING

TOTAL = re.compile(r"(?i)(?:grand )?(?:totals?|sum|summe|gesamt)\W*")
# These may also be labels. They mark a footer only in a value column, or below a gap or a total.
STATISTIC = re.compile(
    r"(?i)(?:average|avg|mean|mittelwert|median|min(?:imum)?|max(?:imum)?|count|sd|std|std?\W*dev)\W*"
)
CLOSING = re.compile(r"```|\(\d+ rows?(?: affected)?\)")


def footer_length(rows: Sequence[Row], layout: Layout, is_label: Callable[[str], bool]) -> int:
    """How many rows at the end are empty, notes or totals. A model's own label marks data."""
    end = len(rows)
    while end and (not filled(rows[end - 1]) or _is_footer(rows[:end], layout, is_label)):
        end -= 1
    return len(rows) - end


def _is_footer(rows: Sequence[Row], layout: Layout, is_label: Callable[[str], bool]) -> bool:
    *above, row = rows
    (place, first), *others = [(j, x.strip(PADDING)) for j, x in enumerate(row) if x.strip(PADDING)]
    if (is_comment(row) and len(row) != layout.width) or CLOSING.fullmatch(" ".join(row)):
        return True
    if cell_type(first) != WORD or layout.width == 1 or not above:
        return False
    misplaced = place in layout.value_columns
    if TOTAL.fullmatch(first) or (STATISTIC.fullmatch(first) and (misplaced or _is_closed(above))):
        recurs = any(other[place : place + 1] == [row[place]] for other in above)
        return len(above) > 1 and not recurs and not is_label(first)
    # Notes stand below a gap, or are text that does not split as the table's rows do.
    last_full = max((i for i, other in enumerate(above) if len(other) == layout.width), default=0)
    apart = not filled(above[-1])
    if len(row) != layout.width and not all(map(filled, above[last_full:])) and " " in first:
        return not is_label(first)
    if any(cell_type(cell) == VALUE for _, cell in others) or is_label(first):
        return False
    if apart and (first.endswith(":") or len(row) != layout.width or not others):
        return True
    is_prose = " " in first or not (first[0].isalnum() or first[-1].isalnum())
    return is_prose and (len(row) < layout.width or (misplaced and not others))


def _is_closed(rows: Sequence[Row]) -> bool:
    """Whether the rows end with a gap or a total, and perhaps some statistics."""
    for row in reversed(rows):
        if not any(map(STATISTIC.fullmatch, row)):
            return not filled(row) or any(map(TOTAL.fullmatch, row))
    return False
