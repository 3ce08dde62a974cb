"""The rows of a training request, whether they come as JSON, as NumPy arrays or as a file."""

import hashlib
import io
import json
import re
import zipfile
from codecs import BOM_UTF8
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from service.api.fields import CELL_OPTIONS, RowFields, refusal
from service.api.roles import Roles
from service.formats.arrays import from_arrays
from service.formats.json_rows import decode, decode_request
from service.formats.questions import inflated, whole
from service.formats.tables import ReadOptions, read_table, scan_table
from service.formats.uploads import MULTIPART, Upload, is_json_object
from service.jobs.intake import Rows
from service.settings import Settings
from wmelm_core.errors import InputError, LimitError
from wmelm_core.model.model import Model

_ARRAYS = ("X", "y", "sample_weight")
_HEAD_BYTES = 4096
_NEXT_LINE = re.compile(rb"\}\s*\n\{")
_X_OF_ROWS = re.compile(rb'"X"\s*:\s*\[\s*[\[{]')
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def fingerprint(upload: Upload, path: str) -> str:
    """The same for a request and its repeat, whatever the boundary of their forms."""
    fields = {name: value for name, value in upload.fields.items() if name != "wait"}
    digest = hashlib.sha256(json.dumps([path, fields], sort_keys=True).encode())
    if isinstance(upload.source, Path):
        with upload.source.open("rb") as file:
            return hashlib.file_digest(file, lambda: digest).hexdigest()
    digest.update(upload.source or b"")
    return digest.hexdigest()


class Body:
    """`fields` are the request's settings, still to be validated. Every method blocks."""

    def __init__(self, upload: Upload, settings: Settings) -> None:
        if upload.source is None:
            raise InputError(
                'There are no rows. Send JSON such as {"X": [[1], [2], [3]], "y": [2, 4, 6]}, or '
                "a file: curl -F file=@table.csv -F target=COLUMN.",
                "no_data",
            )
        self._source, self._limits = upload.source, settings.limits
        self.fields = {name: value for name, value in upload.fields.items() if name != "wait"}
        self._arrays: dict[str, Any] | None = None
        if (document := _arrays_in(upload, settings)) is not None:
            self.fields |= {name: value for name, value in document.items() if value is not None}
            names = _ARRAYS[:2] if isinstance(self.fields.get("sample_weight"), str) else _ARRAYS
            self._arrays = {name: self.fields.pop(name, None) for name in names}
            for name in self.fields.keys() & ReadOptions.model_fields.keys() - set(CELL_OPTIONS):
                raise refusal(f"`{name}` says how to read a file, and does not apply to `X`.")
            if "wait" in self.fields:
                raise refusal("`wait` belongs in the URL, as in /train?wait=60.")
        elif upload.lost_its_lines():
            raise InputError(
                "The body has no line breaks: `curl -d @FILE` removes them. Send the file with "
                "`-F file=@FILE` or `--data-binary @FILE`.",
                "no_line_breaks",
            )
        reading = {k: self.fields.pop(k) for k in ReadOptions.model_fields if k in self.fields}
        self._options = ReadOptions.model_validate(reading)

    def rows(self, fields: RowFields, model: Model | None) -> Rows:
        """The rows for a new model, or for an update of `model`."""
        if self._arrays is not None:
            return from_arrays(fields, self._options, model, **self._arrays)
        if fields.feature_names or fields.target_names:
            raise refusal("A file's columns are chosen with `features` and `target`, not renamed.")
        schema = model.schema if model else None
        # Parquet states its types, and can be far larger than it looks.
        if isinstance(self._source, bytes) and not self._source.startswith(b"PAR1"):
            table = read_table(self._source, self._options, self._limits, schema)
            roles = Roles(table.frame.columns, fields, model)
            return Rows(iter([roles.batch(table.frame)]), lambda: table.notes)
        scan = scan_table(self._source, self._options, self._limits, schema)
        roles = Roles(scan.columns, fields, model)
        return Rows(map(roles.batch, scan.select(roles.used)), lambda: scan.notes)


def _arrays_in(upload: Upload, settings: Settings) -> dict[str, Any] | None:
    """The members of a JSON request, gzipped or not, or of an npz file. None for a table's file."""
    assert upload.source
    head = upload.head(_HEAD_BYTES)
    if _is_npz(head):
        return _unzipped(upload.source, settings.limits.max_memory_bytes)
    if packed := head.startswith(b"\x1f\x8b"):
        head = upload.unzipped_head(_HEAD_BYTES)
    if not _is_request(upload, head):
        return None
    body = whole(upload.source, settings)
    return _document((inflated(body, settings) if packed else body).removeprefix(BOM_UTF8))


def _is_request(upload: Upload, head: bytes) -> bool:
    """Whether this is JSON with an `X`, and not a table as JSON lines or an object of columns."""
    if not is_json_object(head) or _NEXT_LINE.search(head):
        return False
    if "target" in upload.fields:
        return bool(_X_OF_ROWS.search(head))
    return upload.label != MULTIPART or b'"X"' in head


def _document(body: bytes) -> dict[str, Any]:
    try:
        members = _members(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return decode(body)
    # Each member is decoded as /predict decodes its rows: in pieces, so that requests go on.
    return {name: decode_request(b'{"X":%b}' % text)["X"] for name, text in members.items()}


def _is_npz(head: bytes) -> bool:
    """A zip file names its first member 30 bytes in."""
    return head.startswith(b"PK") and head[30:].startswith(
        tuple(f"{a}.npy".encode() for a in _ARRAYS)
    )


def _unzipped(source: bytes | Path, limit: int) -> dict[str, np.ndarray]:
    try:
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        with np.load(file, allow_pickle=False) as arrays:
            _require_within(arrays.zip.infolist(), limit)
            return {name: arrays[name] for name in _ARRAYS if name in arrays}
    except LimitError:
        raise
    except Exception as error:
        raise InputError(f"The npz file cannot be read: {error}", "unreadable_file") from None


def _require_within(members: Iterable[zipfile.ZipInfo], limit: int) -> None:
    if sum(member.file_size for member in members) > limit:
        raise LimitError(f"Arrays are limited to {limit:,} bytes. Send the rows as Parquet.")
