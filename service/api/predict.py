"""POST /predict."""

from functools import partial

from anyio import from_thread
from fastapi import APIRouter, Request, Response

from service.api import predict_docs
from service.api.state import State
from service.formats import replies
from service.formats.negotiation import JSON, NPY, NPZ, negotiate
from service.formats.questions import Question
from service.formats.replies import Answers
from service.formats.tables import Scan
from service.formats.uploads import SMALL_BYTES, Upload
from service.middleware.guard import Headers
from service.problems import Problem
from service.serving.answers import answer_all, answer_at_once, batch_rows
from service.serving.cache import Loaded
from service.serving.responses import Reply, written_reply
from service.serving.threads import while_connected

router = APIRouter(tags=["Predict"])

# Written without Polars, whose threads may all be busy with a large request.
_WRITTEN_ON_THE_LOOP = (JSON, NPY, NPZ)
_KEPT_CELL_BYTES = 64  # a generous guess, for choosing between memory and a file


@router.post(
    "/predict",
    summary="Predict",
    response_model=predict_docs.Predictions,
    responses=predict_docs.RESPONSES,
    openapi_extra=predict_docs.REQUEST,
)
async def predict(request: Request) -> Response:
    """Predictions in the order of the rows.

    Send JSON, or a table (CSV, Parquet, Arrow, npy, a workbook) as the body or as a form's `file`.
    `Accept` picks the reply's format. The examples use the model that /train's first example makes.
    """
    state: State = request.app.state
    media_type = negotiate(dict(request.scope["headers"]).get(b"accept", b""))
    async with state.uploads.receive(request) as upload:
        if not upload.is_small:
            with while_connected(request):
                return await state.threads.run(_read_and_answer, state, upload, media_type)
        question = _read(state, upload, media_type)
        loaded = await state.models.get(question.options.model_id)
        small = upload.size * len(loaded.model.targets) < SMALL_BYTES
        work = partial(_answer, state, loaded, question, media_type)
        if small and question.file is None:  # too brief to be worth watching the client
            return await state.threads.run(work, small=True)
        with while_connected(request):
            return await state.threads.run(work, small=small)


def _predict_at_once(
    state: State, _: dict[str, str], headers: Headers, upload: Upload
) -> Response | None:
    """The shortcut, for a few plain rows and a model that is loaded."""
    if (media_type := negotiate(headers.get(b"accept", b""))) not in _WRITTEN_ON_THE_LOOP:
        return None
    question = _read(state, upload, media_type)
    options = question.options
    if options.keep or not (loaded := state.models.at_hand(options.model_id)):
        return None
    if not (answers := answer_at_once(loaded, question.rows, options.extras)):
        return None
    if media_type != JSON:
        return _reply(state, answers, media_type)
    state.metrics.count_rows(answers)
    return Reply(replies.json_bytes(answers.document()), JSON)


SHORTCUTS = {"/predict": _predict_at_once}


def _read(state: State, upload: Upload, media_type: str) -> Question:
    question = Question.read(upload, state.parts.settings.max_json_bytes)
    if media_type == NPY and question.options.extras.wanted:
        detail = f"An npy reply holds only predictions. For more, send Accept: {NPZ}."
        raise Problem(406, "not_acceptable", detail)
    if question.options.keep and media_type in (NPY, NPZ):
        detail = "`keep` needs a reply in JSON, CSV, Parquet or Arrow. Change the Accept header."
        raise Problem(406, "not_acceptable", detail)
    return question


def _read_and_answer(state: State, upload: Upload, media_type: str) -> Response:
    """Both in one turn on a thread, so that decoded rows never wait in the queue."""
    question = _read(state, upload, media_type)
    loaded = from_thread.run(state.models.get, question.options.model_id)
    return _answer(state, loaded, question, media_type)


def _answer(state: State, loaded: Loaded, question: Question, media_type: str) -> Response:
    options, settings = question.options, state.parts.settings
    tables = question.tables(loaded.model.schema, settings.limits, batch_rows(loaded))
    kept = question.kept(loaded.model.schema, settings.limits)
    answers = answer_all(loaded, tables, options.extras, settings.incoming)
    answers.kept = kept
    if isinstance(tables, Scan):
        answers.warnings = tables.left_out + answers.warnings
    return _reply(state, answers, media_type)


def _reply(state: State, answers: Answers, media_type: str) -> Response:
    state.metrics.count_rows(answers)
    headers = answers.headers() if media_type != JSON or answers.warnings else {}
    write = partial(replies.WRITERS[media_type], answers)
    size = sum(values.nbytes for values in answers.fields.values())
    size += _KEPT_CELL_BYTES * answers.n_rows * len(answers.kept.names) if answers.kept else 0
    return written_reply(write, size, media_type, headers, state.parts.settings.incoming)
