"""How OpenAPI describes /predict, whose endpoint reads the raw request for speed."""

from typing import Any

from pydantic import BaseModel, Field

from service.api.schemas import BINARY, form
from service.formats import replies
from service.formats.negotiation import JSON, NPZ
from service.formats.questions import Options
from service.formats.tables import ReadOptions
from service.problems import responses

Cell = float | str | bool | None
Numbers = list[float] | list[list[float]]


class Rows(Options):
    X: list[list[Cell]] | list[Cell] | list[dict[str, Cell]] | dict[str, list[Cell]] = Field(
        description="Rows in the order of the model's `features`, a flat list for one input, or "
        "objects keyed by column name. null is a missing value."
    )


class Predictions(BaseModel):
    """Each list has an entry for each row, which is itself a list if there are several targets."""

    model_id: str = Field(description="The id of the version that answered.")
    predictions: Numbers | list[str] | list[bool]
    outside: list[int] = Field(description="The rows, from 0, that lie beyond the training data.")
    lower: Numbers = []
    upper: Numbers = []
    gradients: list[list[float]] | list[list[list[float]]] = Field([], description="By feature.")
    probabilities: list[list[float]] = Field([], description="In the order of `classes`.")
    classes: list[Any] = []
    kept: dict[str, list[Cell]] = Field({}, description="The columns that `keep` names.")
    warnings: list[str] = []


_OPTIONS = Options.model_json_schema()["properties"]
_FIELDS = _OPTIONS | ReadOptions.model_json_schema()["properties"]
_EXAMPLES = {
    "rows": {"model_id": "probe", "X": [[0.25], [0.5]]},
    "interval and slope": {"model_id": "probe", "X": [0.25], "interval": 0.9, "gradient": True},
}
_TABLES = [kind for kind in replies.WRITERS if kind not in (JSON, NPZ)]

REQUEST = {
    "parameters": [
        {
            "name": name,
            "in": "query",
            "schema": schema,
            "description": schema.get("description", ""),
        }
        for name, schema in _FIELDS.items()
    ],
    "requestBody": {
        "required": True,
        "content": {
            JSON: {
                "schema": Rows.model_json_schema(),
                "examples": {name: {"value": value} for name, value in _EXAMPLES.items()},
            },
            "multipart/form-data": form(_FIELDS),
            **dict.fromkeys(_TABLES, BINARY),
        },
    },
}

_HEADERS = {
    "Wmelm-Model-Id": "Unless the reply is JSON: the id of the version that answered.",
    "Wmelm-Outside": "Unless the reply is JSON: how many rows lie beyond the training data.",
    "Wmelm-Warnings": "Unless the reply is JSON: a JSON list of warnings, if there are any.",
}
RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {
        "content": {kind: BINARY for kind in replies.WRITERS if kind != JSON},
        "headers": {
            name: {"description": text, "schema": {"type": "string"}}
            for name, text in _HEADERS.items()
        },
    },
    **responses(400, 404, 406, 409, 413, 415, 422),
}
RESPONSES[400]["content"] = RESPONSES[400]["content"] | {"text/plain": {}}  # a URL past 64 kB
