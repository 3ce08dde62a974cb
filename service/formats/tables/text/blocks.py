"""A text file as blocks of whole UTF-8 lines."""

import codecs
from collections.abc import Generator, Iterator
from functools import partial
from itertools import chain

import chardet

from service.formats.tables.context import Context
from service.formats.tables.source import Source
from wmelm_core.errors import LimitError

BLOCK = 8 << 20  # bytes
LONGEST_LINE = 8 << 20
QUOTED_LINES = 1000  # the most lines that a quoted cell is expected to span
# The encodings that docs/data.md promises. A table has too few words to tell 8-bit code pages
# apart: free to choose among them all, chardet reads "T (°C)" as Thai.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")

detect = partial(chardet.detect, max_bytes=BLOCK, include_encodings=ENCODINGS, compat_names=False)


def decoded(source: Source, context: Context) -> Iterator[bytes]:
    """The file as UTF-8, in pieces. The first piece that is not ASCII settles the encoding."""
    pieces = iter(partial(source.read_lines, BLOCK), b"")
    for number, piece in enumerate(pieces):
        if number and piece.isascii():
            yield piece
            continue
        encoding = context.options.encoding or detect(piece)["encoding"] or "ascii"
        context.notes["encoding"] = encoding
        if encoding == "cp1252" and not (context.options.encoding or piece.isascii()):
            context.remark("choice", "Read as Windows-1252. If letters look wrong, set `encoding`.")
        rest = [piece] if encoding == "ascii" else chain([piece], pieces)
        is_utf8 = encoding in ("ascii", "utf-8")
        yield from rest if is_utf8 else map(str.encode, codecs.iterdecode(rest, encoding))


def line_blocks(first: bytes, pieces: Iterator[bytes]) -> Generator[tuple[bytes, bool]]:
    """Blocks that end where a row does, each with whether it is the last."""
    head = first[: 1 << 16]
    lone_returns = head.count(b"\r") > head.count(b"\r\n") + head.endswith(b"\r")
    block = first

    def with_newlines(block: bytes) -> bytes:
        if not lone_returns:
            return block
        return block.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    for piece in pieces:
        block = with_newlines(block)
        if len(piece) > BLOCK // 8 and (end := _last_row_end(block)):
            yield block[:end], False
            block = block[end:]
        elif len(block) > 4 * BLOCK + LONGEST_LINE:
            raise LimitError(f"The file has a line of more than {LONGEST_LINE:,} bytes.")
        block += piece
    yield with_newlines(block), True


def row_pieces(block: bytes, size: int) -> Generator[bytes]:
    """`block` in pieces of about `size` bytes that end where a row does. At least one."""
    start = 0
    while (stop := past_lines(block, start + size, 1)) < len(block):
        stop = start + _last_row_end(block[start:stop])
        yield block[start:stop]
        start = stop
    yield block[start:]


def _last_row_end(block: bytes) -> int:
    """The position just past the last line end that is outside quotes."""
    last = end = block.rfind(b"\n") + 1
    quotes = block.count(b'"', 0, end) if b'"' in block else 0
    for _ in range(QUOTED_LINES):
        if quotes % 2 == 0 and end:
            return end
        before = block.rfind(b"\n", 0, max(end - 1, 0)) + 1
        quotes -= block.count(b'"', before, end)
        end = before
    return last  # the odd quote mark opens no cell, as in 5" pipe


def past_lines(block: bytes, start: int, count: int) -> int:
    """The position in `block` that is `count` lines past `start`."""
    for _ in range(count):
        start = block.find(b"\n", start) + 1 or len(block)
    return start
