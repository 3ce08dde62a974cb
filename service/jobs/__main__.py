"""The trainer: a server's child process, which holds the dispatcher and any embedded cluster.

It keeps Dask out of the process that predicts. The settings come on standard input, and the
argument is a socket to the server. A byte from the server means "look at the queue". Each line to
the server is JSON: `null` when a job has ended, or else `[workers, fault]`, sent every second.

There is no orderly shutdown. When the socket closes or anything fails, the process group is killed.
"""

import asyncio
import json
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

_HEARTBEAT_SECONDS = 1


def _send(link: socket.socket, message: object) -> None:
    with suppress(OSError):
        link.sendall(f"{json.dumps(message)}\n".encode())


def _listen(link: socket.socket, listeners: list[Callable[[], object]]) -> None:
    with suppress(OSError):
        while link.recv(4096):
            for listener in listeners:
                listener()
    os.killpg(0, signal.SIGKILL)


async def _train(link: socket.socket, given: str) -> None:
    """Returns when the scheduler is lost."""
    listeners: list[Callable[[], object]] = []
    threading.Thread(target=_listen, args=(link, listeners), daemon=True).start()

    from distributed import Client

    from service.jobs import cluster
    from service.jobs.dispatcher import Dispatcher
    from service.middleware.logs import configure_logging
    from service.registry.database import Database
    from service.registry.orphans import Orphans
    from service.registry.queue import Queue
    from service.settings import Settings
    from service.store import Store

    settings = Settings(**json.loads(given))
    configure_logging(settings)
    cluster.configure_dask()
    if settings.scheduler:
        address, security = cluster.shared_cluster(settings)
        await cluster.reach(address, security, on_failure=lambda fault: _send(link, [0, fault]))
        supervisors = []
    else:
        address, security = await cluster.embedded_scheduler()
        supervisors = cluster.supervisors(address, security, cluster.LOOPBACK, settings)
    tasks = [asyncio.create_task(supervisor.run()) for supervisor in supervisors]
    client = await Client(address, security=security, asynchronous=True, set_as_default=False)

    database, store = Database(settings.database), Store(settings.store)
    orphans = Orphans(database, store, settings.replica)
    queue = Queue(database, orphans, settings)
    dispatcher = Dispatcher(queue, orphans, settings, store.url, lambda: _send(link, None))
    loop = asyncio.get_running_loop()
    listeners.append(lambda: loop.call_soon_threadsafe(dispatcher.wake.set))

    async def heartbeat() -> None:
        while True:
            workers = len(await client.scheduler.ncores_running())
            faults = [s.fault for s in supervisors] or ["No worker is connected to the scheduler."]
            _send(link, [workers, None if workers else next(filter(None, faults), None)])
            for supervisor in supervisors if workers == len(supervisors) else ():
                supervisor.fault = None
            await asyncio.sleep(_HEARTBEAT_SECONDS)

    tasks += map(asyncio.create_task, [heartbeat(), dispatcher.run(client)])
    await next(asyncio.as_completed(tasks))


def _main(link: socket.socket) -> None:
    try:
        asyncio.new_event_loop().run_until_complete(_train(link, sys.stdin.read()))
        _send(link, [0, "The trainer lost its scheduler."])
    except BaseException as error:
        _send(link, [0, f"The trainer failed with {error!r:.300}."])
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _main(socket.socket(fileno=int(sys.argv[1])))
