import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.launch import PATIENCE, Program, free_port, until
from tests.service.asking import CURVE, WAIT, submit


def refusal(tmp_path, *words, **settings):
    given = {"data_dir": tmp_path / "data", "port": free_port()} | settings
    program = Program(["wmelm", *words], tmp_path / "log", **given).start()
    try:
        assert program.process.wait(PATIENCE) == 1
    finally:
        program.kill()
    (only_line,) = program.log.splitlines()
    return only_line


def test_a_taken_port_is_one_line_and_touches_nothing(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal(tmp_path, "serve", port=taken.getsockname()[1])
    assert not (tmp_path / "data").exists()


def test_a_data_folder_that_cannot_be_written_is_one_line(tmp_path):
    (tmp_path / "file").touch()
    assert "data folder" in refusal(tmp_path, "serve", data_dir=tmp_path / "file" / "data")


@pytest.mark.parametrize(
    ("command", "settings", "cause"),
    [
        ("serve", {"host": "0.0.0.0"}, "WMELM_API_KEY"),
        ("serve", {"max_queue": "many"}, "WMELM_MAX_QUEUE"),
        ("serve", {"scheduler": "127.0.0.1:8786"}, "WMELM_CLUSTER_SECRET"),
        ("scheduler", {"cluster_secret": "short"}, "WMELM_CLUSTER_SECRET"),
    ],
)
def test_unsafe_or_mistyped_settings_are_one_line(tmp_path, command, settings, cause):
    assert cause in refusal(tmp_path, command, **settings)


def test_a_full_queue_says_when_to_retry_and_shutdown_answers_those_who_wait(start_server):
    server = start_server(workers=0, max_queue=2)
    keyed = {"json": CURVE, "headers": {"Idempotency-Key": "first"}}
    first = server.http.post("/train", **keyed).json()["id"]
    second = submit(server)
    full = server.http.post("/train", json=CURVE)
    assert (full.status_code, full.json()["code"]) == (429, "queue_full")
    assert int(full.headers["Retry-After"]) > 0
    assert server.http.post("/train", **keyed).json()["id"] == first

    server.http.post(f"/models/{second}/cancel")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(server.http.post, "/train", params=WAIT, json=CURVE)
        until(lambda: server.http.get("/models").json()["total"] == 3)
        os.kill(server.pid, signal.SIGINT)
        assert waiting.result().status_code == 202
    server.process.wait(PATIENCE)
    assert "Traceback" not in server.log
