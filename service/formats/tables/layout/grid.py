"""Rows as a grid of cell types, and the longest run of rows that split alike into values."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import groupby

from wmelm_core.preprocessing.columns.cells.blanks import MISSING, NO_NUMBER, PADDING

Row = list[str]

PROFILE_ROWS = 40  # rows that show which columns hold values
HEADER_WEIGHT = 2  # a header above a run counts as this many rows, and so does a list of settings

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


class Grid:
    """Rows are referred to by their index in `rows`, and `used` are those that are not empty.

    `body` is a sample of the table's rows. It shows which columns hold mostly values or words.
    """

    def __init__(self, rows: Sequence[Row], start: int = 0) -> None:
        self.rows = rows
        self.types = cache(lambda i: "".join(map(cell_type, rows[i])))  # a character a cell
        self.used = [i for i in range(start, len(rows)) if "".join(rows[i]).strip(PADDING)]
        lines = [i for i in self.used if not is_comment(rows[i])] or self.used
        self.run = self._longest_run(lines)
        self.width = len(rows[self.run[0]]) if self.run else 0
        # Rows below a faulty line belong to the table too.
        alike = [i for i in lines if i >= self.run[0] and len(rows[i]) == self.width]
        alike = alike[-PROFILE_ROWS:]
        self.body = [i for i in alike if VALUE in self.types(i)] or alike
        columns = list(enumerate(zip(*map(self.types, self.body), strict=True)))
        self.value_columns = frozenset(j for j, c in columns if 0 < c.count(VALUE) >= c.count(WORD))
        self.word_columns = [j for j, c in columns if WORD in c and j not in self.value_columns]

    def _longest_run(self, lines: list[int]) -> list[int]:
        """Rows of words alone are the table only if none has values, or if many end the file."""
        rows = self.rows

        def shape(i: int) -> tuple[int, bool]:
            return len(rows[i]), VALUE in map(cell_type, rows[i]) or WORD not in self.types(i)

        def weight(k: int) -> tuple[int, int]:
            width, _, run = runs[k]
            has_header = k > 0 and runs[k - 1][:2] == (width, False)
            length = min(len(run), HEADER_WEIGHT) if self.are_settings(run) else len(run)
            return length + HEADER_WEIGHT * has_header, len(run) * width

        runs = [(*key, list(run)) for key, run in groupby(lines, shape)]
        data = [k for k, run in enumerate(runs) if any(VALUE in self.types(i) for i in run[2])]
        if data and (runs[-1][1] or len(runs[-1][2]) < PROFILE_ROWS):
            return runs[max(reversed(data), key=weight)][2]
        alike = [list(run) for _, run in groupby(lines[-PROFILE_ROWS:], lambda i: len(rows[i]))]
        return max(reversed(alike), key=len, default=[])

    def are_settings(self, run: Sequence[int]) -> bool:
        """Whether the rows begin with names that all differ, as "Rate,100" and "Gain,2" do."""
        return len({self.rows[i][0] for i in run}) == len(run) and self.types(run[0])[0] != VALUE

    def tally(self, i: int) -> tuple[int, int]:
        """How many values and how many words a row has in the table's value columns."""
        types = self.types(i)
        if len(types) == self.width:
            types = "".join(types[j] for j in self.value_columns)
        return types.count(VALUE), types.count(WORD)
