"""A server of several processes, each reached through a connection of its own."""

from contextlib import ExitStack

import httpx
import pytest

from benchmarks.launch import Server, alive, until
from tests.service.asking import WAIT, line, submit, when
from tests.service.conftest import DEFAULTS
from tests.service.saboteur import LINGERS
from tests.service.served import metric

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("processes")]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes") / "data"
    # Polling the database is all but off, so that only the board can keep the processes in step.
    with Server(folder, **DEFAULTS, server_workers=2, sync_seconds=600) as server:
        yield server


def children(server):
    return server.running("service.child")


@pytest.fixture
def links(server):
    """A client for each child, connected to it."""
    restarts = server.log.count("server_process_restarting")
    until(lambda: server.log.count('"listening"') == 2 + restarts)
    with ExitStack() as stack:
        found = {}
        for _ in range(64):
            link = stack.enter_context(httpx.Client(base_url=server.url, timeout=240, verify=False))
            address = (
                link.get("/health/live").extensions["network_stream"].get_extra_info("client_addr")
            )
            for child in children(server):
                if any(tuple(each.raddr) == address for each in child.net_connections()):
                    found[child.pid] = link
            if len(found) == 2:
                break
        assert len(found) == 2
        yield list(found.values())


def ask(link, name):
    return link.post("/predict", json={"model_id": name, "X": [0.5]})


def test_no_process_serves_a_stale_model(server, links):
    for slope, link in enumerate(links, 1):
        model = link.post("/train", params=WAIT, json=line(slope) | {"name": "probe"}).json()
        assert [ask(each, "probe").json()["model_id"] for each in links] == [model["id"]] * 2
    for version, link in enumerate(links * 5):
        pinned = link.post(f"/models/probe@{1 + version % 2}/pin").json()["id"]
        assert [ask(each, "probe").json()["model_id"] for each in links] == [pinned] * 2
    cached = metric(server, "wmelm_cached_models")
    links[0].delete("/models/probe")
    assert [ask(link, "probe").status_code for link in links[::-1]] == [404, 404]
    until(lambda: metric(server, "wmelm_cached_models") == cached - 4, seconds=60)


def test_metrics_add_up_and_outlive_a_child_as_does_training(server, links):
    model = server.train()["id"]
    rows = metric(server, "wmelm_predicted_rows_total")
    for link in links * 3:
        ask(link, model)
    for link in links:
        text = link.get("/metrics").text
        assert f"wmelm_predicted_rows_total {rows + 6}\n" in text
        assert "wmelm_training_workers 1.0\n" in text
        assert text.count("process_resident_memory_bytes{") == 2
    assert len(server.running("service.jobs")) == 1

    job = submit(server, seed=LINGERS)
    when(server, job, status="training")
    started = server.http.get(f"/models/{job}").json()["started_at"]
    children(server)[0].kill()
    until(lambda: server.log.count('"listening"') == 3)
    assert metric(server, "wmelm_predicted_rows_total") == rows + 6
    assert server.http.post(f"/models/{job}/cancel").json()["started_at"] == started


@pytest.mark.parametrize(("end", "code"), [("stop", 0), ("kill", -9)])
def test_the_children_end_with_their_parent(start_server, tmp_path, end, code):
    server = start_server(workers=0, server_workers=2, TMPDIR=tmp_path)
    family = server.descendants()
    assert server.http.get("/health/ready").json()["training"] == "down"
    getattr(server, end)()
    assert (len(family), server.process.returncode) == (2, code)
    until(lambda: not any(map(alive, family)), seconds=60 * bool(code))
    assert not list(tmp_path.glob("wmelm-*"))
