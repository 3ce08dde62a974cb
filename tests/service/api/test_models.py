import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.service import saboteur
from tests.service.asking import WAIT, line, outcome, predict, slope, stored, submit


@pytest.fixture
def name():
    return f"Ofen süd-{uuid.uuid4().hex[:6]}"


def versions(server, name, *slopes):
    return [server.train(**line(value), name=name) for value in slopes]


def test_a_name_serves_its_newest_ready_version(server, name):
    first, second = versions(server, name, 1, 2)
    assert (first["version"], second["version"]) == (1, 2)
    failed = outcome(server, submit(server, name=name, seed=saboteur.RAISES))
    assert (failed["version"], failed["status"]) == (3, "failed")
    assert [slope(server, ref) for ref in (name, f"{name}@1", first["id"])] == [2, 1, 1]
    assert server.http.get(f"/models/{name}").json()["id"] == second["id"]


def test_waiting_on_a_name_waits_for_the_version_in_training(server, name):
    versions(server, name, 1)
    job = submit(server, name=name, seed=saboteur.DAWDLES)
    assert outcome(server, name)["id"] == job
    assert slope(server, name) == 2


def test_a_pin_holds_until_it_is_lifted_or_its_version_is_deleted(server, name):
    first, _ = versions(server, name, 1, 2)
    assert server.http.post(f"/models/{name}@1/pin").json()["pinned"]
    versions(server, name, 3)
    assert slope(server, name) == 1
    assert server.http.delete(f"/models/{name}/pin").json()["version"] == 3
    assert slope(server, name) == 3
    server.http.post(f"/models/{first['id']}/pin")
    server.http.delete(f"/models/{first['id']}")
    assert slope(server, name) == 3


def test_only_a_ready_named_model_can_be_pinned(server, name):
    failed = outcome(server, submit(server, name=name, seed=saboteur.RAISES))
    assert server.http.post(f"/models/{failed['id']}/pin").json()["code"] == "model_not_ready"
    assert server.http.post(f"/models/{server.train()['id']}/pin").json()["code"] == "model_unnamed"


def test_deleting_a_version_rolls_back_and_deleting_the_name_removes_all(server, name):
    models = versions(server, name, 1, 2)
    assert slope(server, name) == 2
    assert server.http.delete(f"/models/{name}@2").status_code == 204
    assert slope(server, name) == 1
    models += versions(server, name, 3)
    assert models[-1]["version"] == 3
    assert server.http.delete(f"/models/{name}").status_code == 204
    for model in models:
        assert predict(server, model["id"], [[0]], status=404)["code"] == "model_not_found"
        assert stored(server, model["id"]) == []
    assert server.http.delete(f"/models/{name}").status_code == 404


def test_no_prediction_fails_while_versions_come_and_go(server, name):
    versions(server, name, 1)
    stop, seen = threading.Event(), []

    def ask():
        while not stop.wait(0.002):
            seen.append(slope(server, name))

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask)
        try:
            for version in range(2, 7):
                versions(server, name, version)
                assert slope(server, name) == version
                server.http.delete(f"/models/{name}@{version - 1}")
        finally:
            stop.set()
    asking.result()
    assert seen == sorted(seen) != []


def test_the_list_is_paged_newest_first(server, name):
    versions(server, name, 1, 2, 3)
    page = server.http.get("/models", params={"name": name, "limit": 2, "status": "ready"}).json()
    assert ([model["version"] for model in page["models"]], page["total"]) == ([3, 2], 3)
    last = server.http.get(page["next"]).json()
    assert ([model["version"] for model in last["models"]], last["next"]) == ([1], None)


@pytest.mark.parametrize("reference", ["nobody", "a@b", "x@99999999999999", "%00", "f" * 16])
def test_an_unknown_reference_is_a_404(server, reference):
    assert server.http.get(f"/models/{reference}").json()["code"] == "model_not_found"


@pytest.mark.parametrize("damage", ["cut", "flipped", "gone"])
def test_a_damaged_file_is_that_model_s_error_alone(server, damage):
    sound, broken = server.train(**line(1)), server.train()
    (path,) = (server.data_dir / "store/models").glob(f"{broken['id']}*/*")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content[: len(content) // 2] if damage == "cut" else content)
    if damage == "gone":
        path.unlink()
    assert predict(server, broken["id"], [[0]], status=409)["code"] == "model_damaged"
    assert slope(server, sound["id"]) == 1
    assert server.http.delete(f"/models/{broken['id']}").status_code == 204


def noisy(seed, count):
    rng = np.random.default_rng(seed)
    x = rng.random(count)
    return {"X": x.tolist(), "y": (np.sin(6 * x) + rng.normal(0, 0.1, count)).tolist()}


def test_updates_sent_to_a_name_build_on_each_other(server, name):
    from wmelm_core.pipeline.training import train
    from wmelm_core.pipeline.updating import absorb, summarise
    from wmelm_core.settings import Recipe

    parts = [noisy(seed, count) for seed, count in enumerate((300, 50, 60))]
    first = server.train(**parts[0], name=name)
    submit(server, seed=saboteur.DAWDLES)  # so that both updates are queued at once
    jobs = [server.http.post(f"/models/{name}/update", json=part).json() for part in parts[1:]]
    last = outcome(server, jobs[1]["id"])
    assert (last["version"], last["n_rows"], last["parent"]) == (3, 410, jobs[0]["id"])
    assert outcome(server, first["id"])["n_rows"] == 300

    tables = [(np.array(part["X"])[:, None], part["y"], None) for part in parts]
    model = train(*tables[0], Recipe.parse("elm"))
    for table in tables[1:]:
        model = absorb(model, summarise(model, *table))
    expected = model.answer(np.array([[0.3]])).predictions
    assert predict(server, name, [[0.3]]) == pytest.approx(expected, rel=1e-9)


def test_an_update_from_a_file_needs_no_target_but_every_input(server):
    rows = np.random.default_rng(0).random((60, 2))
    model = server.train(rows, rows.sum(axis=1), feature_names=["a", "b"], target_names=["sum"])
    path = f"/models/{model['id']}/update"
    reply = server.http.post(path, params=WAIT, files={"file": "Sum,note,B,A\n0.7,x,0.4,0.3\n"})
    assert reply.status_code == 201, reply.text
    assert [reply.json()[key] for key in ("n_rows", "version", "parent")] == [61, 2, model["id"]]
    lines = '{"a": 0.1, "b": 0.2, "sum": 0.3}\n{"a": 0.5, "b": 0.2, "sum": 0.7}\n'
    assert server.http.post(path, params=WAIT, content=lines).json()["n_rows"] == 62
    refused = server.http.post(path, files={"file": "sum,a\n1,2\n"})
    assert (refused.status_code, refused.json()["code"]) == (422, "missing_column")
    assert server.http.post("/models/nobody/update", json=line(1)).status_code == 404
