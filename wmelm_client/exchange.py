"""One request and its retries, with no I/O.

An operation is a generator. It yields a `Call` to send or a `Pause` to wait for, and receives the
outcome. The two clients differ only in how they do those two things.
"""

import random
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx

from wmelm_client.errors import error_from_reply, error_from_transport

FIRST_PAUSE = 0.25  # seconds, doubled at each retry: three retries outlast a brief outage
LONGEST_PAUSE = 30.0  # caps Retry-After too, so that a call cannot seem to hang
RETRIED_STATUSES = (429, 502, 503, 504)


@dataclass
class Call:
    """The arguments of `httpx.Client.stream`. A good reply's body goes to `sink`, if given."""

    request: dict[str, Any]
    sink: Callable[[bytes], object] | None
    delivered: bool = False

    def deliver(self, chunk: bytes) -> None:
        assert self.sink
        self.delivered = True
        self.sink(chunk)


@dataclass(frozen=True)
class Pause:
    seconds: float


T = TypeVar("T")
Outcome = httpx.Response | httpx.RequestError | None  # None is for a pause
Operation = Generator[Call | Pause, Outcome, T]


class Session:
    """What operations need to know of the client that runs them."""

    timeout: float
    retries: int

    def _send(
        self,
        method: str,
        url: str,
        *,
        repeatable: bool = True,
        sink: Callable[[bytes], object] | None = None,
        **request: Any,
    ) -> Operation[httpx.Response]:
        """Return the successful reply, or raise.

        A call that is not `repeatable` is retried only when it certainly had no effect.
        """
        call = Call({"method": method, "url": url, **request}, sink)
        attempt = 0
        while True:
            last = attempt >= self.retries
            pause = FIRST_PAUSE * 2**attempt * random.uniform(0.75, 1.25)
            outcome = yield call
            if isinstance(outcome, httpx.Response):
                if outcome.is_success:
                    return outcome
                if last or not repeatable or outcome.status_code not in RETRIED_STATUSES:
                    raise error_from_reply(outcome)
                if (asked := outcome.headers.get("retry-after", "")).isdecimal():
                    pause = float(asked)
            else:
                assert outcome
                broke = isinstance(outcome, httpx.NetworkError | httpx.RemoteProtocolError)
                unsent = isinstance(outcome, httpx.ConnectError)
                if last or call.delivered or not (unsent or (broke and repeatable)):
                    raise error_from_transport(outcome) from outcome
            yield Pause(min(pause, LONGEST_PAUSE))
            attempt += 1
