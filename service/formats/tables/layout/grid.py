"""The first rows of a file as a grid of cell types, which shows each row's part in the table."""

import re
from collections.abc import Sequence
from itertools import groupby

from service.formats.tables.layout.cell_types import (
    NO_VALUE,
    VALUE,
    WORD,
    Row,
    cell_type,
    filled,
    is_comment,
)
from service.formats.tables.layout.numeric_names import are_names
from service.formats.tables.layout.runs import PROFILE_ROWS, are_settings, longest_run
from wmelm_core.preprocessing.columns.cells.blanks import PADDING
from wmelm_core.preprocessing.columns.names import squeeze

OTHER_TABLE_ROWS = 5  # fewer rows of values above a header are settings, not another table
RULE = re.compile(r":?[-=_]{3,}:?|:-+:?|-+:")
UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|[^\d\s°%/²³µμΩ$€£]*[°%/²³µμΩ$€£].*|[ymdhs:/. -]{5,}|-+"
    r"|[kmcndgu]?(?:m[23]?|g|s|v|a|wh?|j|n|pa|hz|l|t|bar|mol|ohm)|min|sec|h|k|c|f|deg ?[cf]?|hpa"
    r"|pp[mbt]|rpm|psi|db[am]?|rad|ft|in|lbs?|mph|usd|eur|gbp|pcs|units?|text|date|time|count"
    r"|years?|days?|ts|rn|(?:kilo|centi|milli|micro|nano)?(?:met(?:er|re)|lit(?:er|re)|gram|second"
    r"|volt|amp|ampere|watt|joule|newton|pascal|hertz)s?|minutes|hours|degrees|celsius|kelvin"
    r"|fahrenheit|percent|inches|feet|miles|pounds|dollars|euros"
)


class Grid:
    """Rows are given by their index in `rows`.

    `used` are the rows that are not empty, and `body` is a sample of the table's own rows. It shows
    the table's `width`, and which columns hold mostly values or mostly words.
    """

    def __init__(self, rows: Sequence[Row], start: int = 0) -> None:
        self.rows = rows
        self._types: dict[int, str] = {}
        self.used = [i for i in range(start, len(rows)) if "".join(rows[i]).strip(PADDING)]
        run = longest_run(rows, self.used)
        self.width = len(rows[run[0]]) if run else 0
        # Rows below a faulty line belong to the table too.
        alike = [i for i in self.used if run and i >= run[0] and len(rows[i]) == self.width]
        alike = [i for i in alike if i in run or not is_comment(rows[i])][-PROFILE_ROWS:]
        self.body = [i for i in alike if VALUE in self.types(i)] or run[-PROFILE_ROWS:]
        columns = list(enumerate(zip(*map(self.types, self.body), strict=True)))
        self.value_columns = frozenset(j for j, c in columns if 0 < c.count(VALUE) >= c.count(WORD))
        self.word_columns = [j for j, c in columns if WORD in c and j not in self.value_columns]

    def types(self, i: int) -> str:
        """A character for each cell of the row: its `cell_type`."""
        if i not in self._types:
            self._types[i] = "".join(map(cell_type, self.rows[i]))
        return self._types[i]

    def tally(self, i: int) -> tuple[int, int]:
        """How many values and how many words a row has in the table's value columns."""
        types = self.types(i)
        if len(types) == self.width:
            types = "".join(types[j] for j in self.value_columns)
        return types.count(VALUE), types.count(WORD)

    def row_with(self, names: Sequence[str]) -> int | None:
        """The first row that has all of `names`, or else most of them."""
        wanted = set(map(squeeze, names)) - {""}
        best, most = None, len(wanted) / 2
        for i in self.used if wanted else ():
            cells = [cell.lstrip("# ") if j == 0 else cell for j, cell in enumerate(self.rows[i])]
            count = len(wanted.intersection(map(squeeze, cells)))
            if count > most and len(cells) >= min(self.width, len(wanted)):
                best, most = i, count
            if best is not None and (most == len(wanted) or i > best + 2):
                break
            if i in self.body and WORD not in self.types(i):
                break
        return best

    def first_data(self) -> int:
        """The first row that has no word where the table has values."""
        fits = [i for i in self.used if len(self.rows[i]) == self.width]
        if not self.value_columns:
            full = max((filled(self.rows[i]) for i in fits), default=0)
            first = [i for i in fits if filled(self.rows[i]) * 2 > full and not self._is_note(i)]
            return first[0] if first else len(self.rows)
        top = next((i for i in fits if self._is_data(i)), self.body[0])
        # Settings such as "Rate,100" can pass for data. If a header follows, the data is below it.
        for i in (i for i in self.used if i >= top):
            values, words = self.tally(i)
            may_be_header = filled(self.rows[i]) > 2 or not filled(self.rows[i - 1])
            if i > top and words > values and may_be_header and len(self.rows[i]) == self.width:
                if self.header_for(top) is None or filled(self.rows[i]) > 2:
                    return next((k for k in fits if k > i and self._is_data(k)), top)
                break
            if filled(self.rows[i]) > 2 or self.types(i)[0] != WORD or i > top + PROFILE_ROWS:
                break
        return top

    def _is_note(self, i: int) -> bool:
        """A comment. A lone # is the heading of a column of row numbers."""
        return is_comment(self.rows[i]) and self.rows[i][0].strip() != "#"

    def _is_setting(self, i: int) -> bool:
        """A label and its value, such as "Rate:" and 5."""
        row = self.rows[i]
        if is_comment(row) and ": " in row[0]:
            return True
        return row[0].rstrip().endswith(":") and not all(cell.endswith(":") for cell in row[:2])

    def _is_data(self, i: int) -> bool:
        values, words = self.tally(i)
        aside = self._is_setting(i) or (self._is_note(i) and " " in self.rows[i][0])
        return values > 0 and words == 0 and not aside

    def _rows_above(self, top: int) -> list[int]:
        """The rows above `top`, nearest first, up to a setting or to a gap above headings."""
        run: list[int] = []
        for i in reversed([i for i in self.used if i < top]):
            values, words = self.tally(run[-1]) if run else (1, 0)
            if words > values and (run[-1] - i > 1 or is_comment(self.rows[run[-1]])):
                break
            if self._is_setting(i):
                break
            run.append(i)
        return run

    def header_for(self, top: int) -> int | None:
        """Which row names the columns, if the first clean row of data is `top`."""
        if top >= len(self.rows):
            return None
        if not self.value_columns:
            return None if self._recurs(top) else top
        best, most = None, 0.0
        for i in self._rows_above(top):
            score = self._header_score(i)
            if score > most:
                best, most = i, score
        names_all = most > max(self.width - 1, 1)
        return top if not names_all and self._numbers_are_names(top) else best

    def _header_score(self, i: int) -> float:
        """How well a row would do as the header: the more distinct names, the better."""
        row = self.rows[i]
        values, words = self.tally(i)
        cells = [cell.strip(PADDING) for cell in row]
        names = set(cells) - {""}
        if all(RULE.fullmatch(name) for name in names) or self._recurs(i):
            return 0
        if len(row) != self.width:
            # A low score, so that a header of the wrong length is found and gets an error.
            touches = i + 1 < len(self.rows) and filled(self.rows[i + 1])
            return (
                0.1 if touches and words > values and len(row) > 1 and not self._is_note(i) else 0
            )
        if words <= values and not (words and self._numbers_are_names(i)):
            return 0
        if filled(row) + (not cells[0]) <= min(1, self.width - 1):
            return 0  # a title
        units = sum(bool(UNIT.fullmatch(name)) for name in names) * 2 > len(names)
        return len(names) - units / 2 - values / 4 - is_comment(row) / 4

    def _recurs(self, i: int) -> bool:
        """Whether the row's words occur again below it. Labels do, and column names do not."""
        row, below = self.rows[i], [self.rows[k] for k in self.body if k > i]
        if len(row) != self.width or (row in below[1:] and self.value_columns):
            return False
        again = sum(any(other[j] == row[j] != "" for other in below) for j in self.word_columns)
        return again * 2 > len(self.word_columns)

    def _numbers_are_names(self, i: int) -> bool:
        places = [j for j in sorted(self.value_columns) if self.types(i)[j] == VALUE]
        below = [[self.rows[k][j] for j in places] for k in self.body if k > i]
        return are_names([self.rows[i][j] for j in places], below, self.tally(i)[1] > 0)

    def headerless_start(self, top: int) -> int:
        """The first row of a table with no header, counting faulty rows just above `top`."""
        for i in self._rows_above(top):
            values, words = self.tally(i)
            faulty = values and i == top - 1 if words else values or NO_VALUE in self.types(i)
            same_width = len(self.rows[i]) == self.width
            ragged = values > words and (words <= len(self.word_columns) or same_width)
            if is_comment(self.rows[i]) or not ((same_width and faulty) or ragged):
                break
            top = i
        return top

    def has_table_above(self, end: int) -> bool:
        """Whether a run of rows of values, other than a list of settings, stands above `end`."""

        def width(i: int) -> int:
            types = "" if is_comment(self.rows[i]) else self.types(i)
            return len(types) if types.count(VALUE) >= max(types.count(WORD), 2) else 0

        runs = (list(run) for n_fields, run in groupby(range(end), width) if n_fields)
        return any(
            len(run) >= OTHER_TABLE_ROWS and not are_settings(self.rows, run) for run in runs
        )

    def is_subheading(self, i: int, top: int, trusted: bool) -> bool:
        """Whether a row below the header is a ruled line, a comment, units or more headings.

        Below a header that a model knows (`trusted`), a row of other words counts as data.
        """
        row = [cell.strip(PADDING) for cell in self.rows[i]]
        cells = list(filter(None, row))
        if not cells or (all(RULE.fullmatch(cell) for cell in cells) and self.width > 1):
            return True
        if i >= top:
            return False
        if is_comment(row) or (set(cells) == {"-"} and len(cells) > 1):
            return True
        values, words = self.tally(i)
        if len(row) == self.width:
            cells = [row[j] for j in self.value_columns if row[j]]
        units = sum(bool(UNIT.fullmatch(cell)) for cell in cells)
        headings = not (trusted or values) and len(self.value_columns) > 2
        return words > values and (units * 2 >= len(cells) or headings)
