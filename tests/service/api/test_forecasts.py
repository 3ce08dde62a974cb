"""A forecast through the service: its zone, its chart, its update and its export."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from wmelm_client import Client

STAMPS = pd.date_range("2024-02-20", periods=24 * 50, freq="h", tz="Europe/Berlin")
LOAD = 20 + 10 * (STAMPS.hour == 6) + 0.1 * np.random.default_rng(0).normal(size=len(STAMPS))
TABLE = pd.DataFrame({"at": STAMPS, "load": LOAD})
ASKED = {"at": ["2024-04-12 06:00", "2024-04-12 07:00", "2024-04-12T04:00Z"]}


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.mark.parametrize("form", ["csv", "parquet", "pandas", "polars"])
def test_a_stamp_without_a_zone_is_read_in_that_of_the_training_file(client, tmp_path, form):
    if form in ("csv", "parquet"):
        getattr(TABLE, f"to_{form}")(table := tmp_path / f"load.{form}", index=False)
    else:
        table = TABLE if form == "pandas" else pl.from_pandas(TABLE)
    model = client.train(table, target="load")
    answer = client.predict(model.id, ASKED)
    assert np.ravel(answer.predictions) == pytest.approx([30, 20, 30], abs=0.2)
    assert not len(answer.outside)


def test_an_update_moves_it_on_and_it_is_drawn_but_not_exported(server, client):
    first = client.train(TABLE[:900], target="load")
    later = client.update(first.id, TABLE[900:].assign(load=LOAD[900:] + 5))
    answer = client.predict(later.id, ASKED)
    assert np.ravel(answer.predictions) == pytest.approx([35, 25, 35], abs=0.3)
    picture = server.http.get(f"/models/{later.id}/plot", params={"format": "svg"})
    assert "Forecast of load" in picture.text and "Apr 2024" in picture.text
    refused = server.http.get(f"/models/{later.id}/export", params={"format": "onnx"})
    assert refused.status_code == 422 and "forecasts by a calendar" in refused.text
