"""The page, in Chromium, against a real service."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.launch import until
from tests.page.browsing import (
    PHONE,
    as_csv,
    button,
    drawn,
    drop,
    fits_its_window,
    run_copied_command,
)
from tests.service import saboteur

MARKUP = "<img src=x onerror=alert(1)>"
QUOTES = """it's "$HOME"; a\\b, [c].d"""


def test_from_a_file_to_a_prediction_by_keyboard(page, server, tmp_path):
    def press(control, key="Enter"):
        """Reach `control` with the Tab key alone."""
        control.wait_for(state="attached")
        for _ in range(200):
            if control.evaluate("element => element === document.activeElement"):
                return page.keyboard.press(key)
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reached {control}")

    lines = [f"{x:.2f};7;{3 * x:.2f}".replace(".", ",") for x in np.linspace(0, 5, 51)]
    (path := tmp_path / "page-probe.csv").write_text(
        "\n".join(["volts;rig;bar", *lines, "Total;;"])
    )
    page.goto(server.url)
    with page.expect_file_chooser() as chooser:
        press(page.locator("input[type=file]"), "Space")
    chooser.value.set_files(path)
    expect(page.get_by_text("51 rows, 3 columns")).to_be_visible()
    expect(page.get_by_role("cell", name="0.3").first).to_be_visible()
    press(page.get_by_label("Algorithm"), "End")
    press(button(page, "Train"))

    assert drawn(page, "fit") > 20
    expect(page.get_by_role("img", name="bar against volts")).to_be_visible()
    expect(page.get_by_role("listitem").filter(has_text="rig:")).to_be_visible()
    expect(page.get_by_role("listitem").filter(has_text="Left out the totals")).to_be_visible()
    press(page.get_by_label("volts", exact=True), "2")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text(re.compile(r"bar = (6|5\.99)"))
    assert run_copied_command(page)["predictions"] == pytest.approx([6], abs=0.01)


def test_users_text_stays_text_on_a_phone_and_in_a_shell(page, server, tmp_path):
    a, b = np.random.default_rng(0).uniform(size=(2, 90))
    labels = np.where(a > 0.5, MARKUP, QUOTES)
    text = as_csv({MARKUP: a, QUOTES: b, "other": a * b, "@" + "long" * 40: labels})
    (tmp_path / f"{QUOTES}.csv").write_text(text)
    page.set_viewport_size(PHONE)
    page.goto(server.url)
    drop(page, f"{QUOTES}.csv", text)
    page.get_by_role("checkbox", name="other").uncheck()
    page.get_by_label("Algorithm").select_option("auto")
    expect(page.get_by_label("As", exact=True)).to_have_value("classification")
    assert fits_its_window(page) and not page.locator("main img").count()

    model = run_copied_command(page, tmp_path)
    assert model["features"] == [MARKUP, QUOTES]
    page.goto(f"{server.url}/#/models/{model['id']}")
    assert drawn(page, "fit") > 20 and drawn(page, "effects") > 20
    page.get_by_label(MARKUP, exact=True).fill("0.9")
    button(page, "Predict").click()
    expect(page.get_by_role("status").locator("strong")).to_have_text(MARKUP)
    assert fits_its_window(page) and not page.locator("main img").count()
    assert run_copied_command(page)["predictions"] == [MARKUP]


def test_a_series_is_drawn_as_a_forecast(page, server):
    days = np.arange(200)
    table = {
        "day": np.datetime64("2024-01-01") + days,
        "visits": 50 + days / 9 + 7 * (days % 7 > 4),
    }
    page.goto(server.url)
    drop(page, "page-visits.csv", as_csv(table))
    button(page, "Train").click()
    expect(page.get_by_text("Forecast of visits").first).to_be_visible(timeout=60_000)
    assert drawn(page, "fit") > 20
    expect(page.get_by_text("held-out later dates")).to_be_visible()


def test_several_targets_over_dates_and_categories(page, server):
    days = np.arange(90)
    site = np.array(["north", "south"])[days % 2]
    day = np.datetime64("2024-01-01") + days
    heat, flow = 0.1 * days + 5 * (days % 2), np.cos(days / 20)
    table = {"day": day, "site": site, "heat": heat, "flow": flow, "remark": ["leak"] + [""] * 89}
    page.goto(server.url)
    drop(page, "page-plant.csv", as_csv(table))
    expect(page.get_by_label("Predict", exact=True)).to_have_value("flow")
    page.get_by_text("Several targets").click()
    page.get_by_role("group", name="Also predict").get_by_label("heat").check()
    page.get_by_label("remark").first.uncheck()
    page.get_by_label("Algorithm").select_option("elm")
    page.get_by_text("Reading options").click()
    page.get_by_label("Date order").select_option("ymd")  # read again, with the choices kept
    expect(page.locator(".command")).to_contain_text(re.compile("flow,heat.*date_order=ymd", re.S))
    button(page, "Train").click()

    page.get_by_label("Target to show").select_option("heat")
    rmse = server.http.get("/models/page-plant").json()["metrics"]["targets"]["heat"]["rmse"]
    shown = page.locator(".figures dd:not(.note)").nth(1)
    until(lambda: float(shown.text_content()) == pytest.approx(rmse, rel=1e-3), 30)
    assert drawn(page, "effects") > 20
    page.get_by_label("day", exact=True).fill("2024-01-11")
    page.get_by_role("combobox", name="site").select_option("south")
    button(page, "Predict").click()
    answer = page.get_by_role("status").locator("strong").last
    assert float(answer.text_content()) == pytest.approx(6, abs=0.2)


def test_warnings_and_the_baseline_show_and_a_row_number_starts_unticked(page, server):
    a, b = np.random.default_rng(0).uniform(size=(2, 60))
    table = {"ID": range(60), "a": a, "b": b, "fee": 0.03 * (a + b), "price": a + b}
    page.goto(server.url)
    drop(page, "page-leak.csv", as_csv(table))
    expect(page.get_by_role("checkbox", name="ID")).not_to_be_checked()
    expect(page.locator(".command")).not_to_contain_text("features")
    page.get_by_role("checkbox", name="b", exact=True).uncheck()
    expect(page.locator(".command")).to_contain_text("features=a,fee")
    page.get_by_label("Algorithm").select_option("elm")
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("'fee' is 0.03 times the target")
    expect(page.locator(".figures")).to_contain_text("baseline 0.")
    expect(page.get_by_text("Measured on 60 held-out rows")).to_be_visible()
    assert drawn(page, "fit") > 20


def test_the_example_trains_and_a_failed_job_says_why(page, server, tmp_path):
    page.goto(server.url)
    button(page, "Try an example").click()
    expect(button(page, "Train")).to_be_focused()
    page.keyboard.press("Enter")
    assert drawn(page, "fit") > 20 and drawn(page, "residuals") > 20 and drawn(page, "growth") > 20

    page.get_by_role("link", name="New model").click()
    button(page, "Try an example").click()
    page.get_by_label("Algorithm").select_option("elm")
    with page.expect_download() as download:
        button(page, "Download valve.csv").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    assert run_copied_command(page, tmp_path)["targets"] == ["pressure (kPa)"]

    body = {"X": [1, 2, 3, 5], "y": [1, 4, 9, 25], "seed": saboteur.RAISES}
    failed = server.http.post("/train", json=body).json()["id"]
    page.goto(f"{server.url}/#/models/{failed}")
    error = server.http.get(f"/models/{failed}?wait=60").json()["error"]
    expect(page.get_by_role("alert")).to_have_text(error["detail"])


def test_models_are_compared_pinned_downloaded_and_deleted(page, server):
    X = np.random.default_rng(0).uniform(size=(80, 3))
    old = server.train(X[:, :2], X[:, 0] + X[:, 1], name="page-life")
    new = server.train(X, X.sum(axis=1), name="page-life")
    page.goto(server.url)
    for version in (1, 2):
        page.get_by_label(f"Compare page-life, version {version}").check()
    button(page, "Compare").click()
    expect(page.get_by_role("row", name="Inputs")).to_have_text("Inputsx0, x1x0, x1, x2")
    expect(page.locator(".chart-fit")).to_have_count(2)
    assert drawn(page, "fit") > 200
    left, right = (chart.bounding_box() for chart in page.locator("canvas").all())
    assert (left["width"], left["height"]) == pytest.approx(
        (right["width"], right["height"]), abs=2
    )

    page.get_by_role("table").get_by_role("link", name="page-life v1").click()
    button(page, "Pin").click()
    expect(button(page, "Unpin")).to_be_focused()
    assert server.http.get("/models/page-life").json()["id"] == old["id"]
    with page.expect_download() as download:
        button(page, "Download npz").click()
    assert download.value.suggested_filename == "page-life-v1.npz"
    assert server.http.post("/models/import", content=download.value.path().read_bytes()).is_success

    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Delete").click()
    expect(page.get_by_label("Compare page-life, version 1")).to_have_count(0)
    assert server.http.get("/models/page-life").json()["id"] == new["id"]


def test_with_a_key_errors_and_a_job_that_is_cancelled(page, start_server):
    server = start_server(workers=0, api_key="a-key-for-the-tests")
    page.route("**/vega.js", lambda route: route.fulfill(content_type="text/javascript"))  # unused
    page.goto(server.url)
    for key, words in [("wrong", "WMELM_API_KEY"), ("a-key-for-the-tests", "refused")]:
        expect(page.get_by_role("dialog")).to_contain_text(words)
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
    expect(page.get_by_text("None yet.")).to_be_visible()

    drop(page, "short.csv", "x,y\n1,2\n2,4\n")
    button(page, "Train").click()
    expect(page.locator("form").get_by_role("alert")).to_contain_text("at least 3 rows")
    expect(page.locator(".command")).to_contain_text("Bearer $WMELM_API_KEY")

    drop(page, "line.csv", as_csv({"x": [0.1, 0.4, 0.5, 0.9], "y": [1, 4, 5, 9]}))
    page.get_by_text("4 rows").wait_for()
    button(page, "Train").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.reload()
    button(page, "Cancel").click()
    expect(page.get_by_text("Training was cancelled.")).to_be_visible()


def test_a_column_of_groups_is_picked_and_is_no_input(page, server):
    page.goto(server.url)
    x = np.linspace(0, 1, 40)
    drop(page, "runs.csv", as_csv({"run": list("abcd") * 10, "x": x, "y": 2 * x}))
    page.get_by_role("combobox", name="Groups").select_option("run")
    expect(page.get_by_role("checkbox", name="run")).to_be_hidden()
    button(page, "Train").click()
    expect(page.get_by_text("Measured on 4 held-out groups")).to_be_visible()
