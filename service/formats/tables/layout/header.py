"""Which row names a table's columns, and where its data begins."""

from collections.abc import Sequence
from dataclasses import dataclass

from service.formats.tables.layout.grid import Grid
from service.formats.tables.layout.looks import Row, filled

HEAD_ROWS = 500  # rows in which the table must have begun, comments apart


@dataclass(frozen=True)
class Layout:
    """The data begins at row `start`. `valued` marks the columns that hold values."""

    start: int
    header: Row | None
    width: int
    valued: frozenset[int]
    known_header: bool = False  # it has names that the model knows
    legend: Sequence[Row] = ()  # what stands between the header and the data
    stacked: bool = False  # another table stands above it, and nothing says which one is meant


def find_layout(
    rows: Sequence[Row], header: bool | None = None, names: Sequence[str] = (), exact: bool = False
) -> Layout:
    """`header` is the user's word on whether there is one, and `names` are those expected in it.

    With `exact`, the user has also said that the table starts at the first row.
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
        start = place if header is False and place is not None else grid.reach_up(top)
        return Layout(start, None, grid.width, grid.valued, stacked=grid.has_table_above(start))
    start = place + 1
    while start < len(rows) and grid.is_legend(start, top, trusted=known is not None):
        start += 1
    legend = [row for row in rows[place + 1 : start] if filled(row)]
    width = grid.width or len(rows[place])
    stacked = known is None and grid.has_table_above(place)
    return Layout(start, rows[place], width, grid.valued, known is not None, legend, stacked)
