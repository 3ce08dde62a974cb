"""Successful responses: small ones from memory, large ones from a temporary file."""

import io
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO

from starlette.responses import Response, StreamingResponse

_IN_MEMORY_BYTES = 4 << 20
_BLOCK_BYTES = 1 << 20


class Reply(Response):
    """A 200 with a body in memory, made in a fraction of the time that its base class takes."""

    status_code = 200
    background = None

    def __init__(
        self, body: bytes, media_type: str, headers: Mapping[str, str] | None = None
    ) -> None:
        self.body = body
        self.raw_headers = [
            (b"content-length", b"%d" % len(body)),
            (b"content-type", media_type.encode()),
        ]
        if headers:
            self.raw_headers += [
                (name.lower().encode(), text.encode()) for name, text in headers.items()
            ]


def written_reply(
    write: Callable[[IO[bytes]], object],
    expected_bytes: int,
    media_type: str,
    headers: Mapping[str, str],
    folder: Path,
) -> Response:
    """What `write` writes. A large reply waits in `folder`, so a slow client holds no memory."""
    media_type += "; charset=utf-8" * media_type.startswith("text/")
    if expected_bytes <= _IN_MEMORY_BYTES:
        write(buffer := io.BytesIO())
        return Reply(buffer.getvalue(), media_type, headers)
    file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (`_blocks` closes it)
    try:
        write(file)
        length = {"Content-Length": str(file.seek(0, io.SEEK_END))}
    except BaseException:
        file.close()
        raise
    return StreamingResponse(_blocks(file), headers={**headers, **length}, media_type=media_type)


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while block := file.read(_BLOCK_BYTES):
            yield block
