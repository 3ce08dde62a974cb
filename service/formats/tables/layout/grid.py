"""The looks of some rows, and what they tell of each row's part in a table."""

import re
from collections.abc import Sequence
from itertools import groupby

from service.formats.tables.layout.looks import Row, filled, is_comment, look
from service.formats.tables.layout.series import are_names
from wmelm_core.preprocessing.columns.cells.blanks import PADDING
from wmelm_core.preprocessing.columns.names import squeeze

PROFILE_ROWS = 40  # rows that show which columns hold values
OTHER_TABLE_ROWS = 5  # fewer rows of values above a header are details of the table below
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
    """The looks of some rows, and the shape of the table that the last of them belong to."""

    def __init__(self, rows: Sequence[Row], start: int = 0) -> None:
        self.rows = rows
        self._looks: dict[int, str] = {}
        self.used = [i for i in range(start, len(rows)) if "".join(rows[i]).strip(PADDING)]
        last = [i for i in self.used[-PROFILE_ROWS:] if not is_comment(rows[i])]
        last = last or self.used[-PROFILE_ROWS:]
        last = [i for i in last if "v" in self.looks(i)] or last
        votes: dict[int, float] = {}
        for age, i in enumerate(reversed(last)):
            weight = 0.8**age * max(self.looks(i).count("v"), 1)
            votes[len(rows[i])] = votes.get(len(rows[i]), 0) + weight
        self.width = max(votes, key=lambda width: votes[width], default=0)
        self.body = [i for i in last if len(rows[i]) == self.width]
        columns = ["".join(looks) for looks in zip(*map(self.looks, self.body), strict=True)]
        self.valued = frozenset(
            j for j, c in enumerate(columns) if 0 < c.count("v") >= c.count("w")
        )
        self.worded = [j for j, c in enumerate(columns) if "w" in c and j not in self.valued]

    def looks(self, i: int) -> str:
        if i not in self._looks:
            self._looks[i] = "".join(map(look, self.rows[i]))
        return self._looks[i]

    def tally(self, i: int) -> tuple[int, int]:
        """How many values and words a row has where the table has values."""
        looks = self.looks(i)
        if len(looks) == self.width:
            looks = "".join(looks[j] for j in self.valued)
        return looks.count("v"), looks.count("w")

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
            if i in self.body and "w" not in self.looks(i):
                break
        return best

    def first_data(self) -> int:
        """The first row that has no word where the table has values."""
        fits = [i for i in self.used if len(self.rows[i]) == self.width]
        if not self.valued:
            full = max((filled(self.rows[i]) for i in fits), default=0)
            first = [i for i in fits if filled(self.rows[i]) * 2 > full and not self._remark(i)]
            return first[0] if first else len(self.rows)
        top = next((i for i in fits if self._is_data(i)), self.body[0])
        # Pairs such as "Rate,100" above the header can pass for rows.
        for i in (i for i in self.used if i >= top):
            values, words = self.tally(i)
            roomy = filled(self.rows[i]) > 2 or not filled(self.rows[i - 1])
            if i > top and words > values and roomy and len(self.rows[i]) == self.width:
                if self.header_for(top) is None or filled(self.rows[i]) > 2:
                    return next((k for k in fits if k > i and self._is_data(k)), top)
                break
            if filled(self.rows[i]) > 2 or self.looks(i)[0] != "w" or i > top + PROFILE_ROWS:
                break
        return top

    def _remark(self, i: int) -> bool:
        return is_comment(self.rows[i]) and self.rows[i][0].strip() != "#"

    def _is_detail(self, i: int) -> bool:
        """A label and its value, such as "Rate:" and 5."""
        row = self.rows[i]
        if is_comment(row) and ": " in row[0]:
            return True
        return row[0].rstrip().endswith(":") and not all(cell.endswith(":") for cell in row[:2])

    def _is_data(self, i: int) -> bool:
        values, words = self.tally(i)
        aside = self._is_detail(i) or (self._remark(i) and " " in self.rows[i][0])
        return values > 0 and words == 0 and not aside

    def _run_above(self, top: int) -> list[int]:
        """The rows above `top`, nearest first, up to the gap or comment above a row of words."""
        run: list[int] = []
        for i in reversed([i for i in self.used if i < top]):
            values, words = self.tally(run[-1]) if run else (1, 0)
            if words > values and (run[-1] - i > 1 or is_comment(self.rows[run[-1]])):
                break
            if self._is_detail(i):
                break
            run.append(i)
        return run

    def header_for(self, top: int) -> int | None:
        """Which row names the columns, if the first clean row of data is `top`."""
        if top >= len(self.rows):
            return None
        if not self.valued:
            return None if self._recurs(top) else top
        best, most = None, 0.0
        for i in self._run_above(top):
            score = self._as_header(i)
            if score > most:
                best, most = i, score
        names_all = most > max(self.width - 1, 1)
        return top if not names_all and self._numbers_are_names(top) else best

    def _as_header(self, i: int) -> float:
        """How well a row would do as the header: the more distinct names, the better."""
        row = self.rows[i]
        values, words = self.tally(i)
        cells = [cell.strip(PADDING) for cell in row]
        names = set(cells) - {""}
        if all(RULE.fullmatch(name) for name in names) or self._recurs(i):
            return 0
        if len(row) != self.width:
            # Kept as a last resort, so that a header of the wrong length gets an error.
            touches = i + 1 < len(self.rows) and filled(self.rows[i + 1])
            return 0.1 if touches and words > values and len(row) > 1 and not self._remark(i) else 0
        if words <= values and not (words and self._numbers_are_names(i)):
            return 0
        if filled(row) + (not cells[0]) <= min(1, self.width - 1):
            return 0  # a title
        units = sum(bool(UNIT.fullmatch(name)) for name in names) * 2 > len(names)
        return len(names) - units / 2 - values / 4 - is_comment(row) / 4

    def _recurs(self, i: int) -> bool:
        """Its words turn up again below it, as labels do and names do not."""
        row, below = self.rows[i], [self.rows[k] for k in self.body if k > i]
        if len(row) != self.width or (row in below[1:] and self.valued):
            return False
        again = sum(any(other[j] == row[j] != "" for other in below) for j in self.worded)
        return again * 2 > len(self.worded)

    def _numbers_are_names(self, i: int) -> bool:
        places = [j for j in sorted(self.valued) if self.looks(i)[j] == "v"]
        below = [[self.rows[k][j] for j in places] for k in self.body if k > i]
        return are_names([self.rows[i][j] for j in places], below, self.tally(i)[1] > 0)

    def reach_up(self, top: int) -> int:
        """The start of a table with no header, faulty rows above its first clean one included."""
        for i in self._run_above(top):
            values, words = self.tally(i)
            spoilt = values and i == top - 1 if words else values or "-" in self.looks(i)
            fits = len(self.rows[i]) == self.width and spoilt
            if is_comment(self.rows[i]) or not (fits or values > words):
                break
            top = i
        return top

    def has_table_above(self, end: int) -> bool:
        """Whether rows of values stand above row `end`, other than a list of named details."""

        def shape(i: int) -> int:
            looks = "" if is_comment(self.rows[i]) else self.looks(i)
            return len(looks) if looks.count("v") >= max(looks.count("w"), 2) else 0

        for width, group in groupby(range(end), shape):
            firsts = [self.rows[i][0] for i in group] if width else []
            if len(firsts) >= OTHER_TABLE_ROWS and (
                look(firsts[0]) == "v" or len(set(firsts)) < len(firsts)
            ):
                return True
        return False

    def is_legend(self, i: int, top: int, trusted: bool) -> bool:
        """A ruled line, a comment or units between the header and the data, or more headings.

        Below a header that a model knows (`trusted`), other words are a row to be answered.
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
            cells = [row[j] for j in self.valued if row[j]]
        units = sum(bool(UNIT.fullmatch(cell)) for cell in cells)
        headings = not (trusted or values) and len(self.valued) > 2
        return words > values and (units * 2 >= len(cells) or headings)
