"""Limits on HTTP connections, which uvicorn lacks: how long they may stall, and how many."""

import asyncio
import resource
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from service.problems import Problem, problem_response

KEEP_ALIVE_SECONDS = 65  # a load balancer must be the one to close first, and most wait 60
_MOST_CONNECTIONS = 10_000
_SPARE_FILES = 128  # for the database, the store, pipes and uploads
_HEAD_BYTES = 128 << 10  # a request's line and headers


def connection_limit() -> int:
    """Raise the soft limit on open files as far as is useful, and say how many clients fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * _MOST_CONNECTIONS  # each may have a temporary file
    soft, hard_or_enough = (wanted if n == resource.RLIM_INFINITY else n for n in (soft, hard))
    if soft < (raised := min(wanted, hard_or_enough)):
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
            soft = raised
    return min(max(soft - _SPARE_FILES, soft // 2), _MOST_CONNECTIONS)


class Connection(HttpToolsProtocol):
    """uvicorn's protocol, which also knows since when it has been waiting for its client."""

    def __init__(self, *arguments: Any, limit: int, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._limit = limit
        self._since = time.monotonic()  # when the client last made progress, or was not awaited
        self._head_bytes = self._unsent_bytes = 0
        self._idle = False  # between requests, after a reply that uvicorn did not send

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """At the limit, make room by dropping the clients that have been silent longest."""
        if len(self.connections) >= self._limit:
            waiting = [c for c in self.connections if isinstance(c, Connection) and c._waiting()]
            for connection in sorted(waiting, key=lambda c: c._since)[: 1 + self._limit // 16]:
                connection._drop()
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        if self._idle or self.timeout_keep_alive_task:  # the first bytes of the next request
            self._since, self._idle = time.monotonic(), False
        self._head_bytes += len(data)  # the two callbacks below reset it
        super().data_received(data)
        if self._head_bytes > _HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are too large.")

    def on_headers_complete(self) -> None:
        self._note_progress()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._note_progress()
        super().on_body(body)

    def _note_progress(self) -> None:
        self._since, self._head_bytes, self._idle = time.monotonic(), 0, False

    def _waiting(self) -> bool:
        """Whether the server waits for the client to send a request or more of one, or to read."""
        cycle = self.cycle
        if cycle is None or cycle.response_complete or self.transport.get_write_buffer_size():
            return True
        return cycle.more_body and not (self.flow.read_paused or cycle.waiting_for_100_continue)

    def _drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()  # `close` would wait for the client to read what is unsent

    def expire(self, seconds: float) -> None:
        """Disconnect a client that has made no progress for this long."""
        now, unsent = time.monotonic(), self.transport.get_write_buffer_size()
        if self.timeout_keep_alive_task and not unsent:
            return  # idle between requests, which uvicorn times
        if self._idle and not unsent:
            if now - self._since > self.timeout_keep_alive:
                self.transport.close()
        elif unsent != self._unsent_bytes or not self._waiting():
            self._since, self._unsent_bytes = now, unsent
        elif now - self._since > seconds:
            if self.cycle and not self.cycle.response_started:
                self.transport.write(_timeout_reply(seconds))
            self._drop()


def expire_stalled(connections: Iterable[Any], seconds: float) -> None:
    """Call this about once a second."""
    for connection in list(connections):
        connection.expire(seconds)


def _timeout_reply(seconds: float) -> bytes:
    detail = f"No more of the body came for {seconds:g} seconds. Send the request again."
    response = problem_response(Problem(408, "request_timeout", detail, {"Connection": "close"}))
    return whole_reply(408, response.raw_headers, response.body)


def whole_reply(status: int, headers: list[tuple[bytes, bytes]], body: bytes | memoryview) -> bytes:
    lines = b"\r\n".join(map(b": ".join, headers))
    return b"%s%s\r\n\r\n%s" % (STATUS_LINE[status], lines, body)
