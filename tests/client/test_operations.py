"""The life of a model, through both clients."""

import asyncio
import inspect
import io
import re
import subprocess
import sys

import httpx
import numpy as np
import pytest

import wmelm_client
from wmelm_client import AsyncClient, Client, InvalidInputError, NotFoundError

X = np.linspace(0, 1, 40)


def public(kind):
    return {name for name in dir(kind) if not name.startswith("_")}


def test_versions_are_updated_pinned_exported_and_deleted(client, tmp_path, monkeypatch):
    def served():
        return client.predict("sdk-life", [0.5]).predictions[0]

    first = client.train(X, X, name="sdk-life", algorithm="elm", seed=3)
    second = client.train(X, 2 * X, name="sdk-life", algorithm="elm")
    assert (first.seed, second.version, served()) == (3, 2, pytest.approx(1, abs=0.01))
    assert client.pin("sdk-life@1").pinned
    assert served() == pytest.approx(0.5, abs=0.01)
    assert client.unpin("sdk-life").id == second.id

    third = client.update(second, [0.11, 0.52], [0.22, 1.04])
    assert (third.parent, third.n_rows) == (second.id, 42)

    assert client.export(first, tmp_path / "m.npz") == (tmp_path / "m.npz").read_bytes()
    assert client.import_model(tmp_path / "m.npz", name="sdk-life").version == 4
    assert served() == client.predict(first, [0.5]).predictions[0]

    monkeypatch.setattr("wmelm_client.managing.PAGE", 3)
    assert [model.version for model in client.models(name="sdk-life")] == [4, 3, 2, 1]
    assert [model.version for model in client.models(name="sdk-life", limit=2)] == [4, 3]
    client.delete("sdk-life")
    with pytest.raises(NotFoundError) as caught:
        client.get(first)
    assert (caught.value.status, caught.value.code) == (404, "model_not_found")


def test_waiting_reports_progress(client):
    model = client.train(X, X, algorithm="elm", wait=False)
    seen = []
    ready = client.wait(model, on_progress=seen.append)
    assert (seen[-1], ready.status, ready.progress) == (ready, "ready", 1)
    assert ready.created_at <= ready.finished_at


def test_the_async_client_gives_what_the_blocking_one_does(server, client, tmp_path):
    async def run():
        async with AsyncClient(server.url, timeout=250) as other:
            model = await other.train(X, X**2, algorithm="elm")
            answers = await asyncio.gather(*(other.predict(model, [x]) for x in X[:5]))
            await other.predict_to(model, X, tmp_path / "all.npy")
            with pytest.raises(NotFoundError):
                await other.get("sdk-nothing")
            return model, [answer.predictions[0] for answer in answers]

    model, predictions = asyncio.run(run())
    expected = client.predict(model, X).predictions
    assert predictions == pytest.approx(expected[:5], abs=1e-9)
    assert np.array_equal(np.load(tmp_path / "all.npy"), expected)


def test_health_metrics_preview_and_charts(client, plane):
    assert client.health() and client.health("live")
    assert client.health("training")
    assert "# TYPE" in client.metrics()
    assert client.preview(b"a;b\n1,5;2\n2,5;3\n")["rows"] == [[1.5, 2], [2.5, 3]]
    assert client.charts(plane)[0]["title"] == "y over a and b"
    assert b"vega-lite" in client.plot(plane, format="json")


def test_the_inference_protocol_gives_what_predict_does(client):
    frame = {"x": X, "site": ["a", "b"] * 20}
    model = client.train(frame, X + np.arange(40) % 2, name="sdk-tensors", algorithm="elm")
    expected = client.predict(model, frame, interval=0.8)
    tensors = client.infer("sdk-tensors@1", frame, outputs=["upper", "outside"], interval=0.8)
    assert list(tensors) == ["upper", "outside"] and not tensors["outside"].any()
    assert tensors["upper"] == pytest.approx(expected.upper)
    assert (client.metadata()["name"], client.metadata("sdk-tensors")["versions"]) == (
        "wmelm",
        ["1"],
    )
    with pytest.raises(InvalidInputError, match="no output 'slope'"):
        client.infer(model, frame, outputs=["slope"])


def test_every_endpoint_has_a_method(server):
    """Each method is called on a link that notes the request and refuses it."""
    asked = []
    link = httpx.MockTransport(lambda request: asked.append(request) or httpx.Response(400))
    arguments = {
        "train": [(X, X)],
        "update": [("m", X, X)],
        "evaluate": [("m", X, X)],
        "solve": [("m", 1.0)],
        "predict": [("m", X)],
        "predict_to": [("m", X, io.BytesIO())],
        "preview": [(b"",)],
        "import_model": [(b"",)],
        "models": [()],
        "metrics": [()],
        "health": [(), ("live",), ("training",)],
        "metadata": [(), ("m",), ("m@m",)],
        "infer": [("m", {}), ("m@m", {})],
    }
    with Client(server.url, transport=link) as client:
        for name in public(Client) - {"close"}:
            for given in arguments.get(name, [("m",)]):
                with pytest.raises(InvalidInputError):
                    getattr(client, name)(*given)
    paths = server.http.get("/openapi.json").json()["paths"]
    offered = {(verb, re.sub(r"{\w+}", "m", path)) for path in paths for verb in paths[path]}
    left = offered - {(request.method.lower(), request.url.path) for request in asked}
    # /v2's probes say again what `health` and `get` do.
    assert all(re.fullmatch("/v2/.*(ready|live)", path) for _, path in left), left


def test_the_two_clients_have_the_same_operations():
    assert public(Client) ^ public(AsyncClient) == {"close", "aclose"}
    assert inspect.iscoroutinefunction(AsyncClient.train) and "Train" in Client.train.__doc__
    assert all(hasattr(wmelm_client, name) for name in wmelm_client.__all__)


def test_it_imports_no_heavy_library():
    heavy = "{'wmelm_core', 'service', 'pandas', 'polars', 'pydantic', 'scipy', 'numpy'}"
    code = f"import sys, wmelm_client; sys.exit(list({heavy} & set(sys.modules)) or 0)"
    subprocess.run([sys.executable, "-c", code], check=True)
