"""The server's side of the trainer process (training/__main__.py): start, prompt, restart."""

import asyncio
import json
import logging
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress

from pydantic import SecretStr

from service.problems import Outage
from service.registry.queue import Queue
from service.settings import Settings

log = logging.getLogger("wmelm.training")

_RESTART_SECONDS = 0.1


class Trainer:
    def __init__(self, settings: Settings, queue: Queue) -> None:
        self._settings, self._queue = settings, queue
        self._process: subprocess.Popen[bytes] | None = None
        self._link: socket.socket | None = None

    def start(self) -> None:
        settings = self._settings
        if self._process or not (settings.workers or settings.scheduler):
            return
        self._link, far_end = socket.socketpair()
        self._link.setblocking(False)
        with far_end:
            self._process = subprocess.Popen(
                # -P: a folder named "service" in the working directory is not ours.
                [sys.executable, "-P", "-m", "service.jobs", str(far_end.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[far_end.fileno()],
                # Not a new session, which Linux would schedule apart whatever its priority.
                process_group=0,
                env={**os.environ, "PYTHONWARNINGS": "ignore:resource_tracker"},
            )
        assert self._process.stdin
        given = settings.model_dump(exclude={"api_key"})
        with suppress(OSError), self._process.stdin as pipe:
            priority = os.getpriority(os.PRIO_PROCESS, 0) + settings.worker_nice
            os.setpriority(os.PRIO_PROCESS, self._process.pid, priority)
            pipe.write(json.dumps(given, default=_revealed).encode())

    def prompt(self) -> None:
        """Have the trainer look at the queue now, not at its next tick."""
        if self._link:
            with suppress(OSError):
                self._link.send(b".")

    async def supervise(self, on_news: Callable[[], Awaitable[None]]) -> None:
        loop = asyncio.get_running_loop()
        while self._link:
            with suppress(OSError):
                while await loop.sock_recv(self._link, 4096):
                    await on_news()
            await asyncio.to_thread(self.stop, orderly=False)
            log.warning("trainer_restarting")
            await asyncio.sleep(_RESTART_SECONDS)
            self.start()

    def stop(self, *, orderly: bool) -> None:
        """End the trainer and its workers, and put their jobs back in the queue."""
        process, link, self._process, self._link = self._process, self._link, None, None
        if process and link:
            # SIGTERM ends them all at once, but lets multiprocessing remove its semaphores.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGTERM)
            process.wait()
            link.close()
            with suppress(Outage):
                self._queue.release(orderly=orderly)


def _revealed(value: object) -> str:
    return value.get_secret_value() if isinstance(value, SecretStr) else str(value)
