"""The path prefix under which a reverse proxy publishes the service.

Links in replies are paths without a scheme or a host, so the prefix is all that they need.
"""

import re

from starlette.requests import Request

_PREFIX = re.compile(r"(/[A-Za-z0-9_.~%-]+)+/?")  # never //host, which would lead elsewhere


def path_prefix(request: Request) -> str:
    """WMELM_ROOT_PATH, or else the request's X-Forwarded-Prefix, without a final slash."""
    prefix = request.app.state.parts.settings.root_path
    prefix = prefix or request.headers.get("x-forwarded-prefix", "")
    return prefix.rstrip("/") if _PREFIX.fullmatch(prefix) else ""
