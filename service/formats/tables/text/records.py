"""Lines as records of fields, to be looked at one by one."""

import re

import polars as pl

from service.formats.tables.layout.grid import Row
from service.formats.tables.options import Limits

SPACES = " "  # stands for any run of blanks
ONE_COLUMN = "\x1f"  # stands for no separator at all
OVERSHOOT = 4  # a line may have this many times the most columns, as a wrong separator can give
MASK = "\ud800"  # stands in for a quoted cell; no decoded text holds it
QUOTED = r'(?m)(^|{0}) *+"([^"]*+(?:""[^"]*+)*+)("(?=[ \t\r]*(?:{0}|$))){1}'


def quoted_cells(separator: str) -> re.Pattern[bytes]:
    """Matches each quoted cell's text as group 2, and its closing quote, if any, as group 3."""
    return re.compile(QUOTED.format(re.escape(separator), "?").encode())


def unpadded(block: bytes, separator: str) -> bytes:
    """`block` without blanks that the parser would take for empty cells, or that hide quotes."""
    if separator == SPACES and block:
        lines = pl.read_lines(block).to_series().str.strip_chars()
        return lines.str.replace_all(r"[ \t]{2,}|\t", " ").str.join("\n").item().encode() + b"\n"
    if b'"' in block and (separator.encode() + b" " in block or b'\n "' in block):
        return quoted_cells(separator).sub(rb'\1"\2\3', block) if b' "' in block else block
    return block


def split_lines(block: bytes, separator: str) -> list[Row]:
    """A row for each record, however many fields it has, and [] for an empty line.

    A quote that is never closed is taken for a letter, so that it hides no lines.
    """
    text, cells = block.decode(), []
    text = unpadded(block, separator).decode() if separator == SPACES else text
    if '"' in text:
        closed = re.compile(QUOTED.format(re.escape(separator), ""))
        cells = [cell[1].replace('""', '"') for cell in reversed(closed.findall(text))]
        text = closed.sub(rf"\1{MASK}", text)
    lines = [line.rstrip("\r") for line in text.removesuffix("\n").split("\n")] if text else []
    Limits().check_shape(0, max((line.count(separator) for line in lines), default=0) // OVERSHOOT)
    rows = [line.split(separator) if line else [] for line in lines]
    return [[cells.pop() if MASK in c else c for c in row] for row in rows] if cells else rows
