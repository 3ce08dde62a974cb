"""Kill workers, the scheduler and the server at random under load, and count what is lost.

    python -m benchmarks.crashes [--kills 200]

Each job learns a line at a height of its own, so a prediction from the wrong model, or from a
half-written one, shows. The 200 kills take about ten minutes of processor time.
"""

import argparse
import itertools
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.launch import PATIENCE, Server, alive, until

STEPS = np.linspace(0, 1, 2000)
RECIPE = {"algorithm": "elm", "params": {"n_nodes": 60, "weight_scale": 1}}
BACKLOG = 3  # unfinished jobs, so that every kill finds work under way
HASTY = 0.2  # the share of kills that do not wait for recovery from the one before


class Load:
    def __init__(self, server: Server, seed: int) -> None:
        self.http = httpx.Client(base_url=server.url, timeout=PATIENCE, trust_env=False)
        self.stopping = threading.Event()
        self.counts: Counter[str] = Counter()
        self.heights: dict[str, int] = {}  # of every accepted job
        self.ready: list[str] = []
        self._unfinished: set[str] = set()
        self._numbers, self._chance = itertools.count(1), random.Random(seed)
        self._next = next(self._numbers)

    def repeat(self, step: Callable[[], None]) -> None:
        while not self.stopping.wait(0.05):
            with suppress(httpx.TransportError):
                step()

    def train(self) -> None:
        for job in list(self._unfinished):
            status = self.http.get(f"/models/{job}").json().get("status")
            if status not in ("queued", "training"):
                self._unfinished.remove(job)
                self.ready += [job] if status == "ready" else []
        if len(self._unfinished) < BACKLOG:
            # If the answer is lost, the same request goes again under the same key.
            body = {"X": STEPS.tolist(), "y": (self._next + STEPS).tolist(), **RECIPE}
            reply = self.http.post(
                "/train", json=body, headers={"Idempotency-Key": str(self._next)}
            )
            job = reply.raise_for_status().json()["id"]
            self.heights[job], self._next = self._next, next(self._numbers)
            self._unfinished.add(job)

    def predict(self) -> None:
        if self.ready:
            self.verify(self._chance.choice(self.ready[-self._chance.choice([3, 10**6]) :]))

    def verify(self, job: str) -> None:
        reply = self.http.post("/predict", json={"model_id": job, "X": [0.25, 0.75]})
        expected = [self.heights[job] + 0.25, self.heights[job] + 0.75]
        right = reply.is_success and np.allclose(reply.json()["predictions"], expected, 0, 0.01)
        self.counts["predictions"] += 1
        self.counts["wrong or refused predictions"] += not right


def kill(server: Server, target: str, chance: random.Random) -> None:
    if target == "server":
        server.kill()
        server.start()
        return
    words = "spawn_main" if target == "worker" else "-m service.jobs"
    with suppress(psutil.NoSuchProcess):
        chance.choice(until(lambda: server.running(words))).kill()


def run(server: Server, kills: int, seed: int = 0) -> Counter[str]:
    """Counts of what happened. The server must have no other work."""
    chance, load, processes = random.Random(seed), Load(server, seed), set()
    counts, earlier = load.counts, server.http.get("/models").json()["total"]
    targets = (["worker", "scheduler", "server", "worker"] * kills)[:kills]
    chance.shuffle(targets)
    with load.http, ThreadPoolExecutor(2) as pool:
        loops = [pool.submit(load.repeat, step) for step in (load.train, load.predict)]
        try:
            for number, target in enumerate(targets, 1):
                if chance.random() > HASTY or not load.ready:
                    until(lambda done=len(load.ready): len(load.ready) > done)  # noqa: B008
                time.sleep(chance.uniform(0, 0.5))
                processes.update(server.descendants())
                kill(server, target, chance)
                counts[f"kills of the {target}"] += 1
                print(f"{number} of {kills}", end="\r", file=sys.stderr)
            until(lambda done=len(load.heights): len(load.heights) > done)  # noqa: B008
        finally:
            load.stopping.set()
        for loop in loops:
            loop.result()

        counts.update(dict.fromkeys(["jobs ready", "jobs failed with a reason", "jobs lost"], 0))
        for job in load.heights:
            model = load.http.get(f"/models/{job}", params={"wait": PATIENCE}).json()
            if model.get("status") == "ready":
                counts["jobs ready"] += 1
                load.verify(job)
            else:
                counts["jobs failed with a reason" if model.get("error") else "jobs lost"] += 1
    counts["jobs accepted"] = len(load.heights)
    counts["jobs made twice"] = (
        server.http.get("/models").json()["total"] - earlier - len(load.heights)
    )
    counts["stray processes"] = sum(map(alive, processes - set(server.descendants())))
    counts["orphaned files"] = _orphans(server)
    return counts


def _orphans(server: Server) -> int:
    ready = server.http.get("/models?status=ready").json()["total"]

    def extra() -> int:
        return sum(path.is_file() for path in (server.data_dir / "store").rglob("*")) - ready

    with suppress(TimeoutError):
        until(lambda: extra() == 0, 30)
    return extra()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder) / "data", worker_nice=0) as server,
    ):
        counts = run(server, options.kills, options.seed)
    print("| What | Count |\n|---|---:|")
    for what, count in sorted(counts.items()):
        print(f"| {what.capitalize()} | {count:,} |")


if __name__ == "__main__":
    main()
