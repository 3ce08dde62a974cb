"""The form that trains keeps the user's picks, whatever is read again or comes late."""

import os
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page.browsing import PHONE, as_csv, button, drop, first_of, fits_its_window, hold

A, B = np.random.default_rng(0).uniform(size=(2, 30)).round(3)
TABLE = {"a": A, "b": B, "c": A * B, "y": A + B}


@pytest.fixture
def form(page, server):
    """Drops a table, and returns the curl command that the form shows."""
    page.goto(server.url)

    def form(name, table=TABLE):
        drop(page, name, as_csv(table))
        page.get_by_text(name, exact=True).wait_for()
        button(page, "Train").wait_for()
        return page.locator(".command")

    return form


def test_picks_outlast_a_reading_option_and_a_click_after_typing_counts(page, server, form):
    command = form("picks.csv", TABLE | {"y": ["broken", *(A + B)[1:]], "kind": ["x", "y"] * 15})
    page.get_by_label("Predict", exact=True).select_option("y")
    page.get_by_label("Algorithm").select_option("elm")
    page.get_by_label("Name").fill("page-picks")
    page.get_by_role("checkbox", name="c", exact=True).uncheck()
    page.get_by_text("Reading options").click()

    page.get_by_label("Missing values").fill("-1")
    page.get_by_role("checkbox", name="kind").hover()
    with page.expect_response("**/preview"):  # it arrives while the button is down
        page.mouse.down()
    page.mouse.up()
    expect(command).to_contain_text(re.compile(r"features=a,b .*missing_values=-1", re.S))

    held = hold(page, "**/preview")
    page.get_by_label("Missing values").fill("broken")
    button(page, "Train").click()
    first_of(page, held).continue_()
    page.wait_for_url("**/#/models/*")
    model = server.http.get("/models/page-picks?wait=60").json()
    assert (model["features"], model["targets"], model["algorithm"]) == (["a", "b"], ["y"], "elm")
    assert (model["task"], model["n_rows"]) == ("regression", 29)


def test_a_slow_upload_makes_one_job_and_promotion_is_asked_and_shown(page, server, form):
    server.train({"a": A.tolist()}, A, name="page-slow", target_names="other")
    form("page-slow.csv")
    expect(page.get_by_text("“page-slow” has 1 version already")).to_be_visible()
    expect(page.get_by_label("Serve the new version")).to_have_value("if_better")
    page.get_by_label("Algorithm").select_option("elm")
    held = hold(page, "**/train")
    button(page, "Train").dblclick()
    upload = first_of(page, held)
    expect(button(page, "Sending…")).to_be_disabled()
    expect(page.get_by_label("Name")).to_be_disabled()
    page.keyboard.press("Enter")
    upload.continue_()
    expect(page.get_by_text("“page-slow” serves v1. Not promoted.")).to_be_visible()
    assert not held and server.http.get("/models?name=page-slow").json()["total"] == 2


def test_a_name_keeps_the_files_dots_and_marks(page, server, form):
    for file, name in [
        ("2024.01.05 pump.csv", "2024.01.05 pump"),
        ("cafe\u0301 (2).csv.gz", "café -2"),
        ("तापमान.csv", "तापमान"),
    ]:
        form(file)
        expect(page.get_by_label("Name")).to_have_value(name)
    assert server.train(name=name)["name"] == name


def test_the_target_suggests_the_task(page, form):
    days = np.datetime64("2024-01-01") + np.arange(30)
    remarks = [f"seen by inspector {i}" for i in range(30)]
    form("tasks.csv", {"a": A, "failed": (A > 0.5).astype(int), "day": days, "remark": remarks})
    target, task = (page.get_by_label(label, exact=True) for label in ("Predict", "As"))
    expect(target).to_have_value("failed")
    expect(task).to_have_value("classification")
    for column in ("day", "remark"):
        target.select_option(column)
        expect(page.get_by_role("alert")).to_contain_text(f"“{column}” holds")
        expect(task).to_have_value("regression")


def test_errors_use_the_pages_words_and_go_once_mended(page, form):
    form("words.csv", TABLE | {"kind": ["x", "y"] * 15})
    page.get_by_label("As", exact=True).select_option("regression")
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("set “As” to “A class”.")
    expect(button(page, "Train")).to_be_focused()
    page.get_by_label("As", exact=True).select_option("classification")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_file_that_was_saved_again_is_asked_for_and_the_picks_stay(page, server, tmp_path):
    (path := tmp_path / "page-saved.csv").write_text(as_csv(TABLE))
    page.goto(server.url)
    page.locator("input[type=file]").set_input_files(path)
    page.get_by_role("checkbox", name="c", exact=True).uncheck()
    path.write_text(as_csv(TABLE | {"y": A}))
    os.utime(path, (1e9, 1e9))
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("has changed or moved. Choose it again")
    with page.expect_file_chooser() as chooser:
        page.locator("input[type=file]").click()
    chooser.value.set_files(path)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.locator(".command")).to_contain_text("features=a,b")


def test_train_is_in_reach_of_600_columns_on_a_phone(page, form):
    page.set_viewport_size(PHONE)
    command = form("wide.csv", {f"band{i}": A[:5] + i for i in range(600)})
    assert button(page, "Train").bounding_box()["y"] < 2 * PHONE["height"]
    assert fits_its_window(page)
    button(page, "None").click()
    page.get_by_label("Search columns").fill("band59")
    expect(page.get_by_role("group", name="From").get_by_role("checkbox")).to_have_count(10)
    button(page, "All").click()
    expect(command).to_contain_text("features=band59,band590,")
