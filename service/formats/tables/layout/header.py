"""Which row names a table's columns, and where its data begins."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from service.formats.tables.layout.grid import (
    NO_VALUE,
    OTHER_TABLE_ROWS,
    VALUE,
    WORD,
    Grid,
    Row,
    cell_type,
    filled,
    is_comment,
)
from service.formats.tables.layout.numeric_names import are_names
from wmelm_core.preprocessing.columns.names import fold, squeeze

HEAD_ROWS = 500  # rows in which the table must have begun, not counting comments
RULE = re.compile(r":?[-=_]{3,}:?|:-+:?|-+:")
UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|1?[^\d\s°%/²³µμΩ$€£]*[°%/²³µμΩ$€£].*|[ymdhs:/. -]{5,}|-+|#|\d+[sdn]"
    r"|[kmcndgu]?(?:m[23]?|g|s|v|a|wh?|j|n|pa|hz|l|t|bar|mol|ohm)|min|sec|h|k|c|f|deg ?[cf]?|hpa"
    r"|pp[mbt]|rpm|psi|db[am]?|rad|ft|in|lbs?|mph|usd|eur|gbp|pcs|units?|text|date|time|count"
    r"|years?|days?|yr|mo|dy|hr|mn|ts|rn|minutes|hours|degrees|celsius|kelvin|fahrenheit|percent"
    r"|(?:kilo|centi|milli|micro|nano)?(?:met(?:er|re)|lit(?:er|re)|gram|second"
    r"|volt|amp|ampere|watt|joule|newton|pascal|hertz)s?|inches|feet|miles|pounds|dollars|euros"
)


@dataclass(frozen=True)
class Layout:
    """The data begins at row `start`. `value_columns` hold numbers, dates or times."""

    start: int
    header: Row | None
    width: int
    value_columns: frozenset[int]
    stacked: bool = False  # another table stands above it, and nothing says which one is meant
    known_header: bool = False  # the header has the names of the model's inputs
    subheadings: Sequence[Row] = ()  # the rows between the header and the data

    def is_remark(self, row: Row) -> bool:
        """Whether a row among the data is a comment, or a sentence where a value should be."""
        if is_comment(row):
            return len(row) != self.width or 0 in self.value_columns
        is_odd = 0 < len(row) != self.width and 0 in self.value_columns
        return is_odd and cell_type(row[0]) == WORD and not row[0].strip()[0].isdigit()


def find_layout(
    grid: Grid,
    header: bool | None = None,
    names: Sequence[str] = (),
    exact: bool = False,
    words: Sequence[str] = (),
) -> Layout:
    """`header` is the user's option of that name, and `names` are the columns that a model needs.

    `exact` means that the user has set `skip_rows`, so that a header must be the first row.
    A row that holds one of the model's `words` is data, though "T" looks like a unit.
    """
    rows = grid.rows
    if not grid.used:
        return Layout(len(rows), None, 0, frozenset())
    place = _row_with(grid, names) if header is not False else None
    known = place is not None
    grid = grid if place is None else Grid(rows, place + 1)
    top = _first_data(grid)
    place = place if known else _header_above(grid, top)
    if header is not None and not known and (exact or place is None):
        place = grid.used[0] if exact else top
    if header is False or place is None or place >= len(rows):
        start = place if header is False and place is not None else _headerless_start(grid, top)
        return Layout(start, None, grid.width, grid.value_columns, grid.has_table(range(start)))
    if place >= top and grid.value_columns:  # numbers name the columns
        top = next((i for i in grid.used if i > place and grid.tally(i)[0]), top)
    start = top if _are_details(grid, range(place + 1, top)) else place + 1
    while start < len(rows) and _is_subheading(grid, start, top, trusted=known):
        if any(fold(cell) in words for cell in rows[start]):
            break
        start += 1
    between = list(filter(filled, rows[place + 1 : start]))
    width, stacked = grid.width or len(rows[place]), not known and grid.has_table(range(place))
    return Layout(start, rows[place], width, grid.value_columns, stacked, known, between)


def _row_with(grid: Grid, names: Sequence[str]) -> int | None:
    """The first row that has all of `names`, or else most of them."""
    wanted = set(map(squeeze, names)) - {""}
    best, most = None, len(wanted) / 2
    for i in grid.used if wanted else ():
        first, *others = row = grid.rows[i]
        count = len(wanted.intersection(map(squeeze, [first.lstrip("# "), *others])))
        if count > most and len(row) >= min(grid.width, len(wanted)):
            best, most = i, count
        found = best is not None and (most == len(wanted) or i > best + 2)
        if found or (i in grid.body and WORD not in grid.types[i]):
            break
    return best


def is_setting(row: Row) -> bool:
    """A label and its value, such as "Rate:" and 5."""
    if not re.search("[:=]", "".join(row[:4])):
        return False
    labels = [cell[1:].endswith((":", "=")) for cell in filled(row[:4])]
    if any(labels) and not all(labels):
        return len(filled(row)) == 2 or VALUE in map(cell_type, row)
    return is_comment(row) and ": " in row[0]


def _first_data(grid: Grid) -> int:
    """The first row that has no word where the table has values."""
    rows = grid.rows
    alike = [i for i in grid.used if len(rows[i]) == grid.width]
    alike = [i for i in alike if not (is_comment(rows[i]) and " " in rows[i][0].strip())]
    if not grid.value_columns:
        full = max((len(filled(rows[i])) for i in alike), default=0)
        return next((i for i in alike if len(filled(rows[i])) * 2 > full), len(rows))
    top = None
    for i in alike:
        values, words = grid.tally(i)
        if top is None and values and not words and not is_setting(rows[i]):
            top = i
        elif top is not None and words > values:
            # They were settings if a heading follows a gap, a short row or a stray label.
            fuller = len(filled(rows[i])) > max(len(filled(rows[i - 1])), 1)
            foreign = words > 1 and _recurs(grid, grid.body[0]) and not _recurs(grid, top)
            is_new = (fuller or foreign) and rows[i] not in rows[:i] and not _recurs(grid, i)
            top = None if is_new else top
        if top is not None and i >= grid.run[0]:
            return top
    return grid.body[0]


def _header_above(grid: Grid, top: int) -> int | None:
    """Which row names the columns, if the first clean row of data is `top`."""
    if top >= len(grid.rows) or not grid.value_columns:
        return None if top >= len(grid.rows) or _recurs(grid, top) else top
    scores = [(_score(grid, i), i) for i in _candidates(grid, top)]
    score, best = max(scores, default=(0, 0))
    if score <= max(grid.width - 1, 1) and are_names(grid, top):
        return top
    first = next(i for i in grid.used if len(grid.rows[i]) == grid.width)
    if (score <= 0 or grid.tally(top - 1)[0]) and _are_details(grid, range(first + 1, top)):
        return first
    return best if score > 0 else None


def _candidates(grid: Grid, top: int) -> Iterator[int]:
    """The rows above `top` that may be its header, nearest first. Settings and gaps end them."""
    below, headed, marked, strays, comments = top, False, False, 0, 0
    for i in reversed([i for i in grid.used if i < top]):
        row, (values, words) = grid.rows[i], grid.tally(i)
        alike = len(row) == grid.width
        if (below - i > 1 and (headed or (values and words))) or strays > 1:
            return
        below = i
        if is_comment(row) and row[0].strip() != "#":
            if alike and comments < 2 and not (strays or is_setting(row)):
                headed = True
                yield i
            comments += 1 if alike or len(row[0].strip()) == 1 else 2
        elif grid.width > 1 and not (values or filled(row[1:])) and (words or not alike):
            marked, strays = marked or not is_comment(row), strays + (not is_comment(row))
        elif is_setting(row) or (marked and (not alike or (i and filled(grid.rows[i - 1])[1:]))):
            return  # above a mark such as [Data], a list of pairs holds settings
        else:
            yield i
            if values and (headed or marked):
                return
            headed, strays = headed or words > values, strays + (not (alike or values))


def _score(grid: Grid, i: int) -> float:
    """How well a row would do as the header: the more distinct names, the better."""
    row, (values, words) = grid.rows[i], grid.tally(i)
    names = set(filled(row))
    if all(map(RULE.fullmatch, names)) or (
        _recurs(grid, i) and (words < 2 or len(names) < len(row))
    ):
        return 0
    if len(row) != grid.width:
        # A low score, so that a header of another length is found if there is no better.
        touches = i + 1 in grid.used and words > values
        return touches * (0.05 if _are_units(row) or VALUE in grid.types[i] else 0.1)
    # Channels may be called 1 and 2, above their units.
    channels = _are_units(grid.rows[i + 1]) and all(len(n) == 1 for n in filled(row)[1:])
    if words <= values and not (words and (channels or are_names(grid, i))):
        return 0
    return len(names) - _are_units(row) / 2 - (values > 0) / 4 - is_comment(row) / 4


def _are_units(row: Row) -> bool:
    cells = filled(row)
    units = sum(bool(UNIT.fullmatch(cell.removeprefix("# "))) for cell in cells)
    return units * 2 >= max(len(cells), 3) or units == len(cells) > 0


def _are_details(grid: Grid, lines: range) -> bool:
    """Whether the rows list facts about each column, such as its source, unit and notes."""
    alike = len(lines) > 3 and all(len(grid.rows[i]) == grid.width for i in lines)
    if not (alike and 0 in grid.value_columns and all(grid.types[i].strip() for i in lines)):
        return False
    return grid.are_settings(lines) and not all(grid.tally(i)[0] for i in lines)


def _recurs(grid: Grid, i: int) -> bool:
    """Whether the row's words occur again below it. Labels do, and column names do not."""
    row, below = grid.rows[i], [grid.rows[k] for k in grid.body if k > i]
    if len(row) != grid.width or (row in below[1:] and grid.value_columns):
        return False
    again = sum(any(other[j] == row[j] != "" for other in below) for j in grid.word_columns)
    return again * 2 > len(grid.word_columns)


def _headerless_start(grid: Grid, top: int) -> int:
    """The first row of a table with no header, counting faulty rows just above `top`."""
    for i in reversed([i for i in grid.used if i < top]):
        row, types, (values, words) = grid.rows[i], grid.types[i], grid.tally(i)
        faulty = values and i == top - 1 if words else values or NO_VALUE in types
        is_count = 2 * len(row) <= grid.width and len(grid.run) > OTHER_TABLE_ROWS
        ragged = values > words and types.count(WORD) <= len(grid.word_columns) and not is_count
        is_data = faulty if len(row) == grid.width else ragged
        if is_comment(row) or is_setting(row) or not is_data:
            break
        top = i
    return top


def _is_subheading(grid: Grid, i: int, top: int, trusted: bool) -> bool:
    """Whether a row below the header is a ruled line, a comment, units or more headings.

    Below a header that a model knows (`trusted`), a row of other words counts as data.
    """
    row, cells, (values, words) = grid.rows[i], filled(grid.rows[i]), grid.tally(i)
    if not cells or (all(map(RULE.fullmatch, cells)) and grid.width > 1):
        return True
    if i >= top:
        return False
    if is_comment(row) or (len(row) != grid.width and VALUE not in grid.types[i]):
        return True
    if len(cells) == 1 and not (trusted or values or words) and len(grid.value_columns) > 1:
        return True
    cells = filled([cell for j, cell in enumerate(row) if j in grid.value_columns])
    units = sum(bool(UNIT.fullmatch(cell)) for cell in cells) * 2 >= len(cells)
    headings = (
        not values and len(grid.value_columns) > 2 and (not trusted or i + 1 < top or "" in row)
    )
    return (words > values and (units or headings)) or (set(filled(row)) == {"-"} and len(row) > 1)
