"""Who may call, and with how large a body.

With a key, the key decides. Without one, the danger is a web page in the user's own browser: it
can send requests to a local port (its `Origin` gives it away), or point its own domain name at
127.0.0.1 (its `Host` does).
"""

import hmac
import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import Message, Receive, Scope

from service.middleware.permissions import restrict
from service.problems import Problem
from service.settings import Settings

Headers = dict[bytes, bytes]

_OPEN_PATHS = frozenset({"/", "/docs", "/redoc", "/openapi.json", "/favicon.ico"})
_OPEN_FOLDERS = ("/health/", "/v2/health/", "/static/")


def is_open(path: str) -> bool:
    """Whether `path` can be read without the key: the probes, the docs and the page's files."""
    return path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS)


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._key, self._predict_key = (
            key.get_secret_value().encode() if key else None
            for key in (settings.api_key, settings.predict_key)
        )
        self._hosts = frozenset(map(_host_name, [settings.host, *settings.allowed_hosts]))
        self._origins = frozenset(o.lower().rstrip("/").encode() for o in settings.allowed_origins)
        self._max_bytes = settings.max_upload_bytes

    def admit(self, scope: Scope, headers: Headers) -> None:
        """Raise a problem if the request is refused."""
        if self._key is None:
            host = headers.get(b"host", b"localhost")  # HTTP/1.0 may leave it out; no browser does
            if not _is_known(host, self._hosts):
                raise _unknown_host(host)
            if b"origin" in headers or b"sec-fetch-site" in headers:
                self._check_origin(headers)
        elif not (scope["method"] in ("GET", "HEAD") and is_open(scope["path"])):
            self._check_key(scope, headers, self._key)
        self._check_size(int(headers.get(b"content-length", 0)))

    def _check_key(self, scope: Scope, headers: Headers, key: bytes) -> None:
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer":
            detail = "This service needs its API key. Send it as 'Authorization: Bearer KEY'."
        elif hmac.compare_digest(given.strip(), key):
            return None
        elif self._predict_key and hmac.compare_digest(given.strip(), self._predict_key):
            return restrict(scope)
        else:
            detail = "The API key is wrong. Send the service's WMELM_API_KEY."
        raise Problem(401, "unauthorized", detail, headers={"WWW-Authenticate": "Bearer"})

    def _check_origin(self, headers: Headers) -> None:
        if (origin := headers.get(b"origin")) is None:
            # Browsers name no origin when a page embeds a URL as an image or a script.
            foreign = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
            if not foreign or headers.get(b"sec-fetch-dest") == b"document":
                return
        elif (
            origin.lower().partition(b"://")[2] == headers.get(b"host", b"?").lower()
            # A proxy may have rewritten Host. A foreign page can set neither of these headers.
            or headers.get(b"sec-fetch-site") == b"same-origin"
            or origin.lower().partition(b"://")[2] == headers.get(b"x-forwarded-host", b"?").lower()
            or origin.lower() in self._origins
            or b"*" in self._origins
        ):
            return
        raise Problem(
            403,
            "forbidden_origin",
            "Pages from other web origins may not call this service. "
            "Add the origin to WMELM_ALLOWED_ORIGINS, or set WMELM_API_KEY.",
        )

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise Problem(
                413,
                "too_large",
                f"The body is over the limit of {self._max_bytes:,} bytes. "
                "Send it in parts, compress it, or raise WMELM_MAX_UPLOAD_BYTES.",
            )

    def capped(self, receive: Receive) -> Receive:
        """`receive` with the limit on size, for a body that does not state its length."""
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            self._check_size(size)
            return message

        return counted


def _unknown_host(host: bytes) -> Problem:
    return Problem(
        403,
        "forbidden_host",
        f"The Host {host.decode('latin-1')[:100]!r} is not a known name of this service. "
        "Add it to WMELM_ALLOWED_HOSTS, or set WMELM_API_KEY.",
    )


def _host_name(host: str) -> str:
    """`host` without its port or brackets, in lower case; empty if it is malformed."""
    try:
        return (urlsplit(f"//{host}").hostname or "").rstrip(".")
    except ValueError:
        return ""


@lru_cache(maxsize=64)
def _is_known(host: bytes, allowed: frozenset[str]) -> bool:
    name = _host_name(host.decode("latin-1"))
    if name and (name in allowed or "*" in allowed or name.rpartition(".")[2] == "localhost"):
        return True
    try:
        ipaddress.ip_address(name)  # DNS rebinding needs a name, so an address is safe
    except ValueError:
        return False
    return True
