"""Where the work of a request runs, so that large ones never hold up small ones.

A few rows are answered on the event loop itself, sooner than a thread could be woken. Other small
requests take any free thread. Large ones queue for a few, which bounds their memory and leaves
the loop its share of the processor.
"""

import io
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, TypeVar

from anyio import CapacityLimiter, to_thread
from starlette.responses import Response, StreamingResponse

Result = TypeVar("Result")

SMALL_BYTES = 32 << 10  # decoded in a fifth of a millisecond
FEW_CELLS = 256  # answered in about as long, by a large model
# The loop gives up the GIL at each system call and kernel. Python's default would then leave it
# with a large request for 5 ms, every time.
SWITCH_SECONDS = 0.0001
_BULK_THREADS = 3  # one or two very long requests still leave room for the rest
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


class Lanes:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._bulk = CapacityLimiter(_BULK_THREADS)

    async def run(
        self, function: Callable[..., Result], *arguments: Any, small: bool = False
    ) -> Result:
        return await to_thread.run_sync(function, *arguments, limiter=None if small else self._bulk)

    def reply(
        self,
        write: Callable[[IO[bytes]], None],
        expected_bytes: int,
        media_type: str,
        headers: Mapping[str, str],
    ) -> Response:
        """What `write` writes. A large reply is streamed from a file, at the client's pace."""
        media_type += "; charset=utf-8" * media_type.startswith("text/")
        if expected_bytes <= _IN_MEMORY_BYTES:
            write(buffer := io.BytesIO())
            return Reply(buffer.getvalue(), media_type, headers)
        file = tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115 (`_blocks` closes it)
        try:
            write(file)
            length = {"Content-Length": str(file.seek(0, io.SEEK_END))}
        except BaseException:
            file.close()
            raise
        return StreamingResponse(
            _blocks(file), headers={**headers, **length}, media_type=media_type
        )


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while block := file.read(_BLOCK_BYTES):
            yield block
