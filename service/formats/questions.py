"""What a call to /predict asks, whatever form it came in."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from service.formats.arrays import check_shape
from service.formats.column_names import Columns
from service.formats.documents import json_request
from service.formats.extras import Extras, IntervalKind
from service.formats.kept import Kept
from service.formats.tables import Limits, ReadOptions, rows_to_frame, scan_table
from service.formats.tables.binary.npy import plain_array
from service.formats.uploads import GZIP, Upload
from service.problems import refusal
from wmelm_core.preprocessing.columns import Schema

_READING = frozenset(ReadOptions.model_fields)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    model_id: str = Field(description="An id, a name, or `name@3` for a version.")
    interval: float | None = Field(
        None, gt=0, lt=1, description="Add `lower` and `upper`, which hold this share of new rows."
    )
    interval_kind: IntervalKind | None = Field(
        None,
        description="`confidence` makes them hold the curve itself, without the noise of a "
        "reading. Naming a kind asks for an interval, by default at 0.9.",
    )
    gradient: bool = Field(False, description="Add the slope along each input.")
    keep: Columns = Field(None, description="Columns to copy into the reply, such as an id.")

    @cached_property
    def extras(self) -> Extras:
        return Extras.of(self.interval, self.gradient, self.interval_kind)


@lru_cache(maxsize=128, typed=True)
def _repeated_options(**fields: Any) -> Options:
    return Options.model_validate(fields)


def _options(fields: dict[str, Any], upload: Upload) -> Options:
    """A client sends the same options again and again, so short ones are validated once."""
    try:
        return _repeated_options(**fields) if upload.is_small else Options.model_validate(fields)
    except TypeError:  # a list cannot be a key of the cache
        return Options.model_validate(fields)


class Question(Struct):
    """Either `rows`, from JSON or npy, or a `file` for the table reader.

    `json` is the body that the rows were decoded from, if it was JSON.
    """

    options: Options
    rows: NDArray[Any] | list[Any] | dict[str, Any] | None = None
    json: bytes | Path = b""
    file: bytes | Path | None = None
    reading: ReadOptions | None = None

    @classmethod
    def read(cls, upload: Upload, max_json_bytes: int) -> Self:
        if not upload.source:
            raise refusal('There are no rows. Send {"model_id": ..., "X": [[...]]}, or a file.')
        fields = upload.fields
        if (document := json_request(upload, "model_id", max_json_bytes)) is not None:
            rows = document.pop("X", None)
            if not isinstance(rows, (list, dict, np.ndarray)) or not len(rows):
                raise refusal(
                    'X must be a list of one or more rows, such as [[1.5, 2]] or [{"a": 1.5}]; '
                    f"got {'nothing' if rows is None else repr(rows)[:60]}."
                )
            return cls(_options(fields | document, upload), rows, upload.source)
        if "model_id" not in fields:
            raise refusal(
                "model_id: give it in the query or the form, or send a JSON request, which is one "
                f"object and starts with {{. This starts {upload.head(12)!r}."
            )
        file = upload.table()
        options = _options({name: fields[name] for name in fields.keys() - _READING}, upload)
        if _READING.isdisjoint(fields) and (array := plain_array(file)) is not None:
            return cls(options, array)
        return cls(options, file=file, reading=ReadOptions.model_validate(fields))

    @property
    def may_hold_nan(self) -> bool:
        """A model takes NaN for a missing value, but in JSON it is an error."""
        return isinstance(self.json, Path) or self.json[:2] == GZIP or b"NaN" in self.json

    def kept(self, schema: Schema, limits: Limits) -> Kept | None:
        if not (keep := self.options.keep):
            return None
        if self.file is None:
            kept = Kept.of_rows(keep, self.rows, schema)
        else:
            kept = Kept.of_file(keep, self.file, self.reading, limits, schema)
        return kept if kept.names else None

    def tables(self, schema: Schema, limits: Limits, batch_rows: int) -> Iterable[Any]:
        """The rows in one table or more, which a model can take `batch_rows` at a time."""
        if self.file is not None:
            return scan_table(self.file, self.reading, limits, schema)
        if isinstance(rows := self.rows, np.ndarray):
            check_shape(rows)
        elif isinstance(rows, list) and len(rows) <= batch_rows and not self.may_hold_nan:
            limits.check_shape(len(rows), len(rows[0]) if isinstance(rows[0], list | dict) else 1)
        else:
            rows = rows_to_frame(rows, schema=schema, limits=limits)  # type: ignore[assignment]
        return [rows]
