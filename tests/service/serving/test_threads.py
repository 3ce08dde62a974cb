"""Heavy work stays off the event loop, and stops when its client leaves."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest
from starlette.requests import ClientDisconnect

from benchmarks.launch import until
from service.formats.extras import Extras
from service.serving import answers
from service.serving.pictures import PictureCache
from service.serving.threads import ThreadLimiter, fits_event_loop, while_connected
from tests.service.asking import submit
from tests.service.served import imported, metric, points


@pytest.mark.parametrize(
    ("n_targets", "n_rows", "extras", "fits"),
    [
        (1, 256, False, True),
        (1, 257, False, False),
        (1, 16, True, True),
        (1, 17, True, False),
        (16, 1, True, True),
        (17, 1, False, False),
        (256, 128, True, False),
    ],
)
def test_targets_and_extras_count_against_the_event_loop(plane, n_targets, n_rows, extras, fits):
    model = replace(plane.model, targets=["y"] * n_targets)
    assert fits_event_loop(model, n_rows, 2 * n_rows, Extras.of(None, extras, None)) == fits
    assert not fits_event_loop(model, 1, 2, Extras.of(0.9, False, "confidence"))


def test_batches_stop_when_the_client_leaves(plane, tmp_path):
    taken, gone = [], asyncio.Event()

    async def receive():
        await gone.wait()
        return {"type": "http.disconnect"}

    async def ask():
        loop = asyncio.get_running_loop()

        def tables():
            for number in range(10_000):
                taken.append(number)
                loop.call_soon_threadsafe(gone.set)
                yield points(100)

        with while_connected(SimpleNamespace(receive=receive)):
            await ThreadLimiter().run(
                answers.answer_all, plane, tables(), Extras.of(None, False, None), tmp_path
            )

    with pytest.raises(ClientDisconnect):
        asyncio.run(ask())
    assert 0 < len(taken) < 10_000


@contextmanager
def clients(server, paths):
    """They ask, and leave at the end of the block."""
    with ExitStack() as stack:
        for path in paths:
            link = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 20))
            link.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        server.http.get("/models")
        yield


def n_left(server, route):
    return metric(server, f'wmelm_requests_total{{method="GET",route="{route}",status="499"}}')


def test_waiting_ends_when_the_client_leaves(neighbour):
    job, before = submit(neighbour), n_left(neighbour, "/models/{id}")
    with clients(neighbour, [f"/models/{job}?wait=600"] * 20):
        pass
    until(lambda: n_left(neighbour, "/models/{id}") == before + 20, 20)
    assert neighbour.http.get(f"/models/{job}").json()["status"] == "queued"
    neighbour.http.delete(f"/models/{job}")


def test_drawing_ends_when_its_clients_leave_and_is_done_once(server, plane):
    path, route = f"/models/{imported(server, plane.npz)}/plot", "/models/{id}/plot"
    before = n_left(server, route)
    with clients(server, [path, f"{path}?format=svg"] * 6):
        until(lambda: server.running("vega.py"), 20)
    until(lambda: n_left(server, route) == before + 12 and not server.running("vega.py"), 20)

    drawers = set()
    with ThreadPoolExecutor(4) as pool:
        asked = [pool.submit(server.http.get, path) for _ in range(6)]

        def all_answered():
            drawers.update(process.pid for process in server.running("vega.py"))
            return all(reply.done() for reply in asked)

        until(all_answered)
    assert len(drawers) == 1 and all(r.result().content[1:4] == b"PNG" for r in asked)


def test_old_pictures_make_room_for_new_ones():
    cache, drawn = PictureCache(), []

    async def ask(key):
        async def draw():
            drawn.append(key)
            return bytes(12 << 20)

        await cache.get(key, draw)

    for key in "abacab":
        asyncio.run(ask(key))
    assert "".join(drawn) == "abcb"
