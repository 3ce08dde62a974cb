"""Look at, pin, cancel and delete models."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from service.api.schemas import ModelOut, ModelPage, Reference, Wait, as_json
from service.middleware.permissions import WITHHELD, is_restricted
from service.middleware.proxy import path_prefix
from service.parts import PartsDep
from service.problems import responses
from service.registry.records import Record, Status
from service.serving.threads import while_connected

router = APIRouter(prefix="/models", tags=["Models"])


@router.get("", summary="List models", response_model=ModelPage)
async def list_models(
    parts: PartsDep,
    request: Request,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
    name: Annotated[str | None, Query(description="Only the versions of this name.")] = None,
    status: Status | None = None,
) -> Response:
    """Newest first, without their reports."""
    records, total = await run_in_threadpool(
        parts.registry.page, limit=limit, offset=offset, name=name, status=status
    )
    await parts.directory.refresh()
    rest = request.url.include_query_params(offset=offset + limit)
    following = f"{path_prefix(request)}/models?{rest.query}" if offset + limit < total else None
    return as_json(
        {"models": [_shown(request, r) for r in records], "total": total, "next": following}
    )


@router.get("/{id}", summary="Get a model", response_model=ModelOut, responses=responses(404))
async def get_model(parts: PartsDep, request: Request, id: Reference, wait: Wait = 0) -> Response:
    """A name gives the version that it serves. With `wait`, the one in training, if any."""
    record = await run_in_threadpool(parts.registry.find, id, unfinished_first=wait > 0)
    with while_connected(request):
        return as_json(_shown(request, await parts.directory.wait(record, wait)))


def _shown(request: Request, record: Record) -> dict[str, Any]:
    """The predict key sees no report and no cause of a failure, since both may quote rows."""
    if is_restricted(request.scope):
        record = replace(
            record, report=None, error=record.error and record.error | {"detail": WITHHELD}
        )
    return record.public()


@router.delete("/{id}", summary="Delete a model", status_code=204, responses=responses(404))
async def delete_model(parts: PartsDep, id: Reference) -> None:
    """Stops its training and removes all that is stored for it. A name means every version."""
    await parts.change(parts.registry.delete, id)


@router.post(
    "/{id}/cancel", summary="Stop training", response_model=ModelOut, responses=responses(404, 409)
)
async def cancel_model(parts: PartsDep, id: Reference) -> Response:
    return as_json((await parts.change(parts.registry.cancel, id)).public())


@router.post(
    "/{id}/pin", summary="Pin a version", response_model=ModelOut, responses=responses(404, 409)
)
async def pin_model(parts: PartsDep, id: Reference) -> Response:
    """Its name serves this version from now on, whatever is trained later."""
    return as_json((await parts.change(parts.registry.pin, id, pinned=True)).public())


@router.delete(
    "/{id}/pin", summary="Unpin a name", response_model=ModelOut, responses=responses(404, 409)
)
async def unpin_model(parts: PartsDep, id: Reference) -> Response:
    """The name serves its newest promoted version again. The reply is that version."""
    return as_json((await parts.change(parts.registry.pin, id, pinned=False)).public())
