"""Export and import models."""

import io
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import joblib
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict

from service.api.predict_docs import BINARY
from service.api.schemas import ModelOut, Name, Reference, created
from service.formats.uploads import receive
from service.parts import PartsDep
from service.problems import Problem, responses
from wmelm_core.errors import LimitError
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
async def export_model(request: Request, id: Reference, format: Format = "npz") -> Response:
    """`npz` is for import, `joblib` loads into a scikit-learn estimator, `onnx` runs anywhere."""
    loaded = await request.app.state.models.get(id)
    content = await request.app.state.lanes.run(_exported, loaded.model, format)
    stem = f"{loaded.name}-v{loaded.version}" if loaded.name else loaded.id
    name = quote(f"{stem}.{format}")
    parameter = f"filename*=UTF-8''{name}" if "%" in name else f'filename="{name}"'
    headers = {"Content-Disposition": f"attachment; {parameter}", "Wmelm-Model-Id": loaded.id}
    return Response(content, headers=headers, media_type=_OCTETS)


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
_FORM = {
    "type": "object",
    "required": ["file"],
    "properties": {"file": BINARY["schema"], "name": _NAME | {"example": ""}},
}


@router.post(
    "/import",
    summary="Add an exported model",
    status_code=201,
    response_model=ModelOut,
    responses=responses(413, 422),
    openapi_extra={
        "parameters": [{"name": "name", "in": "query", "schema": _NAME}],
        "requestBody": {
            "required": True,
            "content": {"multipart/form-data": {"schema": _FORM}, _OCTETS: BINARY},
        },
    },
)
async def import_model(request: Request, parts: PartsDep) -> Response:
    """Takes npz only. Every array is checked, and nothing is unpickled."""
    async with receive(request, parts.settings) as upload:
        if upload.source is None:
            raise Problem(422, "invalid_request", "Send the model, as with -F file=@model.npz.")
        name = ImportFields.model_validate(upload.fields).name
        model = await request.app.state.lanes.run(_imported, upload.source)
    return created(await parts.add_model(model, name))


def _imported(source: bytes | Path) -> Model:
    if isinstance(source, Path):
        if source.stat().st_size > MAX_BYTES:
            raise LimitError(f"A model file may have up to {MAX_BYTES:,} bytes.")
        source = source.read_bytes()
    return load_npz(source)
