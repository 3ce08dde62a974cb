"""Receives a request's body into memory or, if that would take too much, into a file."""

import io
import os
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import IO, Any

from msgspec import Struct
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request

from service.formats.compression import Inflater, is_compressed
from service.formats.tables.source import as_stream, size_of
from service.problems import Problem, refusal

SMALL_BYTES = 32 << 10  # a body that is decoded in a fifth of a millisecond
IN_MEMORY_BYTES = 32 << 20  # the largest file that is read in one piece
GZIP, MULTIPART = b"\x1f\x8b", b"multipart/form-data"
_SHARED_BYTES = 64 << 20  # memory for all the bodies that are in progress; others go to disk
_FIELDS_BYTES = 1 << 20  # for all the fields of a form, beside its file
_FORM_LIMITS = {"MAX_FIELDS": 10_000, "MAX_FIELD_SIZE": _FIELDS_BYTES}
_NEEDS_NO_LINES = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]|\x1f\x8b|\x93NUMPY|PAR1")


class Upload(Struct):
    """`fields` holds the query and the form, with a list for a name that is repeated.

    `source` is the form's file, or else the body. It is empty if there is neither.
    """

    fields: dict[str, Any]
    source: bytes | Path
    content_type: bytes
    is_small: bool = False

    def __post_init__(self) -> None:
        body = self.source
        self.is_small = isinstance(body, bytes) and len(body) < SMALL_BYTES and body[:2] != GZIP

    @property
    def size(self) -> int:
        return size_of(self.source)

    def open(self) -> IO[bytes]:
        return as_stream(self.source)

    def head(self, size: int) -> bytes:
        if isinstance(self.source, bytes):
            return self.source[:size]
        with self.open() as file:
            return file.read(size)

    def table(self) -> bytes | Path:
        """The file for the table reader: as bytes, unless it is too large to read in one piece."""
        if self.content_type.startswith(b"application/x-www-form-urlencoded"):
            head = self.head(IN_MEMORY_BYTES)
            if not (b"\n" in head or b"\r" in head or _NEEDS_NO_LINES.match(head)):
                detail = "The body has no line breaks: `curl -d @FILE` removes them. Send the "
                detail += "file with `-F file=@FILE` or `--data-binary @FILE`."
                raise Problem(422, "no_line_breaks", detail)
        if isinstance(self.source, Path) and self.size <= IN_MEMORY_BYTES:
            return self.source.read_bytes()
        return self.source


class Uploads:
    """Receives bodies of any size and encoding. Use it from the event loop only."""

    def __init__(self, folder: Path, max_unpacked_bytes: int) -> None:
        self._folder, self._max_unpacked_bytes = folder, max_unpacked_bytes
        self._free_bytes = _SHARED_BYTES

    @asynccontextmanager
    async def receive(self, request: Request) -> AsyncIterator[Upload]:
        """The upload. Its file, or its share of the memory, lasts as long as the block."""
        kind, options = parse_options_header(request.headers.get("content-type"))
        compressed = is_compressed(",".join(request.headers.getlist("content-encoding")))
        query = query_fields(request.scope["query_string"])
        length = int(request.headers.get("content-length", 0))
        reserved = length if length <= min(self._free_bytes, IN_MEMORY_BYTES) else 0
        self._free_bytes -= reserved
        try:
            if reserved and not compressed and kind != MULTIPART:
                body = b"".join([piece async for piece in request.stream()])
                yield Upload(query, body, kind)
                return
            with ExitStack() as cleanup:
                inflater = Inflater(self._max_unpacked_bytes) if compressed else None
                form = _Form(self._folder, max(reserved, SMALL_BYTES), cleanup)
                await form.read(request, kind, options.get(b"boundary"), inflater)
                yield Upload(query | _gathered(form.fields), form.source, kind)
        finally:
            self._free_bytes += reserved


class _Form:
    """A multipart form's fields and its one file. Any other body counts as a file alone."""

    def __init__(self, folder: Path, memory_bytes: int, cleanup: ExitStack) -> None:
        self.fields: list[tuple[str, str]] = []
        self.source: bytes | Path = b""
        self._config = {"UPLOAD_DIR": str(folder), "MAX_MEMORY_FILE_SIZE": memory_bytes}
        self._cleanup, self._fields_bytes, self._has_file = cleanup, 0, False

    async def read(
        self, request: Request, kind: bytes, boundary: bytes | None, inflater: Inflater | None
    ) -> None:
        def write(piece: bytes) -> None:
            for plain in inflater.inflate(piece) if inflater else [piece]:
                parser.write(plain)

        try:
            parser = FormParser(
                "multipart/form-data" if kind == MULTIPART else "application/octet-stream",
                self._add_field,
                self._add_file,
                boundary=boundary,
                config=self._config | _FORM_LIMITS,
            )
            # The parser refers to itself, so a half-received file would wait for the collector.
            self._cleanup.callback(setattr, parser, "parser", None)
            async for piece in request.stream():
                await run_in_threadpool(write, piece)
            if inflater:
                inflater.finish()
            parser.finalize()
        except (FormParserError, UnicodeDecodeError) as error:
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise Problem(400, "malformed_form", f"The form cannot be read: {error}") from None

    def _add_field(self, field: Field) -> None:
        name, value = field.field_name or b"", field.value or b""
        self._fields_bytes += len(name) + len(value)
        if self._fields_bytes > _FIELDS_BYTES:
            raise FormParserError(f"its fields take more than {_FIELDS_BYTES:,} bytes.")
        self.fields.append((name.decode(), value.decode()))

    def _add_file(self, file: File) -> None:
        self._cleanup.callback(file.close)
        if self._has_file:
            raise refusal("Send one file, as the form field `file`.")
        self._has_file = True
        if isinstance(file.file_object, io.BytesIO):
            self.source = file.file_object.getvalue()
        else:
            self.source = Path(os.fsdecode(file.actual_file_name or b""))


def query_fields(query: bytes) -> dict[str, Any]:
    return _gathered(QueryParams(query).multi_items())


def _gathered(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A field that was left blank counts as not given."""
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        if value:
            values.setdefault(name, []).append(value)
    return {name: found if len(found) > 1 else found[0] for name, found in values.items()}
