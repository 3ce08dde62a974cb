"""Receives a request's body: small ones into memory, large ones into a file."""

import io
import os
import re
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from service.problems import Problem
from service.settings import Settings

IN_MEMORY_BYTES = 32 << 20
MULTIPART = b"multipart/form-data"
_WRITE_BYTES = 1 << 20  # gathered before each hop to a thread
_FORM_LIMITS = {"MAX_FIELDS": 10_000, "MAX_FIELD_SIZE": 1 << 20}
_JSON_OBJECT = re.compile(rb"(\xef\xbb\xbf)?\s*\{")
_JSON_OR_PACKED = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]|\x1f\x8b|\x93NUMPY|PAR1")


@dataclass(frozen=True)
class Upload:
    """`fields` holds the query and the form, with a list for a name that is repeated.

    `source` is the form's file, or else the body. `is_json` says that the body is a JSON object,
    whatever its label: `curl -d` calls everything a form.
    """

    fields: dict[str, Any]
    source: bytes | Path | None
    is_json: bool
    label: bytes

    def head(self, size: int) -> bytes:
        return _head(self.source, size)

    def unzipped_head(self, size: int) -> bytes:
        """The first bytes within a gzipped body; none if it is not one."""
        try:
            return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(self.head(4096), size)
        except zlib.error:
            return b""

    def lost_its_lines(self) -> bool:
        """Whether this is a file that went through `curl -d`, and was not JSON."""
        if self.label != b"application/x-www-form-urlencoded":
            return False
        head = self.head(IN_MEMORY_BYTES)
        return not (b"\n" in head or b"\r" in head or _JSON_OR_PACKED.match(head))


@asynccontextmanager
async def receive(request: Request, settings: Settings) -> AsyncIterator[Upload]:
    """The upload, whose file lasts as long as the block."""
    kind, options = parse_options_header(request.headers.get("content-type"))
    multipart = kind == MULTIPART
    form: list[Field] = []
    files: list[File] = []
    config = {"UPLOAD_DIR": str(settings.incoming), "MAX_MEMORY_FILE_SIZE": IN_MEMORY_BYTES}

    def take(file: File) -> None:
        files.append(file)
        if len(files) > 1:
            raise Problem(422, "invalid_request", "Send one file, as the form field `file`.")

    try:
        try:
            parser = FormParser(
                "multipart/form-data" if multipart else "application/octet-stream",
                form.append,
                take,
                boundary=options.get(b"boundary"),
                config=config | _FORM_LIMITS,
            )
            await _feed(parser, request)
            given = [(_text(field.field_name), _text(field.value)) for field in form]
        except (FormParserError, UnicodeDecodeError) as error:
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise Problem(400, "malformed_form", f"The form cannot be read: {error}") from None
        fields = gathered(request.query_params.multi_items()) | gathered(given)
        source = _source(files[0]) if files else None
        yield Upload(fields, source, not multipart and is_json_object(_head(source, 512)), kind)
    finally:
        for file in files:
            if not file.in_memory:
                await run_in_threadpool(file.close)


def is_json_object(head: bytes) -> bool:
    return bool(_JSON_OBJECT.match(head))


async def _feed(parser: FormParser, request: Request) -> None:
    pending = bytearray()
    async for piece in request.stream():
        pending += piece
        if len(pending) >= _WRITE_BYTES:
            await run_in_threadpool(parser.write, bytes(pending))
            pending.clear()
    await run_in_threadpool(parser.write, bytes(pending))
    parser.finalize()


def _source(file: File) -> bytes | Path | None:
    if isinstance(file.file_object, io.BytesIO):
        return file.file_object.getvalue() or None
    return Path(os.fsdecode(file.actual_file_name or b""))


def _head(source: bytes | Path | None, size: int) -> bytes:
    if isinstance(source, Path):
        with source.open("rb") as file:
            return file.read(size)
    return (source or b"")[:size]


def _text(value: bytes | None) -> str:
    return (value or b"").decode()


def gathered(pairs: list[tuple[str, str]]) -> dict[str, Any]:
    """A field that was left blank counts as not given."""
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        if value:
            values.setdefault(name, []).append(value)
    return {name: found if len(found) > 1 else found[0] for name, found in values.items()}
