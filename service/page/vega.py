"""Runs vl-convert, which holds Vega-Lite and a JavaScript engine, in a process of its own.

It keeps the GIL while it draws and takes about 200 MB, so the service never imports it. This file
is both the caller and, run as a script, that process.
"""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable

TIME_LIMIT = 120  # seconds; the largest chart takes a few
PNG_SCALE = 1.5  # sharp on a dense screen; a scale of 2 would double the bytes
NICENESS = 10  # pictures give way to predictions


class Vega:
    """One drawing at a time, so that memory is bounded however many are asked for."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._library = b""

    async def draw(self, make_spec: Callable[[], Awaitable[bytes]], format: str) -> bytes:
        """A Vega-Lite chart as png or svg. It is made when its turn comes, not while queued."""
        async with self._lock:
            return await _run(format, await make_spec())

    async def library(self) -> bytes:
        """Vega, Vega-Lite and Vega-Embed as one script for the browser."""
        if not self._library:
            async with self._lock:
                self._library = self._library or await _run("js", b"")
        return self._library


async def _run(format: str, spec: bytes) -> bytes:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", __file__, format, stdin=pipe, stdout=pipe, stderr=pipe
    )
    try:
        made, complaint = await asyncio.wait_for(process.communicate(spec), TIME_LIMIT)
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise RuntimeError(f"vl-convert ended with {process.returncode}: {complaint[-500:]!r}")
    return made


def _make(format: str, spec: str) -> bytes:
    import vl_convert

    if format == "js":
        return vl_convert.javascript_bundle().encode()  # type: ignore[call-arg]
    if format == "svg":
        return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode()
    return vl_convert.vegalite_to_png(spec, scale=PNG_SCALE, allowed_base_urls=[])


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    sys.stdout.buffer.write(_make(sys.argv[1], sys.stdin.read()))
