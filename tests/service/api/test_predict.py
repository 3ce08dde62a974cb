"""Every way to send rows, and every way to get the answers, gives the library's numbers."""

import csv
import gzip
import io
import json
import zlib

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from service.formats import negotiation
from tests.service.served import LABELS, points, problem, written

READERS = {
    negotiation.CSV: pl.read_csv,
    negotiation.ARROW_STREAM: pl.read_ipc_stream,
    negotiation.ARROW_FILE: pl.read_ipc,
    negotiation.PARQUET: pl.read_parquet,
}


def frame(X):
    """With its columns out of order, and one that the model does not use."""
    return pl.DataFrame({"b": X[:, 1], "note": "x", "a": X[:, 0]})


FILES = {
    "csv": lambda X: written(frame(X).write_csv),
    "csv, decimal commas": lambda X: written(frame(X).write_csv, separator=";", decimal_comma=True),
    "csv, gzipped": lambda X: gzip.compress(written(frame(X).write_csv)),
    "parquet": lambda X: written(frame(X).write_parquet),
    "arrow file": lambda X: written(frame(X).write_ipc),
    "arrow stream": lambda X: written(frame(X).write_ipc_stream),
    "json records": lambda X: written(frame(X).write_json),
    "json lines": lambda X: written(frame(X).write_ndjson),
    "npy": lambda X: written(np.save, X),
    "npy, by columns": lambda X: written(np.save, np.asfortranarray(X)),
    "npy, big-endian": lambda X: written(np.save, X.astype(">f8")),
}
ROWS = {
    "rows": np.ndarray.tolist,
    "objects": lambda X: frame(X).to_dicts(),
    "columns": lambda X: frame(X).to_dict(as_series=False),
    "numbers as text": lambda X: X.astype(str).tolist(),
}


def ask(server, model, X, accept=negotiation.JSON, **options):
    body = {"model_id": model.id, "X": X, **options}
    return server.http.post("/predict", json=body, headers={"Accept": accept})


def check(reply, plane, X):
    assert reply.status_code == 200, reply.text
    assert reply.json()["model_id"] == plane.id
    assert_allclose(reply.json()["predictions"], plane.model.predict(X), atol=1e-8)


@pytest.mark.parametrize("n_rows", [1, 4000])
@pytest.mark.parametrize("kind", ROWS)
def test_json_rows_in_any_shape(server, plane, kind, n_rows):
    X = points(n_rows)
    check(ask(server, plane, ROWS[kind](X)), plane, X)


@pytest.mark.parametrize("n_rows", [1, 4000])
@pytest.mark.parametrize("kind", FILES)
def test_a_file_as_the_body_or_in_a_form(server, plane, kind, n_rows):
    file = FILES[kind](X := points(n_rows))
    check(server.http.post("/predict?model_id=plane", content=file), plane, X)
    check(server.http.post("/predict", files={"file": file}, data={"model_id": "plane"}), plane, X)


def test_a_file_that_lost_its_line_breaks_is_not_read_as_one_row(server, sorter):
    label = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = server.http.post(f"/predict?model_id={sorter.id}", content="123", headers=label)
    problem(reply, 422, "curl -d")


def test_a_row_that_gets_no_answer_is_reported(server, plane):
    found = server.http.post("/predict?model_id=plane", content="a,b\n.2,.3\n,\n.4,.5\n").json()
    assert len(found["predictions"]) == 2 and "empty" in found["warnings"][0]


def test_a_workbook(server, plane):
    file = written(frame(X := points(5)).write_excel)
    check(server.http.post("/predict?model_id=plane", files={"file": file}), plane, X)


@pytest.mark.parametrize(
    ("pack", "headers"),
    [
        (bytes, {"Content-Type": "application/x-www-form-urlencoded"}),  # curl -d
        (lambda body: b"\xef\xbb\xbf" + body, {}),
        (lambda body: iter([body[:9], body[9:]]), {}),
        (gzip.compress, {"Content-Encoding": "gzip"}),
        (zlib.compress, {"Content-Encoding": "deflate"}),
    ],
)
@pytest.mark.parametrize("path", ["/predict", "/predict?model_id=plane"])
def test_json_however_it_is_wrapped(server, plane, pack, headers, path):
    body = {"X": (X := points(3)).tolist(), "model_id": "plane", "interval": 0.9}
    reply = server.http.post(
        path, content=pack(json.dumps(body, indent=1).encode()), headers=headers
    )
    check(reply, plane, X)
    assert len(reply.json()["lower"]) == 3


@pytest.mark.parametrize("accept", [negotiation.JSON, negotiation.NPZ])
def test_a_document_holds_everything_that_was_asked_for(server, pair, accept):
    X = np.array([[0.5, 0.5], [9, 0.5]])
    reply = ask(server, pair, X.tolist(), accept, interval=0.8, gradient=True)
    found = reply.json() if accept == negotiation.JSON else np.load(io.BytesIO(reply.content))
    answer = pair.model.answer(X, 0.8, True)
    assert found["model_id"] == pair.id and list(found["outside"]) == [1]
    for name in ("predictions", "lower", "upper", "gradients"):
        assert_allclose(found[name], getattr(answer, name), atol=1e-8)


@pytest.mark.parametrize("accept", READERS)
def test_a_table_has_a_column_for_each_number(server, pair, accept):
    X = np.array([[0.5, 0.5], [9, 0.5]])
    reply = ask(server, pair, X.tolist(), accept, interval=0.8, gradient=True)
    assert reply.headers["Content-Type"].startswith(accept)
    assert (reply.headers["Wmelm-Model-Id"], reply.headers["Wmelm-Outside"]) == (pair.id, "1")
    table, answer = READERS[accept](reply.content), pair.model.answer(X, 0.8, True)
    assert table.width == 11 and table["outside"].to_list() == [False, True]
    assert_allclose(table["prediction_p", "prediction_q"], answer.predictions, atol=1e-8)
    assert_allclose(table["lower_q"], answer.lower[:, 1], atol=1e-8)
    assert_allclose(table["gradient_q_a"], answer.gradients[:, 1, 0], atol=1e-8)


@pytest.mark.parametrize("accept", [*READERS, negotiation.JSON, negotiation.NPZ])
def test_a_confidence_band_comes_in_every_format(server, plane, accept):
    reply = ask(server, plane, (X := points(3)).tolist(), accept, interval_kind="confidence")
    read = READERS | {
        negotiation.JSON: json.loads,
        negotiation.NPZ: lambda b: np.load(io.BytesIO(b)),
    }
    expected = plane.model.answer(X, 0.9, interval_kind="confidence")
    assert_allclose(read[accept](reply.content)["upper"], expected.upper, atol=1e-8)
    problem(ask(server, plane, X.tolist(), interval_kind="credible"), 422, "interval_kind")


def test_npy_holds_the_predictions_and_refuses_to_drop_the_rest(server, plane):
    reply = ask(server, plane, (X := points(3)).tolist(), negotiation.NPY)
    assert_allclose(np.load(io.BytesIO(reply.content)), plane.model.predict(X), atol=1e-8)
    problem(ask(server, plane, X.tolist(), negotiation.NPY, interval=0.9), 406, negotiation.NPZ)


@pytest.fixture(scope="module")
def bulk(plane):
    """Enough rows for several batches, and for a reply that is streamed from a file."""
    X = np.tile(points(80), (7000, 1))
    X[-2] = 9
    return written(np.save, X), plane.model.predict(X)


@pytest.mark.parametrize("accept", [*READERS, negotiation.JSON])
def test_a_large_reply_is_whole_and_in_order(server, bulk, accept):
    body, expected = bulk
    reply = server.http.post("/predict?model_id=plane", content=body, headers={"Accept": accept})
    if accept == negotiation.JSON:
        predictions, outside = reply.json()["predictions"], reply.json()["outside"]
    else:
        predictions, marks = READERS[accept](reply.content)
        outside = marks.arg_true().to_list()
    assert_allclose(predictions, expected, atol=1e-8)
    assert outside == [len(expected) - 2]


def test_a_fault_in_a_late_batch_is_an_error_that_names_its_row(server, bulk):
    body = bulk[0][:-8] + np.float64("inf").tobytes()
    problem(server.http.post("/predict?model_id=plane", content=body), 422, "Row 559999", "'b'")


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("", negotiation.JSON),
        ("text/html,application/xml;q=0.9,*/*;q=0.8", negotiation.JSON),
        ("application/json;q=0, */*", negotiation.CSV),
        ("application/json; q=0.1, application/*", negotiation.NPZ),
        ("*/*, text/csv", negotiation.CSV),
        ("application/json;q=0.2, application/x-parquet", negotiation.PARQUET),
    ],
)
def test_accept_picks_the_format(server, plane, accept, chosen):
    assert ask(server, plane, [[0, 0]], accept).headers["Content-Type"].startswith(chosen)


def test_an_unknown_format_is_refused_with_the_choices(server, plane):
    problem(ask(server, plane, [[0, 0]], "image/png"), 406, negotiation.CSV)
    problem(ask(server, plane, [[0, 0]], "text/*, text/csv;q=0"), 406)


def test_a_classifier_gives_labels_and_probabilities(server, sorter):
    found = ask(server, sorter, [0.5, 1.5, 2.5, 3.5]).json()
    assert found["predictions"] == LABELS
    assert [found["classes"][at] for at in np.argmax(found["probabilities"], axis=1)] == LABELS
    assert_allclose(np.sum(found["probabilities"], axis=1), 1)
    problem(ask(server, sorter, [0.5], interval=0.9), 422, "classifier")


def test_text_stays_text_in_a_spreadsheet_and_is_untouched_elsewhere(server, sorter):
    x = [0.5, 1.5, 2.5, 3.5]
    header, *rows = csv.reader(io.StringIO(ask(server, sorter, x, negotiation.CSV).text))
    assert [row[0] for row in rows] == ["'=1+1", "'@home", "-2", "plain, with a comma"]
    assert "probability_=1+1" in header and all(name[0].isalpha() for name in header)
    table = pl.read_parquet(ask(server, sorter, x, negotiation.PARQUET).content)
    assert table["prediction"].to_list() == LABELS


def test_an_unseen_category_is_reported_in_every_format(server, mixed):
    rows = [[0.5, "grün"], [0.5, "red"], [0.5, "青\r\n."]]
    found = ask(server, mixed, rows).json()
    assert_allclose(found["predictions"][:2], [0.5, 5.5], atol=0.1)
    assert found["outside"] == [2] and "青" in found["warnings"][0]
    header = ask(server, mixed, rows, negotiation.CSV).headers["Wmelm-Warnings"]
    assert json.loads(header) == found["warnings"]
