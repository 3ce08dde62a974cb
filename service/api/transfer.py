"""Export and import models."""

import io
from typing import Literal
from urllib.parse import quote

import joblib
from anyio import from_thread
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict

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

Format = Literal["npz", "onnx", "joblib"]
_OCTETS = "application/octet-stream"


class ImportFields(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name | None = None


@router.get(
    "/{id}/export",
    summary="Download a model",
    response_class=Response,
    responses={200: {"content": {_OCTETS: BINARY}}, **responses(404, 409, 422)},
)
async def export_model(
    request: Request, parts: PartsDep, id: Reference, format: Format = "npz"
) -> Response:
    """`npz` is for import, `joblib` loads into a scikit-learn estimator, `onnx` runs anywhere."""
    loaded = await request.app.state.models.get(id)
    stem = f"{loaded.name}-v{loaded.version}" if loaded.name else loaded.id
    name = quote(f"{stem}.{format}")
    parameter = f"filename*=UTF-8''{name}" if "%" in name else f'filename="{name}"'
    headers = {"Content-Disposition": f"attachment; {parameter}", "Wmelm-Model-Id": loaded.id}

    def reply() -> Response:
        content, folder = _exported(loaded.model, format), parts.settings.incoming
        return written_reply(lambda out: out.write(content), len(content), _OCTETS, headers, folder)

    with while_connected(request):
        return await request.app.state.threads.run(reply)


def _exported(model: Model, format: Format) -> bytes:
    # scikit-learn and onnx take a second to import, which start-up should not pay.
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
