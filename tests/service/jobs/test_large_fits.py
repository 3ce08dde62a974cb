import numpy as np
import polars as pl
import pytest

from service.formats.uploads import IN_MEMORY_BYTES
from service.jobs.batches import regrouped
from tests.service.asking import WAIT, predict, stored
from wmelm_core.pipeline.training import sample_size

SAMPLE = sample_size(2)
FIELDS = WAIT | {"target": "y", "algorithm": "elm", "params": '{"n_nodes": 4, "weight_scale": 1}'}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = np.sort(rng.random(2 * SAMPLE + 200_000))
    return pl.DataFrame({"x": x, "y": 3 * x + rng.normal(0, 1, len(x))})


def send(server, table, path):
    table.write_parquet(path, compression="uncompressed")
    assert path.stat().st_size > IN_MEMORY_BYTES
    with path.open("rb") as file:
        return server.http.post("/train", params=FIELDS, files={"file": file})


def test_every_row_of_a_streamed_table_counts(server, table, tmp_path):
    reply = send(server, table, tmp_path / "big.parquet")
    assert reply.status_code == 201, reply.text
    model = reply.json()
    assert model["n_rows"] == len(table)
    assert model["report"]["sample_rows"] == pytest.approx(SAMPLE, abs=3)
    # Least squares leaves residuals of mean zero on exactly the rows that it was fitted to.
    # A fit to the sample alone would miss by about 0.0007.
    grid = np.linspace(0, 1, 201)
    fitted = np.interp(table["x"], grid, predict(server, model["id"], grid.tolist()))
    assert abs((table["y"].to_numpy() - fitted).mean()) < 1e-4
    assert stored(server, model["id"]) == ["model.joblib"]
    assert not list((server.data_dir / "incoming").iterdir())


def test_a_bad_cell_in_a_late_chunk_is_named_and_nothing_is_stored(server, table, tmp_path):
    row, before = len(table) - 5, set(stored(server))
    faulty = table.with_columns(table["x"].clone().scatter(row, np.inf))
    reply = send(server, faulty, tmp_path / "big.parquet")
    assert reply.status_code == 422
    assert f"Row {row}" in reply.json()["detail"]
    assert set(stored(server)) <= before


@pytest.mark.parametrize("pieces", [[10], [3, 7], [1] * 10, [0, 4, 4, 2]])
def test_chunks_do_not_depend_on_how_the_rows_arrived(pieces):
    rows, ends = pl.DataFrame({"n": range(10)}), np.cumsum(pieces)
    arrived = [rows[end - count : end] for count, end in zip(pieces, ends, strict=True)]
    assert [list(c["n"]) for c in regrouped(arrived, 5)] == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
