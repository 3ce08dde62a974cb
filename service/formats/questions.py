"""What a call to /predict asks, whatever form it came in."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from service.formats import json_rows
from service.formats.tables import ReadOptions, rows_to_frame, scan_table
from service.formats.tables.binary.npy import plain_array
from service.problems import Problem
from service.serving.answers import batch_rows
from service.serving.cache import Loaded
from service.settings import Settings
from wmelm_core.errors import LimitError

_READING = frozenset(ReadOptions.model_fields)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    model_id: str = Field(description="An id, a name, or `name@3` for a version.")
    interval: float | None = Field(
        None, gt=0, lt=1, description="Add `lower` and `upper`, which hold this share of new rows."
    )
    gradient: bool = Field(False, description="Add the slope along each input.")


_options = Options.__pydantic_validator__.validate_python


@dataclass(slots=True)
class Question:
    """Either `rows`, from JSON or npy, or a `file` for the table reader."""

    options: Options
    rows: NDArray[Any] | list[Any] | dict[str, Any] | None = None
    file: bytes | Path | None = None
    reading: ReadOptions | None = None
    spells_nan: bool = False  # which a model would take for a missing value, but JSON does not

    @classmethod
    def from_json(cls, fields: dict[str, Any], body: bytes) -> Self:
        """`fields` are those of the query."""
        document = json_rows.decode_request(body)
        rows = document.pop("X", None)
        if not isinstance(rows, (list, dict, np.ndarray)) or not len(rows):
            raise Problem(
                422,
                "invalid_request",
                'X must be a list of one or more rows, such as [[1.5, 2]] or [{"a": 1.5}]; '
                f"got {'nothing' if rows is None else repr(rows)[:60]}.",
            )
        return cls(_options(fields | document), rows, spells_nan=b"NaN" in body)

    @classmethod
    def from_file(cls, fields: dict[str, Any], file: bytes | Path) -> Self:
        """`fields` are those of the query and the form."""
        options = _options({name: fields[name] for name in fields.keys() - _READING})
        if _READING.isdisjoint(fields) and (array := plain_array(file)) is not None:
            return cls(options, array)
        return cls(options, file=file, reading=ReadOptions.model_validate(fields))

    def matrix(self, loaded: Loaded) -> NDArray[Any] | None:
        """The rows as an array, if they are all plain numbers."""
        if isinstance(self.rows, list) and not self.spells_nan:
            return json_rows.as_matrix(self.rows, loaded.model.features)
        return self.rows if isinstance(self.rows, np.ndarray) else None

    def tables(self, loaded: Loaded, settings: Settings) -> Iterable[Any]:
        schema = loaded.model.schema
        if self.file is not None:
            return scan_table(self.file, self.reading, settings.limits, schema)
        few = isinstance(self.rows, list) and len(self.rows) <= batch_rows(loaded)
        if isinstance(self.rows, np.ndarray) or (few and not self.spells_nan):
            return [self.rows]
        return [rows_to_frame(self.rows, schema=schema)]


def whole(source: bytes | Path, settings: Settings) -> bytes:
    """A body that can only be read in memory, if it is within the limit for that."""
    _check_size(len(source) if isinstance(source, bytes) else source.stat().st_size, settings)
    return source if isinstance(source, bytes) else source.read_bytes()


def inflated(body: bytes, settings: Settings) -> bytes:
    """A body that was sent with Content-Encoding gzip or deflate."""
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # either header
    try:
        plain = stream.decompress(body, settings.max_json_bytes + 1)
        _check_size(len(plain), settings)
        if not stream.eof:
            raise zlib.error("it is cut off")
    except zlib.error as error:
        raise Problem(400, "malformed_body", f"The body cannot be unpacked: {error}.") from None
    return plain


def _check_size(size: int, settings: Settings) -> None:
    if size > settings.max_json_bytes:
        raise LimitError(
            f"A body of this kind may have up to {settings.max_json_bytes:,} bytes. Send the rows "
            "in parts, or to /predict as Parquet, Arrow, npy or CSV."
        )
