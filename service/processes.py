"""A server of several processes (`--server-workers`).

The parent holds the port and the one trainer, and answers no request. Its children accept
connections from that port, and each has its own cache of models. They share a temporary folder,
with the board and with Prometheus's counters.
"""

import asyncio
import logging
import os
import signal
import socket
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from prometheus_client.multiprocess import mark_process_dead

from service.board import POLL_SECONDS, Board
from service.jobs.supervision import backoff, exit_reason
from service.parts import Parts
from service.settings import COUNTERS_VARIABLE, Settings

log = logging.getLogger("wmelm.server")

_SETTLED_SECONDS = 60  # a child that has lived this long did not fail to start


def supervise(settings: Settings, listener: socket.socket, drain_seconds: float) -> None:
    """Keep the children and the trainer running, until SIGINT or SIGTERM."""
    settings.ensure_temporary_folder()
    with tempfile.TemporaryDirectory(prefix="wmelm-") as name:
        parts = Parts(settings, Board.shared(Path(name)))
        listeners = _listeners(listener, settings.n_processes)
        asyncio.run(_supervise(parts, listeners, name, drain_seconds))


def _listeners(listener: socket.socket, count: int) -> list[socket.socket]:
    """A socket for each child.

    Of children that share a socket, the first to wake takes a whole burst of connections. Linux
    spreads them evenly over sockets that share a port. `listener` has shown that the port is free.
    """
    if sys.platform != "linux":
        return [listener] * count
    address, family = listener.getsockname(), listener.family
    listener.close()
    return [socket.create_server(address, family=family, reuse_port=True) for _ in range(count)]


async def _supervise(
    parts: Parts, listeners: list[socket.socket], folder: str, drain_seconds: float
) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    async with parts.running():
        tasks = [asyncio.create_task(_relay(parts))]
        tasks += [
            asyncio.create_task(_keep_running(parts, place, listener, folder, drain_seconds))
            for place, listener in enumerate(listeners)
        ]
        await stopping.wait()
        for listener in listeners:
            listener.close()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def _relay(parts: Parts) -> None:
    """Pass the children's prompts to the trainer, and its state to them."""
    board, trainer, prompted = parts.board, parts.trainer, 0
    while True:
        board.workers, board.down = trainer.workers, trainer.down
        if board.prompted != prompted:
            prompted = board.prompted
            trainer.prompt()
        await asyncio.sleep(POLL_SECONDS)


async def _keep_running(
    parts: Parts, place: int, listener: socket.socket, folder: str, drain_seconds: float
) -> None:
    failures = 0
    while True:
        started = time.monotonic()
        try:
            reason = exit_reason(await _run_child(parts, place, listener, folder, drain_seconds))
        except OSError as error:
            reason = f"could not be started ({error})"
        failures = 0 if time.monotonic() - started > _SETTLED_SECONDS else failures + 1
        about = {"reason": f"A server process {reason}.", "seconds": backoff(failures)}
        log.warning("server_process_restarting", extra=about)
        await asyncio.sleep(backoff(failures))


async def _run_child(
    parts: Parts, place: int, listener: socket.socket, folder: str, drain_seconds: float
) -> int:
    """The child's exit code. If this is cancelled, the child first finishes its requests."""
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "service.child", str(listener.fileno())),
        stdin=asyncio.subprocess.PIPE,
        pass_fds=[listener.fileno()],
        env=os.environ | {COUNTERS_VARIABLE: folder},
        process_group=0,  # so that Ctrl-C reaches only the parent
    )
    try:
        assert child.stdin
        child.stdin.write(f"{parts.settings.as_json()}\n".encode())
        parts.board.pids[place] = child.pid
        return await child.wait()
    finally:
        with suppress(ProcessLookupError, TimeoutError):
            child.terminate()
            await asyncio.wait_for(child.wait(), drain_seconds + 1)
        with suppress(ProcessLookupError):
            child.kill()
        parts.board.pids[place] = 0
        mark_process_dead(child.pid, folder)
