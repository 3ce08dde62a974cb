"""Every feature, timed through the library, plain HTTP, the SDK and the command line.

    python -m benchmarks.interfaces [--rows 10000]

The library and the SDK get arrays or frames, unless a line is about a file. HTTP and the command
line get Parquet files, except that HTTP gets one row as JSON. Times are on the wall clock, since
the work crosses processes.
"""

import argparse
import gzip
import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import polars as pl

import wmelm_core
from benchmarks.launch import PATIENCE, Server, environment
from service.formats.tables import Limits, ReadOptions, read_table
from wmelm_client import Client
from wmelm_core.export import to_onnx
from wmelm_core.model.saving import dump_npz

Way = Callable[[], object] | None
Line = tuple[str, Way, Way, Way, Way]  # a feature, through each interface

SMALL_ROWS = 300
BULK = 20  # a large prediction has this many times the rows of a large fit
REPEAT_FOR = 0.3  # seconds; the best of as many runs as start within this
MACHINES = {  # its estimator, its number of inputs, and its fields for /train
    "WM-ELM": ("WMELMRegressor", 2, {"algorithm": "wm-elm"}),
    "RL-ELM": ("RLELMRegressor", 8, {"algorithm": "rl-elm"}),
    "ELM": ("ELMRegressor", 8, {"algorithm": "elm"}),
    "auto": ("AutoELMRegressor", 8, {}),
    "classes": ("AutoELMClassifier", 8, {"task": "classification"}),
}
WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    "csv": pl.DataFrame.write_csv,
    "csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode(), 1)),
    "tsv": partial(pl.DataFrame.write_csv, separator="\t"),
    "xlsx": pl.DataFrame.write_excel,
    "json": pl.DataFrame.write_json,
    "parquet": pl.DataFrame.write_parquet,
    "arrow": pl.DataFrame.write_ipc,
    "npy": lambda frame, path: np.save(path, frame.to_numpy()),
}


def problem(rows: int, machine: str, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A swell with a slanting step, and a product of the last input and the first."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, MACHINES[machine][1]))
    a, b, last = X[:, 0], X[:, 1], X[:, -1]
    y = np.cos(5 * a + 2 * b) + (b > 0.3 + 0.4 * a) + a * last + rng.normal(0, 0.1, rows)
    return X, np.digitize(y, [0, 1]) if machine == "classes" else y


def seconds(way: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < REPEAT_FOR:
        start = time.perf_counter()
        way()
        times.append(time.perf_counter() - start)
    return min(times)


class Bench:
    """Each method yields the lines of one table. `fitted` holds the estimators trained so far."""

    def __init__(self, server: Server, client: Client, folder: Path) -> None:
        self.server, self.client, self.folder = server, client, folder
        self.fitted: dict[str, Any] = {}

    def saved(self, X: np.ndarray, suffix: str = "parquet", **more: np.ndarray) -> Path:
        frame = pl.DataFrame({f"x{i}": column for i, column in enumerate(X.T)} | more)
        WRITERS[suffix](frame, path := self.folder / f"table.{suffix}")
        return path

    def http(self, route: str, file: Path | None = None, **query: Any) -> Callable[[], object]:
        accept = "application/vnd.apache.parquet" if route == "/predict" else "*/*"
        request = {
            "params": query,
            "headers": {"Accept": accept},
            "content": file and file.read_bytes(),
        }
        send = partial(self.server.http.request, "POST" if file else "GET", route, **request)
        return lambda: send().raise_for_status()

    def json(self, X: np.ndarray, **fields: Any) -> Callable[[], object]:
        send = partial(self.server.http.post, "/predict", json={"X": X.tolist(), **fields})
        return lambda: send().raise_for_status()

    def wmelm(self, *words: Any, **options: Any) -> Callable[[], object]:
        flags = [f"--{k}" if v is True else f"--{k}={v}" for k, v in options.items()]
        command = [sys.executable, "-m", "wmelm_cli", *map(str, words), *flags]
        settings = environment(url=self.server.url)
        return partial(subprocess.run, command, env=settings, capture_output=True, check=True)

    def training(self, rows: int) -> Iterator[Line]:
        for name, (kind, _, fields) in MACHINES.items():
            X, y = problem(rows, name)
            self.fitted[name] = getattr(wmelm_core, kind)(random_state=0)
            file, fields = self.saved(X, y=y), fields | {"name": name, "seed": 0}
            yield (
                f"train {name}, {rows:,} x {X.shape[1]}",
                partial(self.fitted[name].fit, X, y),
                self.http("/train", file, target="y", wait=PATIENCE, **fields),
                partial(self.client.train, X, y, **fields),
                self.wmelm("train", file, target="y", **fields),
            )
        for name in ("WM-ELM", "auto"):
            X, y = problem(rows // 10, name, seed=1)
            file, base = self.saved(X, y=y), self.client.unpin(name).id
            yield (
                f"update {name}, {len(y):,} new rows",
                lambda name=name, X=X, y=y: deepcopy(self.fitted[name]).partial_fit(X, y),
                self.http(f"/models/{base}/update", file, wait=PATIENCE),
                partial(self.client.update, base, X, y),
                self.wmelm("update", base, file),
            )
            self.client.pin(base)  # so that the name serves what `fitted` holds

    def predicting(self, rows: int) -> Iterator[Line]:
        extras = [(name, "predict", {}) for name in MACHINES if name != "classes"]
        extras += [("classes", "predict_proba", {})]
        for name in ("WM-ELM", "auto"):
            extras += [(name, "predict_interval", {"interval": 0.9})]
            extras += [(name, "gradient", {"gradient": True})]
        for name, method, options in extras:
            X, _ = problem(rows, name, seed=2)
            file, fields = self.saved(X), {"model_id": name, **options}
            yield (
                f"{method} {name}, {rows:,} x {X.shape[1]}",
                partial(getattr(self.fitted[name], method), X),
                self.http("/predict", file, **fields) if rows > 1 else self.json(X, **fields),
                partial(self.client.predict, name, X, **options),
                self.wmelm("predict", name, file, output=self.folder / "out.parquet", **options),
            )

    def reading(self, rows: int) -> Iterator[Line]:
        """Predictions from the cheapest model, so that the format is what shows."""
        X, _ = problem(rows, "ELM", seed=3)
        predict = self.fitted["ELM"].predict
        for suffix in WRITERS:
            file = self.saved(X, suffix)
            read = partial(read_table, file.read_bytes(), ReadOptions(), Limits())
            yield (
                f"{suffix} file, {rows:,} x 8",
                lambda read=read: predict(read().frame.to_numpy()),
                self.http("/predict", file, model_id="ELM"),
                partial(self.client.predict, "ELM", file),
                self.wmelm("predict", "ELM", file),
            )
        columns = {f"x{i}": column for i, column in enumerate(X.T)}
        labels, prose = ["north", "south"] * (rows // 2), ["a remark " * 20] * rows
        frames = {
            "pandas, with labels": pd.DataFrame(columns | {"site": labels}),
            "pandas, with prose": pd.DataFrame(columns | {"remark": prose}),
            "Polars, with labels": pl.DataFrame(columns | {"site": labels}),
        }
        for name, frame in frames.items():
            ways = (
                partial(predict, frame[list(columns)]),
                partial(self.client.predict, "ELM", frame),
            )
            yield f"{name}, {rows:,} x 9", ways[0], None, ways[1], None

    def asking(self, rows: int) -> Iterator[Line]:
        for name in ("WM-ELM", "auto"):
            estimator, route = self.fitted[name], f"/models/{name}"
            X, y = problem(rows, name, seed=4)
            file = self.saved(X, y=y)
            yield (
                f"evaluate {name}, {rows:,} rows",
                partial(estimator.evaluate, X, y),
                self.http(f"{route}/evaluate", file),
                partial(self.client.evaluate, name, X, y),
                self.wmelm("evaluate", name, file),
            )
            at = {f"x{i}": 0.5 for i in range(1, X.shape[1])}
            questions = {
                "solve": ({"y": 0.5, "at": at}, [0.5, *(f"--at={key}=0.5" for key in at)]),
                "optimize": ({}, []),
                "suggest": ({"n": 5}, ["-n", 5]),
                "sensitivity": (None, []),
            }
            for question, (body, words) in questions.items():
                verb = "GET" if body is None else "POST"
                send = partial(self.server.http.request, verb, f"{route}/{question}", json=body)
                yield (
                    f"{question} {name}",
                    partial(getattr(estimator, question), **body or {}),
                    lambda send=send: send().raise_for_status(),
                    partial(getattr(self.client, question), name, **body or {}),
                    self.wmelm(question, name, *words),
                )

    def forecasting(self, days: int) -> Iterator[Line]:
        day, file = np.arange(days), self.folder / "sales.parquet"
        y = 50 + day / 100 + 5 * (day % 7 > 4) + np.random.default_rng(0).normal(size=days)
        X = pl.DataFrame({"day": np.datetime64("2000-01-01") + day})
        X.with_columns(y=y).write_parquet(file)
        yield (
            f"train a forecast, {days:,} days",
            partial(wmelm_core.AutoELMRegressor().fit, X, y),
            self.http("/train", file, target="y", wait=PATIENCE),
            partial(self.client.train, X, y),
            self.wmelm("train", file, target="y"),
        )

    def exporting(self) -> Iterator[Line]:
        for name in ("WM-ELM", "auto"):
            estimator, route = self.fitted[name], f"/models/{name}"
            writers = {
                "npz": partial(dump_npz, estimator.model_),
                "onnx": lambda model=estimator.model_: to_onnx(model).SerializeToString(),
                "joblib": lambda estimator=estimator: joblib.dump(estimator, io.BytesIO()),
            }
            for format, write in writers.items():
                yield (
                    f"export {name} as {format}",
                    write,
                    self.http(f"{route}/export", format=format),
                    partial(self.client.export, name, format=format),
                    self.wmelm("export", name, format=format, output="-"),
                )
            plots = self.http(f"{route}/plot"), partial(self.client.plot, name)
            yield f"plot {name}", None, *plots, self.wmelm("plot", name, output="-")
        yield "list models", None, self.http("/models"), self.client.models, self.wmelm("models")
        yield "--help", None, None, None, self.wmelm("--help")


def print_table(title: str, lines: Iterator[Line]) -> None:
    print(f"\n| {title} (ms) | Library | HTTP | SDK | Command line |\n|---|--:|--:|--:|--:|")
    for feature, *ways in lines:
        times = [1000 * seconds(way) if way else None for way in ways]
        cells = ["" if ms is None else f"{ms:,.{0 if ms >= 10 else 2}f}" for ms in times]
        print(f"| {feature} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="rows in a large fit")
    large = parser.parse_args().rows
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder) / "data", workers=1, worker_nice=0) as server,
        Client(server.url, timeout=PATIENCE) as client,
    ):
        bench = Bench(server, client, Path(folder))
        first = bench.training(SMALL_ROWS), bench.predicting(1), bench.asking(9), bench.exporting()
        for lines in (*first, bench.forecasting(SMALL_ROWS)):
            for _, library, http, *_ in lines:  # once untimed, to load kernels on both sides
                for way in filter(None, (library, http)):
                    way()
        for size, rows, asked in (("Small", SMALL_ROWS, 1), ("Large", large, BULK * large)):
            print_table(f"{size} fits", bench.training(rows))
            print_table(f"{size} predictions", bench.predicting(asked))
            print_table(f"{size} questions", bench.asking(max(asked, rows)))
            print_table(f"{size} forecasts", bench.forecasting(rows))
            print_table(f"{size} files and frames", bench.reading(rows))
            print_table(f"{size} models", bench.exporting())


if __name__ == "__main__":
    main()
