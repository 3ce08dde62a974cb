"""Keeps a worker process running: replaces one that ends, freezes or outgrows its memory.

Dask's own supervisor, the nanny, restarts without a pause, gives up after a SIGINT, and lowers the
memory limit to any soft limit of the system.
"""

import asyncio
import logging
import multiprocessing
import signal
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

log = logging.getLogger("wmelm.cluster")

_POLL_SECONDS = 0.25
_STOPPED_SECONDS = 3  # a debugger or a profiler may stop a process for a moment
_SETTLED_SECONDS = 60  # a worker that has lived this long did not fail to start
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def machine_memory() -> int:
    """The memory of the machine, or the container's hard limit. Soft limits do not count."""
    limits = [psutil.virtual_memory().total]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def backoff(failures: int) -> float:
    """Seconds to wait after this many failed starts in a row: 0.25, 0.5, 1 and so on, up to 16."""
    return 2.0 ** min(failures - 2, 4)


def exit_reason(code: int | None) -> str:
    if code and code < 0:
        return f"was ended by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with status {code}"


class Supervisor:
    """Runs `main(pipe)` in one process after another, each once `before_start` has returned.

    The process sends None on the pipe when it takes on work, and a text if it fails.
    `fault` says why the last process failed to start, or is None if it did start.
    """

    def __init__(
        self,
        main: Callable[[Connection], None],
        memory_limit: int,
        before_start: Callable[[], Awaitable[None]],
    ) -> None:
        self.fault: str | None = None
        self._main, self._memory_limit, self._before_start = main, memory_limit, before_start

    async def run(self) -> None:
        failures = 0
        while True:
            await self._before_start()
            started = time.monotonic()
            try:
                reason, worked = await self._run_process()
            except OSError as error:
                reason, worked = f"could not be started ({error})", False
            settled = worked or time.monotonic() - started > _SETTLED_SECONDS
            failures = 0 if settled else failures + 1
            reason, pause = f"A worker {reason}.", backoff(failures)
            self.fault = None if settled else reason
            log.warning("worker_restarting", extra={"reason": reason, "seconds": pause})
            await asyncio.sleep(pause)

    async def _run_process(self) -> tuple[str, bool]:
        """Why the process ended, and whether it took on any work."""
        context = multiprocessing.get_context("spawn")
        pipe, far_end = context.Pipe(duplex=False)
        process = context.Process(target=self._main, args=[far_end], daemon=True)
        messages: set[str | None] = set()
        with pipe:
            with far_end:
                process.start()
            try:
                reason = await self._watch(process, pipe, messages)
            finally:
                process.kill()
            while process.is_alive():
                await asyncio.sleep(_POLL_SECONDS / 10)
        reason = reason or next(filter(None, messages), None) or exit_reason(process.exitcode)
        return reason, None in messages

    async def _watch(self, process: Any, pipe: Connection, messages: set[str | None]) -> str | None:
        """Collect messages until the process ends, or return a reason to end it."""
        running_at = time.monotonic()
        with suppress(EOFError, psutil.NoSuchProcess):
            usage = psutil.Process(process.pid)
            while True:
                alive = process.is_alive()
                while pipe.poll():
                    messages.add(pipe.recv())
                if not alive:
                    break
                if usage.memory_info().rss > self._memory_limit:
                    megabytes = self._memory_limit / 1e6
                    return f"needed more than its {megabytes:,.0f} MB (WMELM_WORKER_MEMORY)"
                if usage.status() != psutil.STATUS_STOPPED:
                    running_at = time.monotonic()
                elif time.monotonic() - running_at > _STOPPED_SECONDS:
                    return "was suspended, as by SIGSTOP"
                await asyncio.sleep(_POLL_SECONDS)
        return None
