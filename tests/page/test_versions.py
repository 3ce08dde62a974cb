"""A name's versions on the page, while others change them through the API."""

import pytest
from playwright.sync_api import expect

from tests.page.browsing import as_csv, button, first_of, hold, open_model
from tests.service.served import imported, points


def confirmed(page, name):
    """Presses the button, agrees, and returns what was asked."""
    asked = []
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
    button(page, name).click()
    page.get_by_role("heading", name="New model").wait_for()
    return asked[0]


def test_the_view_acts_on_the_version_that_it_shows(page, server, mixed):
    first, second, _ = (imported(server, mixed.npz, name="page-moved") for _ in range(3))
    server.http.post(f"/models/{first}/pin")
    open_model(page, server, "page-moved")
    expect(page.get_by_text("“page-moved” serves this version.")).to_be_visible()
    held = hold(page, "**/models?name=*")  # so the view cannot learn of the change first
    server.http.post(f"/models/{second}/pin")
    button(page, "Unpin").click()
    first_of(page, held).continue_()
    page.unroute("**/models?name=*")
    expect(page.get_by_role("alert")).to_contain_text("The pin has moved to v2")
    expect(page.get_by_text("“page-moved” serves v2.")).to_be_visible()
    with page.expect_response("**/predict") as reply:
        button(page, "Predict").click()
    assert reply.value.json()["model_id"] == first

    server.http.delete(f"/models/{first}")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.get_by_role("alert")).to_contain_text("It may have been deleted.")


def test_deleting_says_what_will_be_served(page, server, mixed):
    first, *_ = [imported(server, mixed.npz, name="page-gone") for _ in range(3)]
    server.http.post(f"/models/{first}/pin")
    open_model(page, server, first)
    assert "“page-gone” will then serve v3." in confirmed(page, "Delete")
    open_model(page, server, "page-gone")
    assert "its 2 versions" in confirmed(page, "Delete all versions")
    assert server.http.get("/models/page-gone").status_code == 404


def test_versions_are_scored_on_one_file_by_target(page, server, pair, mixed, tmp_path):
    a, b = points(20, seed=1).T
    (path := tmp_path / "test.csv").write_text(
        as_csv({"a": a, "b": b, "p": a + 3 * b + 1, "q": 2 * a - b + 10})
    )
    page.goto(f"{server.url}/#/compare/{pair.id},{mixed.id}")
    expect(page.get_by_role("cell", name="RMSE, q")).to_be_visible()
    page.locator("input[type=file]").set_input_files(path)
    scores = page.get_by_role("region", name="Test scores")
    for target, offset in [("p", 1), ("q", 10)]:
        cell = scores.get_by_role("row", name=f"RMSE, {target}").get_by_role("cell").nth(1)
        assert float(cell.inner_text().split()[0]) == pytest.approx(offset, abs=0.05)
    expect(page.get_by_role("alert").filter(has_text=mixed.id)).to_be_visible()


def test_a_search_finds_models_past_the_first_page(page, server, mixed):
    record = server.http.get(f"/models/{mixed.id}").json()
    models = [record | {"id": f"{i:016x}", "name": f"line {i}"} for i in range(130)]

    def listing(route):
        limit = int(route.request.url.split("limit=")[1].split("&")[0])
        route.fulfill(json={"models": models[:limit], "total": 130, "next": limit < 130 or None})

    page.route("**/models?*", listing)
    page.goto(server.url)
    entries = page.get_by_role("navigation").get_by_role("link")
    expect(entries).to_have_count(50)
    page.get_by_label("Search models").fill("129")
    expect(entries).to_contain_text(["line 129"])
    expect(entries).to_contain_text([record["created_at"][:4]])
