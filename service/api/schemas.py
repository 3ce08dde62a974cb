"""The model's JSON, and the parameters that many routes share."""

from datetime import datetime
from typing import Annotated, Any

import orjson
from fastapi import Path, Query, Request, Response
from pydantic import AfterValidator, BaseModel, Field

from service.middleware.proxy import path_prefix
from service.registry.promotion import Promote
from service.registry.records import ID, NAME, Record, Status

LONGEST_WAIT = 3600
BINARY = {"schema": {"type": "string", "format": "binary"}}


def _checked_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise ValueError(
            "use up to 128 letters, digits, spaces and . _ + -, with a letter or digit at each end"
        )
    if ID.fullmatch(name) or name == "import":
        raise ValueError("this could be mistaken for an id or a route; choose another")
    return name


Name = Annotated[str, AfterValidator(_checked_name)]
Reference = Annotated[
    str, Path(description="An id, a name, or `name@3` for a version.", examples=["probe"])
]
Wait = Annotated[
    float,
    Query(
        ge=0,
        le=LONGEST_WAIT,
        description="Seconds to wait for training to end before answering.",
        openapi_examples={"a minute": {"value": 60}},
    ),
]


class Failure(BaseModel):
    code: str
    detail: str


class Promotion(BaseModel):
    promote: Promote
    promoted: bool = Field(description="Whether its name moved to it, or will once unpinned.")
    reason: str
    compared_with: str | None = Field(description="The id of the version that was being served.")
    scores: dict[str, Any] = Field(description="By target: `metric`, `rows`, `new` and `served`.")


class ModelOut(BaseModel):
    """A model, from the moment that it is queued. What is not known yet is null."""

    id: str
    name: str | None
    version: int
    pinned: bool = Field(description="Whether its name is held to this version.")
    parent: str | None = Field(description="The id of the model that it is an update of.")
    status: Status
    progress: float = Field(ge=0, le=1)
    algorithm: str | None
    params: dict[str, Any] | None
    task: str | None
    seed: int | None
    features: list[str] | None = Field(description="The inputs that a prediction needs, in order.")
    targets: list[str] | None
    classes: list[Any] | None
    n_rows: int | None = Field(description="Rows learnt from.")
    n_nodes: int | None
    metrics: dict[str, Any] | None = Field(description="Measured on rows not fitted to.")
    warnings: list[str] = Field(description="What its user must know, in sentences.")
    data_hash: str | None = Field(description="SHA-256 of the columns that were sent, as read.")
    wmelm_version: str | None = Field(description="The version that trained or imported it.")
    promotion: Promotion | None = Field(description="Set when a model with a name becomes ready.")
    error: Failure | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    report: dict[str, Any] | None = Field(description="What was learnt, and what was left out.")


class ModelPage(BaseModel):
    models: list[ModelOut]
    total: int
    next: str | None = Field(description="The path of the next page.")


def form(fields: dict[str, Any]) -> dict[str, Any]:
    """OpenAPI's description of a form with a file and these fields.

    Each is text with an empty example, so that /docs sends only what is filled in.
    """
    properties = {"file": BINARY["schema"]} | {
        name: {"type": "string", "description": about.get("description", ""), "example": ""}
        for name, about in fields.items()
    }
    return {"schema": {"type": "object", "required": ["file"], "properties": properties}}


def as_json(document: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(document), status, media_type="application/json")


def created(request: Request, record: Record) -> Response:
    """201 for a new model that is ready, and 202 for one that is not yet."""
    response = as_json(record.public(), 201 if record.status == "ready" else 202)
    response.headers["Location"] = f"{path_prefix(request)}/models/{record.id}"
    return response
