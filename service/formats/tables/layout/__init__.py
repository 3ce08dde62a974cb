"""Where a table stands among the rows of a sheet or text file, and which row names its columns.

The table is the longest run of rows that split alike into values (numbers, dates or times). Its
header is a row above with words where the table has values. The rest is left out.
A doubtful row is kept, so that its stray cell or missing field gets an error.
"""

from service.formats.tables.layout.cell_types import Row, filled, is_comment
from service.formats.tables.layout.footer import footer_length
from service.formats.tables.layout.header import HEAD_ROWS, Layout, find_layout
from service.formats.tables.layout.runs import PROFILE_ROWS
from service.formats.tables.layout.totals import without_totals

__all__ = [
    "HEAD_ROWS",
    "PROFILE_ROWS",
    "Layout",
    "Row",
    "filled",
    "find_layout",
    "footer_length",
    "is_comment",
    "without_totals",
]
