"""Excel workbooks, through Calamine."""

import re
import zipfile
from pathlib import Path

import fastexcel
import polars as pl

from service.tables.context import Cells, Context, in_chunks, no_rows, unreadable
from service.tables.layout import HEAD_ROWS, PROFILE_ROWS, Row, find_layout, footer_length
from service.tables.options import check_size
from service.tables.source import STEP, UNPACKING_ERRORS, as_stream, not_a_table
from wmelm_core.columns.faults import quote
from wmelm_core.columns.names import listed, match_columns
from wmelm_core.errors import InputError

CELL_BYTES = 32  # what Calamine holds for each cell of a sheet's bounding box, filled or not
FAR_CELL = re.compile(rb""" r=["']([A-Z]{2,}|[A-Z](?=\d{7}))(\d+)["'][^>/]*>""")
DAY_ZERO = r"^1899-12-3[01] "  # a time of day comes as a moment on the day that Excel counts from


def read_workbook(data: bytes | Path, kind: str, context: Context) -> Cells:
    context.notes["format"] = "xlsx" if kind == "zip" else "xls"
    try:
        if kind == "zip":
            _check_unpacked(data, context)
        with as_stream(data) as stream:
            book = fastexcel.read_excel(stream.read())
        sheet, text = _pick_sheet(book, context)
        numbers = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()
    except (fastexcel.FastExcelError, RuntimeError, *UNPACKING_ERRORS) as error:
        raise unreadable("a workbook without a password", error) from None
    context.notes["sheet"] = sheet

    options, names = context.options, context.expected_names
    above = options.skip_rows or 0
    head = _rows(text.slice(above, HEAD_ROWS))
    layout = find_layout(head, options.header, names, exact=options.skip_rows is not None)
    start = above + layout.start
    context.notes["skipped_rows"] = start - bool(layout.header)
    text, numbers = text[start:], numbers[start:]
    used = text.select(pl.any_horizontal(pl.all().str.strip_chars() != "").fill_null(False))
    used = used.to_series()
    end = used.arg_true().max()
    end = 0 if end is None else int(end) + 1  # type: ignore[arg-type]
    if footer := footer_length(_rows(text[:end].tail(PROFILE_ROWS)), layout):
        context.remark("Left out the totals or notes below the table.")
    keep = used[: end - footer]
    columns = [
        _column(cells[: len(keep)].filter(keep), values[: len(keep)].filter(keep))
        for cells, values in zip(text, numbers, strict=True)
    ]
    return Cells(layout.header, in_chunks(pl.DataFrame(columns)), spelled=True)


def _rows(frame: pl.DataFrame) -> list[Row]:
    return [[cell or "" for cell in row] for row in frame.rows()]


def _pick_sheet(book: fastexcel.ExcelReader, context: Context) -> tuple[str, pl.DataFrame]:
    """The sheet asked for, or else the first that shows a table, and its cells as text."""
    names, asked = book.sheet_names, context.options.sheet
    if asked:
        place = match_columns([asked], names)[0]
        if place is None and asked in map(str, range(1, len(names) + 1)):
            place = int(asked) - 1
        if place is None:
            message = f"There is no sheet {quote(asked)}. The sheets are {listed(names)}."
            raise InputError(message, "unknown_sheet")
        names = [names[place]]
    found = None
    for name in names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        context.limits.check_shape(sheet.height, sheet.width)
        if not sheet.height or (sheet.visible != "visible" and not asked):
            continue
        text = sheet.to_polars()
        rows = _rows(text.head(HEAD_ROWS))
        layout = find_layout(rows)
        is_table = layout.width > 1 and layout.valued and len(rows) - layout.start > 2
        if is_table or found is None:
            found = name, text
        if is_table:
            break
    if found is None:
        raise no_rows()
    if len(names) > 1:
        context.remark(f"Read sheet {quote(found[0])} of {listed(names)}. Set `sheet` for another.")
    return found


def _column(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Calamine rounds the numbers that it gives as text, and gives booleans as numbers too."""
    exact = numbers.is_not_null() & ~text.is_in(["true", "false"])
    if (exact | text.is_null()).all():
        return numbers
    # The exponent tells a number from text that has 1.234 for a thousand and more.
    written = numbers.cast(pl.String).str.replace(r"\.0$", "").str.replace(r"\.\d{3}$", "${0}0")
    rounded = exact & ~text.str.contains(r"^0\d")
    return written.zip_with(rounded.fill_null(False), text.str.replace(DAY_ZERO, ""))


def _check_unpacked(data: bytes | Path, context: Context) -> None:
    """Refuse a workbook whose parts, or whose sheets' bounding boxes, would not fit in memory."""
    limit = min(context.limits.max_bytes, context.limits.max_memory_bytes)
    with as_stream(data) as stream, zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise not_a_table("a zip archive inside another archive")
        check_size(sum(part.file_size for part in archive.infolist()), limit, "The workbook")
        for part in archive.infolist():
            height, width = 1, 26
            with archive.open(part) as content:  # which fails if it outruns its declared size
                while piece := content.read(STEP):
                    for letters, row in (
                        FAR_CELL.findall(piece) if "sheets/" in part.filename else ()
                    ):
                        height, width = max(height, int(row[:12])), max(width, _number(letters))
            if width > 26 or height > 1 << 20:
                check_size(height * width * CELL_BYTES, 4 * limit, "The used range of a sheet")


def _number(letters: bytes) -> int:
    """A column's number: A is 1 and AA is 27."""
    return sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters[:6])))
