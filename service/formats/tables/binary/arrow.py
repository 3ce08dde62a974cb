"""Arrow IPC, as a stream or a file.

Both are a series of messages: a schema, dictionaries and batches of rows. Walking them tells the
unpacked size of each batch before Polars unpacks it, and lets it take a few batches at a time.
"""

import struct
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import polars as pl
from flatbuffers.number_types import Uint8Flags, Uint64Flags
from flatbuffers.table import Table

from service.formats.tables.binary.parquet import flat_columns
from service.formats.tables.context import Cells, Context, chunk_rows, reading
from service.formats.tables.options import check_size
from service.formats.tables.source import as_stream

MARK = b"\xff\xff\xff\xff"
END = MARK + bytes(4)
DICTIONARY, BATCH = 2, 3  # kinds of message; these and the field numbers are from Message.fbs


@dataclass(frozen=True)
class _Message:
    kind: int
    start: int
    length: int
    rows: int
    unpacked: int


def read_arrow(data: bytes | Path, context: Context) -> Cells:
    context.notes["format"] = "arrow"
    with reading("Arrow"):
        with as_stream(data) as stream:
            schema, messages = _outline(stream)
        types = pl.read_ipc_stream(schema + END).schema
    names = flat_columns(types, context)
    places = [types.names().index(name) for name in names]
    batches = [message for message in messages if message.kind == BATCH]
    context.limits.check_shape(sum(batch.rows for batch in batches), len(names))
    sizes = [max(message.unpacked, 8 * message.rows * len(names)) for message in batches]
    shared = sum(message.unpacked for message in messages if message.kind != BATCH)
    check_size(shared + sum(sizes), context.max_bytes)
    check_size(shared + max(sizes, default=0), context.limits.max_memory_bytes, "A batch")

    def chunks() -> Generator[pl.DataFrame]:
        dictionaries, parts, rows = [schema], [], 0
        with reading("Arrow"):
            with as_stream(data) as stream:
                if context.whole:
                    is_stream = stream.read(4) == MARK
                    read = pl.read_ipc_stream if is_stream else pl.read_ipc
                    yield read(data if isinstance(data, bytes) else data.read_bytes())[:, places]
                    return
                for message in messages:
                    stream.seek(message.start)
                    parts.append(stream.read(message.length))
                    rows += message.rows * (message.kind == BATCH)
                    if message.kind != BATCH:
                        dictionaries.append(parts[-1])
                    if rows >= chunk_rows(len(names)) and message is not messages[-1]:
                        yield pl.read_ipc_stream(b"".join([schema, *parts, END]))[:, places]
                        parts, rows = dictionaries[1:], 0
            yield pl.read_ipc_stream(b"".join([schema, *parts, END]))[:, places]

    return Cells(names, chunks())


def _outline(stream: IO[bytes]) -> tuple[bytes, list[_Message]]:
    """The schema's message, and where the others are."""
    size = stream.seek(0, 2)
    stream.seek(0)
    if stream.read(4) == MARK:
        messages = [_message(stream, 0, size)]
        while (at := messages[-1].start + messages[-1].length) < size:
            if (message := _message(stream, at, size)).length == len(END):
                break
            messages.append(message)
        stream.seek(0)
        return stream.read(messages[0].length), messages[1:]

    # A file's footer lists its dictionaries and batches.
    stream.seek(-10, 2)
    (length,) = struct.unpack("<I", stream.read(4))
    stream.seek(size - 10 - length)
    footer = _root(stream.read(length))
    starts = [row[0] for field in (2, 3) for row in _structs(footer, field, "<qqq")]
    messages = [_message(stream, start, size) for start in starts]
    stream.seek(8)
    schema = stream.read(min(starts, default=size - 10 - length) - 8).lstrip(b"\0")
    if not schema.startswith(MARK):  # Polars leaves the prefix off this message
        schema = MARK + struct.pack("<I", len(schema)) + schema
    return schema[: 8 + int.from_bytes(schema[4:8], "little")], messages


def _message(stream: IO[bytes], start: int, size: int) -> _Message:
    stream.seek(start)
    _, length = struct.unpack("<II", stream.read(8))
    if not length:
        return _Message(0, start, len(END), 0, 0)
    root = _root(stream.read(min(length, size)))
    kind, body = root.GetSlot(_slot(1), 0, Uint8Flags), root.GetSlot(_slot(3), 0, Uint64Flags)
    if start + 8 + length + body > size:
        raise struct.error("a batch runs past the end")
    rows, unpacked = 0, body
    if kind in (DICTIONARY, BATCH):
        batch = _child(root, 2) if kind == BATCH else _child(_child(root, 2), 1)
        rows = batch.GetSlot(_slot(0), 0, Uint64Flags)
        if batch.Offset(_slot(3)):  # compressed: each buffer starts with its unpacked length
            for offset, packed in _structs(batch, 2, "<qq"):
                stream.seek(start + 8 + length + offset)
                unpacked += max(struct.unpack("<q", stream.read(8))[0], 0) if packed >= 8 else 0
    return _Message(kind, start, 8 + length + body, rows, unpacked)


def _slot(field: int) -> int:
    return 4 + 2 * field


def _root(data: bytes) -> Table:
    return Table(data, Table(data, 0).Indirect(0))


def _child(table: Table, field: int) -> Table:
    return Table(table.Bytes, table.Indirect(table.Pos + table.Offset(_slot(field))))


def _structs(table: Table, field: int, layout: str) -> list[tuple[int, ...]]:
    if not (at := table.Offset(_slot(field))):
        return []
    start, length = table.Vector(at), table.VectorLen(at) * struct.calcsize(layout)
    return list(struct.iter_unpack(layout, table.Bytes[start : start + length]))
