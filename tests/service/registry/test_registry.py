"""The queue and the orphans list, at the moments that a killed process can stop between."""

from contextlib import closing

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from service.incoming import Incoming
from service.parts import Parts
from service.problems import Outage, Problem
from service.registry import tables
from service.registry.queue import Queue
from service.registry.records import model_folder, new_id, upload_folder
from service.registry.registry import Submission
from service.registry.saved import Saved
from service.settings import Settings, StartError

SAVED = Saved(b"a model", {}, {})


@pytest.fixture
def start(tmp_path):
    """Opens one data folder, as the replica with a given port."""
    opened = []

    def start(port=1, **settings):
        opened.append(Parts(Settings(data_dir=tmp_path, port=port, **settings)))
        parts = opened[-1]
        return parts.registry, Queue(
            parts.registry.database, parts.registry.orphans, parts.settings
        )

    yield start
    for parts in opened:
        parts.close()


@pytest.fixture
def files(tmp_path):
    return lambda: sorted(path.name for path in (tmp_path / "store").rglob("*") if path.is_file())


def stage(registry):
    with registry.orphans.staging(upload_folder(model_id := new_id())) as write:
        write("rows", b"rows")
    return Submission(model_id, None, {}, {})


def run(registry, statement):
    with registry.database.connect() as connection:
        connection.execute(statement)


def test_the_migrations_make_the_declared_tables(start):
    with start()[0].database.connect() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == tables.REVISION


def test_a_database_from_a_newer_version_is_refused(start):
    run(start()[0], sql.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StartError, match="newer wmelm"):
        start()


def test_a_holder_whose_lease_ran_out_can_change_nothing(start, files):
    (registry, slow), (_, quick) = start(1), start(2)
    record = registry.submit(stage(registry))
    stale = slow.claim(slots=1)
    assert quick.claim(slots=1) is None
    run(registry, tables.models.update().values(held_until=0))
    fresh = quick.claim(slots=1)
    assert not slow.renew(stale, 0.5)
    assert not slow.complete(stale, SAVED, None)
    assert not slow.fail(stale, Problem(422, "late", ""))
    assert files() == ["rows"]
    assert quick.complete(fresh, SAVED, None)
    assert not quick.complete(fresh, SAVED, None)  # as after a commit whose answer was lost
    registry.orphans.sweep()
    assert (registry.find(record.id).status, files()) == ("ready", ["model.joblib"])


def test_a_crash_counts_against_a_job_and_an_orderly_stop_does_not(start):
    registry, queue = start()
    registry.submit(stage(registry))
    queue.claim(slots=1)
    queue.release(orderly=True)
    assert queue.claim(slots=1).strikes == 1
    job = start()[1].claim(slots=1)
    assert (job.strikes, job.attempt) == (2, 3)


def test_the_file_that_a_killed_trainer_was_storing_goes_at_the_next_sweep(start, files):
    registry, queue = start()
    registry.submit(stage(registry))
    registry.orphans.stage_model(model_folder(queue.claim(slots=1).id), SAVED)
    queue.release(orderly=False)
    registry.orphans.sweep()
    assert files() == ["rows"]


def test_files_of_a_dead_writer_go_and_those_of_a_live_one_stay(start, files, tmp_path):
    registry, _ = start(1)
    unsent = stage(registry)
    (tmp_path / "store" / upload_folder(unsent.id) / "more#1").touch()  # half written
    start(2)[0].orphans.sweep()
    assert files() == ["more#1", "rows"]
    start(1)[0].orphans.sweep()
    assert files() == []
    with pytest.raises(Outage):
        registry.submit(unsent)


def test_the_wrong_database_does_not_empty_the_store(start, files, tmp_path):
    start()[0].add_ready(SAVED, "kept")
    start(database_url=f"sqlite:///{tmp_path}/other.db")[0].orphans.sweep()
    assert files() == ["model.joblib"]


def test_half_received_uploads_go_at_a_start_unless_another_server_is_running(tmp_path):
    first = Incoming(tmp_path)
    (upload := tmp_path / "upload").touch()
    Incoming(tmp_path).close()
    assert upload.exists()
    first.close()
    Incoming(tmp_path).close()
    assert not upload.exists()


def test_a_server_that_cannot_train_leaves_the_queue_to_one_that_does(start):
    (registry, broken), (_, healthy) = start(1), start(2)
    running, queued = (registry.submit(stage(registry)).id for _ in range(2))
    job, problem = healthy.claim(slots=1), Problem(503, "training_unavailable", "")
    assert broken.fail_stranded(problem, -1) == []
    healthy.complete(job, SAVED, None)
    assert broken.fail_stranded(problem, 60) == []
    assert broken.fail_stranded(problem, -1) == [queued]
    assert [registry.find(each).status for each in (running, queued)] == ["ready", "failed"]


@pytest.mark.parametrize("name", ["what?x=1", "a%20b", "a b#c", "100%", "é:@&"])
def test_everything_lies_inside_the_data_folder_whatever_its_name(tmp_path, name):
    for _ in range(2):
        with closing(Parts(Settings(data_dir=tmp_path / name))) as parts:
            record = parts.registry.add_ready(SAVED, None)
            counts = parts.registry.counts()
    assert counts == {"ready": 2}
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (tmp_path / name / "registry.db").is_file()
    assert (tmp_path / name / "store" / record.file).read_bytes() == SAVED.content


def test_a_database_that_the_first_release_put_outside_its_folder_is_recovered(tmp_path):
    folder = tmp_path / "data?"
    as_released = Settings(data_dir=folder, database_url=f"sqlite:///{folder}/registry.db")
    with closing(Parts(as_released)) as parts:
        record = parts.registry.add_ready(SAVED, "probe")
    assert (tmp_path / "data").is_file()
    with closing(Parts(Settings(data_dir=folder))) as parts:
        assert parts.registry.find("probe").id == record.id
