"""Totals and notes below a table."""

import re
from collections.abc import Callable, Sequence

from service.formats.tables.layout.header import Layout
from service.formats.tables.layout.looks import Row, filled, is_comment, look
from wmelm_core.preprocessing.columns.cells.blanks import PADDING

TOTAL = re.compile(r"(?i)(?:grand )?(?:totals?|sum|summe|gesamt)\W*")
# Each may also be a label, so it counts only where a value belongs, or below a gap or a total.
STATISTIC = re.compile(
    r"(?i)(?:average|avg|mean|mittelwert|median|min(?:imum)?|max(?:imum)?|count|sd|std|std?\W*dev)\W*"
)
CLOSING = re.compile(r"```|\(\d+ rows?(?: affected)?\)")


def footer_length(rows: Sequence[Row], layout: Layout, is_label: Callable[[str], bool]) -> int:
    """How many of these last rows are empty, notes or totals. A known label is neither."""
    end = len(rows)
    while end and (not filled(rows[end - 1]) or _is_footer(rows[:end], layout, is_label)):
        end -= 1
    return len(rows) - end


def _is_footer(rows: Sequence[Row], layout: Layout, is_label: Callable[[str], bool]) -> bool:
    *above, row = rows
    (place, first), *others = [(j, x.strip(PADDING)) for j, x in enumerate(row) if x.strip(PADDING)]
    if (is_comment(row) and len(row) != layout.width) or CLOSING.fullmatch(" ".join(row)):
        return True
    if look(first) != "w" or layout.width == 1 or not above:
        return False
    misplaced = place in layout.valued
    if TOTAL.fullmatch(first) or (STATISTIC.fullmatch(first) and (misplaced or _is_closed(above))):
        recurs = any(other[place : place + 1] == [row[place]] for other in above)
        return len(above) > 1 and not recurs and not is_label(first)
    if any(look(cell) == "v" for _, cell in others):
        return False
    apart, sentence = not filled(above[-1]), " " in first
    short = len(row) < layout.width
    if apart and (first.endswith(":") or len(row) != layout.width or not others):
        return not is_label(first)
    return sentence and (short or (misplaced and not others)) and not is_label(first)


def _is_closed(rows: Sequence[Row]) -> bool:
    """These rows end with a gap or a total, and perhaps some statistics."""
    for row in reversed(rows):
        if not any(map(STATISTIC.fullmatch, row)):
            return not filled(row) or any(map(TOTAL.fullmatch, row))
    return False
