"""What the pages of a Parquet column chunk say of themselves.

pyarrow decompresses and decodes each page as its own header says, whatever the footer claims, and
does not report those headers. They are Thrift structs in the compact protocol.
"""

import io
from contextlib import suppress
from typing import IO, Any, NamedTuple

import pyarrow.parquet as pq

DICTIONARY, DELTA_LENGTH, DELTA_PREFIX = {2, 8}, 6, 7  # numbers of encodings
_UNPACKED, _PACKED = 2, 3  # fields of a page's header: its sizes
_ENCODING_FIELDS = {5: 2, 8: 4}  # for each version of data page: its struct, and the field in that
_BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT, _UUID = range(3, 14)
_FIXED_BYTES = {_BYTE: 1, _DOUBLE: 8, _UUID: 16}


class Pages(NamedTuple):
    """The `size` of a column chunk once it is unpacked, and the `encodings` of its data pages."""

    size: int
    encodings: set[int]


def pages_of(column: pq.ColumnChunkMetaData, stream: IO[bytes]) -> Pages:
    at = min(column.data_page_offset, column.dictionary_page_offset or column.data_page_offset)
    end, size, encodings = at + column.total_compressed_size, 0, set()
    with suppress(LookupError, TypeError):  # pyarrow reports a damaged header, if it needs it
        while at < end:
            stream.seek(at)
            header = _struct(stream)
            at, size = stream.tell() + abs(header[_PACKED]), size + abs(header[_UNPACKED])
            encodings |= {header[k][field] for k, field in _ENCODING_FIELDS.items() if k in header}
    return Pages(max(size, column.total_uncompressed_size), encodings)


def _struct(stream: IO[bytes]) -> dict[int, Any]:
    """Its 32-bit integers and its structs, by the numbers of their fields."""
    fields, number = {}, 0
    while tag := stream.read(1)[0]:
        number = number + (tag >> 4) if tag >> 4 else _integer(stream)
        if tag & 15 >= _BYTE and (value := _value(stream, tag & 15)) is not None:
            fields[number] = value  # a boolean is held in the tag itself
    return fields


def _value(stream: IO[bytes], kind: int) -> Any:
    if kind == _I32:
        return _integer(stream)
    if kind == _STRUCT:
        return _struct(stream)
    if kind in (_I16, _I64):
        _varint(stream)
    elif kind in (_LIST, _SET, _MAP):
        raise ValueError("a page's header holds a list")  # the format has none
    else:
        stream.seek(_varint(stream) if kind == _BINARY else _FIXED_BYTES[kind], io.SEEK_CUR)
    return None


def _integer(stream: IO[bytes]) -> int:
    zigzag = _varint(stream) & 0xFFFF_FFFF
    return (zigzag >> 1) ^ -(zigzag & 1)


def _varint(stream: IO[bytes]) -> int:
    value = 0
    for shift in range(0, 70, 7):
        value |= ((byte := stream.read(1)[0]) & 127) << shift
        if byte < 128:
            break
    return value
