"""Evaluation, promotion and provenance, over HTTP."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import numpy as np
import polars as pl
import pytest

from tests.service.asking import WAIT, outcome, predict, submit
from tests.service.served import imported, points, problem, written

rng = np.random.default_rng(0)
X = rng.random((200, 1))
Y = np.sin(7 * X[:, 0]) + rng.normal(0, 0.2, 200)
SHUFFLED = rng.permutation(Y)


def serves(server, name):
    return server.http.post("/predict", json={"model_id": name, "X": [0.5]}).json()["model_id"]


def test_a_retrain_on_shuffled_labels_is_held_back_or_warned_of(server):
    good = server.train(X, Y, name="gate", promote="if_better")
    bad = server.train(X, SHUFFLED, name="gate", promote="if_better")
    assert (good["promotion"]["promoted"], bad["promotion"]["promoted"]) == (True, False)
    assert bad["promotion"]["compared_with"] == serves(server, "gate") == good["id"]
    assert "clearly worse" in bad["promotion"]["reason"]
    assert serves(server, "gate@2") == bad["id"]

    server.http.post("/models/gate@2/pin")
    assert serves(server, "gate") == bad["id"]
    assert server.http.delete("/models/gate/pin").json()["id"] == good["id"]

    forced = server.train(X, SHUFFLED, name="gate")
    assert serves(server, "gate") == forced["id"]
    assert "clearly worse" in forced["warnings"][-1]
    server.http.delete("/models/gate@3")
    assert serves(server, "gate") == good["id"]

    copy = imported(server, server.http.get("/models/gate@2/export").content, name="gate")
    assert "clearly worse" in outcome(server, copy)["warnings"][-1]


def test_updates_are_judged_on_their_new_rows(server):
    server.train(X[:150], Y[:150], name="fed")

    def update(rows, y):
        body = {"X": X[rows].tolist(), "y": y[rows].tolist(), "promote": "if_better"}
        return server.http.post("/models/fed/update", params=WAIT, json=body).json()

    bad, good = update(slice(150, 200), SHUFFLED), update(slice(150, 200), Y)
    assert not bad["promotion"]["promoted"] and bad["warnings"]
    assert (good["n_rows"], good["warnings"], serves(server, "fed")) == (200, [], good["id"])
    assert good["promotion"]["scores"]["y"]["rows"] == 50


def test_a_name_with_no_promoted_version_serves_nothing(server):
    model = server.train(X, Y, name="shy", promote="never")
    assert predict(server, "shy", [0.5], status=409)["code"] == "model_not_promoted"
    assert serves(server, "shy@1") == outcome(server, "shy")["id"] == model["id"]
    problem(server.http.post("/train", json={"X": [1], "y": [1], "promote": 1}), 422, "if_better")


def test_a_damaged_served_model_does_not_cost_the_new_one(server):
    old = server.train(X, Y, name="torn")
    next((server.data_dir / "store").glob(f"models/{old['id']}*/*")).write_bytes(b"torn")
    new = server.train(X, Y, name="torn")
    assert serves(server, "torn") == new["id"]
    assert "could not be compared" in new["warnings"][-1]


def test_the_hash_follows_the_rows_and_not_their_format(server):
    rows = {"a": [1, 2, 3, 4], "kind": ["u", "v", "u", "v"], "y": [0.5, 1.5, 2.5, 3.5]}
    frame, query = pl.DataFrame(rows), {"target": "y", "algorithm": "elm"}
    files = written(frame.write_csv), written(frame.write_parquet), written(frame[1:].write_csv)
    hashes = [
        server.http.post("/train", params=query, content=f).json()["data_hash"] for f in files
    ]
    model = outcome(server, submit(server, X=rows, y=None, target="y"))
    assert model["data_hash"] == hashes[0] == hashes[1] != hashes[2]
    assert model["wmelm_version"] == version("wmelm")


def test_a_file_of_many_batches_scores_as_its_rows_do(server, pair):
    inputs = points(300_000, seed=3)
    y = inputs @ [[1, 2], [3, -1]] + [0.5, 0]
    frame = pl.DataFrame(np.hstack([y, inputs])[:, ::-1], schema=["b", "a", "q", "p"])
    path = f"/models/{pair.id}/evaluate"
    result = server.http.post(path, content=written(frame.write_parquet)).json()
    errors = np.sqrt(np.mean((pair.model.predict(inputs) - y) ** 2, axis=0))
    assert (result["n_rows"], result["model_id"]) == (300_000, pair.id)
    assert [result["metrics"]["targets"][t]["rmse"] for t in "pq"] == pytest.approx(errors)
    assert result["metrics"]["targets"]["p"]["coverage"] < 0.01

    zipped = server.http.post(path, files={"file": gzip.compress(written(frame[:9].write_csv))})
    arrays = server.http.post(path, json={"X": inputs[:9].tolist(), "y": y[:9].tolist()})
    assert zipped.json() == arrays.json()
    problem(server.http.post(path, content=written(frame[:9].drop("q").write_csv)), 422, "'q'")


def test_a_classifier_is_scored_on_a_file(server, sorter):
    reply = server.http.post(
        f"/models/{sorter.id}/evaluate", content="x0,y\n0.5,=1+1\n2.5,-2\n1,\n"
    )
    assert (reply.json()["n_skipped"], reply.json()["metrics"]["accuracy"]) == (1, 1)


def test_racing_versions_are_each_compared_with_the_one_served_at_that_moment(server, plane):
    rows = points(80)
    body = {"X": rows, "y": rows @ [10, 1], "feature_names": ["a", "b"], "promote": "never"}
    imported(server, plane.npz, name="race")
    with ThreadPoolExecutor(3) as pool:
        jobs = [pool.submit(server.train, **body, name="race")]
        jobs += [pool.submit(imported, server, plane.npz, name="race") for _ in range(12)]
    assert all(job.result() for job in jobs)
    served = None
    models = server.http.get("/models", params={"name": "race"}).json()["models"]
    for model in sorted(models, key=lambda model: (model["finished_at"], model["version"])):
        assert model["promotion"]["compared_with"] == served
        served = model["id"] if model["promotion"]["promoted"] else served
