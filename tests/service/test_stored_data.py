"""A data folder as an earlier version wrote it must open, predict and train unchanged.

`python -m tests.service.test_stored_data NAME` adds today's to data_folders/. Once a version is
released, its folder is never written again.
"""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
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
    with tempfile.TemporaryDirectory() as name:
        with Server(Path(name) / "data", workers=1, worker_nice=0) as server:
            ids = [server.train(**line(k), name="probe")["id"] for k in (1, 2)]
            server.http.post("/models/probe@1/pin")
            expected = [(outcome(server, i), predict(server, i, QUERY)) for i in ids]
        with Server(server.data_dir, workers=0) as server:
            submit(server, **line(3), name="probe")
            back_up(server.data_dir, target)
    (target / "expected.json").write_text(json.dumps(expected) + "\n")


@pytest.mark.parametrize("folder", sorted(FOLDERS.iterdir()), ids=lambda folder: folder.name)
def test_an_old_data_folder_works_and_so_does_its_backup(folder, start_server, tmp_path):
    server = start_server(shutil.copytree(folder, tmp_path / "data"))
    for model, predictions in json.loads((folder / "expected.json").read_text()):
        assert model.items() <= outcome(server, model["id"]).items()
        assert predict(server, model["id"], QUERY) == pytest.approx(predictions, rel=1e-7)
    assert outcome(server, "probe@3")["status"] == "ready"

    back_up(server.data_dir, tmp_path / "restored")
    restored = start_server(tmp_path / "restored", workers=0)
    assert [slope(restored, reference) for reference in ("probe", "probe@3")] == [1, 3]


if __name__ == "__main__":
    write(FOLDERS / sys.argv[1])
