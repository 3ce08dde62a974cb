"""python -m benchmarks.serving. It needs wrk, and on its first run installs MLServer with uv."""

import argparse
import io
import json
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.launch import Program, Server, until
from benchmarks.serving.load import Call, Cost, cpu_seconds
from benchmarks.serving.peers import Bare, MLServer, inference_json

MODEL = "eight"
ROUNDS = 3  # the servers take turns, and each keeps its median round
IDLE_SECONDS = 8
JOBS = 12  # enough to keep both workers busy for as long as the load lasts
BINARY = {
    "npy": ("application/x-npy", lambda X, file: np.save(file, X)),
    "Arrow": (
        "application/vnd.apache.arrow.stream",
        lambda X, file: frame(X).write_ipc_stream(file),
    ),
    "Parquet": ("application/vnd.apache.parquet", lambda X, file: frame(X).write_parquet(file)),
    "CSV": ("text/csv", lambda X, file: frame(X).write_csv(file)),
}


def table(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Eight inputs, with a smooth part, an interaction, a threshold and noise."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 8))
    a, b, c, d, e, f, g, h = X.T
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e * (f > 0.6) + 2 * g - h
    return X, y + rng.normal(0, 0.5, n_rows)


def frame(X: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(X, schema=[f"x{i}" for i in range(X.shape[1])])


def with_site(X: np.ndarray) -> list[dict[str, object]]:
    """Rows as objects, in which the sixth input has become a category."""
    rows = frame(X).to_dicts()
    return [row | {"x5": ("north", "south", "east")[int(3 * row["x5"])]} for row in rows]


def as_json(server: Server, X: np.ndarray | list, **options: object) -> Call:
    body = json.dumps({"model_id": MODEL, "X": X, **options}, default=np.ndarray.tolist)
    return Call(server.pid, f"{server.url}/predict", body.encode())


def as_file(server: Server, X: np.ndarray, format: str) -> Call:
    media_type, write = BINARY[format]
    write(X, file := io.BytesIO())
    headers = {"Content-Type": media_type, "Accept": media_type}
    return Call(server.pid, f"{server.url}/predict?model_id={MODEL}", file.getvalue(), headers)


def as_tensor(server: Server, X: np.ndarray) -> Call:
    return Call(server.pid, f"{server.url}/v2/models/{MODEL}/infer", inference_json(X))


def show(title: str, header: list[str], rows: list[list[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n### {title}\n", *("| " + " | ".join(line) + " |" for line in lines), sep="\n")
    sys.stdout.flush()


def compare(title: str, calls: dict[str, Call], seconds: int, connections: int) -> None:
    """The first call is the one that the others are measured against."""
    for call in calls.values():
        call.once()
    rounds = [[call.load(seconds, connections) for call in calls.values()] for _ in range(ROUNDS)]
    costs = [sorted(runs, key=lambda c: c.cpu)[ROUNDS // 2] for runs in zip(*rounds, strict=True)]
    rows = [
        [name, f"{c.cpu * 1e3:.4f}", f"{costs[0].cpu / c.cpu:.1f}", f"{c.median * 1e3:.2f}"]
        for name, c in zip(calls, costs, strict=True)
    ]
    show(title, ["Server", "CPU ms a request", "Times cheaper", "Median latency, ms"], rows)


def one_row(server: Server, peer: MLServer, bare: Bare, seconds: int) -> None:
    X, _ = table(1, seed=1)
    calls = {
        "MLServer, linear": peer.call("linear", X),
        "MLServer, LightGBM": peer.call("lightgbm", X),
        "wmelm": as_json(server, X),
        "wmelm, with an interval": as_json(server, X, interval=0.9),
        "wmelm, /v2": as_tensor(server, X),
        "wmelm, names and a category": as_json(server, with_site(X), model_id="sites"),
        "wmelm, a curve": as_json(server, X[:, :1], model_id="curve"),
        "Bare ASGI app": Call(bare.pid, bare.url, as_json(server, X).body),
    }
    compare("One row, 8 connections", calls, seconds, connections=8)


def many_rows(server: Server, peer: MLServer, seconds: int) -> None:
    X, _ = table(10_000, seed=2)
    calls = {
        "MLServer, LightGBM, JSON": peer.call("lightgbm", X),
        "MLServer, linear, JSON": peer.call("linear", X),
        "wmelm, JSON": as_json(server, X),
        "wmelm, /v2 JSON": as_tensor(server, X),
        **{f"wmelm, {format}": as_file(server, X, format) for format in BINARY},
    }
    compare("10,000 x 8, one connection", calls, seconds, connections=1)


def latency(server: Server, peer: MLServer, seconds: int) -> None:
    row, many = table(1, seed=1)[0], table(10_000, seed=2)[0]
    small = as_json(server, row)

    def beside(small: Call, large: Call) -> Cost:
        with ThreadPoolExecutor(1) as pool:
            other = pool.submit(large.load, seconds)
            cost = small.load(seconds)
            other.result()
        return cost

    def while_training() -> Cost:
        X, y = table(100_000, seed=3)
        frame(X).with_columns(y=y).write_parquet(file := io.BytesIO())
        for _ in range(JOBS):
            reply = server.http.post("/train?target=y&name=busy", content=file.getvalue())
            reply.raise_for_status()
        until(lambda: server.http.get("/models/busy@1").json()["progress"] > 0)
        cost = small.load(seconds)
        if not server.http.get("/models", params={"status": "training"}).json()["total"]:
            raise RuntimeError("the jobs ended before the load did")
        server.http.delete("/models/busy")
        return cost

    costs = {
        "MLServer, idle": peer.call("lightgbm", row).load(seconds),
        "MLServer, beside 10,000-row JSON requests": beside(
            peer.call("lightgbm", row), peer.call("lightgbm", many)
        ),
        "wmelm, idle": small.load(seconds),
        "wmelm, beside 10,000-row JSON requests": beside(small, as_json(server, many)),
        "wmelm, while training": while_training(),
    }
    rows = [[name, f"{c.median * 1e3:.2f}", f"{c.p99 * 1e3:.2f}"] for name, c in costs.items()]
    show("Latency of one row, one connection", ["Server", "Median, ms", "p99, ms"], rows)


def restart(name: str, program: Program, call: Call) -> list[str]:
    """The time to the first answer, that of the first and second request, and the cost at rest."""
    program.stop()
    began = time.perf_counter()
    program.start()
    if isinstance(program, MLServer):
        program.wait()
    ready = time.perf_counter() - began
    first, second = (call.once().elapsed.total_seconds() * 1e3 for _ in range(2))
    family = [psutil.Process(program.pid)]

    def cpu_share(seconds: float) -> float:
        family[1:] = program.descendants()
        with suppress(psutil.NoSuchProcess):
            before = sum(cpu_seconds(process.pid) for process in family)
            time.sleep(seconds)
            return (sum(cpu_seconds(process.pid) for process in family) - before) / seconds
        return 1

    if isinstance(program, Server):
        program.train()  # so that the workers are up
    until(lambda: cpu_share(2) < 0.1)
    share = cpu_share(IDLE_SECONDS)
    sizes = [process.memory_full_info().pss / 2**20 for process in family]
    figures = [f"{ready:.1f}", f"{first:.1f}", f"{second:.1f}", f"{sizes[0]:.0f}"]
    return [name, *figures, f"{sum(sizes):.0f}", f"{share:.1%}"]


def starting(server: Server, peer: MLServer) -> None:
    row, _ = table(1, seed=1)
    rows = [
        restart("MLServer", peer, peer.call("lightgbm", row)),
        restart("wmelm", server, as_json(server, row)),
    ]
    header = ["Server", "Ready, s", "First request, ms", "Second, ms", "Server, MB"]
    show("A warm start, then rest", [*header, "With workers, MB", "Idle CPU"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlserver", type=Path, default=Path.home() / ".cache/wmelm/mlserver")
    parser.add_argument("--seconds", type=int, default=2, help="the length of each run of wrk")
    options = parser.parse_args()
    if not shutil.which("wrk"):
        sys.exit("This benchmark needs wrk. Install it, as with: apt-get install wrk")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # a warm start has its bytecode
    X, y = table(2000, seed=0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (
            MLServer(options.mlserver.absolute(), folder / "mlserver", X, y) as peer,
            Bare(folder) as bare,
            Server(folder / "data") as server,
        ):
            model = server.train(X, y, algorithm="auto", name=MODEL)
            print(f"The default model of 2,000 x 8 has {model['n_nodes']} nodes.")
            server.train(with_site(X), y, algorithm="auto", name="sites")
            server.train(X[:, :1], y, algorithm="auto", name="curve")
            peer.wait()
            bare.wait()
            starting(server, peer)
            one_row(server, peer, bare, options.seconds)
            many_rows(server, peer, options.seconds)
            latency(server, peer, 2 * options.seconds)


if __name__ == "__main__":
    main()
