"""The decision in the database: between replicas, across a crash, and after the migration."""

import asyncio
import tempfile
from pathlib import Path

import pytest
import sqlalchemy as sql
from alembic import command, config

from benchmarks import backends
from service.parts import Parts
from service.registry import database as database_module
from service.registry.database import Database
from service.registry.promotion import Comparison, StaleComparisonError
from service.registry.queue import Queue
from service.registry.records import new_id, upload_folder
from service.registry.registry import Submission
from service.registry.saved import Saved
from service.settings import Settings
from tests.service.conftest import require
from wmelm_core.scoring.comparison import Verdict

pytestmark = pytest.mark.xdist_group("postgresql")

SAVED = Saved(b"a model", {}, {})
BETTER, WORSE = Verdict(True, "Better."), Verdict(False, "Worse.", ["Worse."])


@pytest.fixture(scope="module")
def postgres():
    require("postgres")
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        with backends.Postgres(folder) as database:
            yield database


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/registry.db"
    postgres = request.getfixturevalue("postgres")
    postgres.create(name := f"db{new_id()}", "UTF8")
    return postgres.url.removesuffix("postgres") + name


@pytest.fixture
def replica(url, tmp_path):
    opened = []

    def start(port=1):
        opened.append(parts := Parts(Settings(data_dir=tmp_path, port=port, database_url=url)))
        return parts, Queue(parts.registry.database, parts.registry.orphans, parts.settings)

    yield start
    for parts in opened:
        parts.close()


def claimed(parts, queue, promote="if_better"):
    with parts.registry.orphans.staging(upload_folder(model_id := new_id())) as write:
        write("rows", b"rows")
    parts.registry.submit(Submission(model_id, "probe", {}, {"promote": promote}))
    return queue.claim(slots=9)


def finish(queue, job, verdict):
    served = queue.served(job)
    assert queue.complete(job, SAVED, None, served and Comparison(served.id, verdict))


def test_the_released_database_keeps_what_each_name_serves(url, replica):
    old = Database(url)
    with old.engine.begin() as connection:
        options = config.Config(attributes={"connection": connection})
        folder = Path(database_module.__file__).with_name("migrations")
        options.set_main_option("script_location", str(folder))
        command.upgrade(options, "0001")
        insert = sql.text(
            "INSERT INTO models (id, name, version, status, facts, attempt, strikes, progress, "
            "created_at, held_until) VALUES (:id, :name, :version, :status, '{}', 0, 0, 0, 0, 0)"
        )
        for name, pinned in ("a", "NULL"), ("b", f"'{'b1':0>16}'"):
            connection.exec_driver_sql(f"INSERT INTO names VALUES ('{name}', 3, {pinned})")
            for version, status in enumerate(["ready", "ready", "failed"], 1):
                row = {"name": name, "version": version, "status": status}
                connection.execute(insert, row | {"id": f"{name}{version}".zfill(16)})
    old.engine.dispose()
    registry = replica()[0].registry
    assert [registry.served(name).version for name in "ab"] == [2, 1]
    assert registry.pin("b", pinned=False).version == 2
    assert registry.find("a").public()["promotion"] is None


def test_a_comparison_counts_only_while_its_model_is_served(replica):
    (parts, slow), (other, quick) = replica(1), replica(2)
    finish(slow, first := claimed(parts, slow), None)
    second, third = claimed(parts, slow), claimed(other, quick)
    finish(quick, third, BETTER)
    with pytest.raises(StaleComparisonError):
        slow.complete(second, SAVED, None, Comparison(first.id, BETTER))
    assert (parts.registry.find(second.id).status, slow.served(second).id) == ("training", third.id)
    finish(slow, second, BETTER)  # so it has beaten a later version
    assert parts.registry.find("probe").promotion["compared_with"] == third.id
    assert quick.served(third).id == second.id


def test_a_crash_while_deciding_leaves_the_name_and_the_job_as_they_were(replica, monkeypatch):
    parts, queue = replica()
    finish(queue, first := claimed(parts, queue), None)
    job = claimed(parts, queue)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(parts.registry.orphans, "keep", lambda *_: 1 / 0)  # the last write
        finish(queue, job, BETTER)
    parts, queue = replica()
    assert (queue.served(job).id, parts.registry.find(job.id).promotion) == (first.id, None)
    finish(queue, queue.claim(slots=9), WORSE)
    assert queue.served(job).id == first.id
    assert parts.registry.find(job.id).public()["warnings"] == ["Worse."]


def test_one_query_serves_every_client_that_waits(replica):
    parts, queue = replica()
    job, statements = claimed(parts, queue), []
    record, directory = parts.registry.find(job.id), parts.directory

    async def wait():
        waits = [asyncio.create_task(directory.wait(record, 60)) for _ in range(20)]
        while len(statements) < 20:  # each looks once, as it begins
            await asyncio.sleep(0.01)
        finish(queue, claimed(parts, queue), None)
        statements.clear()
        await directory.refresh()
        assert (len(statements), any(task.done() for task in waits)) == (1, False)
        finish(queue, job, BETTER)
        await directory.refresh()
        return await asyncio.gather(*waits)

    @sql.event.listens_for(parts.registry.database.engine, "after_cursor_execute")
    def count(connection, cursor, statement, *_):
        statements.extend([statement] * ("FROM models" in statement))

    assert {record.status for record in asyncio.run(wait())} == {"ready"}
