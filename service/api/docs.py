"""The OpenAPI document and its two viewers, whose files come from the package fastapi-offline.

The viewers' links are relative, so they work under any path prefix.
"""

from importlib.resources import files
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_redoc_html, get_swagger_ui_html
from starlette.staticfiles import StaticFiles

from service.api.schemas import as_json
from service.middleware.guard import is_open
from service.middleware.proxy import path_prefix

router = APIRouter(include_in_schema=False)

ASSETS_PATH = "static/docs"
assets = StaticFiles(directory=str(files("fastapi_offline") / "static"))
_ICON = "static/icon.svg"


@router.api_route("/openapi.json", methods=["GET", "HEAD"])
def openapi(request: Request) -> Response:
    document: dict[str, Any] = request.app.openapi()
    if request.app.state.parts.settings.api_key:  # this gives /docs its Authorize button
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                operation["security"] = [] if is_open(path) else [{"key": []}]
    prefix = path_prefix(request)
    return as_json(document | {"servers": [{"url": prefix}]} if prefix else document)


@router.api_route("/docs", methods=["GET", "HEAD"])
async def swagger_ui() -> Response:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="wmelm API",
        swagger_js_url=f"{ASSETS_PATH}/swagger-ui-bundle.js",
        swagger_css_url=f"{ASSETS_PATH}/swagger-ui.css",
        swagger_favicon_url=_ICON,
    )


@router.api_route("/redoc", methods=["GET", "HEAD"])
async def redoc() -> Response:
    page = get_redoc_html(
        openapi_url="openapi.json",
        title="wmelm API",
        redoc_js_url=f"{ASSETS_PATH}/redoc.standalone.js",
        redoc_favicon_url=_ICON,
        with_google_fonts=False,
    )
    page.headers["Content-Security-Policy"] = "img-src 'self' data:"  # ReDoc's logo is on a CDN
    return page
