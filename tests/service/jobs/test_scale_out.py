"""Two replicas on PostgreSQL and S3, with a scheduler and a worker of their own."""

import asyncio
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import obstore
import pytest
from obstore.store import S3Store

from benchmarks import backends
from benchmarks.launch import Program, Server, alive, free_port, until
from tests.service import saboteur
from tests.service.asking import CURVE, line, outcome, predict, slope, submit, when
from tests.service.conftest import DEFAULTS, require

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("scale-out")]
SECRET = "a secret for the tests alone"


@pytest.fixture(scope="module")
def site():
    require("postgres", "weed")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        bucket = stack.enter_context(backends.Bucket(folder))
        database = stack.enter_context(backends.Postgres(folder))
        port = free_port()
        shared = DEFAULTS | bucket.variables
        shared |= {"scheduler": f"127.0.0.1:{port}", "cluster_secret": SECRET}
        scheduler, worker = (
            stack.enter_context(Program(["wmelm", *words], folder / f"{words[0]}.log", **shared))
            for words in (["scheduler", "--port", port], ["worker"])
        )
        bucket.wait()
        shared |= {"database_url": database.url, "store_url": bucket.url, "lease_seconds": 3}
        with ThreadPoolExecutor() as pool:  # together, so that both try to create the tables
            a, b = pool.map(stack.enter_context, [Server(folder / name, **shared) for name in "ab"])
        yield SimpleNamespace(
            a=a,
            b=b,
            database=database,
            bucket=bucket,
            scheduler=scheduler,
            worker=worker,
            port=port,
        )


def keys(site):
    files = S3Store("wmelm", config=site.bucket.variables, client_options={"allow_http": True})
    return [entry["path"] for entry in obstore.list(files).collect()]


def test_each_job_runs_once_and_any_replica_serves_it(site):
    jobs = [submit(replica, **line(k)) for k, replica in enumerate([site.a, site.b] * 3)]
    assert [outcome(site.b, job)["status"] for job in jobs] == ["ready"] * 6
    for replica in (site.a, site.b):
        assert [slope(replica, job) for job in jobs] == list(range(6))
        assert not replica.workers()
    until(lambda: (site.a.log + site.b.log).count('"job_ended"') >= 6)
    lines = [entry for entry in (site.a.log + site.b.log).splitlines() if "job_started" in entry]
    assert [sum(job in entry for entry in lines) for job in jobs] == [1] * 6


def test_versions_pins_and_deletes_reach_the_other_replica(site):
    first = site.a.train(**line(1), name="shared")
    assert slope(site.b, "shared") == 1
    site.a.train(**line(2), name="shared")
    until(lambda: slope(site.b, "shared") == 2, 30)
    site.a.http.post("/models/shared@1/pin")
    until(lambda: slope(site.b, "shared") == 1, 30)
    assert any(first["id"] in key for key in keys(site))
    site.a.http.delete("/models/shared")
    ask = {"model_id": "shared", "X": [0]}
    until(lambda: site.b.http.post("/predict", json=ask).status_code == 404, 30)
    assert not any(first["id"] in key for key in keys(site))


def test_the_scheduler_admits_only_those_who_know_the_secret(site):
    from distributed.comm import connect

    from service.jobs.tls import security_from

    async def admitted(secret):
        arguments = security_from(secret).get_connection_args("client")
        # Trust the scheduler regardless, so that the refusal is its own.
        arguments["ssl_context"].load_verify_locations(cadata=security_from(SECRET).tls_ca_file)
        try:
            link = await connect(f"tls://127.0.0.1:{site.port}", timeout=20, **arguments)
        except OSError:
            return False
        await link.close()
        return True

    assert asyncio.run(admitted(SECRET))
    assert not asyncio.run(admitted("another secret altogether"))


def test_a_job_outlives_the_scheduler(site):
    job = submit(site.a, seed=saboteur.DAWDLES)
    when(site.a, job, status="training")
    site.scheduler.kill()
    site.scheduler.start()
    assert outcome(site.a, job)["status"] == "ready"


def test_models_keep_serving_and_jobs_finish_when_the_database_comes_back(site):
    site.a.train(**line(4), name="steady")
    assert slope(site.a, "steady") == 4
    job = submit(site.a, seed=saboteur.DAWDLES)
    when(site.a, job, status="training")
    site.database.stop()
    until(lambda: site.a.http.get("/health/ready").status_code == 503)
    assert site.a.http.get("/health/live").status_code == 200
    assert slope(site.a, "steady") == 4
    refused = site.a.http.post("/train", json=CURVE)
    assert (refused.status_code, refused.json()["code"]) == (503, "database_unavailable")
    assert predict(site.a, "unheard of", [0], status=503)["code"] == "database_unavailable"
    site.database.start()
    assert outcome(site.a, job)["status"] == "ready"
    until(lambda: site.a.http.get("/health/ready").status_code == 200)


def test_another_replica_takes_over_from_one_that_dies(site):
    job = submit(site.a, seed=saboteur.DAWDLES)
    until(
        lambda: (
            job in site.a.log + site.b.log and site.a.http.get(f"/models/{job}").json()["progress"]
        )
    )
    holder, other = (site.a, site.b) if job in site.a.log else (site.b, site.a)
    holder.kill()
    assert outcome(other, job)["status"] == "ready"
    assert slope(other, job) == 2


def test_training_processes_end_with_their_command(site):
    children = site.worker.descendants()
    site.worker.kill()
    until(lambda: not any(map(alive, children)), 30)
    assert children
