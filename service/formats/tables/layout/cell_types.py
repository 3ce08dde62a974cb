"""The type of a single cell, before anything is known of its column."""

import re

from wmelm_core.preprocessing.columns.cells.blanks import MISSING, NO_NUMBER, PADDING

Row = list[str]

# A number, date, time or boolean; any other text; a sign for no value, such as NA; nothing.
VALUE, WORD, NO_VALUE, EMPTY = "vw- "

VALUE_PATTERN = re.compile(
    r"(?i)(?:[<>≤≥] ?)?[(+\-−$€£¥₹]{0,3}[.,]?\d"
    r"(?:[\d.,:/'’+-]|\s(?=\d{3}\b|\d\d?:|[+-]\d{4})|[edt](?=[+-]?\d))*"
    r"\s?(?:[%)$€£z]|[ap]m|utc)?|[+-]?inf(?:inity)?|true|false"
    r"|\d\d?[ /-][a-z]{3,9}[ /-]\d{2,4}[\d: ]*|[a-z]{3,9} \d\d?,? \d{4}[\d: ]*"
)
NO_NUMBER_PATTERN = re.compile(NO_NUMBER)
# Written in place of a reading. Such a cell is an error in a row of data, not a sign of a header.
NO_READING = re.compile(r"ND|BDL|TBD|ERR|(?i:n[./]d\.?|<lo[dq]|unknown|pending|absent|no data)")
COMMENT = re.compile(r"\s*(?:#|//|%(?!\S)|%%)")


def cell_type(cell: str) -> str:
    cell = cell.strip(PADDING)
    if not cell:
        return EMPTY
    if VALUE_PATTERN.fullmatch(cell):
        return VALUE
    is_gap = cell in MISSING or NO_NUMBER_PATTERN.match(cell) or NO_READING.fullmatch(cell)
    return NO_VALUE if is_gap else WORD


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip(PADDING))


def is_comment(row: Row) -> bool:
    """Whether the row starts with a comment sign. A cell such as #DIV/0! does not count."""
    return bool(row and COMMENT.match(row[0])) and row[0].strip() not in MISSING
