"""The map and reduce of a large fit, with chunks of 600 rows and its steps run in this process."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from service.jobs import batches, steps
from service.jobs.graph import Graph
from service.jobs.intake import Rows, accept
from service.jobs.plan import Plan
from service.parts import Parts
from service.registry.queue import Queue
from service.settings import Settings
from wmelm_core.errors import InputError
from wmelm_core.model import statistics
from wmelm_core.model.saving import load_joblib
from wmelm_core.pipeline import training
from wmelm_core.settings import Recipe

CHUNK, ROWS = 600, 3100
rng = np.random.default_rng(0)
X = np.sort(rng.random(ROWS))
Y = np.sin(6 * X) + rng.normal(0, 0.1, ROWS)


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "sample_size", lambda width: CHUNK)
    monkeypatch.setattr(
        statistics, "MAX_ROWS", CHUNK // 10
    )  # or the model would just keep them all
    parts = Parts(Settings(data_dir=tmp_path))
    queue = Queue(parts.registry.database, parts.registry.orphans, parts.settings)
    client = SimpleNamespace(
        submit=lambda _, step, *given, key: getattr(steps, step)(float, *given)
    )

    def fit(inputs, y, weights=None, groups=None, **recipe):
        weights = None if weights is None else pl.Series(weights)
        table = batches.joined(pl.DataFrame(inputs), pl.DataFrame({"y": y}), weights, groups)
        accept(parts.registry, Rows(iter([table])), Recipe.parse(**recipe), name=None)
        plan = Plan(**queue.claim(slots=1).plan)
        return load_joblib(Graph(client, "job", parts.store.url, plan, None).result.content)

    yield fit
    parts.close()


def error(model):
    grid = np.linspace(0.01, 0.99, 200)
    return np.sqrt(np.mean((model.answer(grid[:, None]).predictions - np.sin(6 * grid)) ** 2))


@pytest.mark.parametrize("n_rows", [CHUNK + 1, 2 * CHUNK])
def test_every_row_is_counted_once(fit, n_rows):
    rows = np.linspace(0, ROWS - 1, n_rows).astype(int)
    model = fit({"x": X[rows]}, Y[rows])
    assert model.n_rows == n_rows
    assert error(model) < 0.03


def test_whole_chunks_may_lack_a_target_or_a_weight(fit):
    order = np.random.default_rng(1).permutation(ROWS)
    y, weights = Y[order], np.ones(ROWS)
    y[:700], y[1100:1900], weights[1100:1900] = np.nan, 500, 0
    model = fit({"x": X[order]}, y, weights)
    assert model.n_rows == ROWS - 1500
    assert (model.report["rows_without_target"], model.report["rows_without_weight"]) == (700, 800)
    assert error(model) < 0.03


def test_wild_readings_bend_nothing_in_the_sample_or_outside_it(fit):
    wild = np.arange(50, ROWS, 150)
    model = fit({"x": X}, np.where(np.isin(np.arange(ROWS), wild), 500, Y))
    named = model.report["wild_rows"]
    assert set(named) <= set(wild)
    assert len(named) + model.report["rest"]["rows_set_aside"] == len(wild)
    assert error(model) < 0.03


def test_a_sample_that_does_not_stand_for_the_rest_gives_a_warning(fit, monkeypatch):
    monkeypatch.setattr(steps, "_sampled", lambda plan, chunk, rows: np.full(len(rows), not chunk))
    model = fit({"x": X}, Y)
    assert model.report["rest"]["retrain"] and model.report["rows_given"] == ROWS
    assert model.report["rest"]["reason"] in model.warnings[0]


def test_a_table_sorted_by_class_keeps_its_rarest(fit):
    labels = np.where(X < 0.5, "low", "high").astype(object)
    labels[-4:] = "rare"
    model = fit({"x": X}, labels.tolist(), task="classification")
    assert (model.classes, model.n_rows) == (["high", "low", "rare"], ROWS)
    assert list(model.answer(np.array([[0.2], [0.7]])).predictions) == ["low", "high"]


def test_a_category_that_first_appears_late_is_learnt(fit):
    late = np.arange(ROWS) >= 2500
    site, x = np.where(late, "south", "north"), np.random.default_rng(1).permutation(X)
    model = fit(
        {"x": x, "site": site},
        x + 5 * late + Y - np.sin(6 * X),
        algorithm="elm",
        params={"n_nodes": 20},
    )
    asked = pl.DataFrame({"x": [0.5, 0.5], "site": ["north", "south"]})
    assert model.answer(asked).predictions == pytest.approx([0.5, 5.5], abs=0.1)


def test_a_negative_weight_in_a_late_chunk_is_named(fit):
    with pytest.raises(InputError, match="Row 3000"):
        fit({"x": X}, Y, np.where(np.arange(ROWS) == 3000, -1.0, 1.0))


def test_groups_are_kept_across_chunks(fit):
    """The first chunk holds a single group, and a later one may lack a label."""
    runs = [f"run {row // 700}" for row in range(ROWS)]
    model = fit({"run": runs, "x": X}, Y, groups="run", algorithm="elm")
    assert model.features == ["x"] and model.n_rows == ROWS
    assert model.report["validation"]["groups"] == 5
    with pytest.raises(InputError, match=r"Row 2000 .* no group label"):
        fit({"x": X}, Y, groups=pl.Series(runs).scatter(2000, None), algorithm="elm")
