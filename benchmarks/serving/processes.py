"""python -m benchmarks.serving.processes: throughput by --server-workers. It needs wrk."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.launch import Server, until
from benchmarks.serving.__main__ import MODEL, ROUNDS, as_json, show, table
from benchmarks.serving.load import Cost, cpu_seconds

CONNECTIONS = 32
LOADS = {"One row": 1, "100 rows": 100, "10,000 rows": 10_000}


def measure(folder: Path, count: int, seconds: int) -> list[list[str]]:
    rows = []
    with Server(folder, workers=0, server_workers=count) as server:
        until(lambda: server.log.count('"listening"') == count)
        pids = [server.pid, *(process.pid for process in server.descendants())]
        for name, n_rows in LOADS.items():
            call = as_json(server, table(n_rows, seed=1)[0])
            call.load(1, CONNECTIONS)  # so that every process has the model
            before = sum(map(cpu_seconds, pids))
            costs: list[Cost] = [call.load(seconds, CONNECTIONS) for _ in range(ROUNDS)]
            cores = (sum(map(cpu_seconds, pids)) - before) / sum(c.seconds for c in costs)
            cost = sorted(costs, key=lambda c: c.rate)[ROUNDS // 2]
            figures = f"{cost.rate:,.0f}", f"{cost.median * 1e3:.2f}", f"{cost.p99 * 1e3:.2f}"
            rows.append([name, str(count), *figures, f"{cores:.2f}"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=2, help="the length of each run of wrk")
    parser.add_argument("--processes", type=int, nargs="+", default=[1, os.cpu_count()])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "data"
        with Server(folder, workers=1) as server:
            server.train(*table(2000, seed=0), algorithm="auto", name=MODEL)
        rows = [row for n in options.processes for row in measure(folder, n, options.seconds)]
    header = ["JSON request", "Processes", "Requests a second", "Median, ms", "p99, ms"]
    show(f"{CONNECTIONS} connections", [*header, "Cores used"], rows)


if __name__ == "__main__":
    main()
