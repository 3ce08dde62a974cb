"""Each request's id, its count in the metrics and its line in the log."""

import itertools
import logging
import re
import secrets
import time

from service.middleware.guard import Headers
from service.middleware.logs import Log, request_id
from service.middleware.metrics import Metrics
from service.settings import Settings

_USABLE_ID = re.compile(rb"[\w.:=-]{1,128}")
_POLLED = ("/health/", "/v2/health/", "/metrics")


class Recorder:
    def __init__(self, settings: Settings, metrics: Metrics, log: Log) -> None:
        logged = settings.access_log and logging.getLogger("wmelm.http").isEnabledFor(logging.INFO)
        self._metrics, self._log = metrics, log if logged else None
        self._prefix, self._numbers = secrets.token_hex(6), itertools.count()

    def identify(self, headers: Headers) -> str:
        """The request's own id or a new one, which log lines carry from now on."""
        given = headers.get(b"x-request-id")
        if given and _USABLE_ID.fullmatch(given):
            identity = given.decode()
        else:
            identity = f"{self._prefix}-{next(self._numbers):x}"
        request_id.set(identity)
        return identity

    def record(self, identity: str, method: str, route: str, status: int, started: float) -> None:
        """`route` is a template, such as /models/{id}, and `started` is from `perf_counter`."""
        seconds = time.perf_counter() - started
        self._metrics.count_request(method, route, status, seconds)
        if self._log and not (status == 200 and route.startswith(_POLLED)):
            self._log.add_request(identity, method, route, status, seconds)
