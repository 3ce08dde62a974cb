"""Long and wide tables go in through curl, and predict after a restart."""

import json
import subprocess

import numpy as np
import polars as pl

from benchmarks.launch import Server
from tests.lifecycle.test_switches import REAL_SIZES
from tests.service.conftest import DEFAULTS


def curl(url, *arguments):
    command = ["curl", "-sS", "--fail-with-body", "--noproxy", "*", url, *arguments]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def table(n_rows, n_inputs):
    rng = np.random.default_rng(0)
    x = rng.random((n_rows, n_inputs)).round(4)
    site = rng.choice(["north", "south", "east"], n_rows)
    y = 4 * x[:, 0] + (site == "north") + 0.1 * rng.normal(size=n_rows)
    x[:, 1:3][rng.random((n_rows, 2)) < 0.1] = np.nan
    columns = {f"x{index}": column for index, column in enumerate(x.T)}
    return pl.DataFrame(columns | {"site": site, "y": y}, nan_to_null=True)


def test_long_and_wide_tables_predict_after_a_restart(tmp_path):
    shapes = [(200_000, 29), (300, 4999)] if REAL_SIZES else [(1500, 5), (100, 100)]
    with Server(tmp_path / "data", **DEFAULTS) as server:
        for name, shape in zip(["long", "wide"], shapes, strict=True):
            table(*shape).write_csv(path := tmp_path / f"{name}.csv")
            fields = "-F", f"file=@{path}", "-F", "target=y", "-F", f"name={name}"
            model = curl(f"{server.url}/train?wait=250", *fields)
            assert model["status"] == "ready"
            table(*shape).head(50).write_csv(path)
    assert max(path.stat().st_size for path in tmp_path.glob("data/**/models/*/*")) < 20e6
    with Server(tmp_path / "data", **DEFAULTS | {"workers": 0}) as server:
        for name in "long", "wide":
            path = tmp_path / f"{name}.csv"
            url = f"{server.url}/predict?model_id={name}"
            reply = curl(url, "-F", f"file=@{path}", "-H", "Accept: application/json")
            assert np.std(reply["predictions"] - pl.read_csv(path)["y"].to_numpy()) < 0.4
