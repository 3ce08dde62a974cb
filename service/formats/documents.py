"""Tells a JSON request from a table's file, and decodes the request."""

import re
import zlib
from codecs import BOM_UTF8
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from service.formats import json_rows
from service.formats.compression import Inflater
from service.formats.json_faults import FAULTS
from service.formats.uploads import GZIP, MULTIPART, Upload
from wmelm_core.errors import LimitError

_HEAD_BYTES = 4096  # more than the options that can stand before X
_OBJECT = re.compile(rb"(\xef\xbb\xbf)?\s*\{")
_JSON_TABLE = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*[\[{])')
_JSON_LINES = re.compile(rb"\}\s*\n\{")
_X = re.compile(rb'"X"\s*:\s*[\[{]')
_CONTAINERS = (list, dict, np.ndarray)

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def json_request(upload: Upload, needed: str, limit: int) -> dict[str, Any] | None:
    """The members of a JSON request, gzipped or not, or None if the upload is a table.

    One JSON object is a request. But it may be a table if it is a form's file, or if the query
    has the field that a table needs beside it (`needed`: the model or the target). It is then a
    request only if it has an `X` that is not just one column among others.
    """
    body, alone = upload.source, not upload.fields and upload.content_type != MULTIPART
    if alone and upload.is_small and isinstance(body, bytes) and len(body) <= limit:
        try:  # most requests are short and sound, and need none of the searches below
            return _decode_object(body)
        except FAULTS:
            pass
    head = upload.head(_HEAD_BYTES)
    if gzipped := head[:2] == GZIP:
        with suppress(zlib.error):  # the table reader reports the damage
            head = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, _HEAD_BYTES)
    if not upload.is_small and _JSON_TABLE.match(head):
        _check_size(upload, limit)
    if not _OBJECT.match(head) or _JSON_LINES.search(head):
        return None
    has_needed = needed in upload.fields
    if (has_needed or upload.content_type == MULTIPART) and not _X.search(head):
        return None
    body = whole(upload, limit)
    document = json_rows.decode_request(
        (_gunzipped(body, limit) if gzipped else body).removeprefix(BOM_UTF8)
    )
    return None if has_needed and _is_table(document) else document


def whole(upload: Upload, limit: int) -> bytes:
    """A body that can only be decoded in memory, if it is within the limit for that."""
    _check_size(upload, limit)
    return upload.source if isinstance(upload.source, bytes) else upload.source.read_bytes()


def _check_size(upload: Upload, limit: int) -> None:
    if upload.size > limit:
        raise LimitError(
            f"A body of this kind may have up to {limit:,} bytes. Send the rows in parts, or to "
            "/predict as Parquet, Arrow, npy or CSV."
        )


def _gunzipped(body: bytes, limit: int) -> bytes:
    inflater, step = Inflater(limit), 1 << 18
    pieces = (body[start : start + step] for start in range(0, len(body), step))
    plain = b"".join([part for piece in pieces for part in inflater.inflate(piece)])
    inflater.finish()
    return plain


def _is_table(document: dict[str, Any]) -> bool:
    if not isinstance(X := document.get("X"), _CONTAINERS):
        return True
    first = next(iter(X.values() if isinstance(X, dict) else X), None)
    n_columns = sum(isinstance(member, _CONTAINERS) for member in document.values())
    return n_columns > 1 and not isinstance(first, _CONTAINERS)
