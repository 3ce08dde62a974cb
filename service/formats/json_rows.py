"""JSON requests, with long lists decoded a piece at a time.

A JSON decoder holds the GIL from its first byte to its last, and leaves a Python object for every
number. So a long list is cut where an item seems to end, and each piece is decoded alone. The
decoder is the judge of the cut: one inside a string or a row leaves a piece that is not JSON.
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

from service.problems import Problem
from wmelm_core.stored import Floats

PIECE_BYTES = 32 << 10  # decoded in a fifth of a millisecond
_TRIES = 50  # cuts to try before leaving the rest of a list in one piece
_TEXT = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
# An object, any options that are not objects or nested lists, and the opening of X.
_UP_TO_ROWS = re.compile(
    rb'\s*\{\s*(?:"(?!X")\w+"\s*:\s*(?:%s|[\w.+-]++|\[[^\[\]{}]*+\])\s*,\s*)*+"X"\s*:\s*\[\s*'
    % _TEXT
)
_ITEM_ENDS = {b"[": re.compile(rb"\]\s*,"), b"{": re.compile(rb"\}\s*,")}
_COMMA = re.compile(rb",")
_PLAIN = frozenset({float, int})
_BLANKS = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
_FAULTS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_MARK = "the rows already taken"

_any = msgspec.json.Decoder().decode
_number_rows = msgspec.json.Decoder(list[list[float]]).decode
_numbers = msgspec.json.Decoder(list[float]).decode


def decode(body: bytes) -> Any:
    try:
        return _any(body)
    except _FAULTS:
        return _decode_leniently(body)


def _decode_leniently(body: bytes) -> Any:
    """Python's own decoder says where it stops, and takes NaN, so that its cell can be named."""
    try:
        document = json.loads(body)
        json.dumps(document, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        fault = f"{error.msg.removesuffix(' at')} at {place}"
        if not error.doc[error.pos :].strip():
            fault = f"it is cut off at {place}"
    except RecursionError:
        fault = "it is nested too deeply"
    except ValueError as error:
        fault = str(error)[:100]
    else:
        return document
    raise Problem(400, "malformed_json", f"The body is not valid JSON: {fault}.")


def decode_request(body: bytes) -> Any:
    """The document. If its X is long and all numbers, that is an array already."""
    if len(body) < 2 * PIECE_BYTES or not (opening := _UP_TO_ROWS.match(body)):
        return decode(body)
    start = opening.end()
    if not (pieces := list(_cut(body, start))):
        return decode(body)
    mark, end = b'"%s",' % _MARK.encode(), pieces[-1][1]
    try:
        document = _any(body[:start] + mark + body[end:])
    except _FAULTS:
        # Blanks in place of the pieces leave a fault at its line and column.
        blanks = body[start:end].translate(_BLANKS).removeprefix(b" " * len(mark))
        document = _decode_leniently(body[:start] + mark + blanks + body[end:])
    if not isinstance(rows := document["X"], list) or rows[:1] != [_MARK]:  # X came twice
        return document
    last = _numbers_or_items(json.dumps(rows[1:]).encode())
    return document | {"X": _joined([*(block for block, _ in pieces), last])}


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
    last = _numbers_or_items(b"[" + text[pieces[-1][1] if pieces else start :])
    return _joined([*(block for block, _ in pieces), last])


def _cut(body: bytes, start: int) -> Iterator[tuple[Any, int]]:
    """Pieces of the list whose first item is at `start`, each with the place after its comma."""
    item_end = _ITEM_ENDS.get(body[start : start + 1], _COMMA)
    look_from, failures = start + PIECE_BYTES, 0
    while failures < _TRIES and (cut := item_end.search(body, look_from)):
        try:
            piece = _numbers_or_items(b"[%s]" % body[start : cut.end() - 1])
        except Problem:
            look_from, failures = cut.end(), failures + 1
            continue
        yield piece, cut.end()
        start, look_from, failures = cut.end(), cut.end() + PIECE_BYTES, 0


def _numbers_or_items(piece: bytes) -> Floats | list[Any]:
    with suppress(*_FAULTS, struct.error, IndexError):
        if not piece[1:200].lstrip().startswith(b"["):
            return np.array(_numbers(piece))
        rows = _number_rows(piece)
        packed = b"".join(starmap(struct.Struct(f"{len(rows[0])}d").pack, rows))
        return np.frombuffer(packed).reshape(len(rows), len(rows[0]))
    return decode(piece)


def as_matrix(rows: list[Any], features: list[str]) -> Floats | None:
    """Rows of plain numbers as an array, or None: the model's own reading then does the rest."""
    try:
        if type(rows[0]) is dict:
            rows = [[row[name] for name in features] for row in rows]
        cells = chain.from_iterable(rows) if type(rows[0]) is list else rows
        if _PLAIN.issuperset(map(type, cells)):
            matrix = np.array(rows, np.float64)
            return matrix if matrix.ndim == 2 or len(features) > 1 else matrix[:, None]
    except (LookupError, TypeError, ValueError, OverflowError):
        pass
    return None
