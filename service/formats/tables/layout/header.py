"""Which row names a table's columns, and where its data begins."""

from collections.abc import Sequence
from dataclasses import dataclass

from service.formats.tables.layout.cell_types import Row, filled
from service.formats.tables.layout.grid import Grid

HEAD_ROWS = 500  # rows in which the table must have begun, not counting comments


@dataclass(frozen=True)
class Layout:
    """The data begins at row `start`. `value_columns` hold numbers, dates or times."""

    start: int
    header: Row | None
    width: int
    value_columns: frozenset[int]
    known_header: bool = False  # the header has the names of the model's inputs
    subheadings: Sequence[Row] = ()  # the rows between the header and the data
    stacked: bool = False  # another table stands above it, and nothing says which one is meant


def find_layout(
    rows: Sequence[Row], header: bool | None = None, names: Sequence[str] = (), exact: bool = False
) -> Layout:
    """`header` is the user's option of that name, and `names` are the columns that a model needs.

    `exact` means that the user has set `skip_rows`, so that a header must be the first row.
    """
    grid = Grid(rows)
    if not grid.used:
        return Layout(len(rows), None, 0, frozenset())
    known = grid.row_with(names) if header is not False else None
    if known is not None:
        grid = Grid(rows, known + 1)
    top = grid.first_data()
    place = known if known is not None else grid.header_for(top)
    if header is not None and (exact or place is None):
        place = grid.used[0] if exact and known is None else top if known is None else known
    if header is False or place is None or place >= len(rows):
        start = place if header is False and place is not None else grid.headerless_start(top)
        return Layout(
            start, None, grid.width, grid.value_columns, stacked=grid.has_table_above(start)
        )
    start = place + 1
    while start < len(rows) and grid.is_subheading(start, top, trusted=known is not None):
        start += 1
    subheadings = [row for row in rows[place + 1 : start] if filled(row)]
    width = grid.width or len(rows[place])
    stacked = known is None and grid.has_table_above(place)
    return Layout(
        start, rows[place], width, grid.value_columns, known is not None, subheadings, stacked
    )
