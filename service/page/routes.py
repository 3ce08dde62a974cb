"""Serves the page's files. They hold no data, so they need no key."""

from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from service.page.vega import Vega
from service.problems import Problem

STATIC = Path(__file__).with_name("static")
FILES = {path.name: path for path in STATIC.iterdir()}
# Not left to `mimetypes`: on Windows it may call .js plain text, which browsers refuse to run.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
HEADERS = {
    # Inline styles are for Vega's tooltips. No script or request may come from, or go, elsewhere.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)
vega = Vega()


@router.api_route("/", methods=["GET", "HEAD"])
async def page() -> Response:
    return await static("index.html")


@router.get("/static/vega.js")
async def chart_library(request: Request) -> Response:
    headers = HEADERS | {"ETag": f'"{version("vl-convert-python")}"'}
    if request.headers.get("If-None-Match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(await vega.library(), media_type=MEDIA_TYPES[".js"], headers=headers)


@router.get("/static/{name}")
async def static(name: str) -> Response:
    if name not in FILES:
        raise Problem(404, "not_found", "The page has no such file.")
    return FileResponse(FILES[name], media_type=MEDIA_TYPES[FILES[name].suffix], headers=HEADERS)
