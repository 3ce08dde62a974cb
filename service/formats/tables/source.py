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
    b"%PDF-": "a PDF document",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"\x89HDF": "an HDF5 file",
    b"SQLite format": "a SQLite database",
    b"MATLAB 5": "a MATLAB file",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
    b"BZh91AY": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
    b"7z\xbc\xaf": "packed with 7-Zip",
    b"<?xml": "XML",
    b"<!DOCTYPE": "a web page",
    b"<!doctype": "a web page",
    b"<html": "a web page",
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
        yield Source(kind, stream, data if stream is outer else None, context.max_bytes, outer)


def _format(stream: IO[bytes]) -> str:
    start = stream.read(16)
    stream.seek(0)
    for signature, what in NOT_TABLES.items():
        if start.startswith(signature):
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
