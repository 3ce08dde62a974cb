"""A shortcut gives just what the route gives, however the request arrives."""

import json
import re
import socket
from contextlib import ExitStack

import numpy as np
import pytest

from benchmarks.launch import until
from service.formats.uploads import SMALL_BYTES
from tests.service.served import PREDICT_KEY, metric, points, written

ROW = json.dumps({"model_id": "plane", "X": [[0.5, 0.5]]}).encode()
HEAD = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
REQUEST = HEAD % len(ROW) + ROW
LAST = REQUEST.replace(b"Host:", b"Connection: close\r\nHost:")
BY_THE_ROUTE = {"Content-Encoding": "identity"}


def tensor(name, datatype, data, shape=(1,)):
    return {"name": name, "datatype": datatype, "shape": shape, "data": data}


def compared(server, path, headers=(), **body):
    """The reply, which is the same by the route. That comes first, and loads the model."""
    replies = [
        server.http.post(path, headers=dict(headers) | more, **body) for more in (BY_THE_ROUTE, {})
    ]
    for reply in replies:
        assert reply.headers.pop("Date") and reply.headers.pop("X-Request-Id")
    slow, quick = [(r.status_code, r.headers.raw, r.content) for r in replies]
    assert quick == slow
    return replies[1]


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"X": [[0.5, 1], [9, 9]]}, 200),
        ({"X": [{"b": 0.5, "a": 0.1}], "interval": 0.8, "gradient": True}, 200),
        ({"X": {"a": [0.5], "b": [0.1]}}, 200),
        ({"X": {"a": 0.5, "b": 0.1}}, 200),
        ({"X": points(200).tolist()}, 200),
        ({"X": [[0.5, None]]}, 200),
        ({"X": [{"b": 0.5, "a": 0.1}], "keep": ["a"]}, 200),
        ({"X": [[0.5, True]]}, 422),
        ({"X": [[0.5, float("nan")]]}, 422),
        ({"X": [[0.5, 0.5]], "interval": True}, 422),
        ({"X": [[0.5, 0.5]], "model_id": "absent"}, 404),
    ],
)
def test_json_is_answered_as_by_the_route(server, plane, fields, status):
    body = json.dumps({"model_id": "plane"} | fields)
    assert compared(server, "/predict", content=body).status_code == status


def test_so_are_labels_arrays_and_tensors(server, plane, mixed, sorter):
    for colour in ("grün", "blue"):
        compared(server, "/predict", json={"model_id": mixed.id, "X": [[0.5, colour]]})
        inputs = [tensor("size", "FP32", [0.5]), tensor("colour", "BYTES", [colour])]
        assert compared(server, f"/v2/models/{mixed.id}/infer", json={"inputs": inputs}).is_success
    assert compared(server, "/predict", json={"model_id": sorter.id, "X": [0.5, 3]}).is_success
    array, accept = written(np.save, points(3)), {"Accept": "application/x-npy"}
    assert compared(server, "/predict?model_id=pl%61ne", accept, content=array).is_success
    for binary in (False, True):
        body = {"inputs": [tensor("X", "FP64", [0.5, 9], (1, 2))], "id": "7"}
        body["parameters"] = {"binary_data_output": binary, "interval": 0.5}
        assert compared(server, "/v2/models/plane/versions/1/infer", json=body).is_success


def test_keys_and_allowed_origins_hold(guarded, neighbour):
    for key, status in (PREDICT_KEY, 200), ("wrong", 401):
        headers = {"Authorization": f"Bearer {key}"}
        assert compared(guarded, "/predict", headers, content=ROW).status_code == status
    assert compared(neighbour, "/predict", content=ROW).headers["Vary"] == "Origin"


@pytest.fixture
def connect(server, plane):
    """Connections to a server that has the model at hand."""
    server.http.post("/predict", content=ROW)
    with ExitStack() as stack:
        yield lambda: stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 20))


def statuses(link):
    """Those of all the replies, until the server closes the connection."""
    with link.makefile("rb") as replies:
        return [int(code) for code in re.findall(rb"HTTP/1.1 (\d+)", replies.read())]


def chunked(*pieces):
    head = LAST[: LAST.index(b"Content-Length")] + b"Transfer-Encoding: chunked\r\n\r\n"
    return [head, *(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in (*pieces, b""))]


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([LAST[:30], LAST[30:-9], LAST[-9:]], [200]),
        ([REQUEST.replace(b"1.1", b"1.0")], [200]),
        ([REQUEST + REQUEST.replace(b"plane", b"plain") + REQUEST + LAST], [200, 404, 200, 200]),
        ([REQUEST, REQUEST.replace(b"POST", b"PUT"), LAST], [200, 405, 200]),
        (chunked(ROW[:9], ROW[9:]), [200]),
        (chunked(ROW[:-1], b" " * SMALL_BYTES, b"}"), [200]),
    ],
    ids=["pieces", "HTTP/1.0", "pipelined", "in turn", "chunks", "long chunks"],
)
def test_requests_are_answered_in_order_and_counted_once(server, connect, pieces, expected):
    link, before = connect(), metric(server, "wmelm_predicted_rows_total")
    for piece in pieces:
        link.sendall(piece)
        server.http.get("/health/live")  # by now the server has read the piece
    assert statuses(link) == expected
    assert metric(server, "wmelm_predicted_rows_total") - before == expected.count(200)


def test_a_client_that_leaves_half_way_is_counted(server, connect):
    name = 'wmelm_requests_total{method="POST",route="/predict",status="499"}'
    before = metric(server, name)
    with connect() as link:
        link.sendall(REQUEST[:-5])
    until(lambda: metric(server, name) == before + 1, 20)
