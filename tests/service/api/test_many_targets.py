"""Spectra and monotone fits over HTTP."""

import numpy as np

from tests.core.test_many_targets import NOISE, spectra
from tests.service.asking import WAIT, predict
from tests.service.served import problem


def test_spectra_are_trained_served_charted_and_updated(server):
    model = server.train(*spectra(80), algorithm="auto")
    path, (x, truth) = f"/models/{model['id']}", spectra(40, noise=0, seed=1)
    assert len(model["targets"]) == 300 and model["report"]["basis"]["components"] < 50
    body = {"model_id": model["id"], "X": x.tolist(), "interval": 0.9}
    answer = server.http.post("/predict", json=body).json()
    assert np.std(answer["predictions"] - truth) < NOISE
    assert np.mean((answer["lower"] < truth) & (truth < answer["upper"])) > 0.9
    charts = server.http.get(f"{path}/charts", params={"target": model["targets"][150]}).json()
    assert "importance" in [chart["name"] for chart in charts["charts"]]

    x, y = spectra(30, seed=2)
    body = {"X": x.tolist(), "y": y.tolist()}
    updated = server.http.post(f"{path}/update", params=WAIT, json=body).json()
    assert (updated["status"], updated["n_rows"]) == ("ready", 110)


def test_a_monotone_fit_holds_and_a_wrong_name_is_refused_at_once(server):
    x = np.linspace(0, 1, 60)[:, None]
    y = x[:, 0] + np.sin(12 * x[:, 0]) / 4
    model = server.train(x, y, feature_names=["dose"], params={"monotone": {"dose": "increasing"}})
    assert (np.diff(predict(server, model["id"], (3 * x - 1).tolist())) >= 0).all()
    body = {"X": x.tolist(), "y": y.tolist(), "params": {"monotone": {"dose": "increasing"}}}
    assert problem(server.http.post("/train", json=body), 422, "'dose'") == "unknown_column"
