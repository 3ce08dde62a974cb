"""Train a model, or fold new rows into one."""

from functools import partial
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Header, Request, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from service.api import training_body
from service.api.fields import (
    TRAIN_EXAMPLES,
    UPDATE_EXAMPLES,
    TrainFields,
    VersionFields,
    body_description,
)
from service.api.schemas import ModelOut, Reference, Wait, created
from service.formats.uploads import Upload
from service.jobs.intake import Base, accept
from service.parts import Parts, PartsDep
from service.problems import Problem, responses
from service.registry.records import Record
from service.serving.threads import while_connected
from wmelm_core.settings import Recipe

router = APIRouter(tags=["Training"])

Key = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=255,
        description="Makes a retry safe: the same key and request give the same model.",
    ),
]
_ANSWERS: dict[str, Any] = {
    "status_code": 202,
    "response_model": ModelOut,
    "response_description": "Accepted. The job will not be lost, whatever happens to the server.",
    "responses": {201: {"model": ModelOut, "description": "Ready within `wait`."}}
    | responses(400, 409, 413, 415, 422, 429),
}


class _Waiting(BaseModel):
    """`wait` may be a field of the form, too."""

    wait: Wait = 0


@router.post(
    "/train",
    summary="Train a model",
    openapi_extra=body_description(TrainFields, TRAIN_EXAMPLES),
    **_ANSWERS,
)
async def train(parts: PartsDep, request: Request, wait: Wait = 0, key: Key = None) -> Response:
    """Send JSON, a form with a `file`, or the file itself with the other fields in the query."""
    return await _submit(parts, request, None, key)


@router.post(
    "/models/{id}/update",
    summary="Learn from new rows",
    openapi_extra=body_description(VersionFields, UPDATE_EXAMPLES),
    **_ANSWERS,
)
async def update(
    parts: PartsDep, request: Request, id: Reference, wait: Wait = 0, key: Key = None
) -> Response:
    """Makes the next version, which has also learnt from these rows. Its `report.update` says
    whether to retrain. Updates sent to a name build on each other, in order; while the name is
    pinned, each starts from the pinned version."""
    return await _submit(parts, request, id, key)


async def _submit(
    parts: Parts, request: Request, reference: str | None, key: str | None
) -> Response:
    await run_in_threadpool(parts.registry.check_room, key)
    base = await parts.directory.resolve(reference) if reference else None
    async with request.app.state.uploads.receive(request) as upload:
        wait = _Waiting.model_validate(upload.fields).wait
        work = partial(_accept, parts, upload, reference, base, key)
        record = await to_thread.run_sync(work, limiter=parts.readers)
    parts.trainer.prompt()
    with while_connected(request):  # the job itself goes on
        record = await parts.directory.wait(record, wait)
    if wait and record.error:
        raise Problem(422, record.error["code"], record.error["detail"], model_id=record.id)
    if wait and record.status == "cancelled":
        raise Problem(409, "cancelled", f"Model {record.id} was cancelled.", model_id=record.id)
    return created(request, record)


def _accept(
    parts: Parts, upload: Upload, reference: str | None, parent: Record | None, key: str | None
) -> Record:
    fingerprint = training_body.fingerprint(upload, reference or "") if key else None
    if key and (earlier := parts.registry.repeated(key, fingerprint)):
        return earlier
    body = training_body.TrainingBody(upload, parts.settings)
    submit = partial(accept, parts.registry, idempotency_key=key or None, fingerprint=fingerprint)
    if reference and parent:
        base = Base(reference, parent, parts.store.load(parent))
        given = VersionFields.model_validate(body.fields)
        rows = body.rows(given, base.model)
        name = given.name or parent.name
        return submit(rows, base.model.recipe, name=name, base=base, promote=given.promote)
    fields = TrainFields.model_validate(body.fields)
    recipe = Recipe.parse(fields.algorithm, fields.params, fields.task, fields.seed)
    rows, named = body.rows(fields, None), bool(fields.features)
    return submit(rows, recipe, name=fields.name, promote=fields.promote, inputs_named=named)
