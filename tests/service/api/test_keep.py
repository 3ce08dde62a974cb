"""`keep` copies columns into a reply."""

import csv
import io
from datetime import date

import numpy as np
import polars as pl
import pytest

from service.formats.negotiation import ARROW_STREAM, CSV, JSON, NPZ, PARQUET
from tests.service.served import points, problem, written
from wmelm_client import Client


@pytest.fixture
def ask(server, plane):
    def ask(content, keep, accept=CSV):
        query = {"model_id": plane.id, "keep": keep}
        return server.http.post(
            "/predict", params=query, content=content, headers={"Accept": accept}
        )

    return ask


def cells(reply):
    assert reply.status_code == 200, reply.text
    return list(csv.reader(io.StringIO(reply.text)))


def test_cells_come_back_as_written_and_stay_with_their_rows(ask):
    ids = ["7", "007", "1.50", "1e5", "-3", "NA", "", "12345678901234567890"]
    lines = [f"{text},0.{row}0,0" for row, text in enumerate(ids)]
    header, *rows = cells(ask("\n".join(["id,a,b", *lines[:3], ",,", *lines[3:]]), "ID,a"))
    assert header == ["id", "a", "prediction", "outside"]
    assert [row[:2] for row in rows] == [line.split(",")[:2] for line in lines]
    assert [round(float(row[2])) for row in rows] == list(range(8))


def test_formulas_are_defused_in_csv_alone_and_clashes_renamed(ask):
    content = "=cmd,outside,a,b\n=1+1,@x,0.5,0.5\n"
    header, row = cells(ask(content, "=cmd,outside"))
    assert (header[:2], row[:2]) == (["'=cmd", "outside_"], ["'=1+1", "'@x"])
    assert ask(content, "=cmd", JSON).json()["kept"] == {"=cmd": ["=1+1"]}


def test_a_long_typed_file_keeps_its_types(ask):
    frame = pl.DataFrame(points(700_000), schema=["a", "b"])
    frame = frame.with_columns(id=2**60 + np.arange(len(frame)), day=date(2024, 2, 29))
    content = written(frame.write_parquet)
    for accept, read in (PARQUET, pl.read_parquet), (ARROW_STREAM, pl.read_ipc_stream):
        table = read(io.BytesIO(ask(content, ["id", "day"], accept).content))
        assert table["id", "day"].equals(frame["id", "day"])
        assert (table["prediction"] - 10 * frame["a"] - frame["b"]).abs().max() < 0.2
    assert ask(content, "id", JSON).json()["kept"]["id"] == frame["id"].to_list()


def test_a_workbooks_whole_numbers_gain_no_decimal_point(ask):
    frame = pl.DataFrame({"id": [1001, 1002], "code": ["007", "010"], "a": 0.5, "b": 0.2})
    assert cells(ask(written(frame.write_excel), "id,code"))[1][:2] == ["1001", "007"]


def test_the_client_keeps_columns_of_its_rows(server, plane):
    with Client(server.url) as client:
        rows = {"id": ["01", "02"], "a": [0.1, 0.2], "b": [0.3, 0.4]}
        assert client.predict(plane.id, rows, keep=["id"]).kept == {"id": ["01", "02"]}
        assert client.predict(plane.id, [[0.1, 0.2]], keep="b").kept == {"b": [0.2]}


def test_what_cannot_be_kept_is_refused(ask):
    problem(ask("id,a,b\n1,0,0\n", "idd"), 422, "Did you mean 'id'")
    problem(ask("id,a,b\n1,0,0\n", "id", NPZ), 406, "keep")
