"""JSON that msgspec refuses: where its fault is, or what it holds if that is only NaN or Infinity.

Those two are let through, so that a later error can name their cell.
"""

import json
import re
import secrets
from collections.abc import Iterable
from typing import Any

import msgspec

from service.problems import Problem

FAULTS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
Members = Iterable[tuple[str, bytes]]

# Numbers that no text holds by chance.
_STAND_INS = {word: b"0e%d" % secrets.randbits(60) for word in (b"NaN", b"Infinity")}
_FAULT_AT = re.compile(r"malformed: (.*) \(byte (\d+)\)")

_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def decode_leniently(text: bytes) -> Any:
    """With Python's decoder, which is slow and holds the GIL throughout."""
    try:
        document = json.loads(text)
        json.dumps(document, ensure_ascii=False).encode()  # refuses lone surrogates
    except json.JSONDecodeError as error:
        cut_off = not error.doc[error.pos :].strip()
        fault = "it is cut off" if cut_off else error.msg.removesuffix(" at")
        raise _malformed(f"{fault} at line {error.lineno}, column {error.colno}") from None
    except (RecursionError, ValueError) as error:
        raise _unreadable(error) from None
    return document


def members_of(text: bytes) -> Members:
    """The name and the text of each member of an object of any size. None of them is decoded."""
    try:
        return ((name, bytes(raw)) for name, raw in _split(text).items())
    except FAULTS:
        for word, number in _STAND_INS.items():
            text = text.replace(word, number)
    try:
        members = _split(text).items()
    except msgspec.DecodeError as error:
        found = _FAULT_AT.search(str(error))
        fault, before = (found[1], text[: int(found[2])]) if found else ("it is cut off", text)
        line, column = before.count(b"\n") + 1, _restored(before.rpartition(b"\n")[2])
        place = f"line {line}, column {len(column.decode(errors='replace')) + 1}"
        raise _malformed(f"{fault} at {place}") from None
    except FAULTS as error:
        raise _unreadable(error) from None
    return ((_restored(name.encode()).decode(), _restored(bytes(raw))) for name, raw in members)


def _restored(text: bytes) -> bytes:
    for word, number in _STAND_INS.items():
        text = text.replace(number, word)
    return text


def _unreadable(error: BaseException) -> Problem:
    too_deep = isinstance(error, RecursionError)
    return _malformed("it is nested too deeply" if too_deep else str(error)[:100])


def _malformed(fault: str) -> Problem:
    return Problem(400, "malformed_json", f"The body is not valid JSON: {fault}.")
