"""Retries, timeouts and typed errors, with a real service behind a link that misbehaves."""

import pickle
import socket

import httpx
import numpy as np
import pytest

from benchmarks.launch import free_port
from tests.service import saboteur
from wmelm_client import (
    AuthError,
    BusyError,
    Client,
    ConflictError,
    RequestTimeoutError,
    ServerError,
    TrainingError,
    TransportError,
    WaitTimeoutError,
)

X = np.linspace(0, 1, 30)


@pytest.fixture
def pauses(monkeypatch):
    """The pauses that the client would have slept."""
    asked = []
    monkeypatch.setattr("wmelm_client.clients.time", type("Clock", (), {"sleep": asked.append}))
    return asked


class LosesFirstReply(httpx.HTTPTransport):
    """The first request arrives, but its reply does not."""

    sent = 0

    def handle_request(self, request):
        reply = super().handle_request(request)
        self.sent += 1
        if self.sent == 1:
            reply.close()
            raise httpx.ReadError("reset")
        return reply


def test_a_retried_upload_trains_one_model(server, tmp_path, pauses):
    np.savetxt(path := tmp_path / "t.csv", np.c_[X, X**2], delimiter=",", header="x,y", comments="")
    with Client(server.url, transport=LosesFirstReply(), timeout=250) as client:
        model = client.train(path, target="y", name="sdk-retried", algorithm="elm")
        assert [each.id for each in client.models(name="sdk-retried")] == [model.id]
    assert (len(pauses), model.n_rows) == (1, 30)


def test_waiting_outlasts_a_restart(server, pauses):
    class Restarting(httpx.HTTPTransport):
        def handle_request(self, request):
            if request.method == "GET" and len(pauses) < 10:
                raise httpx.ConnectError("refused")
            return super().handle_request(request)

    with Client(server.url, transport=Restarting(), timeout=250) as client:
        assert client.train(X, X, algorithm="elm", seed=saboteur.DAWDLES).status == "ready"
    assert len(pauses) == 10


def test_an_import_that_may_have_arrived_is_not_repeated(server, client, plane):
    with Client(server.url, transport=LosesFirstReply()) as flaky, pytest.raises(TransportError):
        flaky.import_model(client.export(plane), name="sdk-once")
    assert len(client.models(name="sdk-once")) == 1


def test_a_reply_cut_short_is_neither_repeated_nor_kept(tmp_path):
    def cut_short():
        yield b"prediction\n1\n"
        raise httpx.ReadError("reset")

    calls = []
    link = httpx.MockTransport(
        lambda r: calls.append(r) or httpx.Response(200, content=cut_short())
    )
    with Client(transport=link) as client, pytest.raises(TransportError):
        client.predict_to("m", [1.0], tmp_path / "out.csv")
    assert (len(calls), list(tmp_path.iterdir())) == (1, [])


def test_a_proxys_error_page_becomes_a_typed_error_after_growing_pauses(pauses):
    link = httpx.MockTransport(lambda _: httpx.Response(502, html="<h1>Bad gateway</h1>"))
    with Client(transport=link) as client, pytest.raises(ServerError, match="502") as caught:
        client.get("m")
    assert len(pauses) == 3 and pauses == sorted(pauses)
    assert pickle.loads(pickle.dumps(caught.value)).code == "unexpected_reply"


def test_no_service_and_a_silent_one(pauses):
    with Client(f"127.0.0.1:{free_port()}") as client:
        assert not client.health()
        with pytest.raises(TransportError, match="wmelm serve"):
            client.models()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"127.0.0.1:{silent.getsockname()[1]}"
        with Client(url, timeout=0.05) as client, pytest.raises(RequestTimeoutError):
            client.models()


def test_a_keyed_service_whose_queue_never_moves(start_server, pauses, monkeypatch):
    server = start_server(workers=0, api_key="a-key-for-the-tests", max_queue=1)
    with Client(server.url, api_key="wrong") as client, pytest.raises(AuthError):
        client.models()

    monkeypatch.setenv("WMELM_API_KEY", "a-key-for-the-tests")
    monkeypatch.setenv("WMELM_URL", server.url)
    with Client(retries=1) as client:
        with pytest.raises(WaitTimeoutError, match="still queued") as caught:
            client.train(X, X, timeout=0.1)
        queued = caught.value.model
        with pytest.raises(ConflictError):
            client.predict(queued, X)
        with pytest.raises(BusyError):
            client.train(X, X)
        assert len(pauses) == 1 and pauses[0] >= 1  # as Retry-After asks

        assert client.cancel(queued).status == "cancelled"
        with pytest.raises(TrainingError, match="cancelled"):
            client.wait(queued)
