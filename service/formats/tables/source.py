"""A file's bytes, unpacked and capped, and which format they are in."""

import gzip
import io
import zipfile
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from service.formats.tables.context import Context, reading
from service.formats.tables.options import check_size
from wmelm_core.errors import InputError, LimitError

SIGNATURES = {
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "zip",
    b"\xd0\xcf\x11\xe0": "xls",
    b"PAR1\x15": "parquet",
    b"ARROW1": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"\x93NUMPY": "npy",
}
NOT_TABLES = {
    "a PDF document": (b"%PDF-",),
    "a picture": (b"\x89PNG", b"\xff\xd8\xff"),
    "an HDF5, SQLite or MATLAB file": (b"\x89HDF", b"SQLite format", b"MATLAB 5"),
    "a pickle": (b"\x80\x04\x95", b"\x80\x05\x95"),
    "packed with bzip2, xz, zstd or 7-Zip": (b"BZh91AY", b"\xfd7zXZ", b"(\xb5/\xfd", b"7z\xbc\xaf"),
    "XML or a web page": (b"<?xml", b"<!DOCTYPE", b"<!doctype", b"<html"),
}
STEP = 8 << 20
# Real tables compress 3 to 30 times. A file may exceed this ratio only while it is small.
MOST_PACKED = 200
QUICK_BYTES = 64 << 20


def check_ratio(unpacked: int, packed: int, growth: int = 1) -> None:
    """`growth` is how many bytes of memory each unpacked byte will take."""
    if unpacked > max(QUICK_BYTES // growth, MOST_PACKED * packed):
        raise LimitError(
            f"The file unpacks to more than {MOST_PACKED} times its size, which is the limit. "
            "Send it uncompressed, or leave out columns that repeat long texts."
        )


@dataclass
class Source:
    """An open file. `original` is the upload itself, unless it is gzipped or zipped."""

    format: str
    stream: IO[bytes]
    original: bytes | Path | None
    limit: int
    packed: IO[bytes]
    taken: int = 0

    def read(self, size: int = STEP) -> bytes:
        """Up to `size` bytes, unpacked in steps so that a limit stops it early."""
        pieces = []
        with reading("a compressed file"):
            while piece := self.stream.read(size if self.original else min(size, STEP)):
                pieces.append(piece)
                size -= len(piece)
                self.taken += len(piece)
                check_size(self.taken, self.limit)
                check_ratio(self.taken, self.packed.tell())
        return b"".join(pieces)

    def read_lines(self, size: int) -> bytes:
        """As `read`, but up to a line's end if the file can seek, which saves copying it later."""
        if self.original is not None:
            start = self.stream.tell()
            self.stream.seek(start + size)
            size += len(self.stream.readline(size))
            self.stream.seek(start)
        return self.read(size)

    def seekable(self, limit: int) -> bytes | Path:
        """The whole file. If it has to be unpacked into memory, it may take `limit` bytes."""
        if self.original is not None:
            return self.original
        self.limit = min(self.limit, limit)
        return b"".join(iter(self.read, b""))


def as_stream(data: bytes | Path) -> IO[bytes]:
    return data.open("rb") if isinstance(data, Path) else io.BytesIO(data)


def size_of(data: bytes | Path) -> int:
    return data.stat().st_size if isinstance(data, Path) else len(data)


@contextmanager
def open_source(data: bytes | Path, context: Context) -> Generator[Source]:
    check_size(size_of(data), context.max_bytes)
    with ExitStack() as stack:
        stream = outer = stack.enter_context(as_stream(data))
        with reading("a compressed file"):
            kind = _format(stream)
            if kind == "gzip":
                context.notes["gzip"] = True
                stream = stack.enter_context(cast(IO[bytes], gzip.GzipFile(fileobj=stream)))
                kind = _format(stream)
            elif kind == "zip":
                archive = stack.enter_context(zipfile.ZipFile(stream))
                if member := _only_member(archive):
                    check_size(member.file_size, context.max_bytes)
                    stream = stack.enter_context(archive.open(member))
                    kind = _format(stream)
                stream.seek(0)
        if kind == "gzip":
            raise not_a_table("packed twice")
        try:
            yield Source(kind, stream, data if stream is outer else None, context.max_bytes, outer)
        except UnicodeError as error:
            raise InputError(
                f"The file is neither text in one encoding nor in a known format ({error}). Set "
                "`encoding` to the one it was saved in, such as 'cp1251', or save it as UTF-8.",
                "wrong_encoding",
            ) from None


def _format(stream: IO[bytes]) -> str:
    start = stream.read(16)
    stream.seek(0)
    for what, signatures in NOT_TABLES.items():
        if start.startswith(signatures):
            raise not_a_table(what)
    return next((kind for mark, kind in SIGNATURES.items() if start.startswith(mark)), "text")


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo | None:
    """The file in a zip archive, or None if the archive is itself a workbook."""
    names = archive.namelist()
    if "xl/workbook.xml" in names:
        return None
    files = [name for name in names if not name.endswith("/") and "__MACOSX" not in name]
    if len(files) != 1:
        is_ods = "content.xml" in names
        raise not_a_table("in OpenDocument format" if is_ods else f"a zip of {len(files)} files")
    return archive.getinfo(files[0])


def not_a_table(what: str) -> InputError:
    return InputError(
        f"The file is {what}. Send one table as CSV, xlsx, xls, Parquet, Arrow, JSON or npy, "
        "gzipped or not.",
        "unsupported_format",
    )
