"""What a cell looks like, before anything is known of its column."""

import re

from wmelm_core.preprocessing.columns.cells.blanks import MISSING, NO_NUMBER, PADDING

Row = list[str]

VALUE = re.compile(
    r"(?i)(?:[<>≤≥] ?)?[(+\-−$€£¥₹]{0,3}[.,]?\d"
    r"(?:[\d.,:/'’+-]|\s(?=\d{3}\b|\d\d?:|[+-]\d{4})|[edt](?=[+-]?\d))*"
    r"\s?(?:[%)$€£z]|[ap]m|utc)?|[+-]?inf(?:inity)?|true|false"
    r"|\d\d?[ /-][a-z]{3,9}[ /-]\d{2,4}[\d: ]*|[a-z]{3,9} \d\d?,? \d{4}[\d: ]*"
)
NO_VALUE = re.compile(NO_NUMBER)
# What people write in place of a reading. It is a fault in a row of data, and no sign of a header.
EXCUSE = re.compile(r"ND|BDL|TBD|ERR|(?i:n[./]d\.?|<lo[dq]|unknown|pending|absent|no data)")
COMMENT = re.compile(r"\s*(?:#|//|%(?!\S)|%%)")


def look(cell: str) -> str:
    """ "v" for a value, "w" for a word, "-" for a sign of a missing value, " " for nothing."""
    cell = cell.strip(PADDING)
    if not cell:
        return " "
    if VALUE.fullmatch(cell):
        return "v"
    return "-" if cell in MISSING or NO_VALUE.match(cell) or EXCUSE.fullmatch(cell) else "w"


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip(PADDING))


def is_comment(row: Row) -> bool:
    """It starts with a comment sign. A cell such as #DIV/0! does not count."""
    return bool(row and COMMENT.match(row[0])) and row[0].strip() not in MISSING
