"""A few models on the shared server, and two more servers with settings of their own."""

import io
from dataclasses import dataclass

import numpy as np
import pytest

from benchmarks.launch import Server
from service.serving.cache import footprint
from wmelm_core.model.model import Model
from wmelm_core.model.saving import load_npz
from wmelm_core.warming import exercise

KEY, PREDICT_KEY = "open-sesame-7f3a91", "ask-only-52c8"
LABELS = ["=1+1", "@home", "-2", "plain, with a comma"]


@dataclass
class Served:
    """A ready model: its id, its export, and the library's copy, which says what is right."""

    id: str
    npz: bytes
    model: Model


def served(server, X=None, y=None, **fields):
    model_id = server.train(X, y, **fields)["id"]
    npz = server.http.get(f"/models/{model_id}/export").content
    return Served(model_id, npz, load_npz(npz))


def imported(server, npz, **fields):
    reply = server.http.post("/models/import", files={"file": npz}, data=fields)
    assert reply.status_code == 201, reply.text
    return reply.json()["id"]


def problem(reply, status, *words):
    assert reply.status_code == status, reply.text
    assert reply.headers["Content-Type"] == "application/problem+json"
    document = reply.json()
    assert all(word in document["detail"] for word in words), document["detail"]
    return document["code"]


def written(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def metric(server, name):
    lines = server.http.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


def points(n_rows, seed=0):
    return np.random.default_rng(seed).random((n_rows, 2))


@pytest.fixture(scope="session")
def plane(server):
    X = points(80)
    return served(server, X, X @ [10, 1], feature_names=["a", "b"], name="plane")


@pytest.fixture(scope="session")
def pair(server):
    X = points(80)
    return served(server, X, X @ [[1, 2], [3, -1]], feature_names=["a", "b"], target_names="p,q")


@pytest.fixture(scope="session")
def mixed(server):
    rows = [{"size": a, "colour": "red" if b > 0.5 else "grün"} for a, b in points(80).tolist()]
    return served(server, rows, [row["size"] + 5 * (row["colour"] == "red") for row in rows])


@pytest.fixture(scope="session")
def sorter(server):
    x = np.linspace(0, 3.99, 80)
    return served(server, x, [LABELS[int(at)] for at in x], task="classification", algorithm="auto")


@pytest.fixture(scope="session")
def guarded(server, plane, tmp_path_factory):
    """Its cache has room for two copies of `plane`, and not for three."""
    exercise(plane.model)
    settings = {"max_upload_bytes": 1_000_000, "max_json_bytes": 100_000}
    settings |= {"api_key": KEY, "cache_bytes": int(2.5 * footprint(plane.model)), "workers": 0}
    settings |= {"predict_key": PREDICT_KEY}
    with Server(tmp_path_factory.mktemp("guarded") / "data", **settings) as guarded:
        imported(guarded, plane.npz, name="plane")
        yield guarded


@pytest.fixture(scope="session")
def neighbour(guarded):
    """On the models of `guarded`, with no key, and with a named origin, host and prefix."""
    allowed = {"allowed_origins": "https://app.example", "allowed_hosts": "ml.lan"}
    with Server(guarded.data_dir, workers=0, root_path="/lab", **allowed) as neighbour:
        yield neighbour
