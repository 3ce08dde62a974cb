"""When nothing can train, jobs end with the reason, and the probe, a metric and the log say so."""

import json
import os
import resource
import signal

import pytest

from benchmarks.launch import Server, alive, free_port, until
from tests.service import saboteur
from tests.service.asking import outcome, slope, submit
from tests.service.conftest import DEFAULTS

pytestmark = pytest.mark.slow


def events(server, name):
    lines = [json.loads(line) for line in server.log.splitlines() if line.startswith("{")]
    return [line for line in lines if line["event"] == name]


def assert_down(server, cause):
    error = outcome(server, submit(server))["error"]
    assert error["code"] == "training_unavailable"
    assert cause in error["detail"]
    assert server.http.get("/health/training").status_code == 503
    assert server.http.get("/health/ready").json() == {"status": "ok", "training": "down"}
    assert "wmelm_training_up 0.0" in server.http.get("/metrics").text
    until(lambda: events(server, "training_down"))
    assert cause in events(server, "training_down")[0]["reason"]


def assert_backs_off(server, event):
    until(lambda: len(events(server, event)) >= 2)
    first, second = events(server, event)[:2]
    assert second["seconds"] == 2 * first["seconds"] > 0


def test_a_trainer_that_fails_on_import_is_reported_until_it_is_mended(start_server, tmp_path):
    (broken := tmp_path / "distributed.py").write_text("raise ImportError('half installed')")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    server = start_server(PYTHONPATH=path, worker_wait_seconds=0.5)
    assert_down(server, "half installed")
    assert_backs_off(server, "trainer_restarting")
    broken.unlink()
    until(lambda: server.http.get("/health/training").status_code == 200)
    assert server.http.get("/health/ready").json() == {"status": "ok"}
    assert "wmelm_training_up 1.0" in server.http.get("/metrics").text
    assert slope(server, outcome(server, submit(server))["id"]) == 2


def test_too_little_memory_for_a_worker_to_start(start_server):
    server = start_server(worker_memory="40MB", worker_wait_seconds=0.5)
    assert_down(server, "40 MB (WMELM_WORKER_MEMORY)")
    assert_backs_off(server, "worker_restarting")


def test_a_hung_worker_is_replaced_and_its_job_runs_again(start_server):
    server = start_server(HUNG_SECONDS=3)
    assert slope(server, outcome(server, submit(server, seed=saboteur.HANGS))["id"]) == 2
    assert "in hang_once" in server.log and events(server, "worker_restarting")


def test_a_scheduler_that_never_answers(start_server):
    server = start_server(scheduler=f"tcp://127.0.0.1:{free_port()}", worker_wait_seconds=0.5)
    assert_down(server, "The scheduler does not answer")


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    """It runs under a soft memory limit that no worker could meet, as `ulimit -m` sets."""
    settings = DEFAULTS | {"worker_memory": "4GB", "max_job_seconds": 5, "lease_seconds": 2}
    server = Server(tmp_path_factory.mktemp("strict") / "data", **settings)
    server.options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_RSS, (2**26, 2**26))
    with server:
        # The first job may have to compile its kernels, which can take longer than the cap.
        until(lambda: outcome(server, submit(server))["status"] == "ready")
        yield server


@pytest.mark.xdist_group("strict")
def test_a_job_is_stopped_at_the_cap_and_the_next_one_runs(strict):
    (worker,) = strict.workers()
    assert outcome(strict, submit(strict, seed=saboteur.SPINS))["error"]["code"] == "job_timed_out"
    until(lambda: not alive(worker), 60)
    assert outcome(strict, submit(strict))["status"] == "ready"


@pytest.mark.xdist_group("strict")
def test_a_frozen_trainer_is_replaced_with_its_workers(strict):
    (trainer,), frozen = strict.running("-m service.jobs"), strict.descendants()
    trainer.send_signal(signal.SIGSTOP)
    assert outcome(strict, submit(strict))["status"] == "ready"
    assert not any(map(alive, frozen))
    assert "did not answer" in events(strict, "trainer_restarting")[-1]["reason"]
