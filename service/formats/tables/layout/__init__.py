"""Where a table stands among the rows of a sheet or text file, and which row names its columns.

People tell by the look of the cells, and so does this. Each is a value (a number, date or time), a
word or empty. The rows of a table have their values in the same columns; the header has words
there. Rows that look like data are never passed over: a doubtful one is kept, so that the stray
cell or missing field in it gets an error.
"""

from service.formats.tables.layout.footer import footer_length
from service.formats.tables.layout.grid import PROFILE_ROWS
from service.formats.tables.layout.header import HEAD_ROWS, Layout, find_layout
from service.formats.tables.layout.looks import Row, filled, is_comment, look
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
    "look",
    "without_totals",
]
