import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from wmelm_core import (
    AutoELMClassifier,
    AutoELMRegressor,
    ELMRegressor,
    InputError,
    RetrainWarning,
    WMELMRegressor,
)
from wmelm_core.layers import base
from wmelm_core.model import statistics
from wmelm_core.pipeline.updating import absorb, summarise


def truth(x):
    return np.sin(5 * x[:, 0]) + x[:, -1] ** 2


def draw(count, n_inputs, seed):
    rng = np.random.default_rng(seed + 1)
    x = rng.random((count, n_inputs))
    if seed:
        x = 0.02 + 0.96 * x
    return x, truth(x) + 0.1 * rng.normal(size=count)


@pytest.fixture(params=["rows kept", "rows reduced"])
def table_size(request, monkeypatch):
    if request.param == "rows reduced":
        monkeypatch.setattr(statistics, "MAX_ROWS", 100)


@pytest.mark.parametrize("estimator", [ELMRegressor(n_nodes=20), WMELMRegressor(growth="levels")])
def test_an_update_equals_a_fit_to_all_rows_on_the_same_nodes(estimator):
    (x, y), (new_x, new_y) = draw(400, 2, 0), draw(300, 2, 1)
    network = estimator.fit(x, y).model_.networks[0]
    every_x, every_y = np.r_[x, new_x], (np.r_[y, new_y] - network.offset) / network.scale
    hidden = sparse.csr_array(base.hidden(network.layers, network.box(every_x))).toarray()
    design = np.vstack([hidden, np.diag(np.sqrt(base.penalty(network.layers)))])
    weights = np.linalg.lstsq(design, np.r_[every_y, np.zeros(hidden.shape[1])])[0]
    expected = network.offset + network.scale * hidden @ weights
    assert_allclose(estimator.partial_fit(new_x, new_y).predict(every_x), expected, atol=1e-5)
    assert estimator.model_.n_rows == 700


@pytest.mark.parametrize("n_inputs", [1, 2, 5])
def test_chunks_add_up_in_any_grouping_and_improve_the_fit(table_size, n_inputs):
    model = AutoELMRegressor().fit(*draw(400, n_inputs, 0)).model_
    (x, y), (test, _) = draw(700, n_inputs, 1), draw(500, n_inputs, 2)
    halves = [(x[part], y[part]) for part in (slice(300), slice(300, None))]
    at_once = absorb(model, summarise(model, x, y))
    added = absorb(model, summarise(model, *halves[1]) + summarise(model, *halves[0]))
    first = absorb(model, summarise(model, *halves[0]))
    in_turn = absorb(first, summarise(first, *halves[1]))
    assert at_once.n_nodes == model.n_nodes and not at_once.report["update"]["retrain"]
    assert_allclose(added.predict(test), at_once.predict(test), atol=1e-5)
    assert_allclose(in_turn.predict(test), at_once.predict(test), atol=1e-3)
    assert np.std(at_once.predict(test) - truth(test)) < np.std(model.predict(test) - truth(test))


def test_new_ground_grows_new_nodes():
    (x, y), (later, noisy) = draw(300, 1, 0), draw(300, 1, 1)
    model = WMELMRegressor().fit(x, y).partial_fit(later + 1, noisy + 3)
    assert model.report_["update"]["regrown"]
    assert np.std(model.predict(later + 1) - truth(later) - 3) < 0.1


def test_a_model_that_cannot_regrow_says_so_until_it_is_retrained(monkeypatch):
    monkeypatch.setattr(statistics, "MAX_ROWS", 100)
    (x, y), (new_x, new_y) = draw(300, 1, 0), draw(300, 1, 1)
    model = WMELMRegressor().fit(x, y)
    with pytest.warns(RetrainWarning, match="times what the model expects"):
        model.partial_fit(new_x, new_y + 0.4 * np.sin(90 * new_x[:, 0]))
    with pytest.warns(RetrainWarning):
        model.partial_fit(x[:10], y[:10])


def test_a_wild_new_row_is_set_aside():
    (x, y), (new_x, new_y) = draw(300, 1, 0), draw(300, 1, 1)
    new_y[7] = 500
    model = WMELMRegressor().fit(x, y).partial_fit(new_x, new_y)
    assert model.report_["update"]["rows_set_aside"] == 1
    assert np.std(model.predict(x) - truth(x)) < 0.03


def test_a_classifier_learns_from_new_rows_but_takes_no_new_class(table_size):
    (test, test_y), errors = draw(2000, 4, 1), []
    for seed in (2, 4, 6):
        (x, y), (new_x, new_y) = draw(200, 4, seed), draw(380, 4, seed + 1)
        model = AutoELMClassifier().fit(x, np.where(y > 0.5, "high", "low")).model_
        updated = absorb(model, summarise(model, new_x, np.where(new_y > 0.5, "high", "low")))
        errors.append([np.std(m.predict(test)[:, 0] - (test_y > 0.5)) for m in (model, updated)])
    before, after = np.mean(errors, axis=0)
    assert after < before
    with pytest.raises(InputError, match="no class 'middle'"):
        summarise(model, new_x[:2], ["low", "middle"])


@pytest.mark.parametrize("n_targets", [1, 20])
def test_a_new_row_without_its_input_does_not_bend_the_curve(n_targets):
    x, rng = np.repeat(np.arange(0.0, 12, 2), 5)[:, None], np.random.default_rng(0)
    y = 2 * x + 0.05 * rng.normal(size=(len(x), n_targets))
    model = AutoELMRegressor().fit(x, y)
    with pytest.warns(RetrainWarning, match="lack a value"):
        model.partial_fit([[np.nan], [4.0]], y[[0, 10]])
    assert model.report_["update"]["rows_set_aside"] == 1
    assert_allclose(model.predict([[5.0]]), 10, atol=0.15)
