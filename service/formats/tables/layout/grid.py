"""Rows as a grid of cell types, and the longest run of rows that split alike into values."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby

from wmelm_core.preprocessing.columns.cells.blanks import MISSING, NO_NUMBER, PADDING

Row = list[str]

PROFILE_ROWS = 40  # rows that show which columns hold values
OTHER_TABLE_ROWS = 5  # fewer rows of values above or below a table are remarks
FEW_VALUES = 4  # the most that a line of settings holds, and the most that count in any line
HEADER_WEIGHT = 3  # names directly above a run count as this many values
SETTINGS_WEIGHT = 0.25  # lets a short table outweigh a long list of settings

# A number, date, time or boolean; any other text; a sign for no value, such as NA; nothing.
VALUE, WORD, NO_VALUE, EMPTY = "vw- "

# What statistics offices put after a figure. Eurostat's letters come in alphabetical order.
FLAG = r"(?: b?c?d?e?f?n?p?r?s?u?z?|\*{1,3}| ?\[[a-z]\])"
VALUE_PATTERN = re.compile(
    r"(?i)(?:[<>≤≥] ?|\d+ days?,? )?[(+\-−$€£¥₹]{0,3}[.,]?\d"
    r"(?:[\d.,:/'’+-]|\s(?=\d{3}\b|\d\d?:|[+-]\d{4})|[edt](?=[+-]?\d))*"
    rf"(?:\s?(?:[%)$€£z]|[ap]m|utc)|(?-i:{FLAG}))?|[+-]?inf(?:inity)?|true|false"
    r"|\d\d?[ /-][a-z]{3,9}[ /-]\d{2,4}[\d: ]*|[a-z]{3,9} \d\d?,? \d{4}[\d: ]*"
)
# Written in place of a reading. Such a cell is an error in a row of data, not a sign of a header.
NO_READING = r"ND|BDL|TBD|ERR|(?i:n[./]d\.?|<lo[dq]|unknown|pending|absent|no data)"
NO_VALUE_PATTERNS = re.compile(NO_NUMBER), re.compile(rf"{NO_READING}|:{FLAG}?|\[[cxz]\]")
COMMENT = re.compile(r"\s*(?:[#!]|@[A-Z]*(?!\S)|//|%(?!\S)|%%)")
ZEROS = str.maketrans("123456789", "0" * 9)


def cell_type(cell: str) -> str:
    if not (cell := cell.strip(PADDING)):
        return EMPTY
    if VALUE_PATTERN.fullmatch(cell):
        return VALUE
    is_gap = cell in MISSING or any(pattern.fullmatch(cell) for pattern in NO_VALUE_PATTERNS)
    return NO_VALUE if is_gap else WORD


def filled(row: Row) -> list[str]:
    return list(filter(None, (cell.strip(PADDING) for cell in row)))


def is_comment(row: Row) -> bool:
    """Whether the row starts with a comment sign. A cell such as #DIV/0! does not count."""
    return bool(row and COMMENT.match(row[0])) and row[0].strip() not in MISSING


class Grid:
    """Rows are referred to by their index in `rows`, and `used` are those that are not empty.

    `body` is a sample of the table's rows. It shows which columns hold mostly values or words.
    """

    def __init__(self, rows: Sequence[Row], start: int = 0) -> None:
        self.rows = rows
        typed = cache(cell_type)  # with every digit made a zero, a table has few distinct cells
        self.types = [  # a character a cell
            "".join(map(typed, "\x1e".join(row).translate(ZEROS).split("\x1e")[: len(row)]))
            for row in rows
        ]
        self.used = [i for i in range(start, len(rows)) if self.types[i].strip()]
        lines = [i for i in self.used if not is_comment(rows[i])] or self.used
        self.run = self._longest_run(lines)
        self.width = len(rows[self.run[0]]) if self.run else 0
        # Rows below a faulty line belong to the table too.
        alike = [i for i in lines if i >= self.run[0] and len(rows[i]) == self.width]
        alike = (self.run if len(self.run) > OTHER_TABLE_ROWS else alike)[-PROFILE_ROWS:]
        self.body = [i for i in alike if VALUE in self.types[i]] or alike
        columns = list(enumerate(zip(*(self.types[i] for i in self.body), strict=True)))
        self.value_columns = frozenset(j for j, c in columns if 0 < c.count(VALUE) >= c.count(WORD))
        self.word_columns = [j for j, c in columns if WORD in c and j not in self.value_columns]

    def _longest_run(self, lines: list[int]) -> list[int]:
        """Rows of words alone are the table only if none has values, or if many end the file."""
        types = self.types

        def shape(i: int) -> tuple[int, bool]:
            return len(types[i]), VALUE in types[i] or WORD not in types[i]

        def weight(run: list[int]) -> tuple[float, int]:
            values = sum(min(types[i].count(VALUE), FEW_VALUES) for i in run)
            if not values and len(run) >= PROFILE_ROWS and run[-1] == lines[-1]:
                return len(run) * SETTINGS_WEIGHT, len(run)
            above = types[run[0] - 1] if run[0] and values else ""
            headed = len(above) == len(types[run[0]]) and above.count(WORD) > 1
            share = SETTINGS_WEIGHT if self.are_settings(run) else 1
            return values * share + HEADER_WEIGHT * headed, len(run)

        return max([list(run) for _, run in groupby(lines, shape)][::-1], key=weight, default=[])

    def are_settings(self, run: Sequence[int]) -> bool:
        """Whether a few rows begin with names that all differ, as "Rate,100" and "Gain,2" do."""
        named = all(
            self.types[i].lstrip()[:1] == WORD and self.types[i].count(VALUE) <= FEW_VALUES
            for i in run
        )
        return named and len({filled(self.rows[i])[0] for i in run}) == len(run) < 3 * PROFILE_ROWS

    def has_table(self, lines: Iterable[int]) -> bool:
        """Whether these rows hold a run of values that is too long for a remark."""

        def width(i: int) -> int:
            types = "" if is_comment(self.rows[i]) else self.types[i]
            return len(types) if types.count(VALUE) >= max(types.count(WORD), 2) else 0

        runs = (list(run) for n_fields, run in groupby(lines, width) if n_fields)
        return any(len(run) >= OTHER_TABLE_ROWS and not self.are_settings(run) for run in runs)

    def tally(self, i: int) -> tuple[int, int]:
        """How many values and how many words a row has in the table's value columns."""
        types = [kind for j, kind in enumerate(self.types[i]) if j in self.value_columns]
        return types.count(VALUE), types.count(WORD)
