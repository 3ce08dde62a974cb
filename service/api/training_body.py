"""The fields and rows of a training request, whether it is JSON, an npz file or a table."""

import hashlib
import json
from typing import Any

import polars as pl

from service.api.degenerate import require_table
from service.api.fields import CELL_OPTIONS, RowFields, TrainFields
from service.api.roles import Roles
from service.formats import arrays
from service.formats.documents import json_request
from service.formats.npz import ARRAYS, npz_request
from service.formats.tables import ReadOptions, read_table, scan_table
from service.formats.tables.classes import NA, ClassColumn
from service.formats.uploads import Upload
from service.jobs.intake import Rows
from service.problems import refusal
from service.settings import Settings
from wmelm_core.errors import InputError
from wmelm_core.model.model import Model
from wmelm_core.pipeline.examples import read_weights, require_same_length
from wmelm_core.preprocessing.columns.groups import read_labels
from wmelm_core.preprocessing.columns.names import match_columns


def fingerprint(upload: Upload, path: str) -> str:
    """The same for a request and its repeat, whatever the boundary of their forms."""
    fields = {name: value for name, value in upload.fields.items() if name != "wait"}
    digest = hashlib.sha256(json.dumps([path, fields], sort_keys=True).encode())
    with upload.open() as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest()  # type: ignore[call-overload]


def _class_column(fields: RowFields, model: Model | None) -> ClassColumn | None:
    if model and model.classes and NA in model.classes:
        return ClassColumn(fields.target or model.targets, has_na=True)
    if isinstance(fields, TrainFields) and fields.task == "classification" and fields.target:
        return ClassColumn(fields.target)
    return None


class TrainingBody:
    """`fields` are the request's settings, still to be validated. Every method blocks."""

    def __init__(self, upload: Upload, settings: Settings) -> None:
        if not upload.source:
            raise InputError(
                'There are no rows. Send JSON such as {"X": [[1], [2], [3]], "y": [2, 4, 6]}, or '
                "a file: curl -F file=@table.csv -F target=COLUMN.",
                "no_data",
            )
        self.fields = {name: value for name, value in upload.fields.items() if name != "wait"}
        self._limits = settings.limits
        self._arrays: dict[str, Any] | None = None
        document = npz_request(upload, self._limits.max_memory_bytes)
        if document is None:
            document = json_request(upload, "target", settings.max_json_bytes)
        if document is None:
            self._table = upload.table()
        else:
            self.fields |= {name: value for name, value in document.items() if value is not None}
            names = [
                *ARRAYS[:2],
                *(n for n in ARRAYS[2:] if not isinstance(self.fields.get(n), str)),
            ]
            self._arrays = {name: self.fields.pop(name, None) for name in names}
            for name in self.fields.keys() & ReadOptions.model_fields.keys() - set(CELL_OPTIONS):
                raise refusal(f"`{name}` says how to read a file, and does not apply to `X`.")
            if "wait" in self.fields:
                raise refusal("`wait` belongs in the URL, as in /train?wait=60.")
        reading = {k: self.fields.pop(k) for k in ReadOptions.model_fields if k in self.fields}
        self._options = ReadOptions.model_validate(reading)

    def rows(self, fields: RowFields, model: Model | None, *, scoring: bool = False) -> Rows:
        """The rows for a new model, or for `model`.

        For `scoring`, even a small file is read in chunks, and only the columns that are needed.
        """
        if self._arrays is not None:
            return self._array_rows(fields, model, **self._arrays)
        if fields.feature_names or fields.target_names:
            raise refusal("A file's columns are chosen with `features` and `target`, not renamed.")
        reading = self._options, self._limits, model.schema if model else None
        classes = _class_column(fields, model)
        # Parquet states its types, and can be far larger than it looks.
        if isinstance(self._table, bytes) and not (scoring or self._table.startswith(b"PAR1")):
            table = read_table(self._table, *reading, classes)
            if model is None:
                require_table(table.frame.columns, table.notes)
            roles = Roles(table.frame.columns, fields, model)
            return Rows(iter([roles.batch(table.frame)]), lambda: table.notes)
        scan = scan_table(self._table, *reading, classes)
        if model is None:
            require_table(scan.columns, scan.notes)
        if scoring and model and None not in match_columns(model.features, scan.columns):
            fields = fields.model_copy(update={"features": fields.features or model.features})
        roles = Roles(scan.columns, fields, model)
        return Rows(map(roles.batch, scan.select(roles.used)), lambda: scan.notes)

    def _array_rows(
        self,
        fields: RowFields,
        model: Model | None,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> Rows:
        schema = model.schema if model else None
        X = arrays.input_frame(X, fields.feature_names, schema, has_y=y is not None)
        roles = Roles(X.columns, fields, model, has_y=y is not None)
        if y is not None:
            y = arrays.target_frame(y, fields.target_names)
            require_same_length(X.height, y.height)
            for name in set(roles.inputs) & set(y.columns):
                if X[name].equals(y[name]):
                    raise refusal(f"`X` holds the target {name!r} too. Drop it, or use `target`.")
        weights = None if sample_weight is None else pl.Series(read_weights(sample_weight, len(X)))
        labels = None if groups is None else pl.Series(read_labels(groups, len(X)))
        X, y, notes = arrays.with_options(X, y, self._options, schema)
        return Rows(iter([roles.batch(X, y, weights, labels)]), lambda: notes)
