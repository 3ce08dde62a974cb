"""What a user does on the page."""

import csv
import io
import json
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

PHONE = {"width": 360, "height": 740}


def as_csv(columns):
    csv.writer(text := io.StringIO()).writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue()


def drop(page, name, text):
    page.get_by_role("heading", name="New model").wait_for()
    page.evaluate(
        """([name, text]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([text], name));
            document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
        }""",
        [name, text],
    )


def drawn(page, chart):
    """Wait for every chart, and return the number of colours in this one."""
    page.locator(f".chart-{chart}").first.wait_for()
    expect(page.locator(".panel[aria-busy=true]")).to_have_count(0)
    return page.locator(f".chart-{chart} canvas").first.evaluate(
        """canvas => new Set(new Uint32Array(
            canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer
        )).size"""
    )


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def run_copied_command(page, folder=None):
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    button(page, "Copy").click()
    button(page, "Copied").wait_for()
    command = page.evaluate("navigator.clipboard.readText()")
    return json.loads(subprocess.check_output(command, shell=True, cwd=folder))


def fits_its_window(page):
    """Charts are resized a frame or two after they are drawn, so this waits for them."""
    for _ in range(50):
        if page.evaluate("document.documentElement.scrollWidth <= innerWidth"):
            return True
        page.wait_for_timeout(100)
    return False


def open_model(page, server, reference):
    page.goto(f"{server.url}/#/models/{reference}")


def hold(page, pattern):
    """Requests that match wait in the list that is returned, until the test lets them go on."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def first_of(page, held):
    for _ in range(600):
        if held:
            return held.pop(0)
        page.wait_for_timeout(50)
    raise AssertionError("The request was never made.")
