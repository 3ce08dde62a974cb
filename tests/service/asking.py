"""Short ways for a test to ask a server something."""

from benchmarks.launch import PATIENCE, until

WAIT = {"wait": PATIENCE}


def line(slope):
    """A training body for y = slope · x."""
    steps = [step / 39 for step in range(40)]
    return {"X": steps, "y": [slope * x for x in steps], "algorithm": "elm"}


CURVE = line(2)


def submit(server, **fields):
    reply = server.http.post("/train", json=CURVE | fields)
    assert reply.status_code == 202, reply.text
    return reply.json()["id"]


def outcome(server, reference):
    return server.http.get(f"/models/{reference}", params=WAIT).json()


def when(server, reference, **state):
    until(lambda: state.items() <= server.http.get(f"/models/{reference}").json().items())


def predict(server, reference, X, status=200):
    reply = server.http.post("/predict", json={"model_id": reference, "X": X})
    assert reply.status_code == status, reply.text
    return reply.json()["predictions"] if status == 200 else reply.json()


def slope(server, reference):
    """Which `line` the reference serves."""
    return round(2 * predict(server, reference, [[0.5]])[0])


def stored(server, model_id=None):
    """The names of one model's files, or the paths of all files."""
    store = server.data_dir / "store"
    if model_id:
        return [path.name for path in store.glob(f"*/{model_id}*/*")]
    return list(store.glob("*/*/*"))
