"""Real processes, really killed. One server suffers every fault in turn."""

import random
import signal
import time

import numpy as np
import psutil
import pytest

from benchmarks import crashes
from benchmarks.launch import Server, alive, until
from tests.service import saboteur
from tests.service.asking import CURVE, line, outcome, predict, slope, stored, submit, when
from tests.service.conftest import DEFAULTS

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("faults")]


@pytest.fixture(scope="module")
def victim(tmp_path_factory):
    settings = DEFAULTS | {"worker_memory": "800MB", "worker_nice": 1}
    with Server(tmp_path_factory.mktemp("faults") / "data", **settings) as server:
        server.train(**line(5), name="bystander")
        yield server


@pytest.fixture(autouse=True)
def nothing_else_suffers(victim):
    yield
    assert slope(victim, "bystander") == 5
    ready = victim.http.get("/models?status=ready").json()["total"]
    until(lambda: len(stored(victim)) == ready, 60)


def under_way(server):
    job = submit(server, seed=saboteur.DAWDLES)
    until(lambda: server.http.get(f"/models/{job}").json()["progress"] > 0)
    return job


def test_workers_run_below_the_server_and_listen_on_loopback_only(victim):
    (worker,) = victim.workers()
    assert worker.nice() > psutil.Process(victim.pid).nice() or worker.nice() == 19
    links = [link for process in victim.descendants() for link in process.net_connections()]
    assert {link.laddr.ip for link in links} == {"127.0.0.1"}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGSTOP])
def test_a_job_outlives_its_worker(victim, how):
    job = under_way(victim)
    (worker,) = victim.workers()
    worker.send_signal(how)
    until(lambda: not alive(worker), 60)
    assert outcome(victim, job)["status"] == "ready"
    assert slope(victim, job) == 2


def test_jobs_and_models_outlive_a_shutdown_and_workers_do_not(victim):
    before = predict(victim, "bystander", [[0.123]])
    jobs, children = [under_way(victim), submit(victim)], victim.descendants()
    assert victim.stop(signal.SIGTERM) == 0
    until(lambda: not any(map(alive, children)), 30)
    victim.start()
    assert predict(victim, "bystander", [[0.123]]) == before
    assert [outcome(victim, job)["status"] for job in jobs] == ["ready", "ready"]


def test_a_job_that_overfills_or_kills_each_worker_fails_and_the_queue_moves_on(victim):
    killer, following = submit(victim, seed=saboteur.DIES), submit(victim)
    assert outcome(victim, killer)["error"]["code"] == "worker_died"
    assert outcome(victim, following)["status"] == "ready"


def test_cancel_and_delete_may_race_with_completion(victim):
    started = time.monotonic()
    victim.train(**CURVE)
    usual, chance = min(time.monotonic() - started, 0.3), random.Random(0)
    for _ in range(8):
        cancelled = submit(victim)
        time.sleep(chance.uniform(0, usual))
        stopped = victim.http.post(f"/models/{cancelled}/cancel").status_code == 200
        deleted = submit(victim)
        time.sleep(chance.uniform(0, usual))
        assert victim.http.delete(f"/models/{deleted}").status_code == 204
        assert outcome(victim, cancelled)["status"] == ("cancelled" if stopped else "ready")
        assert outcome(victim, deleted)["code"] == "model_not_found"


def test_an_update_whose_model_is_deleted_meanwhile_fails_with_the_reason(victim):
    parent, ahead = victim.train()["id"], submit(victim, seed=saboteur.LINGERS)
    when(victim, ahead, status="training")
    update = victim.http.post(f"/models/{parent}/update", json={"X": [0.5], "y": [0]}).json()
    for model_id in (parent, ahead):
        victim.http.delete(f"/models/{model_id}")
    assert outcome(victim, update["id"])["error"]["code"] == "parent_deleted"


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_refuses_the_job_and_leaves_no_part_of_it(victim):
    process, column = psutil.Process(victim.pid), np.random.default_rng(0).random(600_000)
    _, ceiling = usual = process.rlimit(psutil.RLIMIT_FSIZE)
    np.savez(rows := victim.data_dir.with_name("rows.npz"), X=column, y=column)
    process.rlimit(psutil.RLIMIT_FSIZE, (8_000_000, ceiling))
    try:
        reply = victim.http.post("/train", content=rows.read_bytes())
        assert (reply.status_code, reply.json()["code"]) == (507, "disk_full")
        assert slope(victim, "bystander") == 5
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, usual)
    victim.train(**CURVE)


def test_a_job_whose_model_cannot_be_written_is_tried_again(victim):
    models = victim.data_dir / "store/models"
    aside = models.rename(models.with_name("aside"))
    models.touch()  # no folder can be made in a file
    try:
        job = submit(victim)
        until(lambda: "postponed: store_unavailable" in victim.log, 60)
    finally:
        models.unlink()
        aside.rename(models)
    assert outcome(victim, job)["status"] == "ready"


def test_kills_at_random_moments_under_load_lose_nothing(victim):
    counts = crashes.run(victim, kills=3)
    assert counts["jobs ready"] == counts["jobs accepted"] > 0
    assert counts["predictions"] > 0
    faults = (
        "wrong or refused predictions",
        "jobs made twice",
        "stray processes",
        "orphaned files",
    )
    assert [counts[fault] for fault in faults] == [0, 0, 0, 0]
