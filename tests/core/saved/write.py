"""Save a small model of each kind with its answers, for every later version to open.

python -m tests.core.saved.write

Run this once for each release that changes what is stored. Never rewrite a released folder.
"""

import json
from dataclasses import asdict
from datetime import date, timedelta
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

from wmelm_core.model import statistics
from wmelm_core.model.saving import dump_joblib, dump_npz
from wmelm_core.pipeline.training import train
from wmelm_core.settings import Recipe

FOLDER = Path(__file__).parent
N_ROWS, N_ASKED = 120, 6


def answers(model, rows):
    options = {} if model.classes else {"interval": 0.9, "gradient": True}
    answer = asdict(model.answer(pl.DataFrame(rows), **options))
    del answer["warnings"]
    return {name: value.tolist() for name, value in answer.items() if value is not None}


def models():
    """Each model's name, its table and the model."""
    rng = np.random.default_rng(0)
    a, b, c, d = rng.random((4, N_ROWS))
    curve = np.sin(9 * a) + (a > 0.6) + 0.05 * rng.normal(size=N_ROWS)
    y = curve + b * c + (d > 0.5)
    days = [str(date(2024, 1, 1) + timedelta(int(day))) for day in 300 * c]
    mixed = {"a": a, "day": days, "d": d, "kind": np.where(b > 0.5, "u", "v")}
    wide = {"a": a, "b": b, "c": c, "d": d}
    daily = (np.datetime64("2024-01-01") + np.arange(N_ROWS)).astype(str)
    weekend, thrice = np.arange(N_ROWS) % 7 > 4, np.arange(N_ROWS) // 3
    levels = {"algorithm": "wm-elm", "params": {"growth": "levels"}}
    for name, columns, target, recipe in (
        ("curve", {"a": a}, curve, {}),
        ("set-points", {"a": a.round(1), "b": b.round(0)}, curve, {}),
        ("inverse", {"a": a.round(1) ** 2 + b / 1000}, a.round(1), {}),
        ("blank", {"a": np.where(b > 0.97, np.nan, a.round(1))}, np.sin(9 * a.round(1)), {}),
        ("decades", {"a": a}, np.exp(20 * a + b / 50), {}),
        ("surface", {"a": a, "b": b}, np.c_[curve * b, a + b], {}),
        ("splines", {"a": a}, curve, {"algorithm": "wm-elm", "params": {"wavelet": "bspline"}}),
        ("gap", {"a": a + 1000 * (b > 0.5)}, curve, {}),
        ("missing", {"a": np.where(b > 0.9, np.nan, a)}, curve, {}),
        ("table", mixed, y, {}),
        ("forecast", {"a": a, "day": daily}, curve + 3 * weekend, {}),
        ("calendar", wide | {"day": daily[thrice]}, y + 3 * weekend[thrice], {}),
        ("simulator", wide, np.exp(a * b) / (1 + c + d), {}),
        ("prices", wide, np.exp(2 * a + b + c * d) * np.sin(np.arange(N_ROWS)).clip(0.8), {}),
        ("ridgelets", wide, y, {"algorithm": "rl-elm"}),
        ("swarm", wide, y, {"algorithm": "rl-elm", "params": {"search": "pso"}}),
        ("classes", wide, np.digitize(y, [0.5, 1.5]).astype(str), {"task": "classification"}),
        ("elm", wide, y, {"algorithm": "elm", "params": {"n_nodes": 10}}),
        ("levels", {"a": a}, curve, levels),
        ("monotone", wide, y, {"params": {"monotone": {"d": "increasing"}}}),
        ("spectra", {"a": a, "b": b}, np.sin(np.outer(a + b, np.linspace(1, 2, 20))), {}),
    ):
        table = pl.DataFrame(columns, nan_to_null=True)
        yield name, table, train(table, target, None, Recipe.parse(**recipe))
    table, weights, groups = pl.DataFrame(wide), 1 + b, np.arange(N_ROWS) // 4
    yield "groups", table, train(table, y, weights, Recipe.parse(), groups=groups)
    with patch.object(statistics, "MAX_ROWS", N_ROWS // 2):
        table = pl.DataFrame({"a": a})
        yield "rows-reduced", table, train(table, curve, None, Recipe.parse(**levels))


if __name__ == "__main__":
    folder, expected = FOLDER / version("wmelm"), {}
    folder.mkdir()
    for name, table, model in models():
        rows = table.head(N_ASKED).to_dict(as_series=False)
        rows["a"][0] = -0.5  # beyond the data
        expected[name] = {"rows": rows, "answers": answers(model, rows)}
        (folder / f"{name}.joblib").write_bytes(dump_joblib(model))
        (folder / f"{name}.npz").write_bytes(dump_npz(model))
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
