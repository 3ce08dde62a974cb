import asyncio

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wmelm_client import AsyncClient


def test_questions_take_numpy_values_and_give_typed_answers(client, plane):
    found = client.solve(plane, np.array([5.5, 99, np.nan]), "a", {"b": np.float32(0.5)})
    assert_allclose(found.values, [0.5, np.nan, np.nan], atol=0.01)
    best = client.optimize(plane, "max", {"a": np.array([0.25, 0.5])}, {"b": 0.5})
    assert (best.x, best.prediction) == ({"a": 0.5, "b": 0.5}, pytest.approx(5.5, abs=0.05))
    assert len(client.predict(plane, client.suggest(plane, 3, "min").X).predictions) == 3
    assert client.sensitivity(plane).first == pytest.approx({"a": 0.99, "b": 0.01}, abs=0.005)
    assert client.sensitivity(plane, at={"a": 0.5}).total == pytest.approx({"b": 1}, abs=0.005)


def test_the_async_client_asks_too(server, client, plane):
    async def ask():
        async with AsyncClient(server.url) as other:
            return await other.optimize(plane)

    assert vars(asyncio.run(ask())) == vars(client.optimize(plane))


def test_a_files_suffix_picks_a_header_or_a_table(client, plane, tmp_path):
    header = client.export(plane, tmp_path / "m.h", name="pump", precision="single")
    assert b"pump_predictf(const float *x)" in header
    assert b"\na,y\n" in client.export(plane, tmp_path / "m.csv", tolerance=0.1, at={"b": 0.5})
