import gzip
import io
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from benchmarks.launch import PATIENCE, until
from tests.service import saboteur
from tests.service.asking import CURVE, WAIT, predict, stored, submit, when
from wmelm_core.pipeline.training import train
from wmelm_core.settings import Recipe

rng = np.random.default_rng(0)
TABLE = pl.DataFrame({"a": rng.random(80), "b": rng.random(80)})
TABLE = TABLE.with_columns(t=10 * pl.col("a") + pl.col("b"))
CSV = TABLE.write_csv().encode()
QUERY = [[0.1, 0.9], [0.5, 0.5]]


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def npz(**arrays):
    return written(lambda file: np.savez(file, **arrays))


def test_a_job_is_accepted_and_then_becomes_ready(server):
    reply = server.http.post("/train", json=CURVE)
    assert reply.status_code == 202
    assert reply.json()["status"] == "queued"
    model = server.http.get(reply.headers["Location"], params=WAIT).json()
    assert (model["status"], model["progress"], model["n_rows"]) == ("ready", 1, 40)
    assert model["created_at"] <= model["started_at"] <= model["finished_at"]
    assert model["metrics"]["rmse"] < 0.01
    assert predict(server, model["id"], [[0.25]]) == pytest.approx([0.5], abs=0.01)
    assert stored(server, model["id"]) == ["model.joblib"]


X, Y = TABLE["a", "b"].to_numpy(), TABLE["t"].to_numpy()
DOCUMENT = json.dumps({"X": X.tolist(), "y": Y.tolist(), "task": None}).encode()
AS_FORM = {"Content-Type": "application/x-www-form-urlencoded"}
WAYS = {
    "rows": {"json": {"X": X.tolist(), "y": Y.tolist()}},
    "curl -d": {"content": DOCUMENT, "headers": AS_FORM},
    "objects": {"json": {"X": TABLE.to_dicts(), "target": "t"}},
    "objects, target in the query": {"json": {"X": TABLE.to_dicts()}, "params": {"target": "t"}},
    "form": {"files": {"file": CSV}, "data": {"target": " T", "features": "a,b", "name": ""}},
    "repeated field": {"files": {"file": CSV}, "data": {"target": "t", "features": ["a", "b"]}},
    "gzipped request": {"content": gzip.compress(DOCUMENT)},
    "request as a file": {"files": {"file": DOCUMENT}},
    "csv body": {"content": CSV, "params": {"target": "t"}, "headers": AS_FORM},
    "gzip body": {"content": gzip.compress(CSV), "params": {"target": "t"}},
    "parquet body": {"content": written(TABLE.write_parquet), "params": {"target": "t"}},
    "json lines": {"content": TABLE.write_ndjson(), "params": {"target": "t"}},
    "npz": {"content": npz(X=X, y=Y)},
    "structured npz": {
        "files": {"file": npz(X=TABLE.to_numpy(structured=True))},
        "data": {"target": '["t"]'},
    },
}


@pytest.mark.parametrize("way", WAYS)
def test_every_kind_of_body_gives_the_library_s_model(server, way):
    request = WAYS[way] | {"params": WAYS[way].get("params", {}) | WAIT | {"algorithm": "elm"}}
    reply = server.http.post("/train", **request)
    assert reply.status_code == 201, reply.text
    expected = train(X, Y, None, Recipe.parse("elm")).answer(np.array(QUERY)).predictions
    assert predict(server, reply.json()["id"], QUERY) == pytest.approx(expected, rel=1e-9)


def test_weights_names_and_several_targets_reach_the_model(server):
    y = np.c_[Y, -Y]
    y[0] = 500
    names = {"feature_names": ["p", "q"], "target_names": ["up", "down"]}
    model = server.train(X, y, sample_weight=[0] + [1] * 79, seed=7, **names)
    assert (model["features"], model["targets"]) == (["p", "q"], ["up", "down"])
    assert (model["n_rows"], model["seed"]) == (79, 7)
    answer = predict(server, model["id"], [{"q": 0.9, "p": 0.1}])
    assert answer[0] == pytest.approx([1.9, -1.9], abs=0.01)


def test_a_target_range_holds_over_http(server):
    model = server.train(X, Y, params={"target_range": [None, 3], "outliers": "keep"})
    assert model["params"]["target_range"] == model["report"]["target_range"] == [None, 3]
    assert predict(server, model["id"], [[0.1, 0.9], [0.9, 0.1]]) == pytest.approx(
        [1.9, 3], abs=0.01
    )


def test_how_a_file_was_read_is_reported_and_remembered(server):
    text = TABLE.with_columns(a=TABLE["a"].clone().scatter(3, -200)).write_csv(separator=";")
    fields = {"target": "t", "missing_values": "-200", "algorithm": "elm"} | WAIT
    model = server.http.post("/train", files={"file": text}, data=fields).json()
    assert model["report"]["reading"]["separator"] == ";"
    assert predict(server, model["id"], [[-200, 0.5]]) == predict(
        server, model["id"], [[None, 0.5]]
    )


def test_arrays_take_labels_and_missing_codes_as_files_do(server):
    rows = [{"site": site % 4, "load": load} for site, load in enumerate(X[:, 0].tolist())]
    y = [[0, 9, 1, 7][row["site"]] for row in rows]
    rows[0]["load"], y[1] = -200, -200
    model = server.train(rows, y, categorical=["site"], missing_values=[-200])
    assert model["n_rows"] == 79
    answer = server.http.post(
        "/predict", json={"model_id": model["id"], "X": [[1, 0.5], [1.5, 0.5]]}
    )
    assert answer.json()["predictions"][0] == pytest.approx(9, abs=0.1)
    assert answer.json()["outside"] == [1]  # no such label, though it lies between two
    assert predict(server, model["id"], [[0, -200]]) == predict(server, model["id"], [[0, None]])


def body(**changes):
    return {"json": {"X": [[1], [2], [3], [4]], "y": [1, 2, 3, 4]} | changes}


def form(content=CSV, **fields):
    return {"files": {"file": content}, "data": fields}


REFUSALS = [
    (form(target="t", feature="a"), "nearest is `features`"),
    (form(target="t", time_limit="1"), "put it in `params`"),
    ({"json": {"X": {"a": [1, 3, 2], "y": [1, 2, 3]}, "y": [1, 2, 3]}}, "holds the target"),
    ({}, "no rows"),
    ({"content": '{"X": [[1], [2'}, "JSON"),
    ({"content": '{"X": [[1], [NaN], [3]], "y": [1, 2, 3]}'}, "Row 1"),
    ({"content": '{"X": [[1], [2], [3]], "y": [1, 2, 1e999]}'}, "Row 2"),
    ({"content": '{"X": [[1], [2], [3]], "y": [1, NaN, 3]}'}, "Row 1"),
    ({"content": '{"X": ' + "[" * 100_000}, "JSON"),
    (body(X=[[1], [2, 3], [3], [4]]), "row 1"),
    (body(X=[[1], [2], [True], [4]]), "Row 2"),
    (body(X="text"), "X"),
    (body(X=[], y=[]), "3"),
    (body(X=[[1]], y=[1]), "at least 3"),
    (body(y=[1, 2, 3]), "y has 3"),
    (body(y=[1, "abc", 3, 4]), "abc"),
    (body(y=5), "y"),
    (body(y=None), "what to predict"),
    (body(sample_weight=[1, -1, 1, 1]), "row 1"),
    (body(sample_weight=[0, 0, 0, 0]), "zero"),
    (body(feature_names=["a", "b"]), "2"),
    (body(algorithm="forest"), "forest"),
    (body(algoritm="elm"), "algoritm"),
    (body(params={"depth": 3}), "depth"),
    (body(name="a/b"), "a/b"),
    (body(name="0123456789abcdef"), "id"),
    (body(seed=-1), "seed"),
    (body(seed=True), "True"),
    (body(wait=60), "URL"),
    (body(categorical=["site"]), "site"),
    ({"content": CSV.replace(b"\n", b""), "headers": AS_FORM}, "--data-binary"),
    (body(separator=";"), "separator"),
    (body() | {"params": {"wait": -1}}, "wait"),
    (form(), "'a', 'b', 't'"),
    (form(target="tt"), "Did you mean 't'"),
    (form(target="t", features="a,t"), "'t'"),
    (form(target="t", params="{oops"), "params"),
    (form(b"", target="t"), "no rows"),
    (form(b"t\n1\n2\n3\n", target="t"), "only one column"),
    (form(npz(X=X, y=Y)[:-40]), "npz"),
    (form(npz(X=X.astype(object), y=Y)), "npz"),
    ({"files": [("file", CSV), ("file", CSV)]}, "one file"),
    ({"content": "junk", "headers": {"Content-Type": "multipart/form-data; boundary=b"}}, "form"),
]


@pytest.mark.parametrize(("request_", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_bad_input_is_refused_with_its_cause_and_stores_nothing(server, request_, cause):
    before = server.http.get("/models").json()["total"], set(stored(server))
    reply = server.http.post("/train", **request_)
    assert reply.status_code in (400, 422), reply.text
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert cause in reply.json()["detail"]
    assert server.http.get("/models").json()["total"] == before[0]
    assert set(stored(server)) <= before[1]


def test_a_fit_that_raises_leaves_a_failed_model_that_says_why(server):
    reply = server.http.post("/train", params=WAIT, json=CURVE | {"seed": saboteur.RAISES})
    assert (reply.status_code, reply.json()["code"]) == (422, "training_failed")
    model = server.http.get(f"/models/{reply.json()['model_id']}").json()
    assert model["status"] == "failed"
    assert "a bug in a machine" in model["error"]["detail"]
    until(lambda: not stored(server, model["id"]))


def test_a_repeat_with_the_same_key_gives_the_same_model(server):
    request = form(target="t", algorithm="elm") | {"headers": {"Idempotency-Key": uuid.uuid4().hex}}
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: server.http.post("/train", **request), range(4)))
    replies.append(server.http.post("/train", params=WAIT, **request))
    assert len({reply.json()["id"] for reply in replies}) == 1
    assert replies[-1].status_code == 201
    other = server.http.post("/train", **request | form(target="a"))
    assert (other.status_code, other.json()["code"]) == (422, "idempotency_key_reused")


def test_cancelling_ends_work_that_does_not_listen(server):
    job = submit(server, seed=saboteur.SPINS)
    when(server, job, progress=0.5)
    assert predict(server, job, [[0]], status=409)["code"] == "model_not_ready"
    (worker,) = server.workers()
    assert server.http.post(f"/models/{job}/cancel").json()["status"] == "cancelled"
    assert stored(server, job) == []
    worker.wait(PATIENCE)
    done = server.train()
    assert server.http.post(f"/models/{done['id']}/cancel").json()["code"] == "model_finished"
    assert server.http.get(f"/models/{job}").json()["status"] == "cancelled"


def test_the_examples_in_the_docs_run(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    for route in ("/train", "/models/{id}/update"):
        content = paths[route]["post"]["requestBody"]["content"]["application/json"]
        for example in content["examples"].values():
            reply = server.http.post(route.format(id="probe"), params=WAIT, json=example["value"])
            assert reply.status_code == 201, reply.text
    for name in ("probe", "pump", "alarm"):
        assert server.http.delete(f"/models/{name}").status_code == 204
