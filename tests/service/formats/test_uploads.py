"""Content encodings, the limits, and requests against tables, on every route that takes a body."""

import gzip
import json
import zlib

import httpx
import numpy as np
import pytest

from service.formats.documents import json_request
from service.formats.uploads import MULTIPART, Upload
from tests.service.served import problem, written

LINES = b'{"a": 0.1, "b": 0.2}\n' * 3
ROUTES = ["/predict?model_id=plane", "/train", "/preview", "/models/import"]
ROUTES += ["/models/plane/update"]


def members(body):
    return gzip.compress(body[: len(body) // 3]) + gzip.compress(body[len(body) // 3 :])


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        *((name, members) for name in ("gzip", "GZIP", "x-gzip", "identity, gzip")),
        ("Deflate", zlib.compress),
        ("identity", bytes),
    ],
)
def test_an_encoded_body_is_read_whole_on_every_route(server, plane, encoding, pack):
    def post(path, body, **headers):
        headers["Content-Encoding"] = encoding
        return server.http.post(path, content=pack(body), headers=headers).raise_for_status().json()

    assert len(post("/predict?model_id=plane", LINES)["predictions"]) == 3
    assert len(post("/predict", b'{"model_id": "plane", "X": [[0, 0]]}')["predictions"]) == 1
    tensor = {"name": "X", "datatype": "FP64", "shape": [1, 2], "data": [0, 0]}
    assert post("/v2/models/plane/infer", json.dumps({"inputs": [tensor]}).encode())["outputs"]
    assert post("/models/import", plane.npz)["status"] == "ready"
    form = httpx.Request("POST", server.url, files={"file": LINES})
    label = {"Content-Type": form.headers["Content-Type"]}
    assert post("/preview", form.read(), **label)["reading"]["rows"] == 3


def test_a_gzipped_request_of_two_members_needs_no_header(server, plane):
    body = members(json.dumps({"model_id": "plane", "X": [[0, 0]] * 9}).encode())
    assert len(server.http.post("/predict", content=body).json()["predictions"]) == 9


@pytest.mark.parametrize("path", ROUTES)
def test_other_encodings_and_damaged_bodies_are_refused(server, plane, path):
    def post(body, encoding):
        return server.http.post(path, content=body, headers={"Content-Encoding": encoding})

    assert problem(reply := post(LINES, "br"), 415, "'br'") == "unsupported_encoding"
    assert reply.headers["Accept-Encoding"] == "gzip, deflate"
    for body in (LINES, members(LINES)[:-9], gzip.compress(LINES) + b"more"):
        assert problem(post(body, "gzip"), 400) == "malformed_body"


def test_a_bomb_is_refused(server):
    body, headers = gzip.compress(bytes(1 << 20)) * 500, {"Content-Encoding": "gzip"}
    problem(server.http.post("/train", content=body, headers=headers), 413, "200 times")
    npz = written(np.savez_compressed, X=np.zeros((1 << 20, 9)), y=np.zeros(1 << 20))
    for path in ("/train", "/models/import"):
        problem(server.http.post(path, content=npz), 413, "200 times")


def test_the_limit_on_columns_holds_for_every_format(server, plane):
    wide, y = np.ones((4, 10_001)), np.arange(4.0)
    objects = [dict.fromkeys(map(str, range(10_001)), 1)] * 4
    for path, request in [
        ("/train", {"content": written(np.savez, X=wide, y=y)}),
        ("/train", {"content": written(np.savez, X=y, y=wide)}),
        ("/train", {"json": {"X": wide.tolist(), "y": y.tolist()}}),
        ("/train", {"json": {"X": objects, "y": y.tolist()}}),
        ("/models/plane/update", {"json": {"X": wide.tolist(), "y": y.tolist()}}),
        ("/predict?model_id=plane", {"json": {"X": wide.tolist()}}),
        ("/predict?model_id=plane", {"json": {"X": objects}}),
        ("/predict?model_id=plane", {"content": written(np.save, wide)}),
    ]:
        assert problem(server.http.post(path, **request), 413) == "too_many_columns"
    tensor = {"name": "X", "datatype": "FP64", "shape": wide.shape, "data": wide.tolist()}
    assert server.http.post("/v2/models/plane/infer", json={"inputs": [tensor]}).status_code == 413


def test_one_endless_row_and_endless_fields_are_refused(server, plane):
    row = b'{"model_id": "plane", "X": [[%s1]]}' % (b"1," * (9 << 20))
    problem(server.http.post("/predict", content=row), 413, "A row")
    fields = {f"field{n}": "x" * 500_000 for n in range(3)}
    problem(server.http.post("/train", files={"file": LINES}, data=fields), 400, "fields")


def test_the_limit_on_json_holds_for_a_table_too(guarded):
    problem(guarded.http.post("/predict?model_id=plane", content=LINES * 2000), 413, "100,000")


@pytest.mark.parametrize(
    ("body", "alone", "beside_target"),
    [
        (b'{"X": [[1], [2]], "features": ["a"]}', True, True),
        (b'{"X": {"a": [1], "t": [2]}, "features": ["a"]}', True, True),
        (b'{"X": [1, 2], "name": "n"}', True, True),
        (b'{"X": [1, 2], "t": [3, 4]}', True, False),
        (b'{"X": {"0": 1}, "t": {"0": 3}}', True, False),
        (b'{"a": [1, 2], "t": [3, 4]}', True, False),
        (b'{"X": 1, "t": 2}\n{"X": 3, "t": 4}', False, False),
        (b'[{"X": 1, "t": 2}]', False, False),
        (b"X,t\n1,2", False, False),
    ],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_request_is_told_from_a_table(body, alone, beside_target, pack):
    def is_request(fields, content_type):
        return json_request(Upload(fields, pack(body), content_type), "target", 1000) is not None

    assert is_request({}, b"") == alone
    assert is_request({"target": "t"}, b"") == is_request({"target": "t"}, MULTIPART)
    assert is_request({"target": "t"}, b"") == beside_target
