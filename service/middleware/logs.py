"""One line for each event, as JSON or, on a terminal, as text.

Lines are written by a thread of their own, so a slow or stuck reader of standard
error never holds up a request: past a backlog, the oldest lines are dropped. Writing each request's
line through `logging` instead would cost a one-row prediction a fifth more CPU time.
"""

import atexit
import logging
import os
import sys
import threading
import time
import traceback
from collections import deque
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import msgspec

from service.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_BACKLOG = 20_000  # lines: a few megabytes, and seconds of the heaviest traffic
_GATHER_SECONDS = 0.05  # one wake-up and one write then serve many requests
_FLUSH_SECONDS = 1.0  # how long an exit waits for a stuck reader
_RECORD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}

# Not orjson: each of its results holds a few kilobytes, which slows requests while lines wait.
_encode = msgspec.json.Encoder(enc_hook=str).encode


class Log(logging.Handler):
    """The handler of every logger. `add_request` skips the cost of making a log record."""

    def __init__(self, as_json: bool, debug: bool) -> None:
        super().__init__()
        self._format = _json_line if as_json else _text_line
        self._trace = traceback.format_exception if debug else _without_messages
        self._lines: deque[bytes] = deque(maxlen=_BACKLOG)
        self._pending = threading.Event()
        self._ending = False
        self._writer = threading.Thread(target=self._write, name="log", daemon=True)
        self._writer.start()
        atexit.register(self.finish)

    def add_request(
        self, identity: str, method: str, route: str, status: int, seconds: float
    ) -> None:
        """`route` is a template, such as /models/{id}: a path or a query may hold users' words."""
        event = {
            "time": datetime.now(UTC),
            "level": "info",
            "event": "request",
            "request_id": identity,
            "method": method,
            "route": route,
            "status": status,
            "ms": int(seconds * 1e5) / 100,
        }
        self._add(event)

    def _add(self, event: dict[str, Any]) -> None:
        self._lines.append(self._format(event))
        if not self._pending.is_set():
            self._pending.set()

    def emit(self, record: logging.LogRecord) -> None:
        event = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            "logger": record.name,
        }
        if current := request_id.get():
            event["request_id"] = current
        event |= {name: value for name, value in vars(record).items() if name not in _RECORD_FIELDS}
        if record.exc_info and (error := record.exc_info[1]):
            event["traceback"] = "".join(self._trace(error))
        self._add(event)

    def finish(self) -> None:
        """Write what is left."""
        self._ending = True
        self._pending.set()
        self._writer.join(_FLUSH_SECONDS)

    def _write(self) -> None:
        while self._lines or not self._ending:
            self._pending.wait()
            time.sleep(_GATHER_SECONDS)
            if not self._ending:
                self._pending.clear()
            text = b"".join([self._lines.popleft() for _ in range(len(self._lines))])
            with suppress(OSError):  # a closed pipe or a full disk
                while text:
                    text = text[os.write(2, text) :]


def _without_messages(error: BaseException) -> list[str]:
    """The stacks and types of an error and its causes. Their messages may quote users' data."""
    lines: list[str] = []
    link: traceback.TracebackException | None = traceback.TracebackException.from_exception(error)
    while link:
        kind = next(line for line in link.format_exception_only() if line[0] != " ")
        lines[:0] = [*link.stack.format(), kind.partition(":")[0].strip() + "\n"]
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    return lines


def _json_line(event: dict[str, Any]) -> bytes:
    try:
        return _encode(event) + b"\n"
    except (TypeError, UnicodeError):  # keys that are not text, or text that is not Unicode
        return _encode({key: ascii(value) for key, value in event.items()}) + b"\n"


def _text_line(event: dict[str, Any]) -> bytes:
    clock = event.pop("time").astimezone().strftime("%H:%M:%S")
    event.pop("logger", None)
    head = f"{clock} {event.pop('level'):7} {event.pop('event')}"
    tail = f"\n{event.pop('traceback')}" if "traceback" in event else ""
    fields = "".join(f" {name}={value}" for name, value in event.items())
    return f"{head}{fields}{tail}\n".encode(errors="backslashreplace")


def configure_logging(settings: Settings) -> Log:
    """Send every logger to standard error. Other libraries log only warnings and errors."""
    automatic = settings.log_format == "auto"
    as_json = not sys.stderr.isatty() if automatic else settings.log_format == "json"
    log = Log(as_json, debug=settings.log_level == "debug")
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    logging.basicConfig(handlers=[log], level=max(level, logging.WARNING), force=True)
    logging.captureWarnings(True)
    for name in ("wmelm", "service"):
        logging.getLogger(name).setLevel(level)
    return log
