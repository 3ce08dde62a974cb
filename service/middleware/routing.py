"""Replies to requests that match no route."""

from collections.abc import Sequence
from urllib.parse import quote

from fastapi.routing import APIRoute
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from service.middleware.proxy import path_prefix
from service.problems import Problem


async def unmatched(routes: Sequence[APIRoute], request: Request, _: Exception) -> Response:
    """A 405, a redirect that drops a final slash, or a 404.

    Starlette's own 405 lists the methods of only one route, and its redirect loses a proxy's
    scheme and prefix.
    """

    def methods(path: str) -> set[str]:
        return {m for route in routes if route.path_regex.match(path) for m in route.methods or ()}

    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    if allowed := ", ".join(sorted(methods(path))):
        detail = f"This path does not take that method. It takes {allowed}."
        raise Problem(405, "method_not_allowed", detail, {"Allow": allowed})
    if methods(path := path.rstrip("/")):
        return RedirectResponse(path_prefix(request) + quote(path) + (query and f"?{query}"))
    raise Problem(404, "not_found", "There is no such path. /docs lists them.")
