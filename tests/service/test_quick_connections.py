"""Which requests a shortcut answers, and how long their connections are kept."""

import asyncio
from functools import partial
from types import SimpleNamespace

import uvicorn
from starlette.responses import Response
from uvicorn.server import ServerState

from service.connections import expire_stalled
from service.formats.uploads import SMALL_BYTES
from service.middleware.shortcuts import Shortcuts
from service.quick_connections import QuickConnection
from service.serving.responses import Reply
from service.settings import Settings


async def route(scope, receive, send):
    while (await receive()).get("more_body"):
        pass
    await Response("route")(scope, receive, send)


def request(body, path=b"/quick"):
    return b"POST %s HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (path, len(body), body)


def talk(conversation):
    """Run it with a connection to a server whose shortcut answers all but the body "slow"."""

    def endpoint(_, __, upload):
        return None if upload.source == b"slow" else Reply(b"quick", "text/plain")

    async def main():
        recorder = SimpleNamespace(identify=lambda _: "id", record=lambda *_: None)
        shortcuts = Shortcuts({"/quick": endpoint}, Settings(), recorder)
        config, state = uvicorn.Config(route, log_config=None, ws="none"), ServerState()
        protocol = partial(QuickConnection, config, state, {}, limit=9, shortcuts=shortcuts)
        server = await asyncio.get_running_loop().create_server(protocol, "127.0.0.1")
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())

        async def ask(sent):
            writer.write(sent)
            await reader.readuntil(b"\r\n\r\n")
            return await reader.readexactly(5)

        async with server, asyncio.timeout(20):
            await conversation(ask, reader, state.connections)
            writer.close()
            await writer.wait_closed()

    asyncio.run(main())


def test_only_short_requests_take_the_shortcut_and_only_the_idle_time_ends_them():
    async def conversation(ask, reader, connections):
        assert await ask(request(b"1" * SMALL_BYTES)) == b"route"
        assert await ask(request(b"1" * (SMALL_BYTES - 1))) == b"quick"
        assert await ask(request(b"slow")) == await ask(request(b"1", b"/other")) == b"route"
        assert await ask(request(b"1")) == b"quick"
        expire_stalled(connections, 0)
        assert await ask(request(b"1")) == b"quick"
        next(iter(connections)).timeout_keep_alive = 0
        expire_stalled(connections, 30)
        assert await reader.read() == b""

    talk(conversation)


def test_a_body_that_stalls_while_it_is_held_gets_a_408():
    async def conversation(ask, reader, connections):
        await ask(request(b"1"))
        [connection], stalled = connections, request(b"12")[:-1]
        connection.data_received(stalled)
        expire_stalled(connections, 0)
        assert (await reader.read()).startswith(b"HTTP/1.1 408")

    talk(conversation)
