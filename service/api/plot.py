"""A model's charts, as pictures and as Vega-Lite."""

from functools import partial
from typing import Annotated, Any, Literal

from anyio import from_thread
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from service.api.schemas import BINARY, Reference
from service.api.state import State
from service.formats.replies import json_bytes
from service.page.charts import CHARTS, Study
from service.page.routes import vega
from service.problems import Problem, responses
from service.serving.threads import while_connected
from wmelm_core.model.model import Model

router = APIRouter(prefix="/models", tags=["Pictures"])

MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml", "json": "application/json"}
Target = Annotated[str | None, Query(description="Which of several targets; by default the first.")]


class ChartOut(BaseModel):
    name: str
    title: str
    caption: str
    panels: list[dict[str, Any]]


class ChartsOut(BaseModel):
    """`inputs` gives each feature's name, kind and a typical value, for a form."""

    charts: list[ChartOut]
    inputs: list[dict[str, Any]]


@router.get(
    "/{id}/plot",
    summary="See the fit",
    response_class=Response,
    responses={
        200: {"content": {"image/png": BINARY, "image/svg+xml": {}, "application/json": {}}},
        **responses(404, 409, 422),
    },
)
async def plot(
    request: Request,
    id: Reference,
    format: Literal["png", "svg", "json"] = "png",
    chart: Annotated[str, Query(json_schema_extra={"enum": list(CHARTS)})] = "fit",
    target: Target = None,
) -> Response:
    """`fit` is a curve for one input, a map for two, predicted against actual for more, and a
    confusion matrix for classes. `json` is the Vega-Lite document."""
    state: State = request.app.state
    loaded = await state.models.get(id)

    async def draw() -> bytes:
        make = partial(state.threads.run, _picture, loaded.model, target, chart)
        return await (make() if format == "json" else vega.draw(make, format))

    with while_connected(request):
        content = await state.pictures.get((loaded.id, target, chart, format), draw)
    return Response(content, media_type=MEDIA_TYPES[format])


@router.get(
    "/{id}/charts",
    summary="Every chart of a model, in Vega-Lite",
    response_model=ChartsOut,
    responses=responses(404, 409, 422),
)
async def charts(request: Request, id: Reference, target: Target = None) -> Response:
    """What the web page draws."""
    state: State = request.app.state
    loaded = await state.models.get(id)
    make = partial(state.threads.run, _charts, loaded.model, target)
    with while_connected(request):
        content = await state.pictures.get((loaded.id, target), make)
    return Response(content, media_type=MEDIA_TYPES["json"])


def _picture(model: Model, target: str | None, name: str) -> bytes:
    study = Study.of(model, target)
    if name in CHARTS and (chart := CHARTS[name](study)):
        return json_bytes(chart.as_picture())
    others = ", ".join(other for other, make in CHARTS.items() if make(study))
    raise Problem(422, "no_such_chart", f"chart: this model has no {name!r:.40}; it has {others}.")


def _charts(model: Model, target: str | None) -> bytes:
    study = Study.of(model, target)
    found = []
    for name, make in CHARTS.items():
        from_thread.check_cancelled()
        if chart := make(study):
            found.append({"name": name} | chart.for_page())
    return json_bytes({"charts": found, "inputs": study.form()})
