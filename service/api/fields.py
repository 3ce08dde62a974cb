"""What /train and /update take beside the rows, and how OpenAPI describes their bodies."""

import difflib
import math
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from service.api.schemas import BINARY, Name, form
from service.formats.column_names import Columns, decoded
from service.formats.tables import ReadOptions
from service.registry.promotion import Promote
from wmelm_core.settings import MAX_SEED, PARAMS

# The reading options that are about cells. The others are about a file's layout.
CELL_OPTIONS = ("categorical", "missing_values", "decimal", "date_order")


def _lower(value: Any) -> Any:
    return value.strip().lower().replace("_", "-") if isinstance(value, str) else value


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a whole number")
    return value


Algorithm = Annotated[Literal["auto", "wm-elm", "rl-elm", "elm"], BeforeValidator(_lower)]
Task = Annotated[Literal["regression", "classification"], BeforeValidator(_lower)]


class RowFields(BaseModel):
    """Which columns are the targets, the inputs, the weights and the groups."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    target: Columns = Field(None, description="The column or columns to predict.")
    features: Columns = Field(None, description="The input columns. By default, all the others.")
    sample_weight: str | None = Field(None, description="The column that holds each row's weight.")
    groups: str | None = Field(
        None, description="The column that holds each row's group. Metrics are then for new groups."
    )
    feature_names: Columns = Field(None, description="Names for the columns of `X`.")
    target_names: Columns = Field(None, description="Names for the columns of `y`.")

    @model_validator(mode="before")
    @classmethod
    def _point_to_the_field_meant(cls, given: Any) -> Any:
        known = {
            name.lower(): name for name in (*cls.model_fields, *ReadOptions.model_fields, "X", "y")
        }
        settings = {name for kind in PARAMS.values() for name in kind.__dataclass_fields__}
        for name in (name for name in given if name not in cls.model_fields):
            if name in settings and "params" in known:
                raise ValueError(f'{name}: put it in `params`, as in {{"{name}": ...}}')
            for near in difflib.get_close_matches(name[:50].lower(), known, 1, 0.75):
                raise ValueError(f"{name}: there is no such field; the nearest is `{known[near]}`")
        return given


class VersionFields(RowFields):
    name: Name | None = Field(None, description="An existing name gets its next version.")
    promote: Promote = Field("always", description="Whether the name moves to this version.")


class TrainFields(VersionFields):
    algorithm: Algorithm = "auto"
    params: Annotated[dict[str, Any] | None, BeforeValidator(decoded)] = Field(
        None,
        description="Hyperparameters. "
        + "; ".join(
            f"`{name}`: {', '.join(kind.__dataclass_fields__)}" for name, kind in PARAMS.items()
        ),
    )
    task: Task = "regression"
    seed: Annotated[
        Annotated[int, Field(ge=0, le=MAX_SEED)] | None, BeforeValidator(_no_boolean)
    ] = None


_CELL = {"type": ["number", "string", "boolean", "null"]}
_ROWS = {
    "type": "array",
    "items": {"anyOf": [_CELL, {"type": "array", "items": _CELL}, {"type": "object"}]},
}
_STEPS = [step / 20 for step in range(21)]

TRAIN_EXAMPLES = {
    "A curve": {
        "name": "probe",
        "X": [[x] for x in _STEPS],
        "y": [round(math.sin(6 * x), 3) for x in _STEPS],
    },
    "Named columns": {
        "name": "pump",
        "X": [{"speed": a, "load": b, "power": 2 * a + b} for a in range(4) for b in range(3)],
        "target": "power",
    },
    "Classes": {
        "name": "alarm",
        "X": _STEPS,
        "y": ["high" if x > 0.6 else "low" for x in _STEPS],
        "task": "classification",
    },
}
UPDATE_EXAMPLES = {"More of the curve": {"X": [[0.33], [0.66]], "y": [0.917, -0.73]}}


def body_description(fields: type[RowFields], examples: dict[str, Any]) -> dict[str, Any]:
    """A route's `openapi_extra`. The routes read their own bodies, in order to stream them."""
    properties = fields.model_json_schema()["properties"]
    weights = {"anyOf": [{"type": "array", "items": {"type": "number"}}, {"type": "string"}]}
    labels = {"anyOf": [{"type": "array", "items": _CELL}, {"type": "string"}]}
    arrays = {
        "X": _ROWS
        | {"description": "Rows, a flat list for one input, or objects keyed by column."},
        "y": _ROWS | {"description": "A value for each row, or a row of them for several targets."},
        "sample_weight": weights | {"description": "A weight for each row, or a column of `X`."},
        "groups": labels | {"description": "A label for each row, or a column of `X`."},
    }
    reading = ReadOptions.model_json_schema()["properties"]
    cells = {name: reading[name] for name in CELL_OPTIONS}
    document = {"type": "object", "required": ["X"], "properties": properties | cells | arrays}
    content = {
        "application/json": {
            "schema": document | {"additionalProperties": False},
            "examples": {title: {"value": value} for title, value in examples.items()},
        },
        "multipart/form-data": form(properties | reading),
        "application/octet-stream": BINARY,
    }
    return {"requestBody": {"required": True, "content": content}}
