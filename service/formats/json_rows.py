"""JSON requests, with long lists decoded a piece at a time.

A JSON decoder holds the GIL from its first byte to its last, and makes a Python object of every
number. So a long list is cut where an item seems to end, and each piece is decoded alone. A cut
inside a string or a row gives a piece that is not JSON, and the next place is then tried.

On 300,000 rows of 8 numbers, this saves a third of the request's CPU time and half of its memory,
and other requests are answered meanwhile.
"""

import json
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, starmap
from typing import Any

import msgspec
import numpy as np

from service.formats.json_faults import FAULTS, Members, decode_leniently, members_of
from service.problems import Problem
from wmelm_core.errors import LimitError
from wmelm_core.stored import Floats

PIECE_BYTES = 32 << 10  # decoded in a fifth of a millisecond
_ITEM_BYTES = 16 << 20  # one row, with room for 10,000 long cells
_TRIES = 50  # cuts to try before leaving the rest of a list in one piece
_TEXT = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
# An object, any options that are not objects or nested lists, and the opening of X.
_UP_TO_ROWS = re.compile(
    rb'\s*\{\s*(?:"(?!X")\w+"\s*:\s*(?:%s|[\w.+-]++|\[[^\[\]{}]*+\])\s*,\s*)*+"X"\s*:\s*\[\s*'
    % _TEXT
)
_ITEM_ENDS = {b"[": re.compile(rb"\]\s*,"), b"{": re.compile(rb"\}\s*,")}
_COMMA = re.compile(rb",")
_BLANKS = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
_MARK = "the rows already taken"

_any = msgspec.json.Decoder().decode
_number_rows = msgspec.json.Decoder(list[list[float]]).decode
_numbers = msgspec.json.Decoder(list[float]).decode


def decode(text: bytes) -> Any:
    """In one piece, so only for a text that is short enough not to hold up other requests."""
    _check_item(len(text))
    try:
        return _any(text)
    except FAULTS:
        return decode_leniently(text)


def _check_item(size: int) -> None:
    if size > _ITEM_BYTES:
        raise LimitError(f"A row in JSON may take up to {_ITEM_BYTES:,} bytes.")


def decode_request(body: bytes) -> dict[str, Any]:
    """A JSON object. Its long lists of numbers, or of rows of numbers, come as arrays."""
    if len(body) < 2 * PIECE_BYTES:
        return decode(body)
    # X is usually first and most of the body. Cutting it in place saves a pass over it.
    opening = _UP_TO_ROWS.match(body)
    if not (opening and (pieces := list(_cut(body, start := opening.end())))):
        return _decode_members(members_of(body))
    mark, end = b'"%s",' % _MARK.encode(), pieces[-1][1]
    try:
        members = members_of(body[:start] + mark + body[end:])
    except Problem:
        # With blanks in place of the pieces, a fault keeps its line and column.
        blanks = body[start:end].translate(_BLANKS).removeprefix(b" " * len(mark))
        members = members_of(body[:start] + mark + blanks + body[end:])
    document = _decode_members(members)
    if not isinstance(rows := document["X"], list) or rows[:1] != [_MARK]:  # X came twice
        return document
    last = _numbers_or_items(json.dumps(rows[1:]).encode())
    return document | {"X": _joined([*(block for block, _ in pieces), last])}


def _decode_members(members: Members, nested: bool = False) -> dict[str, Any]:
    """Each long list in an object is decoded in pieces, as are those of an object of columns."""
    document = {}
    for name, member in members:
        if len(member) >= 2 * PIECE_BYTES and member.startswith(b"["):
            items = decode_list(member)
            document[name] = items.tolist() if nested and isinstance(items, np.ndarray) else items
        elif len(member) >= 2 * PIECE_BYTES and member.startswith(b"{") and not nested:
            document[name] = _decode_members(members_of(member), nested=True)
        else:
            document[name] = decode(member)
    return document


def _joined(blocks: list[Any]) -> Floats | list[Any]:
    if all(isinstance(b, np.ndarray) and b.shape[1:] == blocks[0].shape[1:] for b in blocks):
        return np.concatenate(blocks)
    return list(chain.from_iterable(b.tolist() if isinstance(b, np.ndarray) else b for b in blocks))


def decode_list(text: bytes) -> Floats | list[Any]:
    """A list that is known to be JSON. If it is all numbers, or rows of them, it is an array."""
    if len(text) < PIECE_BYTES:
        return _numbers_or_items(text)
    start = len(text) - len(text[1:].lstrip())
    pieces = list(_cut(text, start))
    rest = text[pieces[-1][1] if pieces else start :]
    _check_item(len(rest))
    return _joined([*(block for block, _ in pieces), _numbers_or_items(b"[" + rest)])


def _cut(body: bytes, start: int) -> Iterator[tuple[Any, int]]:
    """Pieces of the list whose first item is at `start`, each with the place after its comma."""
    item_end = _ITEM_ENDS.get(body[start : start + 1], _COMMA)
    look_from, failures = start + PIECE_BYTES, 0
    while failures < _TRIES and (cut := item_end.search(body, look_from, start + _ITEM_BYTES)):
        try:
            piece = _numbers_or_items(b"[%s]" % body[start : cut.end() - 1])
        except Problem:
            look_from, failures = cut.end(), failures + 1
            continue
        yield piece, cut.end()
        start, look_from, failures = cut.end(), cut.end() + PIECE_BYTES, 0


def _numbers_or_items(piece: bytes) -> Floats | list[Any]:
    with suppress(*FAULTS, struct.error, IndexError):
        if not piece[1:200].lstrip().startswith(b"["):
            return np.array(_numbers(piece))
        rows = _number_rows(piece)
        packed = b"".join(starmap(struct.Struct(f"{len(rows[0])}d").pack, rows))
        return np.frombuffer(packed).reshape(len(rows), len(rows[0]))
    return decode(piece)
