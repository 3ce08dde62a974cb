"""Excel workbooks, through Calamine."""

import re
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import fastexcel
import polars as pl

from service.formats.tables.context import EMPTY_ROWS, Cells, Context, in_chunks, no_rows, reading
from service.formats.tables.layout.footer import footer_length
from service.formats.tables.layout.grid import PROFILE_ROWS, Row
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
DECIMAL_COMMA = r"^[-+]?[0-9.]+,[0-9]+$"
DAY_ZERO = r"^1899-12-3[01] "  # Calamine gives a time of day the date that Excel counts from


def read_workbook(data: bytes | Path, kind: str, context: Context) -> Cells:
    context.notes["format"] = "xlsx" if kind == "zip" else "xls"
    with reading("a workbook without a password"):
        if kind == "zip":
            _check_unpacked(data, context)
        with as_stream(data) as stream:
            book = fastexcel.read_excel(stream.read())
        sheet, text = _pick_sheet(book, context)
        commas = any(cells.head(HEAD_ROWS).str.contains(DECIMAL_COMMA).any() for cells in text)
        numbers = _numbers(book, sheet, commas)
    context.notes["sheet"] = sheet

    options, names = context.options, context.expected_names
    above = options.skip_rows or 0
    head = _rows(text.slice(above, HEAD_ROWS))
    exact = options.skip_rows is not None
    layout = find_layout(head, options.header, names, exact, context.expected_words)
    start = above + layout.start
    context.skip_above(layout, start)
    text, numbers = text[start:], numbers[start:]
    used = text.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    end = sum(used.arg_true()[-1:] + 1)
    if footer := footer_length(_rows(text[:end].tail(PROFILE_ROWS)), layout, context.is_label):
        context.remark("rows_left_out", "Left out the totals or notes below the table.")
    keep = used[: end - footer]
    if not keep[: sum(keep.arg_true()[-1:])].all(ignore_nulls=False):
        context.remark("rows_left_out", EMPTY_ROWS)
    column = _as_written if context.verbatim else partial(_column, commas=commas)
    columns = [
        column(cells[: len(keep)].filter(keep), values[: len(keep)].filter(keep))
        for cells, values in zip(text, numbers, strict=True)
    ]
    return Cells(layout.header, in_chunks(pl.DataFrame(columns)), untyped=True)


def _load(book: fastexcel.ExcelReader, sheet: str, dtype: fastexcel.DType) -> fastexcel.ExcelSheet:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)


def _numbers(book: fastexcel.ExcelReader, sheet: str, commas: bool) -> pl.DataFrame:
    """The numeric cells at full precision, which Calamine loses when it gives them as text."""
    numbers = _load(book, sheet, "float").to_polars()
    if not commas:
        return numbers
    # In a sheet with decimal commas, the text "1.234" must not be read as a fraction. Text cells
    # are the ones that Calamine cannot give as booleans.
    booleans = _load(book, sheet, "boolean").to_polars()
    pairs = zip(numbers, booleans, strict=True)
    return pl.DataFrame([values.set(truth.is_null(), None) for values, truth in pairs])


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
        sheet = _load(book, name, "string")
        context.limits.check_shape(sheet.height, sheet.width)
        if not sheet.height or (sheet.visible != "visible" and not asked):
            continue
        text = sheet.to_polars()
        rows = _rows(text.head(HEAD_ROWS))
        layout = find_layout(rows)
        is_table = layout.width > 1 and layout.value_columns and len(rows) - layout.start > 2
        if is_table or found is None:
            found = name, text
        if is_table:
            break
    if found is None:
        raise no_rows()
    if len(names) > 1:
        sentence = f"Read sheet {quote(found[0])} of {listed(names)}. Set `sheet` for another."
        context.remark("choice", sentence)
    return found


def _as_written(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """The cells as text, with any digits that Calamine rounds away restored."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return text.zip_with(~rounded, numbers.cast(pl.String))


def _column(text: pl.Series, numbers: pl.Series, commas: bool) -> pl.Series:
    """Floats if every cell is a number, and otherwise text. Booleans do not count as numbers."""
    exact = numbers.is_not_null() & ~text.is_in(["true", "false"])
    if (exact | text.is_null()).all():
        return numbers
    # Write 1.234 as 1.2340, so that its point cannot be taken for a thousands separator.
    written = numbers.cast(pl.String).str.replace(r"\.0$", "").str.replace(r"\.\d{3}$", "${0}0")
    if commas and not text.filter(~exact).str.contains(r"\.(?:\d\d?|\d{4,})$").any():
        written = written.str.replace(".", ",", literal=True)
    rounded = exact & ~text.str.contains(r"^0\d")
    if text.str.contains(DAY_ZERO).any():
        text = text.str.replace(r"^1900-01-(\d\d) ", "${1} days ")
    return written.zip_with(rounded.fill_null(False), text.str.replace(DAY_ZERO, ""))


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
