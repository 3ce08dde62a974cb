"""Errors as RFC 9457 problem documents, each with a stable `code`."""

import errno
import json
import reprlib
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from wmelm_core.errors import InputError, LimitError

MEDIA_TYPE = "application/problem+json"
_FAULTS_SHOWN = 5
_LOCATIONS = {"body", "query", "path", "header"}


class Problem(Exception):
    """A refusal or failure that the client is told about. `extra` goes into the document."""

    def __init__(
        self,
        status: int,
        code: str,
        detail: str,
        headers: Mapping[str, str] | None = None,
        **extra: Any,
    ) -> None:
        super().__init__(status, code, detail)
        self.status, self.code, self.detail = status, code, detail
        self.headers, self.extra = headers, extra

    def __str__(self) -> str:
        return self.detail


class Outage(Problem):
    """The database or the store cannot be used just now; the same call may work later."""


class FailedModel(Problem):
    """A model cannot answer, and `detail` says why its training failed."""


def refusal(detail: str) -> Problem:
    return Problem(422, "invalid_request", detail)


def unavailable(part: str) -> Outage:
    detail = f"The {part} is not available. Try again shortly."
    return Outage(503, f"{part}_unavailable", detail, {"Retry-After": "2"})


def disk_full() -> Outage:
    return Outage(507, "disk_full", "The server's disk is full. Free some space and try again.")


def invalid_fields(faults: Iterable[Any]) -> Problem:
    """One problem from pydantic's list of faults, naming each field and its value."""
    lines = []
    for fault in list(faults)[:_FAULTS_SHOWN]:
        place = fault["loc"][1:] if fault["loc"] and fault["loc"][0] in _LOCATIONS else fault["loc"]
        line = fault["msg"].removeprefix("Value error, ").rstrip(".")
        if fault["type"] == "extra_forbidden":
            line = "there is no such field; see /docs"
        elif place and fault["type"] != "missing":
            line += f" (got {reprlib.repr(fault['input'])})"
        lines.append(f"{'.'.join(map(str, place))}: {line}" if place else line)
    return refusal("; ".join(lines) + ".")


def as_problem(error: BaseException) -> Problem | None:
    """What the client should hear about `error`, or None if it is a fault of the program."""
    match error:
        case Problem():
            return error
        case InputError():
            return Problem(413 if isinstance(error, LimitError) else 422, error.code, str(error))
        case ValidationError():
            return invalid_fields(error.errors())
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return Problem(error.status_code, code, error.detail, error.headers)
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG):
            return disk_full()
    return None


def problem_response(problem: Problem) -> Response:
    document = {
        "type": "about:blank",
        "title": HTTPStatus(problem.status).phrase,
        "status": problem.status,
        "code": problem.code,
        "detail": problem.detail,
        **problem.extra,
    }
    return Response(json.dumps(document), problem.status, problem.headers, MEDIA_TYPE)


class ProblemDocument(BaseModel):
    """An error. `code` is stable, and `detail` names the cause and the remedy."""

    type: str
    title: str
    status: int
    code: str
    detail: str


def responses(*statuses: int | str) -> dict[int | str, dict[str, Any]]:
    """OpenAPI's description of these error replies, for a route's `responses=`."""
    content = {MEDIA_TYPE: {"schema": ProblemDocument.model_json_schema()}}
    return {
        status: {
            "description": HTTPStatus(status).phrase if isinstance(status, int) else "A problem",
            "content": content,
        }
        for status in statuses
    }
