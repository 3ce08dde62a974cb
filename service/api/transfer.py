"""Export and import models."""

import io
from typing import Annotated, Any, Literal
from urllib.parse import quote

import joblib
from anyio import from_thread
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict

from service.api.question_schemas import At, Bounds, Target, from_query
from service.api.schemas import BINARY, ModelOut, Name, Reference, created, form
from service.formats.documents import whole
from service.formats.npz import check_archive
from service.formats.uploads import Upload
from service.parts import Parts, PartsDep
from service.problems import refusal, responses
from service.registry.records import Record
from service.serving.responses import written_reply
from service.serving.threads import while_connected
from wmelm_core.model.model import Model
from wmelm_core.model.saving import MAX_BYTES, dump_npz, load_npz

router = APIRouter(prefix="/models", tags=["Export and import"])

Format = Literal["npz", "onnx", "joblib", "c", "csv"]
_OCTETS = "application/octet-stream"
_DEVICE_TYPES = {"c": "text/x-c; charset=utf-8", "csv": "text/csv; charset=utf-8"}
Tolerance = Annotated[
    float | None, Query(description="The most that it may differ from the model, in y's units.")
]
Prefix = Annotated[str | None, Query(description="`NAME_predict`'s; by default the model's name.")]


class ImportFields(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name | None = None


@router.get(
    "/{id}/export",
    summary="Download a model",
    response_class=Response,
    responses={
        200: {"content": {_OCTETS: BINARY, "text/x-c": {}, "text/csv": {}}},
        **responses(404, 409, 413, 422),
    },
)
async def export_model(
    request: Request,
    parts: PartsDep,
    id: Reference,
    format: Format = "npz",
    tolerance: Tolerance = None,
    precision: Literal["double", "single"] | None = None,
    name: Prefix = None,
    at: At = None,
    bounds: Bounds = None,
    target: Target = None,
) -> Response:
    """`npz` is for import, `joblib` loads into a scikit-learn estimator, `onnx` runs anywhere.

    `c` is a C99 header and `csv` a look-up table. The other parameters are for these two.
    """
    options = {"tolerance": tolerance, "precision": precision, "name": name}
    options |= from_query(at, bounds, target).model_dump()
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    if given and format not in _DEVICE_TYPES:
        raise refusal(f"{', '.join(given)}: only for format=c or format=csv; {format} is exact.")
    loaded = await request.app.state.models.get(id)
    stem = f"{loaded.name}-v{loaded.version}" if loaded.name else loaded.id
    file = quote(f"{stem}.{'h' if format == 'c' else format}")
    parameter = f"filename*=UTF-8''{file}" if "%" in file else f'filename="{file}"'
    headers = {"Content-Disposition": f"attachment; {parameter}", "Wmelm-Model-Id": loaded.id}

    def reply() -> Response:
        content = _exported(loaded.model, format, {"name": loaded.name or "model"} | given)
        kind, folder = _DEVICE_TYPES.get(format, _OCTETS), parts.settings.incoming
        return written_reply(lambda out: out.write(content), len(content), kind, headers, folder)

    with while_connected(request):
        return await request.app.state.threads.run(reply)


def _exported(model: Model, format: Format, options: dict[str, Any]) -> bytes:
    # scikit-learn and onnx take a second to import, which start-up should not pay.
    if format in _DEVICE_TYPES:
        from wmelm_core.export.device import export

        return export(model, format, **options).encode()
    if format == "onnx":
        from wmelm_core.export import to_onnx

        return to_onnx(model).SerializeToString()
    if format == "joblib":
        from wmelm_core.estimators import as_estimator

        joblib.dump(as_estimator(model), file := io.BytesIO())
        return file.getvalue()
    return dump_npz(model)


_NAME = {"type": "string", "description": "The model becomes the next version of this name."}


@router.post(
    "/import",
    summary="Add an exported model",
    status_code=201,
    response_model=ModelOut,
    responses=responses(400, 413, 415, 422),
    openapi_extra={
        "parameters": [{"name": "name", "in": "query", "schema": _NAME}],
        "requestBody": {
            "required": True,
            "content": {"multipart/form-data": form({"name": _NAME}), _OCTETS: BINARY},
        },
    },
)
async def import_model(request: Request, parts: PartsDep) -> Response:
    """Takes npz only. Every array is checked, and nothing is unpickled."""
    async with request.app.state.uploads.receive(request) as upload:
        if not upload.source:
            raise refusal("Send the model, as with -F file=@model.npz.")
        name = ImportFields.model_validate(upload.fields).name
        return created(request, await request.app.state.threads.run(_import, parts, upload, name))


def _import(parts: Parts, upload: Upload, name: str | None) -> Record:
    """The thread is held until the model is stored, which bounds how many are in memory."""
    check_archive(upload, MAX_BYTES)
    return from_thread.run(parts.add_model, load_npz(whole(upload, MAX_BYTES)), name)
