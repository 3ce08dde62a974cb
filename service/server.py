"""Runs the service on uvicorn."""

import errno
import gc
import ipaddress
import logging
import signal
import socket
import sys
from functools import partial
from typing import Any

import uvicorn

from service.connections import KEEP_ALIVE_SECONDS, connection_limit, expire_stalled
from service.jobs.trainer import Trainer
from service.middleware.logs import Log, configure_logging
from service.parts import Parts
from service.processes import supervise
from service.settings import Settings, StartError

log = logging.getLogger("wmelm.server")

_DRAIN_SECONDS = 8  # within the ten that Docker allows before it kills
_TICKS_A_SECOND = 10  # of uvicorn's main loop


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, parts: Parts, url: str) -> None:
        super().__init__(config)
        self._parts, self._url = parts, url

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # A full garbage collection over the imported modules would stall requests for 0.1 s.
        gc.freeze()
        log.info("listening", extra={"url": self._url, "data_dir": self._parts.settings.data_dir})

    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_A_SECOND == 0:
            seconds = self._parts.settings.client_timeout_seconds
            expire_stalled(self.server_state.connections, seconds)
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Requests that wait for a job answer now, or they would hold up the shutdown.
        self._parts.directory.close()
        await super().shutdown(sockets)


def serve(**overrides: Any) -> None:
    """Serve until SIGINT or SIGTERM. Raises `StartError` if that cannot begin."""
    settings = Settings.read(**overrides)
    if settings.predict_key and settings.api_key in (None, settings.predict_key):
        raise StartError("WMELM_PREDICT_KEY limits nothing without a different WMELM_API_KEY.")
    lines = configure_logging(settings)
    # uvicorn takes these signals while it runs, and passes them on once it has shut down.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    if settings.scheduler and not settings.scheduler_address.startswith("tcp://"):
        _ = settings.link_secret  # fails now, with a clear message, if it is not set
    with _listener(settings) as listener:
        settings = settings.model_copy(update={"port": listener.getsockname()[1]})
        if settings.n_processes > 1:
            return supervise(settings, listener, _DRAIN_SECONDS)
        parts = Parts(settings)
        assert isinstance(parts.trainer, Trainer)
        # The trainer starts up on another core while this process imports the rest.
        parts.trainer.start()
        return answer_requests(parts, listener, lines)


def answer_requests(parts: Parts, listener: socket.socket, lines: Log) -> None:
    from service.app import create_app
    from service.quick_connections import QuickConnection

    app, shortcuts = create_app(parts, lines)
    connection = partial(QuickConnection, limit=connection_limit(), shortcuts=shortcuts)
    config = uvicorn.Config(
        app,
        http=connection,  # type: ignore[arg-type]
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    host = parts.settings.host
    host = f"[{host}]" if ":" in host else host
    _Server(config, parts, f"http://{host}:{parts.settings.port}").run([listener])


def _listener(settings: Settings) -> socket.socket:
    """Listen before anything else: early requests then wait, and are not refused."""
    host, port = settings.host, settings.port
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        guarded = settings.api_key or settings.allow_open
        if not (guarded or ipaddress.ip_address(address[0]).is_loopback):
            raise StartError(
                f"On {host}, other machines could use this server. Set WMELM_API_KEY, or "
                "WMELM_ALLOW_OPEN=1 if something else controls access."
            )
        return socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise StartError(
                f"Port {port} is already in use. Choose another with --port."
            ) from None
        raise StartError(f"Cannot listen on {host}:{port}: {error.strerror}") from None
