"""A text file as blocks of whole UTF-8 lines."""

import codecs
from collections.abc import Generator, Iterator
from functools import partial
from itertools import chain

import chardet

from service.formats.tables.context import Context
from service.formats.tables.source import Source, not_a_table
from wmelm_core.errors import LimitError

BLOCK = 8 << 20  # bytes; small enough to stay in memory that is already mapped
LONGEST_LINE = 8 << 20
# A table has too few words to tell one 8-bit code page from another, so only the Western one is
# a candidate. The others need `encoding`.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
QUOTED_LINES = 1000  # the most lines that a quoted cell is expected to span

detect = partial(chardet.detect, max_bytes=BLOCK, include_encodings=ENCODINGS, compat_names=False)


def decoded(source: Source, context: Context) -> Iterator[bytes]:
    """The file as UTF-8, in pieces. The first that is not plain ASCII shows the encoding."""
    pieces = iter(partial(source.read_lines, BLOCK), b"")
    context.notes.setdefault("encoding", "ascii")
    for piece in pieces:
        if context.options.encoding or not piece.isascii() or b"\0" in piece[:2]:  # as in UTF-16
            encoding = context.notes["encoding"] = _encoding(piece, context)
            rest = chain([piece], pieces)
            is_utf8 = encoding in ("ascii", "utf-8")
            yield from rest if is_utf8 else map(str.encode, codecs.iterdecode(rest, encoding))
        else:
            yield piece


def _encoding(piece: bytes, context: Context) -> str:
    encoding = context.options.encoding or detect(piece)["encoding"]
    if encoding is None:
        raise not_a_table("neither text nor in a known format (if it is text, set `encoding`)")
    if encoding == "cp1252" and not context.options.encoding:
        context.remark("Read as Windows-1252. If letters look wrong, set `encoding`.")
    return encoding


def line_blocks(first: bytes, pieces: Iterator[bytes]) -> Generator[tuple[bytes, bool]]:
    """Blocks that end where a row does, each with whether it is the last."""
    head = first[: 1 << 16]
    lone_returns = head.count(b"\r") > head.count(b"\r\n") + head.endswith(b"\r")
    block = first

    def mended(block: bytes) -> bytes:
        if not lone_returns:
            return block
        return block.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    for piece in pieces:
        block = mended(block)
        if len(piece) > BLOCK // 8 and (end := _last_row_end(block)):
            yield block[:end], False
            block = block[end:]
        elif len(block) > 4 * BLOCK + LONGEST_LINE:
            raise LimitError(f"The file has a line of more than {LONGEST_LINE:,} bytes.")
        block += piece
    yield mended(block), True


def _last_row_end(block: bytes) -> int:
    """Just past the last line end that is outside quotes."""
    last = end = block.rfind(b"\n") + 1
    quotes = block.count(b'"', 0, end) if b'"' in block else 0
    for _ in range(QUOTED_LINES):
        if quotes % 2 == 0 and end:
            return end
        before = block.rfind(b"\n", 0, max(end - 1, 0)) + 1
        quotes -= block.count(b'"', before, end)
        end = before
    return last  # a lone quote mark, as in 5" pipe


def past_lines(block: bytes, start: int, count: int) -> int:
    """Where in `block` the line begins that is `count` lines on from `start`."""
    for _ in range(count):
        start = block.find(b"\n", start) + 1 or len(block)
    return start
