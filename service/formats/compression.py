"""Request bodies that come with a Content-Encoding."""

import zlib
from collections.abc import Iterator

from service.formats.tables.options import check_size
from service.formats.tables.source import check_ratio
from service.problems import Problem

_STEP_BYTES = 1 << 20
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


def is_compressed(content_encoding: str) -> bool:
    """Whether a body with this header needs an `Inflater`. Any other coding is refused."""
    codings = content_encoding.lower().replace(",", " ").split()
    codings = [coding for coding in codings if coding != "identity"]
    if codings in ([], ["gzip"], ["x-gzip"], ["deflate"]):
        return bool(codings)
    detail = f"Content-Encoding: {content_encoding[:100]!r} is not supported. Use gzip or deflate."
    raise Problem(415, "unsupported_encoding", detail, {"Accept-Encoding": "gzip, deflate"})


class Inflater:
    """Decompresses a body as it arrives. A gzip body may have any number of members."""

    def __init__(self, limit: int) -> None:
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        self._limit, self._packed, self._unpacked = limit, 0, 0

    def inflate(self, piece: bytes) -> Iterator[bytes]:
        self._packed += len(piece)
        while piece:
            if self._stream.eof:
                self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                plain = self._stream.decompress(piece, _STEP_BYTES)
            except zlib.error as error:
                raise _malformed(str(error)) from None
            self._unpacked += len(plain)
            check_size(self._unpacked, self._limit, "The body")
            check_ratio(self._unpacked, self._packed)
            yield plain
            piece = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail

    def finish(self) -> None:
        if not self._stream.eof:
            raise _malformed("it is cut off")


def _malformed(reason: str) -> Problem:
    return Problem(400, "malformed_body", f"The body cannot be unpacked: {reason}.")
