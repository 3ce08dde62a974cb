"""The rows of a training request, whether they come as JSON, as NumPy arrays or as a file."""

import hashlib
import io
import json
import zipfile
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from service.api.fields import RowFields
from service.api.uploads import Upload
from service.serving.json_rows import decode, decode_request
from service.settings import Settings
from service.tables import ReadOptions, read_table, rows_to_frame, scan_table
from service.training.batches import joined
from service.training.intake import Rows
from wmelm_core.columns import find_column
from wmelm_core.columns.names import listed, match_columns
from wmelm_core.columns.table import as_table
from wmelm_core.errors import InputError, LimitError
from wmelm_core.learning.examples import read_weights, require_same_length
from wmelm_core.model import Model

_ARRAYS = ("X", "y", "sample_weight")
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
        if upload.is_json and "target" not in self.fields:
            self.fields |= _document(self._source, settings.max_json_bytes)
        elif _is_npz(upload.head(64)):
            self.fields |= _unzipped(self._source, self._limits.max_memory_bytes)
        else:
            reading = {k: self.fields.pop(k) for k in ReadOptions.model_fields if k in self.fields}
            self._options = ReadOptions.model_validate(reading)
            return
        names = _ARRAYS[:2] if isinstance(self.fields.get("sample_weight"), str) else _ARRAYS
        self._arrays = {name: self.fields.pop(name, None) for name in names}
        for name in self.fields.keys() & ReadOptions.model_fields.keys():
            raise _refusal(f"`{name}` says how to read a file, and does not apply to `X`.")

    def rows(self, fields: RowFields, model: Model | None) -> Rows:
        """The rows for a new model, or for an update of `model`."""
        if self._arrays is not None:
            return Rows(iter([_from_arrays(fields, model, **self._arrays)]))
        if fields.feature_names or fields.target_names:
            raise _refusal("A file's columns are chosen with `features` and `target`, not renamed.")
        schema = model.schema if model else None
        # Parquet states its types, and can be far larger than it looks.
        if isinstance(self._source, bytes) and not self._source.startswith(b"PAR1"):
            table = read_table(self._source, self._options, self._limits, schema)
            roles = _Roles(table.frame.columns, fields, model)
            return Rows(iter([roles.batch(table.frame)]), lambda: table.notes)
        scan = scan_table(self._source, self._options, self._limits, schema)
        roles = _Roles(scan.columns, fields, model)
        return Rows(map(roles.batch, scan.select(roles.used)), lambda: scan.notes)


class _Roles:
    """Which of a table's columns are inputs, targets and weights."""

    def __init__(
        self, columns: Sequence[str], fields: RowFields, model: Model | None, *, has_y: bool = False
    ) -> None:
        target = fields.target or (model.targets if model and not has_y else [])
        if bool(target) == has_y:
            raise InputError(
                "Give `y` or `target`, not both."
                if has_y
                else f"Say what to predict: give `y`, or a `target` among {listed(columns)}.",
                "no_target",
            )
        self.targets = _found(target, columns)
        self.weight = fields.sample_weight and find_column(fields.sample_weight, columns)
        taken = {*self.targets, self.weight}
        self.inputs = _found(fields.features or [], columns)
        for name in taken.intersection(self.inputs):
            raise _refusal(f"Column {name!r} cannot be an input and also a target or the weight.")
        self.inputs = self.inputs or [name for name in columns if name not in taken]
        if not self.inputs:
            raise InputError("There is no column left to predict from.", "no_inputs")
        self.used = [name for name in columns if name in taken | set(self.inputs)]

    def batch(
        self, frame: pl.DataFrame, y: pl.DataFrame | None = None, weights: pl.Series | None = None
    ) -> pl.DataFrame:
        y = frame[self.targets] if y is None else y
        return joined(frame[self.inputs], y, frame[self.weight] if self.weight else weights)


def _found(given: str | list[str], columns: Sequence[str]) -> list[str]:
    """Names may be separated by commas, but a column whose own name has a comma wins."""
    names: list[str] = []
    for text in [given] if isinstance(given, str) else given:
        whole = "," not in text or match_columns([text], columns) != [None]
        names += [text] if whole else filter(str.strip, text.split(","))
    exact = set(columns)
    return list(dict.fromkeys(n if n in exact else find_column(n, columns) for n in names))


def _from_arrays(
    fields: RowFields, model: Model | None, X: Any, y: Any, sample_weight: Any = None
) -> pl.DataFrame:
    if not isinstance(X, list | dict | np.ndarray):
        raise _refusal(
            "`X` is required: a list of rows, of numbers, or of objects keyed by column."
        )
    names = _names(fields.feature_names)
    if isinstance(X, np.ndarray):
        frame = _frame(X, "X", names, model)
    elif model and not names and y is not None:
        frame = rows_to_frame(X, schema=model.schema)
    else:
        frame = rows_to_frame(X, names)
    if not frame.height:
        raise InputError("`X` has no rows; training needs at least 3.", "too_few_rows")
    roles = _Roles(frame.columns, fields, model, has_y=y is not None)
    if y is not None:
        y = _targets(y, _names(fields.target_names))
        require_same_length(frame.height, y.height)
    if sample_weight is None:
        return roles.batch(frame, y)
    return roles.batch(frame, y, pl.Series(read_weights(sample_weight, frame.height)))


def _targets(y: Any, names: list[str] | None) -> pl.DataFrame:
    if isinstance(y, np.ndarray):
        return _frame(y, "y", names)
    if not isinstance(y, list | dict):
        raise _refusal("`y` must be a list with a value, or a row of values, for each row of `X`.")
    table = as_table(y, "y")
    return rows_to_frame(y, names or (None if table.named else list(table.names)))


def _names(given: str | list[str] | None) -> list[str] | None:
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else given


def _frame(
    data: Any, label: str, names: list[str] | None, model: Model | None = None
) -> pl.DataFrame:
    table = as_table(data, label)
    width = len(table.names)
    if model and not (names or table.named):
        given = model.schema.given
        names = list(given) if width == len(given) else model.features
    names = names or list(table.names)
    if not width or len(set(names)) != width or len(names) != width:
        message = f"`{label}` has {width} columns, which does not fit the names {listed(names)}."
        raise InputError(message, "wrong_width")
    return pl.DataFrame([pl.Series(name, table.column(i)) for i, name in enumerate(names)])


def _document(source: bytes | Path, limit: int) -> dict[str, Any]:
    if (len(source) if isinstance(source, bytes) else source.stat().st_size) > limit:
        raise LimitError(f"JSON is limited to {limit:,} bytes. Send the rows as Parquet or CSV.")
    body = (source if isinstance(source, bytes) else source.read_bytes()).removeprefix(BOM_UTF8)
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


def _refusal(message: str) -> InputError:
    return InputError(message, "invalid_request")
