"""Excel workbooks, through Calamine."""

import datetime as dt
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from service.formats.tables.context import EMPTY_ROWS, Cells, Context, in_chunks, no_rows, reading
from service.formats.tables.layout.footer import footer_length
from service.formats.tables.layout.grid import Grid, Row
from service.formats.tables.layout.header import HEAD_ROWS, find_layout
from service.formats.tables.options import check_size
from service.formats.tables.source import STEP, as_stream, check_ratio, not_a_table, size_of
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.faults import quote
from wmelm_core.preprocessing.columns.names import listed, match_columns

CELL_BYTES = 32  # what Calamine holds for each cell of a sheet's bounding box, filled or not
# References of cells that hold something, from column AA on, and from row 1,000 on.
FAR_COLUMN = re.compile(rb""" r=["']([A-Z]{2,7})\d+["'][^>/]*>""")
FAR_ROW = re.compile(rb""" r=["'][A-Z]+(\d{4,12})["'][^>/]*>""")
PAST_EXCEL = re.compile(rb""" r=["'][A-Z]\d{8}""")
SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")
SHARED_CELL = re.compile(rb""" t=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")
LONG_STRING = 256  # bytes of XML; shorter shared strings cannot make a sheet much larger
DECIMAL_COMMA = re.compile(r"[-+]?[0-9.]+,[0-9]+")
DAY_ZERO = {1900: dt.datetime(1899, 12, 31), 1904: dt.datetime(1904, 1, 1)}  # Excel's two systems


def read_workbook(data: bytes | Path, kind: str, context: Context) -> Cells:
    context.notes["format"] = "xlsx" if kind == "zip" else "xls"
    with reading("a workbook without a password"), as_stream(data) as stream:
        if kind == "zip":
            _check_unpacked(data, context)
        else:
            _check_by_trial(data, context)
        book = CalamineWorkbook.from_filelike(stream)
        context.notes["sheet"], rows = _pick_sheet(book, context)
    above = context.options.skip_rows or 0
    layout = context.layout_of(Grid(head := _as_text(rows[above : above + HEAD_ROWS])))
    context.skip_above(layout, above + layout.start)
    width, rows = len(rows[0]), rows[above + layout.start :]
    used = [i for i, row in enumerate(rows) if any(map(_is_filled, row))]
    tail = rows[: used[-1] + 1][-HEAD_ROWS:] if used else []
    if footer := footer_length(_as_text(tail), layout, context.is_label):
        context.remark("rows_left_out", "Left out the totals or notes below the table.")
        used = [i for i in used if i <= used[-1] - footer]
    if used and used[-1] >= len(used):
        context.remark("rows_left_out", EMPTY_ROWS)
    commas = any(DECIMAL_COMMA.fullmatch(cell) for row in head for cell in row)
    columns = zip(*(rows[i] for i in used), strict=True) if used else [()] * width
    column = _verbatim if context.verbatim else partial(_column, commas=commas)
    frame = pl.DataFrame({str(i): column(cells) for i, cells in enumerate(columns)})
    return Cells(layout.header, in_chunks(frame), untyped=True)


def _pick_sheet(book: CalamineWorkbook, context: Context) -> tuple[str, list[list[Any]]]:
    """The sheet asked for, or else the first that shows a table, and its rows."""
    names, asked = book.sheet_names, context.options.sheet
    shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    choices = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]
    if asked:
        place = match_columns([asked], names)[0]
        if place is None and asked in map(str, range(1, len(names) + 1)):
            place = int(asked) - 1
        if place is None:
            message = f"There is no sheet {quote(asked)}. The sheets are {listed(names)}."
            raise InputError(message, "unknown_sheet")
        choices = [names[place]]
    found = None
    for sheet in (book.get_sheet_by_name(name, load_merged_cells=True) for name in choices):
        context.limits.check_shape(sheet.height, sheet.width)
        if sheet.height:
            rows = _rows(sheet)
            found = found or (sheet.name, rows)
            grid = Grid(_as_text(rows[:HEAD_ROWS] if len(choices) > 1 else []))
            if grid.width > 1 and grid.value_columns and len(rows) - find_layout(grid).start > 2:
                found = sheet.name, rows
                break
    if found is None:
        raise no_rows()
    if len(names) > 1 and not asked:
        sentence = f"Read sheet {quote(found[0])} of {listed(names)}. Set `sheet` for another."
        context.remark("choice", sentence)
    return found


def _rows(sheet: CalamineSheet) -> list[list[Any]]:
    """A merged cell fills each row that it spans and, unless it is text, each column."""
    rows: list[list[Any]] = list(sheet.iter_rows(empty_as_none=True))
    first, room = (sheet.start or (0, 0))[1], len(rows) * sheet.width  # ranges might overlap
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        left, right = left - first, min(right - first + 1, sheet.width)
        if top < len(rows) and 0 <= left < right and room > 0:
            cells = [cell := rows[top][left]] * (1 if isinstance(cell, str) else right - left)
            for row in rows[top : bottom + 1]:
                row[left : left + len(cells)] = cells
                room -= len(cells)
    return rows


def _is_filled(cell: Any) -> bool:
    return cell is not None and not (isinstance(cell, str) and not cell.strip())


def _as_text(rows: Sequence[Sequence[Any]]) -> list[Row]:
    return [list(map(_written, row)) for row in rows]


def _written(cell: Any) -> str:
    if type(cell) is float:
        return f"{cell:.9f}".rstrip("0").rstrip(".")
    if type(cell) is dt.date:
        return f"{cell} 00:00:00"
    return "" if cell is None else str(cell).lower() if type(cell) is bool else str(cell)


def _verbatim(cells: Sequence[Any]) -> pl.Series:
    text = [repr(c).removesuffix(".0") if type(c) is float else _written(c) or None for c in cells]
    return pl.Series(text, dtype=pl.String)


def _column(cells: Sequence[Any], commas: bool) -> pl.Series:
    """Floats if every cell is a number, and otherwise text. Booleans do not count as numbers."""
    kinds = set(map(type, cells))
    if kinds <= {float, int, type(None)}:
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    points = any(type(cell) is str and re.search(r"\.(?:\d\d?|\d{4,})$", cell) for cell in cells)
    mark = "," if commas and not points else "."

    def written(cell: Any) -> str:
        if type(cell) is float:  # 1.234 as 1.2340, so that its point is no thousands separator
            return re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell).removesuffix(".0")).replace(".", mark)
        if dt.time in kinds and isinstance(cell, dt.date) and cell.year in DAY_ZERO:
            cell = dt.datetime.fromisoformat(str(cell)) - DAY_ZERO[cell.year]  # a time past 24:00
        return _written(cell)

    return pl.Series(list(map(written, cells)), dtype=pl.String)


def _check_unpacked(data: bytes | Path, context: Context) -> None:
    """Refuse a workbook whose XML, used ranges or repeated texts would not fit in memory."""
    limit = min(context.limits.max_bytes, context.limits.max_memory_bytes)
    with as_stream(data) as stream, zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise not_a_table("a zip archive inside another archive")
        size = sum(part.file_size for part in archive.infolist())
        check_size(size, limit, "The workbook")
        check_ratio(size, size_of(data))
        text = _shared_text_bytes(archive)
        check_size(text, limit, "The workbook")
        check_ratio(text, size_of(data))
        for part in archive.infolist():
            width, endless = 0, False
            for piece in _pieces(archive, part):
                width = max([width, *map(_number, set(FAR_COLUMN.findall(piece)))])
                endless = endless or bool(PAST_EXCEL.search(piece))
            if width or endless:
                rows = (row for piece in _pieces(archive, part) for row in FAR_ROW.findall(piece))
                box = max(width, 26) * max(map(int, rows), default=1000)
                check_size(box * CELL_BYTES, limit, "The used range of a sheet")


def _check_by_trial(data: bytes | Path, context: Context) -> None:
    """The same for an .xls file. If the trial finds it damaged, opening it again says how."""
    limit = min(context.limits.max_bytes, context.limits.max_memory_bytes)
    check_size(size_of(data), limit, "The workbook")
    trial = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("xls_trial.py"), str(limit)],
        input=data if isinstance(data, bytes) else data.read_bytes(),
        capture_output=True,
    )
    out_of_memory = trial.returncode < 0 or b"MemoryError" in trial.stderr
    text = limit + 1 if out_of_memory else int(trial.stdout or 0)
    check_size(text, limit, "The workbook")
    check_ratio(text, size_of(data))


def _shared_text_bytes(archive: zipfile.ZipFile) -> int:
    """The bytes that long shared strings take once Calamine has copied them into their cells."""
    parts = archive.infolist()
    table = b"".join(archive.read(p) for p in parts if "sharedstrings" in p.filename.lower())
    sizes = enumerate(map(len, SHARED_STRING.split(table)[1:]))
    long = {number: size for number, size in sizes if size > LONG_STRING}
    pieces = (piece for part in parts if long for piece in _pieces(archive, part))
    return sum(long.get(int(cell), 0) for piece in pieces for cell in SHARED_CELL.findall(piece))


def _pieces(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> Iterator[bytes]:
    with archive.open(part) as content:  # zipfile stops at the part's declared size
        yield from iter(lambda: content.read(STEP), b"")


def _number(letters: bytes) -> int:
    """A column's number: A is 1 and AA is 27."""
    return sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))
