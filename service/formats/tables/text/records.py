"""Lines as records of fields. All parsing is done here, by pyarrow."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

import polars as pl
import pyarrow as pa
from pyarrow import csv

from service.formats.tables.layout.grid import Row
from service.formats.tables.options import Limits
from wmelm_core.preprocessing.columns.cells.blanks import MISSING

SPACES = " "  # stands for any run of blanks
ONE_COLUMN = "\x1f"  # stands for no separator at all
OVERSHOOT = 4  # a line may have this many times the most columns, as a wrong separator can give


def quoted_cells(separator: str) -> re.Pattern[bytes]:
    """Matches each quoted cell as group 2. Group 3 is its closing quote, if it ends properly."""
    mark = re.escape(separator.encode())
    return re.compile(
        rb'(?m)(^|%b) *+("[^"]*+(?:""[^"]*+)*+("(?=[ \t\r]*(?:%b|$)))?)' % (mark, mark)
    )


def unpadded(block: bytes, separator: str) -> bytes:
    """`block` without blanks that the parser would take for empty cells, or that hide quotes."""
    if separator == SPACES and block:
        lines = pl.read_lines(block).to_series().str.strip_chars()
        return lines.str.replace_all(r"[ \t]{2,}|\t", " ").str.join("\n").item().encode() + b"\n"
    if (
        b'"' in block
        and (separator.encode() + b" " in block or b'\n "' in block)
        and b' "' in block
    ):
        return quoted_cells(separator).sub(rb"\1\2", block)
    return block


def parse(
    block: bytes,
    separator: str,
    types: Sequence[pa.DataType],
    on_ragged: Callable[[csv.InvalidRow], str] | None = None,
    decimal: str = ".",
) -> pa.Table:
    """The records that have a field for each of `types`. Others go to `on_ragged`, or raise."""
    columns = {str(i): dtype for i, dtype in enumerate(types)}
    return csv.read_csv(
        pa.BufferReader(block or b"\n"),
        # Ragged records are numbered only on one thread. Blocks must be longer than any record,
        # and each has a fixed cost for each column.
        csv.ReadOptions(
            column_names=list(columns),
            use_threads=not on_ragged and len(block) > 1 << 20,
            block_size=len(block) + 2 if on_ragged else max(1 << 20, len(types) << 12),
        ),
        csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=b'"' in block,
            ignore_empty_lines=not on_ragged,
            invalid_row_handler=on_ragged,
        ),
        csv.ConvertOptions(column_types=columns, null_values=list(MISSING), decimal_point=decimal),
    )


def split_lines(text: bytes, separator: str) -> list[Row]:
    """A row for each record of `text`, however many fields it has, and [] for an empty line.

    A quote that is never closed is taken for an apostrophe, so that it hides no lines.
    """

    def closed(cell: re.Match[bytes]) -> bytes:
        return cell[0] if cell[3] or b"\n" not in cell[0] else cell[0].replace(b'"', b"'", 1)

    text.decode()  # raises if it is not UTF-8
    text = unpadded(text, separator)
    if b'"' not in text:  # nothing to parse
        return [line.decode().split(separator) if line else [] for line in text.splitlines()]
    text = quoted_cells(separator).sub(closed, text)
    # pyarrow takes one width at a time. It hands back the records of any other, with their widths.
    by_width = defaultdict(list)

    def put_aside(record: csv.InvalidRow) -> str:
        by_width[record.actual_columns].append(record)
        return "skip"

    single = parse(text, separator, [pa.string()], put_aside)[0].to_pylist()
    rows: dict[int, Row] = {}
    for width, group in by_width.items():
        Limits().check_shape(0, width // OVERSHOOT)
        block = "\n".join(record.text for record in group).encode()
        table = parse(block, separator, [pa.string()] * width, lambda _: "error")
        cells = zip(*(column.to_pylist() for column in table.columns), strict=True)
        rows.update(zip((record.number for record in group), map(list, cells), strict=True))
    count, others = len(rows) + len(single), iter(single)
    return [rows.get(i + 1) or list(filter(None, [next(others)])) for i in range(count)]
