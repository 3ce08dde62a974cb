import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.launch import PATIENCE
from tests.service.conftest import mixed, pair, server, start_server  # noqa: F401

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


@pytest.fixture(scope="module")
def browser():
    """Module-scoped: while Playwright runs, its event loop keeps `asyncio.run` from working."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        stop = pytest.fail if os.environ.get("WMELM_REQUIRE_SERVICES") == "1" else pytest.skip
        stop("The page's tests need chromium on PATH.")
    expect.set_options(timeout=PATIENCE * 250)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser):
    """A tab that fails its test on an error, on a chart's warning or on a request to elsewhere.

    Its locale writes decimal commas.
    """
    page = browser.new_page(locale="de-DE", permissions=["clipboard-read", "clipboard-write"])
    page.set_default_timeout(PATIENCE * 250)
    faults = []

    def logged(message):
        refusal = "Failed to load resource" in message.text  # logged whether expected or not
        if message.type in ("error", "warning") and not refusal:
            faults.append(message.text)

    page.on("console", logged)
    page.on("pageerror", faults.append)
    page.on("request", lambda request: "://127.0.0.1:" in request.url or faults.append(request.url))
    yield page
    page.context.close()
    assert not faults
