"""Files on their way to and from the service."""

import io
import json
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

Source = str | os.PathLike[str] | bytes | IO[bytes]
Destination = str | os.PathLike[str] | IO[bytes]


def is_file(data: object) -> bool:
    """Whether `data` is a path, a file's bytes or an open file."""
    return isinstance(data, str | os.PathLike | bytes) or hasattr(data, "read")


@contextmanager
def upload(source: Source, fields: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """httpx's arguments for a form that streams `source`, from its start at every retry."""
    form = {
        name: value if isinstance(value, str) else json.dumps(value, default=_listed)
        for name, value in fields.items()
        if value is not None
    }
    if isinstance(source, str | os.PathLike):
        with Path(source).expanduser().open("rb") as file:
            yield {"data": form, "files": {"file": ("data", _rewindable(file))}}
    else:
        content = source if isinstance(source, bytes) else _rewindable(source)
        yield {"data": form, "files": {"file": ("data", content)}}


@contextmanager
def download(destination: Destination) -> Iterator[Callable[[bytes], object]]:
    """A function that writes to `destination`. A file is replaced only by a complete reply."""
    if not isinstance(destination, str | os.PathLike):
        yield destination.write
        return
    path = Path(destination).expanduser()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        with path.open("wb") as file:  # a pipe or a device; a bad path raises here
            yield file.write
        return
    path = path.resolve()
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file.write
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def format_of(destination: Destination | None, default: str) -> str:
    """The format that a file's name asks for."""
    if not isinstance(destination, str | os.PathLike):
        return default
    return Path(destination).suffix.lower().lstrip(".") or default


def _rewindable(file: IO[Any]) -> IO[bytes] | bytes:
    """A plain file is streamed. Pipes, text, and files that unpack as they go are read whole."""
    if isinstance(getattr(file, "raw", None), io.FileIO) and file.seekable() and not file.tell():
        return file
    content = file.read()
    return content.encode() if isinstance(content, str) else content


def _listed(value: Any) -> Any:
    return value.tolist()  # NumPy numbers and arrays, and a frame's `columns`
