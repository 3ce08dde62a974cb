"""Pictures, previews and the page's files, as curl gets them."""

from xml.etree import ElementTree

from service.formats.uploads import IN_MEMORY_BYTES


def test_a_picture_keeps_users_text_as_text(server):
    name = "<script>'a' & \"b\"\\"
    model = server.train(feature_names=[name])
    reply = server.http.get(f"/models/{model['id']}/plot", params={"format": "svg"})
    assert reply.headers["content-type"] == "image/svg+xml"
    picture = ElementTree.fromstring(reply.text)
    assert {name, "0.2", "0.8"} <= set(picture.itertext())  # its axis has a title, and ticks
    assert not [element for element in picture.iter() if element.tag.endswith("script")]


def test_a_chart_that_does_not_apply_names_those_that_do(server):
    reply = server.http.get(f"/models/{server.train()['id']}/plot", params={"chart": "importance"})
    assert reply.status_code == 422
    assert reply.json()["detail"].endswith("it has fit, residuals, growth.")


def test_a_preview_gives_types_gaps_and_first_rows(server):
    text = "Run 7\nday;site;level\n31.01.2024;a;1,5\n01.02.2024;b;-200\n02.02.2024;a;2\n"
    preview = server.http.post("/preview?missing_values=-200", content=text).json()
    assert [tuple(column.values()) for column in preview["columns"]] == [
        ("day", "date", 0, False, None),
        ("site", "text", 0, False, "classification"),
        ("level", "number", 1, False, "regression"),
    ]
    assert preview["rows"][0][0].startswith("2024-01-31") and preview["rows"][0][1:] == ["a", 1.5]
    assert (preview["reading"]["rows"], preview["reading"]["separator"]) == (3, ";")
    assert server.http.post("/preview").status_code == 422


def test_a_large_preview_counts_every_row(server):
    line = ",".join(["0.12345678901234567"] * 4 + [""]).encode() + b"\n"
    count = IN_MEMORY_BYTES // len(line) + 10
    body = b"a,b,c,d,e\n0.5,2,3,4,5.5\n" + line * count
    preview = server.http.post("/preview", content=body).json()
    assert (preview["reading"]["rows"], preview["columns"][4]["missing"]) == (count + 1, count)


def test_only_the_pages_own_files_are_served(server):
    assert "default-src 'self'" in server.http.get("/").headers["content-security-policy"]
    assert server.http.get("/static/routes.py").status_code == 404
    tag = server.http.get("/static/vega.js").headers["etag"]
    assert server.http.get("/static/vega.js", headers={"If-None-Match": tag}).status_code == 304
