"""A data folder as an earlier version wrote it must open, predict and train unchanged.

`python -m tests.service.test_stored_data` writes this version's to data_folders/, as a backup of a
running server. Once a version is released, its folder is never written again.
"""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pytest

from benchmarks.launch import Server
from tests.service.asking import line, outcome, predict, slope, submit

FOLDERS = Path(__file__).with_name("data_folders")
QUERY = [0.1, 0.5, 1.5]


def back_up(data_dir, target):
    """As docs/deployment.md says: the store, the database, and the store again."""
    shutil.copytree(data_dir / "store", target / "store")
    with closing(sqlite3.connect(data_dir / "registry.db")) as database:
        database.execute("VACUUM INTO ?", [str(target / "registry.db")])
    shutil.copytree(data_dir / "store", target / "store", dirs_exist_ok=True)


def write(target):
    shutil.rmtree(target, ignore_errors=True)
    with tempfile.TemporaryDirectory() as name:
        with Server(Path(name) / "data", workers=1, worker_nice=0) as server:
            bodies = line(1), line(2) | {"algorithm": "auto"}
            ids = [server.train(**body, name="probe")["id"] for body in bodies]
            server.http.post("/models/probe@1/pin")
            expected = [(outcome(server, i), predict(server, i, QUERY)) for i in ids]
        with Server(server.data_dir, workers=0) as server:
            submit(server, **line(3), name="probe")
            back_up(server.data_dir, target)
    (target / "expected.json").write_text(json.dumps(expected) + "\n")


@pytest.mark.parametrize("folder", sorted(FOLDERS.iterdir()), ids=lambda folder: folder.name)
def test_an_old_backup_predicts_as_it_did_and_finishes_its_queue(folder, start_server, tmp_path):
    server = start_server(shutil.copytree(folder, tmp_path / "data"))
    for model, predictions in json.loads((folder / "expected.json").read_text()):
        assert model.items() <= outcome(server, model["id"]).items()
        assert predict(server, model["id"], QUERY) == pytest.approx(predictions, rel=1e-7)
    assert outcome(server, "probe@3")["status"] == "ready"
    assert [slope(server, reference) for reference in ("probe", "probe@3")] == [1, 3]


if __name__ == "__main__":
    write(FOLDERS / version("wmelm"))
