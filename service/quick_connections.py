"""A connection that offers short requests to the shortcuts before it starts an ASGI call."""

from typing import Any

from service.connections import Connection, whole_reply
from service.middleware.shortcuts import Shortcuts, ShortRequest


class QuickConnection(Connection):
    """It holds a short request back from uvicorn until the body is whole.

    If no shortcut answers it, or anything else happens first, uvicorn is given what has arrived.
    """

    def __init__(self, *arguments: Any, shortcuts: Shortcuts, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._shortcuts = shortcuts
        self._held: ShortRequest | None = None
        self._reply = b""

    def on_headers_complete(self) -> None:
        # Pipelined requests go to uvicorn, which keeps their order and lets other clients in.
        pipelined = self._reply or (self.cycle and not self.cycle.response_complete)
        if self.parser.get_method() == b"POST" and not (pipelined or self.flow.write_paused):
            self._held = self._shortcuts.accept(self.url, dict(self.headers))
        if self._held is None:
            return super().on_headers_complete()
        return self._note_progress()

    def on_body(self, body: bytes) -> None:
        if self._held is None:
            return super().on_body(body)
        self._held.body += body
        if len(self._held.body) >= self._shortcuts.most_bytes:
            self._release()
        return self._note_progress()

    def on_message_complete(self) -> None:
        if self._held is None or (reply := self._shortcuts.answer(self._held)) is None:
            self._release()
            return super().on_message_complete()
        self._held, headers = None, self.server_state.default_headers + reply.raw_headers
        if self.parser.should_keep_alive() and self.parser.get_http_version() != "1.0":
            self._reply, self._idle = whole_reply(200, headers, reply.body), True
            # Writing wakes the client. Replies that are written together cost a fifth less in all.
            self.loop.call_soon(self._write_reply)
            return None
        self.transport.write(whole_reply(200, [*headers, (b"connection", b"close")], reply.body))
        return self.transport.close()

    def _write_reply(self) -> None:
        if self._reply and not self.transport.is_closing():
            self.transport.write(self._reply)
        self._reply = b""

    def _release(self) -> None:
        """Give uvicorn the request that is held, if there is one."""
        if (held := self._held) is not None:
            self._held, since = None, self._since
            super().on_headers_complete()
            if held.body:
                super().on_body(held.body)
            self._since = since

    def expire(self, seconds: float) -> None:
        self._release()
        super().expire(seconds)

    def shutdown(self) -> None:
        self._release()
        self._write_reply()
        super().shutdown()

    def connection_lost(self, exc: Exception | None) -> None:
        self._release()
        super().connection_lost(exc)
