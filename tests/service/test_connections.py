"""Clients that go silent, stall or are many."""

import io
import resource
import socket
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest

from benchmarks.launch import Server, until
from service.connections import KEEP_ALIVE_SECONDS
from tests.service.served import imported, points

FILES = 256
UPLOAD = b"POST /train HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
PROBE = b"GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    """It may open few files, and waits for a client for a second."""
    server = Server(tmp_path_factory.mktemp("strict") / "data", workers=0, client_timeout_seconds=1)
    server.options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, FILES))
    with server:
        yield server


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(server, sent=b""):
            link = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 20))
            link.sendall(sent)
            return link

        yield connect


def until_closed(link):
    received = b""
    with suppress(ConnectionResetError):
        while piece := link.recv(1 << 20):
            received += piece
    return received


def test_stalled_clients_are_dropped_and_one_between_requests_is_kept(strict, connect):
    kept = connect(strict, PROBE)
    silent, half_a_head = connect(strict), connect(strict, PROBE[:20])
    half_a_body = connect(strict, UPLOAD % (40 << 20) + b"1\n" * (1 << 20))
    then_half_a_head = connect(strict, PROBE)
    assert then_half_a_head.recv(12).endswith(b"200")
    then_half_a_head.sendall(PROBE[:20])
    until(lambda: list((strict.data_dir / "incoming").iterdir()), 10)

    assert until_closed(silent) == until_closed(half_a_head) == b""
    assert b'"request_timeout"' in until_closed(half_a_body)
    until_closed(then_half_a_head)
    until(lambda: not list((strict.data_dir / "incoming").iterdir()), 5)
    kept.sendall(PROBE.replace(b"\r\n\r\n", b"\r\nConnection: close\r\n\r\n"))
    assert until_closed(kept).count(b"200 OK") == 2 and KEEP_ALIVE_SECONDS > 60


def test_a_client_that_waits_for_the_server_is_not_dropped(strict):
    body = {"X": [1, 2, 3, 4], "y": [1, 2, 3, 4]}
    assert strict.http.post("/train?wait=2.5", json=body).status_code == 202


def test_a_client_that_never_reads_its_reply_is_dropped(strict, connect, plane):
    np.save(body := io.BytesIO(), points(300_000))
    path = f"/predict?model_id={imported(strict, plane.npz)}&gradient=true".encode()
    link = connect(strict, UPLOAD.replace(b"/train", path) % body.tell() + body.getvalue())
    assert link.recv(12).endswith(b"200")
    process, ours = psutil.Process(strict.pid), link.getsockname()
    until(lambda: all(c.raddr != ours for c in process.net_connections()), 20)


def test_endless_headers_are_refused(strict, connect):
    link = connect(strict, PROBE[:-2])
    with pytest.raises(ConnectionError):
        for _ in range(1000):
            link.sendall(b"X-Long: " + b"x" * 60_000 + b"\r\n")


def test_probes_answer_beside_more_idle_connections_than_files(strict, connect):
    assert psutil.Process(strict.pid).rlimit(resource.RLIMIT_NOFILE) == (FILES, FILES)
    for _ in range(FILES + 50):
        connect(strict)
    assert connect(strict, PROBE).recv(12).endswith(b"200")
    assert strict.http.get("/models").is_success


def test_stalled_uploads_share_a_bounded_memory(server, connect):
    process, size = psutil.Process(server.pid), 30 << 20
    before, sent = process.memory_info().rss, UPLOAD % (size + 1) + b"1" * size
    for _ in range(10):
        connect(server, sent)
    assert process.memory_info().rss - before < 5 * size
