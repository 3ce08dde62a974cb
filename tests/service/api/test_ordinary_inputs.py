"""Inputs that users really send, through /train and /predict with default settings."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import psutil
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from tests.service.asking import WAIT
from tests.service.served import imported, metric, points, problem, written

U = np.linspace(0, 1, 200)
E = np.random.default_rng(0).normal(size=200)
TRUTH = np.sin(2 * np.pi * U)
Y = TRUTH + 0.1 * E


@pytest.fixture(scope="module")
def fit(server):
    """Trains, and gives a function that asks the model. Its `model` is what /train answered."""

    def fit(X, y, **fields):
        def ask(X, **options):
            body = {"model_id": ask.model["id"], "X": np.asarray(X).tolist(), **options}
            reply = server.http.post("/predict", json=body)
            assert reply.status_code == 200 and "null" not in reply.text, reply.text
            return {name: np.array(value) for name, value in reply.json().items()}

        ask.model = server.train(X, y, algorithm="auto", **fields)
        return ask

    return fit


@pytest.fixture(scope="module")
def base(fit):
    return fit(U, Y)(U)["predictions"]


def rmse(values):
    return np.sqrt(np.mean((values - TRUTH) ** 2))


def width(found):
    return found["upper"] - found["lower"]


def test_answers_follow_the_order_of_the_query(fit):
    x = np.array([9, 7, 6, 4, 3, 2, 1])
    assert fit(x, 50 - 3 * x)([5, 8, 2])["predictions"] == approx([35, 26, 44], abs=0.1)


def test_repeated_inputs_give_their_mean_and_a_real_interval(fit):
    x = np.repeat(np.arange(6), 2)
    found = fit(x, 10 + 2 * x + np.tile([-1, 1], 6))([0, 2.5, 5], interval=0.9)
    assert found["predictions"] == approx([10, 15, 20], abs=0.5) and (width(found) > 1).all()


@pytest.mark.parametrize(("dtype", "unit"), [(np.int32, 1), (np.int64, 1000)])
def test_timestamps_keep_their_resolution(server, fit, dtype, unit):
    x = ((1_800_000_000 + 60 * np.arange(200)) * unit).astype(dtype)
    ask = fit(x, 5 * (np.arange(200) >= 120))
    assert ask(x[[110, 130]])["predictions"] == approx([0, 5], abs=0.1)
    file = written(np.save, x[[110, 130]])
    reply = server.http.post("/predict", params={"model_id": ask.model["id"]}, content=file)
    assert reply.json()["predictions"] == approx([0, 5], abs=0.1)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-9, 1e9), (1e9, 1e-9)])
def test_units_do_not_matter(fit, base, x_unit, y_unit):
    found = fit(U * x_unit, Y * y_unit)(U * x_unit)["predictions"] / y_unit
    assert rmse(found) < 0.05 and found == approx(base, abs=1e-3)


def test_a_constant_column_is_reported_and_need_not_be_sent(fit, base):
    ask = fit(np.c_[U, np.full(200, 7.7)], Y)
    assert [entry["column"] for entry in ask.model["report"]["left_out"]] == ["x1"]
    for X in (np.c_[U, np.full(200, 7.8)], U):
        assert ask(X)["predictions"] == approx(base, abs=1e-3)


def test_a_constant_target(fit):
    ask = fit(U, np.full(200, 4.2))
    found = ask([0.3], interval=0.9, gradient=True)
    assert found["predictions"] == approx([4.2]) and not found["gradients"].any()
    assert ask.model["metrics"]["r2"] is None
    assert fit(U, np.c_[Y, np.full(200, 4.2)])([0.3], interval=0.9)["predictions"][0, 1] == approx(
        4.2
    )


def test_a_row_inside_the_box_but_far_from_the_data_is_outside(fit):
    found = fit(np.c_[U, 2 * U + 1], 3 * U)([[0.5, 2], [0.1, 2.9]])
    assert found["predictions"][0] == approx(1.5, abs=0.01) and list(found["outside"]) == [1]


def test_a_gap_does_not_sag_and_widens_the_interval(fit):
    kept = abs(U - 0.5) >= 0.15
    found = fit(U[kept], (2 * U + 0.05 * E)[kept])([0.4, 0.5, 0.6, 0.2], interval=0.9)
    assert found["predictions"][:3] == approx([0.8, 1, 1.2], abs=0.15)
    assert width(found)[1] > width(found)[3]


def test_a_line_goes_on_beyond_the_data_and_stays_finite(fit):
    found = fit(U, 2 * U + 1 + 0.05 * E)([0.5, 1.05, 3, 1000, 1.7e308], interval=0.9, gradient=True)
    assert found["predictions"][1:4] == approx([3.1, 7, 2001], rel=0.05)
    assert list(found["outside"]) == [1, 2, 3, 4] and (np.diff(width(found)) > 0).all()


def test_a_wild_reading_is_named_and_a_wild_input_does_no_harm(fit):
    ask = fit(U, np.where(np.arange(200) == 50, 500, Y))
    assert rmse(ask(U)["predictions"]) < 0.1 and ask.model["report"]["wild_rows"] == [50]
    assert rmse(fit(np.r_[U, 9999], np.r_[Y, 0])(U)["predictions"]) < 0.05


def test_few_rows_are_enough_and_too_few_are_told_the_minimum(server, fit):
    assert fit([1, 2, 3, 4], [3, 5, 7, 9])([2.5])["predictions"] == approx([6], abs=0.1)
    for rows in ([1], []):
        problem(server.http.post("/train", params=WAIT, json={"X": rows, "y": rows}), 422, "3")


def test_weights_are_relative(server, fit, base):
    ask = fit(np.r_[U, 0.5], np.r_[Y, 500], sample_weight=[1000] * 200 + [0])
    assert ask(U)["predictions"] == approx(base, abs=1e-6)
    for weights in ([1, 1, -1, 1], [0, 0, 0, 0]):
        body = {"X": [1, 2, 3, 4], "y": [1, 2, 3, 4], "sample_weight": weights}
        problem(server.http.post("/train", params=WAIT, json=body), 422, "weight")


def test_the_interval_follows_the_noise(fit):
    rng = np.random.default_rng(0)
    x = rng.random(8500)
    y = np.sin(2 * np.pi * x) + (0.03 + 0.27 * x) * rng.normal(size=len(x))
    found = fit(x[:500], y[:500])(x[500:], interval=0.9)
    held = (found["lower"] <= y[500:]) & (y[500:] <= found["upper"])
    assert [held[x[500:] < 0.5].mean(), held[x[500:] > 0.5].mean()] == approx([0.9] * 2, abs=0.04)


def test_one_seed_gives_one_model_in_two_jobs_at_once(fit):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: fit(U, Y, seed=5), range(2))
    assert first.model["seed"] == 5
    assert list(first(U)["predictions"]) == list(second(U)["predictions"])


@pytest.mark.parametrize(
    "X",
    [
        [{"b": 0.9, "a": 0.1}],
        {"b": 0.9, "a": 0.1},
        [{" B": 0.9, "A": 0.1, "unused": [True]}],
    ],
)
def test_columns_are_matched_by_name(server, plane, X):
    reply = server.http.post("/predict", json={"model_id": "plane", "X": X})
    assert reply.json()["predictions"] == approx([1.9], abs=0.01)


@pytest.mark.parametrize("before", [1, 5000])
@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("[0.5, NaN]", ["'b'", "nan"]),
        ("[0.5, -Infinity]", ["'b'", "inf"]),
        ("[0.5, 1e999]", ["'b'", "inf"]),
        (f"[0.5, {'9' * 400}]", ["'b'"]),
        ('[0.5, "abc"]', ["'b'", "abc"]),
        ("[0.5, true]", ["'b'", "rue"]),
        ("[0.5, [1]]", ["'b'"]),
        ("[0.5]", ["has 1"]),
        ("0.5", []),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_cell_that_is_no_number_is_named(server, plane, before, row, words):
    rows = json.dumps(points(before).tolist())[:-1]
    reply = server.http.post("/predict", content=f'{{"model_id": "plane", "X": {rows}, {row}]}}')
    problem(reply, 422, f"ow {before}", *words)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ('{"model_id": "plane", "X": [{"a": 1}]}', 422, ["'b'"]),
        ('{"model_id": "plane", "X": [{"a": 1, "b": NaN}]}', 422, ["'b'", "nan"]),
        ('{"model_id": "plane", "X": [[1, 2, 3]]}', 422, ["3", "'a'"]),
        ('{"model_id": "plane", "X": [1, 2]}', 422, ["list of rows"]),
        ('{"model_id": "plane", "X": [[]]}', 422, []),
        ('{"model_id": "plane", "X": []}', 422, ["one or more rows"]),
        ('{"model_id": "plane", "X": {"a": [], "b": []}}', 422, ["no rows"]),
        ('{"model_id": "plane", "X": [[1, 2', 400, ["cut off"]),
        ('{"model_id": "plane", "X": ' + "[" * 5000, 400, ["nested"]),
        ('{"model_id": "plane", "X": [[1, 2]], "interval": 90}', 422, ["interval", "90"]),
        ('{"model_id": "plane", "X": [[1, 2]], "interval": NaN}', 422, ["interval"]),
        ('{"model_id": "plane", "X": [[1, 2]], "intervall": 0.9}', 422, ["intervall"]),
        ('{"model_id": "\\ud800", "X": [[1, 2]]}', 400, []),
        ('{"model_id": "nobody", "X": [[1, 2]]}', 404, ["nobody"]),
        ('{"X": [[1, 2]]}', 422, ["model_id"]),
        ("{model_id: plane, X: [[1, 2]]}", 400, ["line 1, column 2"]),
        ('// rows\n{"model_id": "plane", "X": [[1, 2]]}', 422, ["model_id", "// rows"]),
        ("", 422, ["no rows"]),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_faulty_request_is_told_why(server, plane, body, status, words):
    problem(server.http.post("/predict", content=body), status, *words)


def test_null_and_an_empty_cell_are_missing_values(server, plane):
    answers = [
        server.http.post("/predict?model_id=plane", content=body).json()
        for body in ('{"X": [[0.5, 0.5], [0.5, null]]}', "a,b\n0.5,0.5\n0.5,\n")
    ]
    assert answers[0] == answers[1]
    assert answers[0]["outside"] == [1] and "'b'" in answers[0]["warnings"][0]


def test_whole_numbers_are_numbers_in_every_format(server, fit):
    ask = fit(np.arange(1, 21), 3 * np.arange(1, 21))
    assert ask.model["task"] == "regression"
    fours = [b'{"X": [4]}', b'{"X": [[4.0]]}', b"x0\n4\n", b"4.0\n"]
    fours += [written(np.save, np.array([4], dtype)) for dtype in ("i8", "u1", "f4")]
    fours += [written(getattr(pl.DataFrame({"x0": [4]}), f"write_{f}")) for f in ("ipc", "parquet")]
    path = f"/predict?model_id={ask.model['id']}"
    found = {server.http.post(path, content=body).json()["predictions"][0] for body in fours}
    assert len(found) == 1
    assert_allclose([*found, *ask([4.5])["predictions"]], [12, 13.5], atol=0.01)


def test_reloading_serves_the_current_model_and_leaks_nothing(server, plane, pair):
    process, body = psutil.Process(server.pid), {"model_id": "again", "X": [[0.5, 0.5]]}
    cached = metric(server, "wmelm_cached_models")
    for round in range(200):
        model_id = imported(server, (plane, pair)[round % 2].npz, name="again")
        found = server.http.post("/predict", json=body).json()
        assert found["model_id"] == model_id and np.ndim(found["predictions"]) == 1 + round % 2
        server.http.delete("/models/again")
        assert server.http.post("/predict", json=body).status_code == 404
        if round == 50:
            memory, files = process.memory_info().rss, process.num_fds()
    assert metric(server, "wmelm_cached_models") <= cached
    assert process.memory_info().rss < memory + 20e6 and process.num_fds() <= files + 5
