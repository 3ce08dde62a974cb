"""One reader for every table that a user sends, for training and prediction alike."""

from service.formats.tables.options import Limits, ReadOptions
from service.formats.tables.reader import Scan, Table, read_table, remember, scan_table
from service.formats.tables.rows import rows_to_frame

__all__ = [
    "Limits",
    "ReadOptions",
    "Scan",
    "Table",
    "read_table",
    "remember",
    "rows_to_frame",
    "scan_table",
]
