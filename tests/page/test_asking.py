"""The questions on a model's view, whose answers show only beside what was asked."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page.browsing import button, drawn, first_of, hold, open_model, run_copied_command


def ask(page, action):
    button(page, action).click()
    return page.get_by_role("status")


def tab(page, name):
    page.get_by_role("radio", name=name).check()


def numbers(cells):
    cells.first.wait_for()
    return [float(text.rstrip("%")) for text in cells.all_text_contents()]


def test_numbers_are_read_as_typed_or_refused(page, server, pair):
    open_model(page, server, pair.id)
    box = page.get_by_label("a", exact=True)
    for typed, sent in [
        ("1,5", "1.5"),
        ("0,125", "0.125"),
        ("-1.234,5", "-1234.5"),
        ("1e-3", "0.001"),
    ]:
        box.fill(typed)
        expect(page.locator(".command")).to_contain_text(f'"a":{sent},')
    for typed, words in [("1,500", "could be 1.500 or 1500"), ("1x", "is not a number")]:
        box.fill(typed)
        expect(ask(page, "Predict")).to_contain_text(words)
    box.fill("0,5")
    expect(page.get_by_role("status")).to_be_empty()
    page.get_by_label("Interval for").select_option("confidence")
    expect(page.locator(".command")).to_contain_text('"interval_kind":"confidence"')
    expect(ask(page, "Predict")).to_contain_text(re.compile("p = .*q = "))


def test_late_and_failed_replies_never_show_beside_other_inputs(page, server, pair):
    open_model(page, server, pair.id)
    residuals = page.locator(".chart-residuals")
    expect(residuals).to_be_visible()
    held = hold(page, "**/predict")
    answer = ask(page, "Predict")
    late = first_of(page, held)
    page.get_by_label("a", exact=True).fill("0.25")
    with page.expect_request_finished():
        late.continue_()
    page.get_by_label("b", exact=True).fill("0.75")
    expect(page.locator(".command")).to_contain_text('"b":0.75')
    expect(answer).to_be_empty()

    held = hold(page, "**/charts?target=q")
    page.get_by_label("Target to show").select_option("q")
    first_of(page, held).fulfill(status=503, json={"detail": "The store is away."})
    expect(page.get_by_role("alert")).to_have_text("The store is away.")
    expect(residuals).to_have_count(0)
    button(page, "Try again").click()
    first_of(page, held).continue_()
    expect(page.get_by_role("img", name="q over a and b")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_label("a", exact=True)).to_have_value("0.25")


def test_solve_optimise_suggest_rank_and_export(page, server, mixed):
    """The model is size + 5 if red."""
    open_model(page, server, mixed.id)
    page.get_by_role("combobox", name="colour").select_option("red")
    tab(page, "Solve")
    page.get_by_label("Readings").fill("5,25; 5.5")
    found = ask(page, "Solve").locator("td:nth-child(2)")
    assert numbers(found) == pytest.approx([0.25, 0.5], abs=0.02)

    tab(page, "Optimise")
    page.get_by_label("Goal").select_option("max")
    page.get_by_label("Highest size").fill("0,5")
    expect(ask(page, "Optimise").get_by_role("cell")).to_have_text(["0.5", "red"])
    assert run_copied_command(page)["x"] == {"size": 0.5, "colour": "red"}

    tab(page, "Next runs")
    page.get_by_label("Runs", exact=True).fill("3")
    runs = numbers(ask(page, "Suggest").locator("td:first-child"))
    assert len(runs) == 3 and max(runs) <= 0.5

    tab(page, "Sensitivity")
    expect(ask(page, "Compute").locator("td:first-child")).to_have_text(["colour", "size"])
    assert run_copied_command(page)["total"]["colour"] > 0.95

    tab(page, "Export to a device")
    page.get_by_label("Tolerance").fill("0,01")
    for kind, suffix, words in [("single", ".h", "_predictf("), ("csv", ".csv", "size,")]:
        page.get_by_label("Format").select_option(kind)
        with page.expect_download() as download:
            ask(page, "Export")
        assert download.value.suggested_filename == mixed.id + suffix
        assert words in download.value.path().read_text()


def test_names_that_javascript_objects_have_are_drawn_in_the_dark(page, server):
    a, b = np.random.default_rng(0).uniform(size=(2, 40))
    kind = np.where(b > 0.5, "toString", "__proto__").tolist()
    X = {"constructor": (10 ** (3 * a)).tolist(), "__proto__": b.tolist(), "valueOf": kind}
    model = server.train(X, a + b, target_names="constructor")
    page.emulate_media(color_scheme="dark")
    open_model(page, server, model["id"])
    assert drawn(page, "importance") > 20 and drawn(page, "effects") > 20
    expect(page.locator(".card").first).to_have_css("background-color", "rgb(27, 33, 44)")
    expect(ask(page, "Predict")).to_contain_text("constructor = ")
    expect(page.locator(".command")).to_contain_text('"__proto__":')
