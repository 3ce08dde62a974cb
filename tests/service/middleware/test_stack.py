"""The guard, the limits, the metrics and the log."""

import gzip
import json
import logging
import re

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.launch import until
from service.middleware.logs import Log
from tests.service.asking import predict
from tests.service.served import KEY, imported, metric, points, problem

ROW = {"model_id": "plane", "X": [[0.5, 0.5]]}


@pytest.fixture
def stranger(guarded):
    with httpx.Client(base_url=guarded.url, trust_env=False, verify=False) as client:
        yield client


def test_the_key_guards_all_but_the_probes_the_docs_and_the_page(stranger):
    statuses = {
        re.sub(r"\{\w+\}", "1", path): method
        for path, operations in stranger.get("/openapi.json").json()["paths"].items()
        for method in operations
    }
    statuses = {path: stranger.request(verb, path).status_code for path, verb in statuses.items()}
    unguarded = {path for path, status in statuses.items() if status != 401}
    unguarded.remove("/health/training")  # open, but a 503 without workers
    assert unguarded - {"/"} == {f"{v}/health/{p}" for v in ("", "/v2") for p in ("live", "ready")}
    for path in ("/", "/docs", "/static/app.js", *unguarded):
        assert stranger.get(path).status_code == 200
    assert stranger.get("/static/%2e%2e/routes.py").status_code == 404


@pytest.mark.parametrize("given", ["Bearer", "Bearer wrong", f"Bearer {KEY}x", f"Basic {KEY}", KEY])
def test_only_the_key_will_do(stranger, given):
    reply = stranger.post("/predict", json=ROW, headers={"Authorization": given})
    assert problem(reply, 401) == "unauthorized" and reply.headers["WWW-Authenticate"] == "Bearer"


def test_with_the_key_any_name_for_the_server_will_do(guarded):
    assert guarded.http.post("/predict", json=ROW, headers={"Host": "ml.example"}).is_success


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "other.example"}, "forbidden_host"),
        ({"Host": "localhost.other.example:8000"}, "forbidden_host"),
        ({"Host": "other.example", "Origin": "http://other.example"}, "forbidden_host"),
        ({"Origin": "https://other.example"}, "forbidden_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "forbidden_origin"),
        ({"Origin": "null"}, "forbidden_origin"),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, "forbidden_origin"),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, None),
        ({"Host": "[::1]:8000"}, None),
    ],
)
def test_without_a_key_other_origins_and_hosts_are_refused(server, plane, headers, code):
    for reply in (
        server.http.post("/predict", json=ROW, headers=headers),
        server.http.get("/models", headers=headers),
    ):
        assert problem(reply, 403) == code if code else reply.is_success


def test_named_origins_and_hosts_are_let_in(neighbour):
    headers = {"Host": "ml.lan:8000", "Origin": "https://app.example"}
    asking = headers | {"Access-Control-Request-Method": "POST"}
    for reply in (
        neighbour.http.get("/models", headers=headers),
        neighbour.http.options("/predict", headers=asking),
    ):
        assert (
            reply.is_success and reply.headers["Access-Control-Allow-Origin"] == headers["Origin"]
        )
    problem(neighbour.http.get("/models", headers={"Origin": "https://other.example"}), 403)


def test_bodies_past_the_limits_are_refused(guarded):
    post, long = guarded.http.post, json.dumps(ROW | {"X": points(5000).tolist()}).encode()
    problem(post("/predict", content=b"1" * 1_000_001), 413, "WMELM_MAX_UPLOAD_BYTES")
    problem(post("/predict", content=iter([b"1" * 1_000_001])), 413, "WMELM_MAX_UPLOAD_BYTES")
    problem(post("/predict", content=long), 413, "100,000 bytes")
    packed = {"content": gzip.compress(long), "headers": {"Content-Encoding": "gzip"}}
    problem(post("/predict", **packed), 413, "100,000 bytes")


def test_metrics_count_under_labels_that_requests_cannot_add_to(guarded):
    def labels():
        families = text_string_to_metric_families(guarded.http.get("/metrics").text)
        return {value for f in families for sample in f.samples for value in sample.labels.values()}

    def ask_for(word):
        for path in (f"/{word}", f"/models/{word}", f"/v2/models/{word}/versions/{word}/infer"):
            guarded.http.get(path), guarded.http.post(path), guarded.http.request("PURGE", path)
        guarded.http.post("/predict", json=ROW | {"model_id": word})

    ask_for("first"), labels()
    before = labels()
    ask_for("second")
    assert labels() == before >= {"/models/{id}", "other", "OTHER"}

    names = ["wmelm_predicted_rows_total", "wmelm_outside_rows_total"]
    names += ['wmelm_requests_total{method="POST",route="/predict",status="200"}']
    names += ['wmelm_request_seconds_bucket{le="+Inf",method="POST",route="/predict"}']
    counts = [metric(guarded, name) for name in names]
    predict(guarded, "plane", [[0.5, 0.5], [9, 9]])
    assert [metric(guarded, name) - was for name, was in zip(names, counts, strict=True)] == [
        2,
        1,
        1,
        1,
    ]


def test_the_log_has_request_ids_and_neither_data_nor_keys(guarded, stranger, mixed):
    imported(guarded, mixed.npz, name="private-name")
    predict(guarded, "private-name", [[0.123456789, "private-label"]])
    predict(guarded, "private-name", [["private-cell", "red"]], status=422)
    guarded.http.get("/models/private-path?name=private-query")
    stranger.get("/models", headers={"Authorization": "Bearer private-guess"})
    made_up = guarded.http.get("/models", headers={"X-Request-Id": '"}{'}).headers["X-Request-Id"]
    reply = guarded.http.post("/predict", json=ROW, headers={"X-Request-Id": "mine-1"})
    assert reply.headers["X-Request-Id"] == "mine-1"
    until(lambda: "mine-1" in guarded.log)
    assert not re.search(f"private-|123456789|{KEY}", guarded.log)
    events = {e.get("request_id"): e for e in map(json.loads, guarded.log.splitlines())}
    assert (events["mine-1"]["route"], events["mine-1"]["status"]) == ("/predict", 200)
    assert events[made_up]["route"] == "/models"


@pytest.mark.parametrize("debug", [False, True])
def test_a_traceback_quotes_messages_only_when_debugging(capfd, debug):
    log, cell = Log(as_json=True, debug=debug), "private\nvalue"
    try:
        float(cell)
    except ValueError as cause:
        error = RuntimeError(cell)
        error.__cause__ = cause
    log.emit(logging.makeLogRecord({"levelname": "ERROR", "exc_info": (None, error, None)}))
    log.finish()
    trace = json.loads(capfd.readouterr().err)["traceback"]
    assert all(word in trace for word in ("float(cell)", "ValueError", "RuntimeError"))
    assert ("private" in trace) == debug
