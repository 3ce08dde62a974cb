"""Which row names a table's columns, and where its data begins."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from service.tables.layout.looks import Row, filled, is_comment, look
from wmelm_core.columns.cells.blanks import PADDING
from wmelm_core.columns.names import squeeze

HEAD_ROWS = 500  # rows in which the table must have begun, comments apart
PROFILE_ROWS = 40  # rows that show which columns hold values
RULE = re.compile(r":?[-=_]{3,}:?|:-+:?|-+:")
UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|[^\d\s°%/²³µμΩ$€£]*[°%/²³µμΩ$€£].*|[ymdhs:/. -]{5,}|-+"
    r"|[kmcndgu]?(?:m[23]?|g|s|v|a|wh?|j|n|pa|hz|l|t|bar|mol|ohm)|min|sec|h|k|c|f|deg ?[cf]?|hpa"
    r"|pp[mbt]|rpm|psi|db[am]?|rad|ft|in|lbs?|mph|usd|eur|gbp|pcs|units?|text|date|time|count"
    r"|years?|days?"
)
YEARS = range(1800, 2101)


@dataclass(frozen=True)
class Layout:
    """The data begins at row `start`. `valued` marks the columns that hold values."""

    start: int
    header: Row | None
    width: int
    valued: frozenset[int]
    known_header: bool = False  # it has names that the model knows


def find_layout(
    rows: Sequence[Row], header: bool | None = None, names: Sequence[str] = (), exact: bool = False
) -> Layout:
    """`header` is the user's word on whether there is one, and `names` are those expected in it.

    With `exact`, the user has also said that the table starts at the first row.
    """
    grid = _Grid(rows)
    if not grid.used:
        return Layout(len(rows), None, 0, frozenset())
    known = grid.row_with(names) if header is not False else None
    if known is not None:
        grid = _Grid(rows, known + 1)
    top = grid.first_data()
    place = known if known is not None else grid.header_for(top)
    if header is not None and (exact or place is None):
        place = grid.used[0] if exact and known is None else top if known is None else known
    if header is False and place is not None:
        return Layout(place, None, grid.width, grid.valued)
    if place is None or place >= len(rows):
        return Layout(grid.reach_up(top), None, grid.width, grid.valued)
    start = place + 1
    while start < len(rows) and (
        not filled(rows[start])
        or grid.is_legend(start, top)
        or (start < top and known is None and grid.is_subheading(start))
    ):
        start += 1
    width = grid.width or len(rows[place])
    return Layout(start, rows[place], width, grid.valued, known is not None)


class _Grid:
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
        units = sum(bool(UNIT.fullmatch(name)) for name in names) * 2 >= len(names)
        return len(names) - units / 2 - values / 4 - is_comment(row) / 4

    def _recurs(self, i: int) -> bool:
        """Its words turn up again below it, as labels do and names do not."""
        row, below = self.rows[i], [self.rows[k] for k in self.body if k > i]
        if len(row) != self.width or (row in below[1:] and self.valued):
            return False
        again = sum(any(other[j] == row[j] != "" for other in below) for j in self.worded)
        return again * 2 > len(self.worded)

    def _numbers_are_names(self, i: int) -> bool:
        """Years, wavelengths or 0, 1, 2: a rising series along the row, unlike the rows below."""
        places = [j for j in sorted(self.valued) if self.looks(i)[j] == "v"]
        numbers = [_number(self.rows[i][j]) for j in places]
        below = [[_number(self.rows[k][j]) for j in places] for k in self.body if k > i]
        if not below or not numbers or any(number != number for number in numbers):
            return False
        steps = Counter(round(b - a, 6) for a, b in pairwise(numbers))
        if steps and min(steps) <= 0 <= max(steps):
            return False
        unlike = sum(
            _stands_out(number, column)
            for number, column in zip(numbers, zip(*below, strict=True), strict=True)
        )
        if all(number in YEARS for number in numbers):
            dated = sum(all(number in YEARS for number in row) for row in below)
            close = bool(steps) and max(map(abs, steps)) <= 10
            return dated * 2 < len(below) and (close or (len(below) > 2 and unlike == len(numbers)))
        even = len(steps) == 1
        if even and self.tally(i)[1] and (len(numbers) > 2 or numbers == [1, 2]):
            return True
        if steps.keys() == {1} and numbers[0] in (0, 1):
            texts = [self.rows[k][j] for k in self.body if k > i for j in places]
            bare = all(self.rows[i][j].strip().isdigit() for j in places)
            if bare and len(below) > 2 and not any(text.strip().isdigit() for text in texts):
                return True
        long = len(numbers) >= (3 if even else 8) and len(below) > 2
        return long and unlike >= 0.8 * len(numbers)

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

    def is_legend(self, i: int, top: int) -> bool:
        """A row of units, a ruled line or a comment between the header and the data."""
        cells = [cell.strip(PADDING) for cell in self.rows[i] if cell.strip(PADDING)]
        if all(RULE.fullmatch(cell) for cell in cells) and self.width > 1:
            return True
        if i >= top:
            return False
        values, words = self.tally(i)
        units = sum(bool(UNIT.fullmatch(cell)) for cell in cells)
        no_units = set(cells) == {"-"} and len(cells) > 1
        return is_comment(self.rows[i]) or no_units or (words > values and units * 2 >= len(cells))

    def is_subheading(self, i: int) -> bool:
        """A further row of a header: words and gaps, where the table has several values."""
        values, words = self.tally(i)
        return not values and words > 0 and len(self.valued) > 2


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return float("nan")


def _stands_out(number: float, column: Sequence[float]) -> bool:
    """It lies further from the column's values than they spread."""
    known = [value for value in column if value == value]
    if not known:
        return True
    low, high = min(known), max(known)
    return not (2 * low - high <= number <= 2 * high - low)
