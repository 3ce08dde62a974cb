"""POST /models/{id}/evaluate."""

from typing import Any

from anyio import from_thread
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from service.api.fields import UPDATE_EXAMPLES, RowFields, body_description
from service.api.schemas import Reference, as_json
from service.api.state import State
from service.api.training_body import TrainingBody
from service.formats.uploads import Upload
from service.jobs import batches
from service.problems import responses
from service.serving.answers import batch_rows
from service.serving.cache import Loaded
from service.serving.threads import while_connected
from service.settings import Settings
from wmelm_core.preprocessing.columns.faults import CellError
from wmelm_core.scoring.evaluation import Evaluation

router = APIRouter(tags=["Predict"])


class Scores(BaseModel):
    model_id: str = Field(description="The id of the version that was scored.")
    n_rows: int = Field(description="Rows scored.")
    n_skipped: int = Field(description="Rows with no target, or a weight of 0.")
    n_outside: int = Field(description="Rows scored that lie beyond the training data.")
    metrics: dict[str, Any] = Field(description="With the `coverage` of the 90% interval.")
    baseline: dict[str, Any] = Field(description="For the training mean, or the classes' shares.")
    warnings: list[str]


@router.post(
    "/models/{id}/evaluate",
    summary="Score a model on new rows",
    response_model=Scores,
    responses=responses(400, 404, 409, 413, 415, 422),
    openapi_extra=body_description(RowFields, UPDATE_EXAMPLES),
)
async def evaluate(request: Request, id: Reference) -> Response:
    """Send rows with their targets, as for an update. Nothing is stored."""
    state: State = request.app.state
    loaded = await state.models.get(id)
    async with state.uploads.receive(request) as upload:
        with while_connected(request):
            work = _scores, loaded, upload, state.parts.settings
            return as_json(await state.threads.run(*work, small=upload.is_small))


def _scores(loaded: Loaded, upload: Upload, settings: Settings) -> dict[str, Any]:
    body = TrainingBody(upload, settings)
    rows = body.rows(RowFields.model_validate(body.fields), loaded.model, scoring=True)
    evaluation, done = Evaluation(loaded.model), 0
    for chunk in rows.batches:
        for batch in chunk.iter_slices(batch_rows(loaded)):
            from_thread.check_cancelled()
            try:
                if batches.weightless(batch) == len(batch):
                    evaluation.skip(len(batch))
                else:
                    evaluation.add(*batches.split(batch))
            except CellError as error:
                raise error.moved(done) from None
            done += len(batch)
    result = evaluation.result()
    result["warnings"][:0] = (rows.reading() or {}).get("remarks", [])
    return {"model_id": loaded.id, **result}
