"""Labels, classes and named inputs survive /train and /predict, as JSON and as a file."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

from tests.service.asking import WAIT

N = 120
RNG = np.random.default_rng(0)
REAL, NOISE, STEPS = RNG.random(N), 0.05 * RNG.normal(size=N), np.arange(N)


@pytest.fixture(params=["json", "csv"])
def send(request, server):
    def send(path, columns, **fields):
        frame = pl.DataFrame(columns)
        if request.param == "json":
            body = {"json": {"X": frame.to_dicts(), **fields}}
        else:
            body = {"files": {"file": frame.write_csv()}, "data": fields}
        reply = server.http.post(path, params={} if path == "/predict" else WAIT, **body)
        assert reply.is_success, reply.text
        return reply.json()

    return send


def train(send, columns, **fields):
    return send("/train", columns, target="y", **{"algorithm": "elm"} | fields)


@pytest.mark.parametrize("labels", [["AA", "Aa", "aa"], ["1.1", "1.10", "1.2"], ["NO", "0"]])
def test_spellings_that_the_target_tells_apart_stay_apart(send, labels):
    codes = STEPS % len(labels)
    model = train(send, {"k": np.array(labels)[codes], "x": REAL, "y": 10 * codes + REAL + NOISE})
    for code, label in enumerate(labels):
        answer = send("/predict", {"k": [label], "x": [0.5]}, model_id=model["id"])
        assert answer["predictions"] == approx([10 * code + 0.5], abs=0.3)


def test_spellings_in_a_categorical_column_stay_apart(send):
    columns = {"k": ["1.1", "1.10", "2"] * 40, "u": ["mW", "MW"] * 60, "x": REAL, "y": REAL + NOISE}
    model = train(send, columns, categorical="k,u")
    rows = {"k": ["1.1", "1.10", "1.1"], "u": ["mW", "mW", "MW"], "x": [0.5] * 3}
    assert len(set(send("/predict", rows, model_id=model["id"])["predictions"])) == 3


def test_a_suspect_name_is_used_if_the_target_depends_on_it_or_features_names_it(send):
    gas = RNG.integers(500, size=N)
    columns = {"ID": STEPS, "NO": gas, "x": REAL, "y": gas / 100 + REAL + NOISE}
    assert train(send, columns)["features"] == ["NO", "x"]
    assert train(send, columns, features="ID,NO")["features"] == ["ID", "NO"]


def test_a_recurring_word_is_learnt_and_reported(send, server):
    rain = np.where(STEPS % 12 == 0, "T", REAL.round(2).astype(str))
    model = train(send, {"rain": rain, "y": np.where(rain == "T", -1, REAL + NOISE)})
    [found] = model["report"]["words_among_numbers"]
    assert found == {"column": "rain", "words": ["T"], "read_as": "marks"}
    for cells, expected in [(["T", "0.7"], [-1, 0.7]), ([0.7], [0.7])]:
        answer = send("/predict", {"rain": cells}, model_id=model["id"])
        assert answer["predictions"] == approx(expected, abs=0.1) and not answer["outside"]


def test_classes_are_exact_in_json_and_tidied_in_a_file(send, request):
    labels = np.array(["NA", "EU", " x", "Asia", "Asia", "asia"])[(6 * REAL).astype(int)]
    model = train(send, {"x": REAL, "y": labels}, task="classification", algorithm="auto")
    exact = request.node.callspec.params["send"] == "json"
    assert model["classes"] == (np.unique(labels).tolist() if exact else ["Asia", "EU", "NA", "x"])
    assert model["metrics"]["roc_auc"] > 0.9
    assert model["report"]["validation"]["baseline"]["roc_auc"] == approx(0.5)
    new = send(f"/models/{model['id']}/update", {"x": REAL[:30], "y": labels[:30]})
    assert new["classes"] == model["classes"]


def test_an_update_numbers_its_outliers_on_from_the_first_table(send):
    x = RNG.random(190)
    y = np.where(np.isin(np.arange(190), [7, 65]), 500, x + 0.05 * RNG.normal(size=190))
    model = train(send, {"x": x[:60], "y": y[:60]})
    report = send(f"/models/{model['id']}/update", {"x": x[60:], "y": y[60:]})["report"]
    assert (report["wild_rows"], report["update"]["first_row"]) == ([7, 65], 60)


@pytest.mark.parametrize(
    ("others", "options", "is_class"),
    [
        (["APAC", "EU"], {}, True),
        (["APAC", "EU"], {"missing_values": "NA"}, False),
        (["NO", "YES"], {}, False),
        (["cat", "dog"], {}, False),
    ],
)
def test_in_a_file_na_is_a_class_beside_codes_of_regions(server, others, options, is_class):
    labels = ["NA", *others]
    lines = [f"{x / 90},{'NA' if x == 7 else x % 5 / 7},{labels[x // 30]}\n" for x in range(90)]
    file = "".join(["x,z,Kind\n", *lines])
    fields = {"target": "kind", "task": "classification", "wait": 240, **options}
    model = server.http.post("/train", params=fields, content=file).json()
    assert model["classes"] == others + ["NA"] * is_class
    scores = server.http.post(f"/models/{model['id']}/evaluate", content=file).json()
    assert model["n_rows"] == scores["n_rows"] == (90 if is_class else 60)
