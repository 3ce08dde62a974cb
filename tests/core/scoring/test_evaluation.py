import numpy as np
import pytest
from sklearn import metrics as reference

from wmelm_core import AutoELMClassifier, ELMRegressor
from wmelm_core.errors import InputError
from wmelm_core.scoring import evaluation
from wmelm_core.scoring.evaluation import Evaluation

rng = np.random.default_rng(0)
X = rng.random((400, 2))
Y = X @ [[3, 1], [1, -2]] + rng.normal(0, 0.1, (400, 2))
W = rng.random(400)
LABELS = np.where(Y[:, 0] > 2.4, "high", "low")


@pytest.fixture(scope="module")
def regressor():
    return ELMRegressor().fit(X[:100], Y[:100])


@pytest.fixture(scope="module")
def classifier():
    return AutoELMClassifier().fit(X[:60], LABELS[:60])


def in_batches(estimator, y):
    running = Evaluation(estimator.model_)
    for rows in np.array_split(np.arange(100, 400), 7):
        running.add(X[rows], y[rows], W[rows])
    return running.result()


def test_batches_add_up_to_the_textbook_metrics(regressor):
    result = in_batches(regressor, Y)
    predicted, (lower, upper) = regressor.predict(X[100:]), regressor.predict_interval(X[100:])
    y, w = Y[100:, 1], W[100:]
    for key, guess in ("metrics", predicted[:, 1]), ("baseline", np.full(300, Y[:100, 1].mean())):
        found = result[key]["targets"]["y1"]
        assert [found[name] for name in ("rmse", "mae", "r2")] == pytest.approx(
            [
                reference.root_mean_squared_error(y, guess, sample_weight=w),
                reference.mean_absolute_error(y, guess, sample_weight=w),
                reference.r2_score(y, guess, sample_weight=w),
            ]
        )
    covered = np.average((lower[:, 1] <= y) & (y <= upper[:, 1]), weights=w)
    assert result["metrics"]["targets"]["y1"]["coverage"] == pytest.approx(covered)


def test_rows_without_a_target_are_counted_and_not_scored(regressor):
    y = Y[:10].copy()
    y[:, 1], y[:9, 0] = np.nan, np.nan
    result = regressor.evaluate(X[:10], y)
    assert (result["n_rows"], result["n_skipped"]) == (1, 9)
    assert result["metrics"]["r2"] is None is result["metrics"]["targets"]["y1"]["rmse"]
    with pytest.raises(InputError, match="None of the rows"):
        regressor.evaluate(X[:9], y[:9])


@pytest.mark.parametrize("cells", [evaluation.SAMPLE_CELLS, 200])
def test_a_classifier_is_scored_on_every_row_whatever_the_sample(classifier, monkeypatch, cells):
    monkeypatch.setattr(evaluation, "SAMPLE_CELLS", cells)
    result, y, w = in_batches(classifier, LABELS), LABELS[100:], W[100:]
    chances = classifier.predict_proba(X[100:])
    assert result["metrics"]["log_loss"] == pytest.approx(
        reference.log_loss(y, chances, sample_weight=w)
    )
    assert result["metrics"]["accuracy"] == pytest.approx(classifier.score(X[100:], y, w))
    assert result["baseline"]["accuracy"] == pytest.approx(np.average(y == "low", weights=w))


def test_a_class_that_the_model_lacks_counts_as_wrong(classifier):
    result = classifier.evaluate([[0, 0], [1, 1]], ["low", "off"])
    assert result["metrics"]["accuracy"] == 0.5
    assert "'off'" in result["warnings"][0]
