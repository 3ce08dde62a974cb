"""The trainer: a server's child process, which holds the dispatcher and any embedded cluster.

It keeps Dask out of the process that predicts. The settings come on standard input. Its argument is
a socket to the server, on which a byte either way means "look at the database". It has no orderly
shutdown: when the socket closes or the scheduler is lost, its whole process group ends.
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


def _end_group() -> None:
    os.killpg(0, signal.SIGTERM)


def _listen(link: socket.socket, listeners: list[Callable[[], object]]) -> None:
    with suppress(OSError):
        while link.recv(4096):
            for listener in listeners:
                listener()
    _end_group()


async def _train(link: socket.socket, given: str) -> None:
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
        await cluster.reach(address, security)
    else:
        address, security = await cluster.embedded_cluster(settings)

    database, store = Database(settings.database), Store(settings.store)
    orphans = Orphans(database, store, settings.replica)
    queue = Queue(database, orphans, settings)
    dispatcher = Dispatcher(queue, orphans, settings, store.url, announce=lambda: link.send(b"."))
    loop = asyncio.get_running_loop()
    listeners.append(lambda: loop.call_soon_threadsafe(dispatcher.wake.set))
    client = await Client(address, security=security, asynchronous=True, set_as_default=False)
    with suppress(OSError):
        await dispatcher.run(client)
    _end_group()


if __name__ == "__main__":
    asyncio.run(_train(socket.socket(fileno=int(sys.argv[1])), sys.stdin.read()))
