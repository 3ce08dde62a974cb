"""The outermost ASGI layer. It is one layer because each costs a one-row prediction dearly."""

import itertools
import json
import logging
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.middleware.guard import Guard, is_open
from service.middleware.logs import Log, request_id
from service.problems import Problem, as_problem, problem_response
from service.settings import Settings

logger = logging.getLogger("wmelm.http")

Endpoint = Callable[[Request], Awaitable[Response]]

_USABLE_ID = re.compile(rb"[\w.:=-]{1,128}")
_POLLED = ("/health/", "/v2/health/", "/metrics")


def surround(app: FastAPI, settings: Settings, log: Log, shortcuts: dict[str, Endpoint]) -> ASGIApp:
    """`app` as the outside meets it."""
    if settings.api_key:
        _document_key(app)
    logged = settings.access_log and logger.isEnabledFor(logging.INFO)
    edge = Edge(app, Guard(settings), log if logged else None, shortcuts)
    if not settings.allowed_origins:
        return edge
    origins = [origin.lower().rstrip("/") for origin in settings.allowed_origins]
    return CORSMiddleware(edge, origins, ["*"], ["*"], expose_headers=["*"])


def _document_key(app: FastAPI) -> None:
    """Tell OpenAPI of the key, which gives /docs its Authorize button."""
    plain = app.openapi

    def with_key() -> dict[str, Any]:
        document = plain()
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                operation["security"] = [] if is_open(path) else [{"key": []}]
        return document

    app.openapi = with_key  # type: ignore[method-assign]


class Edge:
    """Guards, numbers, counts and logs each request, and turns any error into its reply.

    A POST to a route in `shortcuts` goes straight to its endpoint, the very one that `app` would
    reach after routing and dependency solving that take longer than a prediction.
    """

    def __init__(
        self,
        app: FastAPI,
        guard: Guard,
        log: Log | None,
        shortcuts: dict[str, Endpoint],
    ) -> None:
        self._app, self._guard, self._log = app, guard, log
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
        except Exception as error:
            problem = as_problem(error) or _report(error)
            if not status:
                await _error_response(problem, scope["path"])(scope, receive, reply)
        route = route or getattr(scope.get("route"), "path", "other")
        seconds = time.perf_counter() - started
        self._metrics.count_request(scope["method"], route, status, seconds)
        if self._log and not (status == 200 and route.startswith(_POLLED)):
            self._log.add_request(identity, scope["method"], route, status, seconds)
        return None


def _error_response(problem: Problem, path: str) -> Response:
    """A problem document, or under /v2 the one field that the inference protocol has for it."""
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
