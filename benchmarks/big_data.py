"""Train on a large Parquet file of two inputs through /train.

    python -m benchmarks.big_data [--rows 100000000] [--only default|scaling]

"default" is `wmelm serve` on a tenth of the rows and on all: time, and the peak memory of all its
processes together. "scaling" is a scheduler with one, then two, one-thread workers, each warmed by
the smaller table, and an estimate for 64. The full size needs 8 GB of temporary disk.
"""

import argparse
import secrets
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import psutil
from distributed import Client, get_task_stream

from benchmarks.launch import Program, Server, free_port, until
from service.jobs.tls import security_from

PART_ROWS = 1_000_000
NOISE = 0.1
PARALLEL = ("draw", "summarise", "add")  # the steps that every worker shares
MANY, LINK = 64, 10e9 / 8  # workers, and bytes a second to the store, for the estimate
PROBES = np.random.default_rng(1).random((20_000, 2))


def surface(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.sin(9 * a * b) + np.cos(5 * a) + np.tanh(40 * (a + 0.4 * b - 0.8))


def write_table(folder: Path, n_rows: int) -> Path:
    rng, parts = np.random.default_rng(0), []
    for start in range(0, n_rows, PART_ROWS):
        a, b = rng.random((2, min(PART_ROWS, n_rows - start)))
        parts.append(folder / f"{start}.arrow")
        y = surface(a, b) + rng.normal(0, NOISE, len(a))
        pl.DataFrame({"a": a, "b": b, "y": y}).write_ipc(parts[-1])
    pl.scan_ipc(parts).sink_parquet(path := folder / f"{n_rows}.parquet")
    for part in parts:
        part.unlink()
    return path


class Tables(NamedTuple):
    tenth: Path
    whole: Path


@dataclass
class Trial:
    accepting: float
    training: float
    stored_bytes: int
    link_bytes: int
    model: dict[str, Any]
    predictions: np.ndarray


def train(server: Server, path: Path) -> Trial:
    start = time.perf_counter()
    with path.open("rb") as file:
        pieces = iter(lambda: file.read(1 << 20), b"")
        job = server.http.post("/train?target=y", content=pieces).raise_for_status().json()["id"]
    accepted, sent = time.perf_counter(), _loopback_bytes()
    stored = sum(file.stat().st_size for file in server.data_dir.glob("store/uploads/*/*"))
    model = server.http.get(f"/models/{job}?wait=3600", timeout=3700).json()
    training, sent = time.perf_counter() - accepted, _loopback_bytes() - sent
    assert model["status"] == "ready", model
    reply = server.http.post("/predict", json={"model_id": job, "X": PROBES.tolist()})
    return Trial(
        accepted - start, training, stored, sent, model, np.array(reply.json()["predictions"])
    )


def _loopback_bytes() -> int:
    counters = psutil.net_io_counters(pernic=True)
    return sum(link.bytes_sent for name, link in counters.items() if name.startswith("lo"))


def settle(program: Program, workers: int) -> None:
    """Wait until the workers have loaded their kernels and gone idle."""
    found = until(lambda: len(found := program.workers()) == workers and found)
    for worker in found * 2:  # one that waited for the compiler has its loading still to do
        until(lambda worker=worker: worker.cpu_percent(0.5) < 5, 900)
        until(lambda: not program.running("wmelm_core.warming"), 900)


@contextmanager
def peak_memory(server: Server) -> Iterator[list[int]]:
    """The largest sum of resident sizes, which counts shared libraries once for each process."""
    peak, done = [0], threading.Event()
    processes = [psutil.Process(server.pid), *server.descendants()]

    def watch() -> None:
        while not done.wait(0.05):
            with suppress(psutil.NoSuchProcess):
                peak[0] = max(peak[0], sum(process.memory_info().rss for process in processes))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()


def default(folder: Path, tables: Tables) -> None:
    print("| Rows | Parquet | Upload and check | Training | Peak memory | True RMSE |")
    print("|---:|---:|---:|---:|---:|---:|")
    for path in tables:
        with Server(folder / path.stem, worker_nice=0) as server:
            settle(server, 2)
            with peak_memory(server) as peak:
                trial = train(server, path)
        error = np.sqrt(np.mean((trial.predictions - surface(*PROBES.T)) ** 2))
        print(
            f"| {trial.model['n_rows']:,} | {path.stat().st_size / 1e6:,.0f} MB"
            f" | {trial.accepting:.1f} s | {trial.training:.1f} s | {peak[0] / 1e9:.2f} GB"
            f" | {error:.5f} (noise {NOISE}) |",
            flush=True,
        )
    print()


def on_cluster(folder: Path, tables: Tables, workers: int) -> tuple[Trial, dict[str, list[float]]]:
    """A trial, and the seconds of each task by step."""
    port, secret = free_port(), secrets.token_hex(16)
    shared = {"scheduler": f"127.0.0.1:{port}", "cluster_secret": secret, "workers": workers}
    one_thread = {"threads": 1, "POLARS_MAX_THREADS": 1, "OPENBLAS_NUM_THREADS": 1}
    shared["worker_nice"] = 0
    with ExitStack() as stack:
        log = folder / "cluster.log"
        stack.enter_context(Program(["wmelm", "scheduler", "--port", port], log, **shared))
        pool = stack.enter_context(Program(["wmelm", "worker"], log, **shared, **one_thread))
        server = stack.enter_context(Server(folder / f"cluster-{workers}", **shared))
        settle(pool, workers)
        client = stack.enter_context(
            Client(f"tls://127.0.0.1:{port}", security=security_from(secret))
        )
        train(server, tables.tenth)
        with get_task_stream(client) as stream:
            trial = train(server, tables.whole)
    seconds = defaultdict(list)
    for task in stream.data:
        spans = [span for span in task["startstops"] if span["action"] == "compute"]
        seconds[task["key"].partition("-")[0]].append(sum(s["stop"] - s["start"] for s in spans))
    return trial, seconds


def scaling(folder: Path, tables: Tables) -> None:
    (one, seconds), (two, _) = (on_cluster(folder, tables, workers) for workers in (1, 2))
    serial = one.training - sum(sum(seconds[step]) for step in PARALLEL)
    # Tasks go in rounds of MANY, and each row is read from the store twice.
    rounds = sum(-(-len(s) // MANY) * np.mean(s) for step in PARALLEL if (s := seconds[step]))
    estimate = serial + rounds + (2 * one.stored_bytes + two.link_bytes) / LINK
    print("| One-thread workers | Upload and check | Training | Speed-up of training |")
    print("|---|---:|---:|---:|")
    for label, accepting, training in (
        ("1", one.accepting, one.training),
        ("2", two.accepting, two.training),
        (f"{MANY} (an estimate, at 10 Gbit/s)", one.accepting, estimate),
    ):
        print(f"| {label} | {accepting:.1f} s | {training:.1f} s | {one.training / training:.2f} |")
    steps = ", ".join(f"{step} {sum(times):.1f} s" for step, times in seconds.items())
    print(f"\nSerial share of training: {serial / one.training:.0%}. With one worker: {steps}.")
    print(f"Stored rows: {one.stored_bytes / 1e6:,.0f} MB, read twice.", end=" ")
    print(f"Sent over Dask's links with two workers: {two.link_bytes / 1e6:,.0f} MB.")
    print(
        f"The two models differ by at most {np.abs(one.predictions - two.predictions).max():.1e}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--only", choices=["default", "scaling"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        tables = Tables(*(write_table(Path(name), options.rows // part) for part in (10, 1)))
        for part in (default, scaling):
            if options.only in (None, part.__name__):
                part(Path(name), tables)


if __name__ == "__main__":
    main()
