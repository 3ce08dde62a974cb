"""A program that opens an .xls file in bounded memory, and prints the characters in its cells.

Calamine copies each shared text into every cell that holds it, and fills each sheet's bounding box,
as soon as it opens such a file. So a small file can take any amount of memory, and only a process
of its own can be held to a limit. The file is on standard input, and the limit is the argument.
"""

import io
import resource
import sys
from contextlib import suppress

from python_calamine import CalamineWorkbook

_OWN_BYTES = 64 << 20  # for Python itself


def _characters(data: bytes) -> int:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = (sheet for sheet in map(book.get_sheet_by_name, book.sheet_names) if sheet.height)
    rows = (row for sheet in sheets for row in sheet.iter_rows())
    return sum(len(cell) for row in rows for cell in row if isinstance(cell, str))


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Calamine aborts when memory runs out
    with suppress(ValueError):  # a lower limit holds already
        resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]) + _OWN_BYTES,) * 2)
    print(_characters(sys.stdin.buffer.read()))
