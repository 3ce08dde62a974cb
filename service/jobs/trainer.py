"""The server's side of the trainer process (jobs/__main__.py): starts, watches and restarts it."""

import asyncio
import json
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from service.board import Board, new_signal
from service.jobs.supervision import backoff, exit_reason
from service.problems import Outage, Problem
from service.registry.queue import Queue
from service.settings import Settings

log = logging.getLogger("wmelm.training")

_START_SECONDS = 120  # of silence from a trainer that is starting, which a busy machine slows
_SILENT_LEASES = 3  # of silence from a running trainer, whose jobs' leases have then long run out


class Trainer:
    """`workers` is how many are connected. `fault` says why training is down, if it is."""

    def __init__(self, settings: Settings, queue: Queue) -> None:
        self._settings, self._queue = settings, queue
        self._process: subprocess.Popen[bytes] | None = None
        self._link: socket.socket | None = None
        self._enabled = bool(settings.workers or settings.scheduler)
        self._down_since = 0.0
        self.workers = 0
        self.fault = None if self._enabled else "This server has no workers (WMELM_WORKERS=0)."

    @property
    def down(self) -> bool:
        return self.fault is not None

    def start(self) -> None:
        settings = self._settings
        if self._process or not self._enabled:
            return
        self._link, far_end = socket.socketpair()
        self._link.setblocking(False)
        with far_end:
            self._process = subprocess.Popen(
                # -P: a folder named "service" in the working directory is not ours.
                [sys.executable, "-P", "-m", "service.jobs", str(far_end.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[far_end.fileno()],
                # A group, not a session: Linux gives each session its own share of the CPU,
                # whatever its priority.
                process_group=0,
            )
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            priority = os.getpriority(os.PRIO_PROCESS, 0) + settings.worker_nice
            os.setpriority(os.PRIO_PROCESS, self._process.pid, priority)
            pipe.write(settings.as_json(exclude={"api_key", "predict_key"}).encode())

    def prompt(self) -> None:
        """Have the trainer look at the queue now, not at its next tick."""
        if self._link:
            with suppress(OSError):
                self._link.send(b".")

    async def supervise(self, on_job_end: Callable[[], Awaitable[None]]) -> None:
        """Restart the trainer whenever it ends or falls silent, with growing pauses."""
        failures = 0
        while self._enabled:
            try:
                self.start()
                reason, had_workers = await self._listen(on_job_end)
            except OSError as error:
                reason, had_workers = f"The trainer could not be started ({error}).", False
            code = await asyncio.to_thread(self.stop, orderly=False)
            self._set_state(0, reason := reason or f"The trainer {exit_reason(code)}.")
            failures = 0 if had_workers else failures + 1
            pause = backoff(failures)
            log.warning("trainer_restarting", extra={"reason": reason, "seconds": pause})
            await asyncio.sleep(pause)

    async def _listen(self, on_job_end: Callable[[], Awaitable[None]]) -> tuple[str | None, bool]:
        """Follow the trainer until it ends. Returns why, if known, and whether it had workers."""
        assert self._link
        loop, unread, fault, had_workers = asyncio.get_running_loop(), b"", None, False
        while True:
            limit = _SILENT_LEASES * self._settings.lease_seconds if had_workers else _START_SECONDS
            try:
                received = await asyncio.wait_for(loop.sock_recv(self._link, 4096), limit)
            except TimeoutError:
                return f"The trainer did not answer for {limit:g} s.", had_workers
            except OSError:
                received = b""
            if not received:
                return fault, had_workers
            *lines, unread = (unread + received).split(b"\n")
            for message in map(json.loads, lines):
                if message:
                    workers, fault = message
                    had_workers |= workers > 0
                    self._set_state(workers, fault)
                else:
                    await on_job_end()

    def _set_state(self, workers: int, fault: str | None) -> None:
        """Training is down from a fault until a worker connects."""
        if fault and not self.fault:
            self._down_since = time.monotonic()
            log.error("training_down", extra={"reason": fault})
        elif workers and self.fault:
            log.warning("training_back")
        self.workers, self.fault = workers, None if workers else fault or self.fault

    async def fail_stranded_jobs(self) -> None:
        """Fail the jobs that have waited too long while training is down."""
        limit = self._settings.worker_wait
        if self._enabled and self.fault and time.monotonic() - self._down_since > limit:
            detail = (
                f"No worker could train for {limit:g} s. {self.fault} "
                "Send the job again once GET /health/training answers 200."
            )
            problem = Problem(503, "training_unavailable", detail)
            with suppress(Outage):
                for model_id in await asyncio.to_thread(self._queue.fail_stranded, problem, limit):
                    about = {"model_id": model_id, "outcome": f"failed: {problem.code}"}
                    log.warning("job_ended", extra=about)

    def stop(self, *, orderly: bool) -> int | None:
        """End the trainer and its workers, and requeue their jobs. Returns its exit code."""
        process, link, self._process, self._link = self._process, self._link, None, None
        if link:
            link.close()
        if not process:
            return None
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        code = process.wait()
        with suppress(Outage):
            self._queue.release(orderly=orderly)
        return code


class RemoteTrainer:
    """The trainer as a child of a server of several processes sees it: on the board."""

    def __init__(self, board: Board) -> None:
        self._board = board

    @property
    def workers(self) -> int:
        return self._board.workers

    @property
    def down(self) -> bool:
        return self._board.down

    def prompt(self) -> None:
        self._board.prompted = new_signal()
