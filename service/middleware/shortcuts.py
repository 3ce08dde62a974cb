"""Short requests for predictions, answered as soon as they are read, without ASGI.

An ASGI call, with its task, its two writes to the socket and FastAPI's routing, takes several times
the CPU time of predicting one row. A shortcut gives only the reply that the route would give, and
only if that is a 200 that needs no waiting. Every other request, and so every error, is left to the
route, which starts afresh.
"""

import logging
import time
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import httptools
from msgspec import Struct
from starlette.responses import Response
from starlette.routing import compile_path

from service.formats.uploads import SMALL_BYTES, Upload, query_fields
from service.middleware.guard import Guard, Headers
from service.middleware.recorder import Recorder
from service.problems import Problem, as_problem
from service.settings import Settings

logger = logging.getLogger("wmelm.http")

# Takes the path's parameters, the headers and the body. Gives a reply in memory, or None.
Endpoint = Callable[[dict[str, str], Headers, Upload], Response | None]

_NEED_THE_ROUTE = frozenset({b"content-encoding", b"expect", b"origin", b"upgrade"})


class _Target(Struct):
    """What a URL asks for. `route` is the path's template."""

    endpoint: Endpoint
    route: str
    path: str
    parameters: dict[str, str]
    fields: dict[str, Any]


class ShortRequest(Struct):
    """One that a shortcut may answer. Its `body` grows as it arrives."""

    target: _Target
    headers: Headers
    started: float
    body: bytes = b""


class Shortcuts:
    """`endpoints` are by the template of their route. A body has fewer than `most_bytes`."""

    def __init__(
        self, endpoints: Mapping[str, Endpoint], settings: Settings, recorder: Recorder
    ) -> None:
        self.most_bytes = min(SMALL_BYTES, settings.max_upload_bytes)
        self._routes = [(compile_path(route)[0], route, endpoints[route]) for route in endpoints]
        self._guard, self._recorder = Guard(settings), recorder
        self._target = lru_cache(maxsize=64)(self._find_target)
        self._cors_headers = [(b"vary", b"Origin")] if settings.allowed_origins else []

    def accept(self, url: bytes, headers: Headers) -> ShortRequest | None:
        """A POST whose headers have arrived, unless they rule a shortcut out."""
        started = time.perf_counter()
        if (
            (target := self._target(url)) is None
            or not _NEED_THE_ROUTE.isdisjoint(headers)
            or int(headers.get(b"content-length", 0)) >= self.most_bytes
            or headers.get(b"content-type", b"")[:10].lower() == b"multipart/"
        ):
            return None
        try:
            self._guard.admit({"method": "POST", "path": target.path}, headers)
        except Problem:
            return None
        return ShortRequest(target, headers, started)

    def answer(self, request: ShortRequest) -> Response | None:
        """The reply, which has been counted and logged; or None."""
        target, headers = request.target, request.headers
        identity = self._recorder.identify(headers)
        upload = Upload(target.fields, request.body, headers.get(b"content-type", b""))
        try:
            reply = upload.is_small and target.endpoint(target.parameters, headers, upload)
        except Exception as error:
            if not as_problem(error):
                logger.error("shortcut_failed", exc_info=error)
            return None
        if not reply:
            return None
        reply.raw_headers += [(b"x-request-id", identity.encode()), *self._cors_headers]
        self._recorder.record(identity, "POST", target.route, 200, request.started)
        return reply

    def _find_target(self, url: bytes) -> _Target | None:
        parts = httptools.parse_url(url)
        path = unquote(parts.path.decode("ascii"))
        for pattern, route, endpoint in self._routes:
            if found := pattern.fullmatch(path):
                fields = query_fields(parts.query or b"")
                return _Target(endpoint, route, path, found.groupdict(), fields)
        return None
