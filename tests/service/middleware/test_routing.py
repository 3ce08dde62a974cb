"""Requests that match no route."""

import pytest

from tests.service.served import problem


@pytest.mark.parametrize(
    ("path", "allowed"),
    [("/models/a", "DELETE, GET"), ("/models/a/pin", "DELETE, POST"), ("/predict", "POST")],
)
def test_a_405_lists_every_method_of_the_path(server, path, allowed):
    reply = server.http.put(path)
    assert problem(reply, 405, allowed) == "method_not_allowed"
    assert reply.headers["Allow"] == allowed


@pytest.mark.parametrize("path", ["/nothing", "/nothing/", "/static/docs/nothing.js"])
def test_an_unknown_path_is_a_404(server, path):
    assert problem(server.http.get(path), 404) == "not_found"


@pytest.mark.parametrize(("given", "used"), [("/ml/", "/ml"), ("//other.example", ""), ("a b", "")])
def test_a_final_slash_is_redirected_within_the_service(server, given, used):
    reply = server.http.get("/models/?limit=1", headers={"X-Forwarded-Prefix": given})
    assert (reply.status_code, reply.headers["Location"]) == (307, f"{used}/models?limit=1")


def test_the_root_path_setting_overrides_the_header(neighbour):
    reply = neighbour.http.get("/docs/", headers={"X-Forwarded-Prefix": "/other"})
    assert reply.headers["Location"] == "/lab/docs"
