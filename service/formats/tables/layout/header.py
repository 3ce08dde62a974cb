"""Which row names a table's columns, and where its data begins."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from service.formats.tables.layout.grid import NO_VALUE, VALUE, WORD, Grid, Row, filled, is_comment
from service.formats.tables.layout.numeric_names import are_names
from wmelm_core.preprocessing.columns.cells.blanks import PADDING
from wmelm_core.preprocessing.columns.names import fold, squeeze

HEAD_ROWS = 500  # rows in which the table must have begun, not counting comments
OTHER_TABLE_ROWS = 5  # fewer rows of values above a header are settings, not another table
MOST_SETTINGS = 40
RULE = re.compile(r":?[-=_]{3,}:?|:-+:?|-+:")
UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|[^\d\s°%/²³µμΩ$€£]*[°%/²³µμΩ$€£].*|[ymdhs:/. -]{5,}|-+"
    r"|[kmcndgu]?(?:m[23]?|g|s|v|a|wh?|j|n|pa|hz|l|t|bar|mol|ohm)|min|sec|h|k|c|f|deg ?[cf]?|hpa"
    r"|pp[mbt]|rpm|psi|db[am]?|rad|ft|in|lbs?|mph|usd|eur|gbp|pcs|units?|text|date|time|count"
    r"|years?|days?|ts|rn|(?:kilo|centi|milli|micro|nano)?(?:met(?:er|re)|lit(?:er|re)|gram|second"
    r"|volt|amp|ampere|watt|joule|newton|pascal|hertz)s?|minutes|hours|degrees|celsius|kelvin"
    r"|fahrenheit|percent|inches|feet|miles|pounds|dollars|euros"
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


def find_layout(
    rows: Sequence[Row],
    header: bool | None = None,
    names: Sequence[str] = (),
    exact: bool = False,
    words: Sequence[str] = (),
) -> Layout:
    """`header` is the user's option of that name, and `names` are the columns that a model needs.

    `exact` means that the user has set `skip_rows`, so that a header must be the first row.
    A row that holds one of the model's `words` is data, though "T" looks like a unit.
    """
    grid = Grid(rows)
    if not grid.used:
        return Layout(len(rows), None, 0, frozenset())
    known = _row_with(grid, names) if header is not False else None
    grid = grid if known is None else Grid(rows, known + 1)
    top = _first_data(grid)
    place = known if known is not None else _header_above(grid, top)
    if header is not None and known is None and (exact or place is None):
        place = grid.used[0] if exact else top
    if header is False or place is None or place >= len(rows):
        start = place if header is False and place is not None else _headerless_start(grid, top)
        return Layout(start, None, grid.width, grid.value_columns, _has_table_above(grid, start))
    start = place + 1
    while start < len(rows) and _is_subheading(grid, start, top, trusted=known is not None):
        if any(fold(cell) in words for cell in rows[start]):
            break
        start += 1
    between = [row for row in rows[place + 1 : start] if filled(row)]
    width, is_known = grid.width or len(rows[place]), known is not None
    stacked = not is_known and _has_table_above(grid, place)
    return Layout(start, rows[place], width, grid.value_columns, stacked, is_known, between)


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
        if found or (i in grid.body and WORD not in grid.types(i)):
            break
    return best


def _is_setting(row: Row) -> bool:
    """A label and its value, such as "Rate:" and 5."""
    is_label = row[0].rstrip().endswith(":") and not all(cell.endswith(":") for cell in row[:2])
    return is_label or (is_comment(row) and ": " in row[0])


def _first_data(grid: Grid) -> int:
    """The first row that has no word where the table has values."""
    rows = grid.rows
    alike = [i for i in grid.used if len(rows[i]) == grid.width]
    if not grid.value_columns:
        full = max((filled(rows[i]) for i in alike), default=0)
        alike = [i for i in alike if rows[i][0].strip() == "#" or not is_comment(rows[i])]
        return next((i for i in alike if filled(rows[i]) * 2 > full), len(rows))

    def is_data(i: int) -> bool:
        values, words = grid.tally(i)
        is_note = _is_setting(rows[i]) or (is_comment(rows[i]) and " " in rows[i][0])
        return values > 0 and not words and not is_note

    top = next(filter(is_data, alike), grid.body[0])
    # Settings such as "Rate,100" can pass for data. If a header follows, the data is below it.
    for i in (i for i in grid.used if i >= top):
        values, words = grid.tally(i)
        wide = filled(rows[i]) > 2
        if i > top and words > values and i in alike and (wide or not filled(rows[i - 1])):
            if wide or _header_above(grid, top) is None:
                return next((k for k in alike if k > i and is_data(k)), top)
            break
        if wide or grid.types(i)[0] != WORD or i > top + MOST_SETTINGS:
            break
    return top


def _rows_above(grid: Grid, top: int) -> list[int]:
    """The rows above `top`, nearest first, up to a setting or to a gap above headings."""
    run: list[int] = []
    for i in reversed([i for i in grid.used if i < top]):
        values, words = grid.tally(run[-1]) if run else (1, 0)
        closed = words > values and (run[-1] - i > 1 or is_comment(grid.rows[run[-1]]))
        if closed or _is_setting(grid.rows[i]):
            break
        run.append(i)
    return run


def _header_above(grid: Grid, top: int) -> int | None:
    """Which row names the columns, if the first clean row of data is `top`."""
    if top >= len(grid.rows) or not grid.value_columns:
        return None if top >= len(grid.rows) or _recurs(grid, top) else top
    score, best = max(((_score(grid, i), i) for i in _rows_above(grid, top)), default=(0, 0))
    if score <= max(grid.width - 1, 1) and are_names(grid, top):
        return top
    return best if score > 0 else None


def _score(grid: Grid, i: int) -> float:
    """How well a row would do as the header: the more distinct names, the better."""
    row, (values, words) = grid.rows[i], grid.tally(i)
    names = {cell.strip(PADDING) for cell in row} - {""}
    if all(map(RULE.fullmatch, names)) or _recurs(grid, i):
        return 0
    if len(row) != grid.width:
        # A low score, so that a header of the wrong length is found and gets an error.
        touches = i + 1 in grid.used and (row[0].strip() == "#" or not is_comment(row))
        return 0.1 * (touches and words > values and len(row) > 1)
    is_title = filled(row) + (not row[0].strip(PADDING)) <= min(1, grid.width - 1)
    if is_title or (words <= values and not (words and are_names(grid, i))):
        return 0
    units = sum(bool(UNIT.fullmatch(name)) for name in names) * 2 > len(names)
    return len(names) - units / 2 - values / 4 - is_comment(row) / 4


def _recurs(grid: Grid, i: int) -> bool:
    """Whether the row's words occur again below it. Labels do, and column names do not."""
    row, below = grid.rows[i], [grid.rows[k] for k in grid.body if k > i]
    if len(row) != grid.width or (row in below[1:] and grid.value_columns):
        return False
    again = sum(any(other[j] == row[j] != "" for other in below) for j in grid.word_columns)
    return again * 2 > len(grid.word_columns)


def _headerless_start(grid: Grid, top: int) -> int:
    """The first row of a table with no header, counting faulty rows just above `top`."""
    for i in _rows_above(grid, top):
        (values, words), alike = grid.tally(i), len(grid.rows[i]) == grid.width
        faulty = values and i == top - 1 if words else values or NO_VALUE in grid.types(i)
        ragged = values > words and (alike or words <= len(grid.word_columns))
        if is_comment(grid.rows[i]) or not ((alike and faulty) or ragged):
            break
        top = i
    return top


def _has_table_above(grid: Grid, end: int) -> bool:
    """Whether a run of rows of values, other than a list of settings, stands above `end`."""

    def width(i: int) -> int:
        types = "" if is_comment(grid.rows[i]) else grid.types(i)
        return len(types) if types.count(VALUE) >= max(types.count(WORD), 2) else 0

    runs = (list(run) for n_fields, run in groupby(range(end), width) if n_fields)
    return any(len(run) >= OTHER_TABLE_ROWS and not grid.are_settings(run) for run in runs)


def _is_subheading(grid: Grid, i: int, top: int, trusted: bool) -> bool:
    """Whether a row below the header is a ruled line, a comment, units or more headings.

    Below a header that a model knows (`trusted`), a row of other words counts as data.
    """
    row = [cell.strip(PADDING) for cell in grid.rows[i]]
    cells = list(filter(None, row))
    if not cells or (all(RULE.fullmatch(cell) for cell in cells) and grid.width > 1):
        return True
    if i >= top:
        return False
    if is_comment(row) or (set(cells) == {"-"} and len(cells) > 1):
        return True
    values, words = grid.tally(i)
    if len(row) == grid.width:
        cells = [row[j] for j in grid.value_columns if row[j]]
    units = sum(bool(UNIT.fullmatch(cell)) for cell in cells)
    headings = not (trusted or values) and len(grid.value_columns) > 2
    return words > values and (units * 2 >= len(cells) or headings)
