"""The service's warnings reach the client's user."""

import io

import numpy as np
import pandas as pd
import pytest

from wmelm_client import ModelWarning

X = np.random.default_rng(0).random(200)
Y = np.sqrt(X + 1) + 0.01 * np.random.default_rng(1).normal(size=200)
ROWS = {"x": X, "site": ["a", "b"] * 100}


@pytest.fixture(scope="module")
def model(client):
    return client.train(ROWS, Y, algorithm="elm")


def test_an_update_that_meets_drift_warns_at_the_callers_line(client, model):
    assert model.warnings == []
    with pytest.warns(ModelWarning, match="Retrain") as caught:
        new = client.update(model, {name: cells[:40] for name, cells in ROWS.items()}, Y[:40] + 0.3)
    assert [(str(w.message), w.filename) for w in caught] == [(new.warnings[0], __file__)]
    assert client.get(new).warnings == new.warnings and new.report["update"]["retrain"]
    assert new.metrics["rmse"] == pytest.approx(0.3, rel=0.05)


def test_an_unseen_category_warns(client, model):
    row = {"x": [0.5], "site": ["z"]}
    with pytest.warns(ModelWarning, match="'z'"):
        client.predict(model, row)
    for format in ("csv", "json"):
        with pytest.warns(ModelWarning, match="'z'"):
            client.predict_to(model, row, io.BytesIO(), format=format)


def test_indexes_out_of_step_are_refused_before_they_are_lost(client):
    frame, y = pd.DataFrame(ROWS), pd.Series(Y)
    for arguments in ({"y": y.sort_values()}, {"y": Y, "sample_weight": y.sort_values()}):
        with pytest.raises(ValueError, match="same index in different orders"):
            client.train(frame, **arguments)
