"""Solve, optimize, suggest and sensitivity."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Request, Response

from service.api import question_schemas as schemas
from service.api.question_schemas import At, Bounds, Question, Target
from service.api.schemas import Reference
from service.api.state import State
from service.formats.documents import whole
from service.formats.negotiation import JSON
from service.formats.replies import json_bytes
from service.problems import responses
from service.serving.threads import while_connected
from wmelm_core.queries.optimize import optimize
from wmelm_core.queries.sensitivity import sensitivity
from wmelm_core.queries.solve import solve
from wmelm_core.queries.suggest import suggest

router = APIRouter(prefix="/models", tags=["Questions"])

MAX_BYTES = 1 << 20  # room for the most readings that one call takes, however they are spelt


def _posted(body: type[Question], reply: type, example: dict[str, Any]) -> dict[str, Any]:
    """A route's OpenAPI. It reads its own body, so that curl needs no Content-Type."""
    content = {JSON: {"schema": body.model_json_schema(), "example": example}}
    return {
        "response_model": reply,
        "responses": responses(404, 409, 413, 422),
        "openapi_extra": {"requestBody": {"content": content}},
    }


@router.post(
    "/{id}/solve",
    name="solve",
    summary="Find the input that gives a reading",
    **_posted(schemas.Solve, schemas.Solution, {"y": [0.5]}),
)
async def solve_model(request: Request, id: Reference) -> Response:
    """Where no value gives a reading, or several do, a warning says so."""
    return await _answer(request, id, solve, await _body(request, schemas.Solve))


@router.post(
    "/{id}/optimize",
    name="optimize",
    summary="Find the best setting",
    **_posted(schemas.Optimize, schemas.Optimum, {"goal": "max"}),
)
async def optimize_model(request: Request, id: Reference) -> Response:
    return await _answer(request, id, optimize, await _body(request, schemas.Optimize))


@router.post(
    "/{id}/suggest",
    name="suggest",
    summary="Plan the next runs",
    **_posted(schemas.Suggest, schemas.Suggestion, {"n": 3, "goal": "max"}),
)
async def suggest_runs(request: Request, id: Reference) -> Response:
    """Make the runs, send them to `/update`, and ask again."""
    return await _answer(request, id, suggest, await _body(request, schemas.Suggest))


@router.get(
    "/{id}/sensitivity",
    name="sensitivity",
    summary="Rank the inputs by Sobol indices",
    response_model=schemas.Sensitivity,
    responses=responses(404, 409, 413, 422),
)
async def rank_inputs(
    request: Request, id: Reference, at: At = None, bounds: Bounds = None, target: Target = None
) -> Response:
    return await _answer(request, id, sensitivity, schemas.from_query(at, bounds, target))


async def _body(request: Request, kind: type[Question]) -> Question:
    async with request.app.state.uploads.receive(request) as upload:
        return kind.model_validate_json(whole(upload, MAX_BYTES).strip() or b"{}")


async def _answer(request: Request, id: str, ask: Callable[..., Any], given: Question) -> Response:
    state: State = request.app.state
    loaded = await state.models.get(id)

    def answer() -> bytes:
        found = ask(loaded.model, **given.model_dump(exclude_none=True))
        return json_bytes({"model_id": loaded.id} | vars(found))

    with while_connected(request):
        return Response(await state.threads.run(answer), media_type=JSON)
