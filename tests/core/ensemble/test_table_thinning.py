import numpy as np
import pytest

from wmelm_core import AutoELMClassifier, AutoELMRegressor
from wmelm_core.ensemble import table_thinning


def draw(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((n, 6))
    y = np.sin(5 * x[:, 0] * x[:, 1]) + abs(x[:, 2] - 0.5) + (x[:, 3] > 0.4) * (x[:, 4] < 0.7)
    return x, y + 0.2 * rng.normal(size=n)


def thin_and_whole(monkeypatch, estimator, x, y):
    thin = estimator().fit(x, y)
    monkeypatch.setattr(table_thinning, "thinned", lambda blender: blender)
    return thin, estimator().fit(x, y)


@pytest.mark.parametrize("n", [300, 2500])
@pytest.mark.parametrize("scale", [np.positive, np.exp])
def test_fewer_nodes_predict_new_rows_nearly_the_same(monkeypatch, n, scale):
    (x, y), new = draw(n, 0), draw(3000, 1)[0]
    thin, whole = thin_and_whole(monkeypatch, AutoELMRegressor, x, scale(y))
    change = np.mean((thin.predict(new) - whole.predict(new)) ** 2) / whole.metrics_["rmse"] ** 2
    assert 0 < change < 2 * table_thinning.BUDGET
    assert thin.n_nodes_ < whole.n_nodes_
    assert sum(part["nodes"] for part in thin.report_["parts"]) == thin.n_nodes_


@pytest.mark.parametrize("n_classes", [2, 12])
def test_classes_keep_their_log_loss(monkeypatch, n_classes):
    x, y = draw(4000, 2)
    labels = np.argsort(np.argsort(y)) * n_classes // len(y)
    thin, whole = thin_and_whole(monkeypatch, AutoELMClassifier, x[:800], labels[:800])
    thin_loss, whole_loss = (
        -np.log(model.predict_proba(x[800:])[np.arange(3200), labels[800:]]).mean()
        for model in (thin, whole)
    )
    assert thin_loss < 1.01 * whole_loss
    assert thin.n_nodes_ <= (0.9 if n_classes == 2 else 1) * whole.n_nodes_
