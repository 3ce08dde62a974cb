"""No model becomes ready unless its stored bytes load back and give the same answers."""

import asyncio
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from service.jobs import batches, steps
from service.jobs.plan import Plan
from service.parts import Parts
from service.problems import Outage, Problem
from service.registry.saved import Saved
from service.settings import Settings
from wmelm_core.model import saving
from wmelm_core.pipeline.training import train
from wmelm_core.settings import Recipe

X = np.linspace(0, 1, 40)[:, None]
RECIPE = Recipe.parse("elm")


@pytest.fixture(scope="module")
def model():
    return train(X, X[:, 0], None, RECIPE)


@pytest.fixture
def parts(tmp_path):
    parts = Parts(Settings(data_dir=tmp_path, workers=0))
    yield parts
    parts.close()


@pytest.fixture(params=["does not load back", "gives other answers"])
def fault(request, monkeypatch, model):
    """Makes saving go wrong in one of two ways."""
    unloadable, other = replace(model, targets=[]), train(X, 1.001 * X[:, 0], None, RECIPE)
    content = saving.dump_joblib(unloadable if "load" in request.param else other)
    monkeypatch.setattr(saving, "dump_joblib", lambda _: content)
    return request.param


def test_training_and_updating_check_what_they_save(fault, model, parts):
    rows = batches.joined(
        pl.DataFrame({model.features[0]: X[:, 0]}), pl.DataFrame({"y": X[:, 0]}), None
    )
    parts.store.put("rows/0.arrow", batches.to_bytes(rows))
    plan = Plan("rows", [40], 0, 100, RECIPE.as_dict(), None)
    with pytest.raises(Problem, match=fault):
        steps.fit(float, parts.store.url, plan)
    summary = steps.summarise(float, parts.store.url, plan, 0, model, False)
    with pytest.raises(Problem, match=fault):
        steps.absorb(float, plan, model, False, summary)


def test_an_import_that_saves_wrongly_takes_no_name(fault, model, parts):
    with pytest.raises(Problem, match=fault):
        asyncio.run(parts.add_model(model, "probe"))
    assert parts.registry.page(limit=1) == ([], 0)


def test_a_store_that_garbles_a_write_leaves_the_name_where_it_was(model, parts, monkeypatch):
    good, put = parts.registry.add_ready(saved := Saved.of(model), "probe"), parts.store.put
    monkeypatch.setattr(parts.store, "put", lambda key, content: put(key, content[:-1]))
    with pytest.raises(Outage):
        parts.registry.add_ready(saved, "probe")
    assert parts.registry.find("probe").id == good.id
    assert len(list(parts.settings.data_dir.glob("store/models/*"))) == 1
    np.testing.assert_allclose(parts.store.load(good).predict(X), model.predict(X))
