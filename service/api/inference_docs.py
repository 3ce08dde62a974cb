"""How OpenAPI describes the messages of the Open Inference Protocol."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from service.api.schemas import BINARY
from service.formats.tensors import DATATYPES


@dataclass
class Server:
    name: str
    version: str
    extensions: list[str]


@dataclass
class Tensor:
    name: str
    datatype: str
    shape: list[int]


@dataclass
class Metadata:
    name: str
    versions: list[str]
    platform: str
    inputs: list[Tensor]
    outputs: list[Tensor]


@dataclass
class Ready:
    name: str
    ready: bool


@dataclass
class FilledTensor(Tensor):
    data: list[Any]


class Inferred(BaseModel):
    model_name: str
    model_version: str
    id: str = ""
    parameters: dict[str, str]
    outputs: list[FilledTensor]


class InferenceError(BaseModel):
    error: str


def _object(required: list[str], **properties: Any) -> dict[str, Any]:
    return {"type": "object", "required": required, "properties": properties}


def _list(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


_TEXT, _FLAG = {"type": "string"}, {"type": "boolean"}
_INPUT = _object(
    ["name", "shape", "datatype", "data"],
    name=_TEXT,
    shape=_list({"type": "integer", "minimum": 1}),
    datatype={"enum": [*DATATYPES]},
    data=_list({}),
)
_REQUEST = _object(
    ["inputs"],
    id=_TEXT,
    inputs=_list(_INPUT),
    outputs=_list(_object(["name"], name=_TEXT, parameters=_object([], binary_data=_FLAG))),
    parameters=_object(
        [],
        interval={"type": "number"},
        interval_kind={"enum": ["prediction", "confidence"]},
        gradient=_FLAG,
        binary_data_output=_FLAG,
    ),
)
_EXAMPLE = {"inputs": [{"name": "X", "shape": [2, 1], "datatype": "FP64", "data": [0.25, 0.5]}]}
_OCTETS = {"application/octet-stream": BINARY}

ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": InferenceError, "description": "An error"} for status in ("4XX", "5XX")
}
INFERRED: dict[str, Any] = {"response_model": Inferred, "responses": {200: {"content": _OCTETS}}}
BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": _REQUEST, "example": _EXAMPLE}, **_OCTETS},
    }
}


def operation(
    path: str, suffix: str, summary: str, extra: dict[str, Any] | None = None
) -> dict[str, Any]:
    """The OpenAPI options of a route whose endpoint reads its path parameters from the request."""
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": _TEXT, "example": example}
        for name, example in (("name", "probe"), ("version", "1"))
        if f"{{{name}}}" in path
    ]
    return {
        "summary": summary,
        "operation_id": summary.lower().replace(" ", "_") + suffix,
        "openapi_extra": {"parameters": parameters, **(extra or {})},
    }
