"""The middleware. Its steps share one class, since each ASGI layer slows every request."""

import json
import logging
import time
from collections.abc import Awaitable

from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.middleware.guard import Guard
from service.middleware.logs import request_id
from service.middleware.permissions import WITHHELD, is_restricted
from service.middleware.recorder import Recorder
from service.problems import FailedModel, Problem, as_problem, problem_response
from service.settings import Settings

logger = logging.getLogger("wmelm.http")

_CLIENT_LEFT = 499  # nginx's status for this. It is counted and logged, but never sent.


def with_middleware(app: ASGIApp, settings: Settings, recorder: Recorder) -> ASGIApp:
    stack = Middleware(app, Guard(settings), recorder)
    if not settings.allowed_origins:
        return stack
    origins = [origin.lower().rstrip("/") for origin in settings.allowed_origins]
    return CORSMiddleware(stack, origins, ["*"], ["*"], expose_headers=["*"])


class Middleware:
    """Guards, numbers, counts and logs each request, and turns any error into its reply."""

    def __init__(self, app: ASGIApp, guard: Guard, recorder: Recorder) -> None:
        self._app, self._guard, self._recorder = app, guard, recorder

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, headers, status = time.perf_counter(), dict(scope["headers"]), 0
        identity = self._recorder.identify(headers)

        def reply(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identity.encode())]
            return send(message)

        try:
            self._guard.admit(scope, headers)
            receive = self._guard.capped(receive) if b"transfer-encoding" in headers else receive
            await self._app(scope, receive, reply)
        except ClientDisconnect:
            status = status or _CLIENT_LEFT
        except Exception as error:
            problem = as_problem(error) or _report(error)
            if isinstance(problem, FailedModel) and is_restricted(scope):
                detail = f"Model {problem.extra['model_id']} failed. {WITHHELD}"
                problem = Problem(problem.status, problem.code, detail, **problem.extra)
            if not status:
                await _error_response(problem, scope["path"])(scope, receive, reply)
        route = getattr(scope.get("route"), "path", "other")
        return self._recorder.record(identity, scope["method"], route, status, started)


def _error_response(problem: Problem, path: str) -> Response:
    """A problem document, or under /v2 the inference protocol's own form of error."""
    if path != "/v2" and not path.startswith("/v2/"):
        return problem_response(problem)
    status = 400 if problem.status == 422 else problem.status
    return Response(
        json.dumps({"error": problem.detail}), status, problem.headers, "application/json"
    )


def _report(error: Exception) -> Problem:
    logger.error("request_failed", exc_info=error)
    detail = f"The service failed. Its log has the cause, under request {request_id.get()}."
    return Problem(500, "internal_error", detail)
