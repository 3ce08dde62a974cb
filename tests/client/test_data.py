"""Data goes in as users hold it, and comes out as NumPy arrays."""

import gzip
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from wmelm_client import InvalidInputError, ModelWarning
from wmelm_client.predicting import FEW_ROWS

CSV = b"b,a\n0.9,0.1\n0.2,0.5\n"
ROWS = [[0.1, 0.9], [0.5, 0.2]]
COLUMNS = {"b": [0.9, 0.2], "a": [0.1, 0.5]}


@pytest.mark.parametrize(
    "X",
    [
        ROWS,
        np.array(ROWS),
        np.asfortranarray(ROWS),
        np.array(ROWS, dtype=object),
        np.ma.masked_array(ROWS),
        COLUMNS,
        pd.DataFrame(COLUMNS),
        pd.DataFrame(ROWS),
        pd.DataFrame(COLUMNS, dtype="Float64").assign(note=["prose " * 50, None]),
        pl.DataFrame(COLUMNS | {"unused": ["x", None]}),
        pl.LazyFrame(COLUMNS),
        list(pd.DataFrame(COLUMNS).itertuples()),
        [{"b": 0.9, "a": np.float64(0.1)}, {"a": 0.5, "b": 0.2}],
        CSV,
        io.BytesIO(CSV),
        io.StringIO(CSV.decode()),
    ],
    ids=lambda X: type(X).__name__,
)
def test_every_form_of_rows_gives_the_same_predictions(client, server, plane, X):
    expected = server.http.post("/predict", json={"model_id": plane.id, "X": ROWS}).json()
    answer = client.predict(plane, X)
    assert answer.model_id == plane.id
    assert answer.predictions.tolist() == expected["predictions"]
    assert answer.predictions == pytest.approx([1.9, 5.2], abs=0.05)


def test_paths_and_open_files_are_sent_whole(client, plane, tmp_path):
    path = tmp_path / 'rows; "new".csv.gz'
    path.write_bytes(gzip.compress(CSV))
    with path.open("rb") as packed, gzip.open(path) as unpacked:
        for X in (path, str(path), packed, unpacked):
            assert client.predict(plane, X).predictions == pytest.approx([1.9, 5.2], abs=0.05)


def test_intervals_gradients_and_outside_rows_are_arrays(client, plane):
    answer = client.predict(plane, [[0.5, 0.5], [9, 9]], interval=0.9, gradient=True)
    assert (answer.lower <= answer.predictions).all() and (answer.predictions <= answer.upper).all()
    assert answer.gradients[0] == pytest.approx([10, 1], abs=0.1)
    assert answer.outside.tolist() == [1]
    assert answer.probabilities is None


def test_few_rows_and_many_get_answers_of_the_same_types(client, plane):
    X = np.random.default_rng(0).uniform(0.3, 0.7, (FEW_ROWS + 1, 2))
    few, many = (
        vars(client.predict(plane, rows, interval=0.9, gradient=True)) for rows in (X[:1], X)
    )
    for name, value in many.items():
        if isinstance(value, np.ndarray):
            np.testing.assert_allclose(few[name], value[:1], strict=True)
        else:
            assert few[name] == value


def test_arrays_frames_and_files_train_the_same_model(client):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.uniform(size=(60, 3)).round(4), columns=["a", "b, c", "w"])
    frame["t"] = (np.sin(3 * frame.a) + frame["b, c"]).round(4)
    inputs = ["a", "b, c"]
    named = {"target": "t", "features": inputs, "sample_weight": "w", "algorithm": "elm"}
    given = {"sample_weight": frame.w, "algorithm": "elm"}
    models = [
        client.train(frame, **named),
        client.train(frame.to_dict("records"), **named),
        client.train(frame.to_csv(index=False).encode(), **named),
        client.train(frame[inputs], frame.t, **given),
        client.train(frame[inputs].to_numpy(), frame.t, feature_names=inputs, **given),
    ]
    answers = [client.predict(model, frame).predictions for model in models]
    for model, answer in zip(models, answers, strict=True):
        assert (model.features, model.targets) == (inputs, ["t"])
        assert answer == pytest.approx(answers[0], abs=1e-9)


def test_text_dates_and_gaps_survive_the_trip(client):
    days = np.arange(90)
    frame = pd.DataFrame(
        {
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "site": pd.Categorical(np.array(["north", "süd", None])[days % 3]),
        }
    )
    y = 0.1 * days + 5 * (days % 3)
    model = client.train(frame, y, algorithm="elm")
    sites = [None if pd.isna(site) else site for site in frame.site]
    for X in (frame, pl.DataFrame({"day": frame.day.to_numpy(), "site": sites})):
        assert client.predict(model, X).predictions == pytest.approx(y, abs=0.3)
    with pytest.warns(ModelWarning, match="west"):
        unseen = client.predict(model, {"day": ["2024-02-01"], "site": ["west"]})
    assert unseen.outside.tolist() == [0]
    assert "west" in unseen.warnings[0]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frames_categories_stay_labels_even_if_they_look_like_numbers(client, library):
    codes = np.arange(60) % 4
    pumps = (
        pd.Categorical(codes)
        if library is pd
        else pl.Series(codes.astype(str), dtype=pl.Categorical)
    )
    model = client.train(library.DataFrame({"pump": pumps}), codes**2, algorithm="elm")
    assert client.metadata(model)["inputs"][0]["datatype"] == "BYTES"
    assert client.predict(model, {"pump": [3]}).predictions == pytest.approx([9], abs=0.1)


def test_classes_and_several_targets(client):
    x = np.linspace(0, 1, 60)
    labels = ["high" if value > 0.5 else "low" for value in x]
    model = client.train(pd.Series(x, name="level"), labels, task="classification")
    answer = client.predict(model, [0.1, 0.9])
    assert client.infer(model, {"level": [0.1, 0.9]})["predictions"].tolist() == ["low", "high"]
    assert answer.predictions.tolist() == ["low", "high"]
    assert answer.classes[answer.probabilities.argmax(axis=1)].tolist() == ["low", "high"]

    both = client.train(x, pl.DataFrame({"up": x, "down": -x}), algorithm="elm")
    assert both.targets == ["up", "down"]
    assert client.predict(both, [0.25]).predictions[0] == pytest.approx([0.25, -0.25], abs=0.01)


@pytest.mark.parametrize(
    "X",
    [[[0.1, 0.2], [0.3]], [[0.1, 0.2], [0.3, "abc"]], [[0, 0], [True, 0.2]], [[0, 0], [np.inf, 0]]],
)
def test_a_bad_cell_is_refused_with_its_row(client, plane, X):
    with pytest.raises(InvalidInputError, match=r"[Rr]ow 1|X\[1\]"):
        client.predict(plane, X)


def test_predictions_stream_to_a_file_that_a_failure_leaves_alone(client, plane, tmp_path):
    path = tmp_path / "answers.parquet"
    client.predict_to(plane, ROWS, path, interval=0.9)
    with pytest.raises(InvalidInputError):
        client.predict_to(plane, {"a": [0.1]}, path)
    assert pl.read_parquet(path).columns == ["prediction", "lower", "upper", "outside"]
    assert list(tmp_path.iterdir()) == [path]


def test_boolean_classes_come_back_as_booleans(client):
    x = np.linspace(0, 1, 40)
    model = client.train(x, x > 0.5, task="classification")
    predictions = client.predict(model.id, [0.1, 0.9]).predictions
    assert (predictions.dtype, predictions.tolist()) == (bool, [False, True])
