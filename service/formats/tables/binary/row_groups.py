"""How large a Parquet file is once unpacked, which Polars does not tell before unpacking it."""

import io
from typing import IO, Any

from thrift.protocol.TBase import TBase
from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TType
from thrift.transport.TTransport import TFileObjectTransport


class _Protocol(TCompactProtocol):
    readString = TCompactProtocol.readBinary  # or skipping a page's statistics would decode them


def _struct(**fields: tuple[int, int, Any]) -> Any:
    """A Thrift struct of which only these fields are read, each a number, a type and its parts."""
    by_number = {n: (n, kind, name, parts, None) for name, (n, kind, parts) in fields.items()}
    spec = tuple(map(by_number.get, range(max(by_number) + 1)))
    return type("Struct", (TBase,), {"thrift_spec": spec, **dict.fromkeys(fields)}), spec


# From the format's parquet.thrift.
VALUES = _struct(count=(1, TType.I32, None))
PAGE = _struct(
    unpacked=(2, TType.I32, None),
    packed=(3, TType.I32, None),
    data=(5, TType.STRUCT, VALUES),
    dictionary=(7, TType.STRUCT, VALUES),
    data_v2=(8, TType.STRUCT, VALUES),
)
PAGES = _struct(
    packed=(7, TType.I64, None), data=(9, TType.I64, None), dictionary=(11, TType.I64, None)
)
COLUMN = _struct(pages=(3, TType.STRUCT, PAGES))
GROUP = _struct(columns=(1, TType.LIST, (TType.STRUCT, COLUMN, False)), rows=(3, TType.I64, None))
FOOTER = _struct(groups=(4, TType.LIST, (TType.STRUCT, GROUP, False)))


def row_groups(stream: IO[bytes]) -> list[tuple[int, int]]:
    """The rows and unpacked bytes of each group."""
    stream.seek(-8, io.SEEK_END)
    length, mark = int.from_bytes(stream.read(4), "little"), stream.read(4)
    if mark != b"PAR1":
        raise ValueError("it has no footer")
    stream.seek(-8 - length, io.SEEK_END)
    return [
        (_count(group.rows), sum(_unpacked(stream, column.pages) for column in group.columns))
        for group in _read(stream, FOOTER).groups
    ]


def _unpacked(stream: IO[bytes], pages: Any) -> int:
    """The bytes in one column's pages, by their own headers."""
    end, size = stream.seek(pages.dictionary or pages.data) + pages.packed, 0
    while stream.tell() < end:
        page = _read(stream, PAGE)
        counts = [part.count for part in (page.data, page.dictionary, page.data_v2) if part]
        size += max(map(_count, [page.unpacked, *counts]))
        stream.seek(_count(page.packed), io.SEEK_CUR)
    return size


def _read(stream: IO[bytes], struct: Any) -> Any:
    return _Protocol(TFileObjectTransport(stream)).readContainerStruct(struct)


def _count(number: int) -> int:
    """Given a negative count, Polars would ask for exabytes, and that ends the process."""
    if number < 0:
        raise ValueError("a count is negative")
    return number
