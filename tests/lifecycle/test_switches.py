"""Each side of every switch by size or kind of data, through the whole life of a model.

A switch by size is a module constant, which these tests lower so that small tables cross it.
With WMELM_REAL_SIZES=1 they leave it alone, and use tables of the real size.
"""

import importlib
import json
import os

import numpy as np
import onnxruntime
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from service.page.charts import CHARTS, Study
from tests.core.learners.local_kriging.test_local_kriging import terrain
from wmelm_core.ensemble import handover
from wmelm_core.export import to_onnx
from wmelm_core.model.forecaster import Forecaster
from wmelm_core.model.saving import dump_joblib, dump_npz, load_joblib, load_npz
from wmelm_core.pipeline.training import train
from wmelm_core.pipeline.updating import absorb, summarise
from wmelm_core.settings import Recipe

REAL_SIZES = bool(os.environ.get("WMELM_REAL_SIZES"))
NOISE = 0.1
CLASSES = {"task": "classification"}
ELM, RIDGELETS = {"algorithm": "elm", "params": {"n_nodes": 60}}, {"algorithm": "rl-elm"}
SWARM = {"algorithm": "rl-elm", "params": {"search": "pso", "n_steps": 10, "n_nodes": 10}}
LEVELS = {"algorithm": "wm-elm", "params": {"growth": "levels", "max_level": 4}}
SPLINES = {"algorithm": "wm-elm", "params": {"wavelet": "bspline"}}
PROCESS = "learners.gaussian_process"

# The constant, its lowered value, the number of inputs, and the recipe.
BY_ROWS = [
    ("model.statistics.MAX_ROWS", 200, 1, {}),
    ("model.statistics.MAX_ROWS", 200, 4, {}),
    ("model.statistics.MAX_ROWS", 200, 4, CLASSES),
    ("model.statistics.MAX_ROWS", 200, 4, ELM),
    ("model.sample.MAX_ROWS", 150, 2, {}),
    ("validation.folds.CROSS_FITTED_ROWS", 400, 2, {}),
    ("validation.folds.CROSS_FITTED_ROWS", 400, 4, RIDGELETS),
    ("ensemble.few_inputs.MAX_ROWS", 400, 1, {}),
    ("ensemble.few_inputs.MAX_ROWS", 400, 3, {}),
    ("ensemble.few_inputs.LOCAL_ROWS", 400, 2, {}),
    ("ensemble.few_inputs.BOTH_FORMS_ROWS", 200, 1, {}),
    ("ensemble.few_inputs.MIN_DISTINCT_ROWS", 60, 1, {}),
    ("ensemble.few_inputs.MAX_SETTINGS", 100, 2, {}),
    ("ensemble.few_inputs_large.MAX_TREE_ROWS", 400, 2, {}),
    ("ensemble.wavelet_folds.GROWING_ROWS", 200, 1, {}),
    ("ensemble.ridgelets_only.ONE_FOLD_ROWS", 200, 4, SWARM),
    (f"{PROCESS}.ard.fitting.EXACT_ROWS", 600, 4, {}),
    ("learners.paper.wm_elm.ONE_FOLD_ROWS", 200, 1, LEVELS),
    ("learners.paper.elm.SELECTION_ROWS", 200, 2, ELM),
    ("uncertainty.intervals.MAX_ROWS", 200, 1, {}),
]
# The constant, its lowered value, and the number of cells that each input counts for.
BY_INPUTS = [
    ("pipeline.choice.FEW_INPUTS", 3, 1),
    ("model.statistics.MAX_CELLS", 1000, 250),
    ("layers.linear.MAX_FREE_SLOPES", 5, 1),
    ("pipeline.metrics.SHUFFLED_BLOCKS", 5, 1),
    ("uncertainty.extrapolation.MAX_PROBED", 5, 1),
    (f"{PROCESS}.ard.fitting.MAX_INPUTS", 5, 1),
]
# Lowered together with a switch that lies beyond them.
EARLIER = {
    "ensemble.few_inputs_large.MAX_TREE_ROWS": ["ensemble.few_inputs.MAX_ROWS"],
}


def threshold(monkeypatch, constant, lowered):
    module, _, name = f"wmelm_core.{constant}".rpartition(".")
    if not REAL_SIZES:
        monkeypatch.setattr(importlib.import_module(module), name, lowered)
        for earlier in EARLIER.get(constant, []):
            monkeypatch.setattr(f"wmelm_core.{earlier}", lowered // 2)
    return getattr(importlib.import_module(module), name)


def draw(n_rows, n_inputs, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((n_rows, n_inputs))
    y = np.sin(4 * x[:, 0]) + x[:, min(1, n_inputs - 1)] + NOISE * rng.normal(size=n_rows)
    return x, y


def live(tables, recipe, max_error=2.5 * NOISE, exportable=True):
    """Train on the first table, update with the second, and ask about the third."""
    classes = "task" in recipe
    first, second, (X, y) = [(X, y > 1 if classes else y) for X, y in tables]
    trained = train(*first, None, Recipe.parse(**recipe))
    loaded = load_joblib(dump_joblib(trained))
    for model in trained, absorb(loaded, summarise(loaded, *second)):
        options = {} if classes else {"interval": 0.9, "gradient": True}
        answer = model.answer(X, **options)
        if classes:
            assert np.mean(answer.predictions == y) > 0.8
        else:
            assert np.mean((answer.predictions - y) ** 2) ** 0.5 < max_error
            assert np.mean((answer.lower <= y) & (y <= answer.upper)) > 0.7
            assert np.isfinite(answer.gradients).all()
        for again in load_joblib(dump_joblib(model)), load_npz(dump_npz(model)):
            for field in answer.__slots__:
                assert_array_equal(
                    getattr(again.answer(X, **options), field), getattr(answer, field)
                )
    if exportable:
        assert_onnx_agrees(model, X, answer)
    study = Study.of(model, None)
    charts = [chart for make in CHARTS.values() if (chart := make(study))]
    assert charts and all(json.dumps(chart.panels, allow_nan=False) for chart in charts)
    return trained


@pytest.mark.parametrize("recipe", [{}, CLASSES])
def test_a_table_of_more_inputs_than_rows(recipe):
    model = live([draw(150, 210, seed) for seed in range(3)], recipe)
    assert model.report["parts"][0]["name"] == "screened ensemble"


def assert_onnx_agrees(model, X, answer):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString(), options)
    names = [each.name for each in session.get_inputs()]
    feeds = {"X": np.array(X)} if names == ["X"] else {name: X[name].to_numpy() for name in names}
    output = "probabilities" if model.classes else "predictions"
    assert_allclose(session.run([output], feeds)[0], getattr(answer, output), atol=1e-5)


@pytest.mark.parametrize("past", [-1, 1])
@pytest.mark.parametrize(("constant", "lowered", "n_inputs", "recipe"), BY_ROWS)
def test_a_switch_by_rows(monkeypatch, constant, lowered, n_inputs, recipe, past):
    n_rows = threshold(monkeypatch, constant, lowered) + past
    live([draw(n, n_inputs, n) for n in (n_rows, 50, 100)], recipe)


@pytest.mark.parametrize("past", [-1, 0, 1])
@pytest.mark.parametrize(("constant", "lowered", "n_rows"), BY_INPUTS)
def test_a_switch_by_inputs(monkeypatch, constant, lowered, n_rows, past):
    n_inputs = threshold(monkeypatch, constant, lowered) // n_rows + past
    model = live([draw(n, n_inputs, n) for n in (250, 50, 100)], {}, 4 * NOISE)
    assert len(dump_joblib(model)) < 20e6


def with_kind(kind, n_rows):
    x, y = draw(n_rows, 5, n_rows)
    gaps = np.where(x[:, 4] < 0.1, np.nan, x[:, 1])
    site = np.where(x[:, 3] > 0.5, "north", "south")
    columns, y = {
        "categories": ({"b": x[:, 1], "site": site}, y + (site == "north")),
        "few with gaps": ({"b": gaps}, y),
        "many with gaps": ({"b": gaps, "c": x[:, 2], "d": x[:, 3]}, y),
        "far clusters": ({"b": x[:, 1] + 1000 * (x[:, 2] > 0.5)}, y),
        "collinear": ({f"b{i}": x[:, 1] + i * x[:, 0] for i in range(6)}, y),
        "constant target": ({"b": x[:, 1]}, np.full(n_rows, 4.2)),
        "two targets": ({"b": x[:, 1]}, np.c_[y, -y]),
        "log axis": ({"b": 10 ** (4 * x[:, 1])}, y),
        "splines": ({"b": x[:, 1]}, y),
    }[kind]
    return pl.DataFrame({"a": x[:, 0]} | columns), y


@pytest.mark.parametrize(
    "kind",
    [
        *("categories", "few with gaps", "many with gaps", "far clusters", "collinear"),
        *("constant target", "two targets", "log axis", "splines"),
    ],
)
def test_a_kind_of_data(kind):
    live([with_kind(kind, n) for n in (250, 50, 100)], SPLINES if kind == "splines" else {})


@pytest.mark.parametrize("design", ["set points", "inverse", "grid", "replicates"])
def test_a_kind_of_design(design):
    def table(n_rows, n_levels):
        x, y = draw(n_rows, 2, n_rows)
        set_to = np.round(x * n_levels) / n_levels
        y += np.sin(4 * set_to[:, 0]) - np.sin(4 * x[:, 0])
        return {
            "set points": (set_to[:, :1], y - x[:, 1]),
            "inverse": (set_to[:, :1] ** 1.2 + 0.02 * x[:, 1:], set_to[:, 0]),
            "grid": (set_to, y),
            "replicates": (x.repeat(2, axis=0), y.repeat(2) + np.tile([0, 0.01], n_rows)),
        }[design]

    live([table(250 if design == "replicates" else 50, 6), table(30, 6), table(100, 999)], {}, 0.3)


@pytest.mark.parametrize("times", [1, 1.01, handover.CAUGHT_UP])
def test_a_rough_surface_on_each_side_of_the_switch_to_many_rows(monkeypatch, times):
    n_rows = int(threshold(monkeypatch, "ensemble.few_inputs.MAX_ROWS", 2000) * times)
    tables = [draw(n, 2, n) for n in (n_rows, 50, 100)]
    model = live([(x, 0.2 * y + terrain(x)) for x, y in tables], {}, 0.4)
    assert times < handover.CAUGHT_UP or list(model.report["wavelets"]) == ["bspline"]


@pytest.mark.parametrize("n_rows", [40, 60, 90])
def test_runs_without_noise(monkeypatch, n_rows):
    """The hyperparameters come from all the rows, or from some; past a limit, nothing is kriged."""
    monkeypatch.setattr(f"wmelm_core.{PROCESS}.kriging.likelihood.SEARCH_ROWS", 50)
    monkeypatch.setattr(f"wmelm_core.{PROCESS}.kriging.fitting.SEARCH_ROWS", 50)
    monkeypatch.setattr("wmelm_core.ensemble.noise_free.MAX_ROWS", 80)
    tables = [1 + draw(n, 4, n)[0] for n in (n_rows, 10, 100)]
    model = live([(x, np.sin(x[:, 0] * x[:, 1]) + x[:, 2] ** 2 / x[:, 3]) for x in tables], {})
    assert (model.report["parts"][0]["name"] == "kriging") == (n_rows <= 80)


def hourly(first, n_rows):
    hours = first + np.arange(n_rows)
    x, y = draw(n_rows, 1, first)
    stamps = np.datetime64("2024-01-01T00", "us") + hours.astype("m8[h]")
    return pl.DataFrame({"at": stamps, "a": x[:, 0]}), 5 + y + np.sin(hours * np.pi / 12)


@pytest.mark.parametrize("past", [-1, 1])
def test_a_series_on_each_side_of_the_switch_to_one_scale(monkeypatch, past):
    monkeypatch.setattr("wmelm_core.forecasting.fitting.BOTH_SCALES", -past * np.inf)
    model = live([hourly(0, 300), hourly(300, 24), hourly(324, 24)], {}, exportable=False)
    assert len(model.report["parts"]) == (6 if past < 0 else 3)


@pytest.mark.parametrize("past", [-1, 1])
def test_a_series_on_each_side_of_the_most_rows(monkeypatch, past):
    n_rows = threshold(monkeypatch, "forecasting.layout.MAX_ROWS", 300) + past
    tables = [hourly(0, n_rows), hourly(n_rows, 24), hourly(100, 24)]
    model = live(tables, {}, exportable=False)
    assert isinstance(model.networks[0], Forecaster) == (past < 0)
    assert past < 0 or model.report["calendar"] == {"at": ["day"]}
