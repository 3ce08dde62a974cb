"""The middleware. Its steps share one class, since each ASGI layer slows every request."""

import itertools
import json
import logging
import re
import secrets
import time
from collections.abc import Awaitable, Callable

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.middleware.guard import Guard
from service.middleware.logs import Log, request_id
from service.middleware.permissions import WITHHELD, is_restricted
from service.problems import FailedModel, Problem, as_problem, problem_response
from service.settings import Settings

logger = logging.getLogger("wmelm.http")

Endpoint = Callable[[Request], Awaitable[Response]]

_USABLE_ID = re.compile(rb"[\w.:=-]{1,128}")
_POLLED = ("/health/", "/v2/health/", "/metrics")
_CLIENT_LEFT = 499  # nginx's status for this. It is counted and logged, but never sent.


def with_middleware(
    app: FastAPI, settings: Settings, log: Log, shortcuts: dict[str, Endpoint]
) -> ASGIApp:
    logged = settings.access_log and logger.isEnabledFor(logging.INFO)
    stack = Middleware(app, settings, log if logged else None, shortcuts)
    if not settings.allowed_origins:
        return stack
    origins = [origin.lower().rstrip("/") for origin in settings.allowed_origins]
    return CORSMiddleware(stack, origins, ["*"], ["*"], expose_headers=["*"])


class Middleware:
    """Guards, numbers, counts and logs each request, and turns any error into its reply.

    A POST to a route in `shortcuts` goes straight to the endpoint that `app` has for it. FastAPI's
    routing and dependency solving would nearly double the CPU time of a one-row prediction.
    """

    def __init__(
        self, app: FastAPI, settings: Settings, log: Log | None, shortcuts: dict[str, Endpoint]
    ) -> None:
        self._app, self._guard, self._log = app, Guard(settings), log
        self._shortcuts = [
            (compile_path(route)[0].fullmatch, route, shortcuts[route]) for route in shortcuts
        ]
        self._metrics = app.state.metrics
        self._prefix, self._numbers = secrets.token_hex(6), itertools.count()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        headers = dict(scope["headers"])
        given = headers.get(b"x-request-id")
        if given and _USABLE_ID.fullmatch(given):
            identity = given.decode()
        else:
            identity = f"{self._prefix}-{next(self._numbers):x}"
        request_id.set(identity)
        status, route = 0, ""

        def reply(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identity.encode())]
            return send(message)

        try:
            receive = self._guard.admit(scope, headers, receive)
            for match, template, endpoint in self._shortcuts if scope["method"] == "POST" else ():
                if found := match(scope["path"]):
                    scope["app"], scope["path_params"] = self._app, found.groupdict()
                    route = template
                    response = await endpoint(Request(scope, receive))
                    await response(scope, receive, reply)
                    break
            else:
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
        route = route or getattr(scope.get("route"), "path", "other")
        seconds = time.perf_counter() - started
        self._metrics.count_request(scope["method"], route, status, seconds)
        if self._log and not (status == 200 and route.startswith(_POLLED)):
            self._log.add_request(identity, scope["method"], route, status, seconds)
        return None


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
