import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.core.asked import column, fitted, refusal
from wmelm_core import AutoELMClassifier
from wmelm_core.queries.solve import MAX_READINGS, solve
from wmelm_core.queries.surface import Surface

AT = {"heat": 55, "passes": 5, "metal": "brass", "day": "2024-04-10"}


def without(name):
    return {key: value for key, value in AT.items() if key != name}


def test_each_value_gives_its_reading_over_six_decades(assay):
    readings = np.linspace(0.05, 0.95, 50)
    found = assay.solve(readings)
    assert (found.vary, found.warnings) == ("dose", [])
    assert_allclose(assay.predict(column(found.values)), readings, atol=1e-9)
    assert_allclose(found.values, 0.5 * readings / (1 - readings), rtol=0.25)
    assert ((found.lower < found.values) & (found.values < found.upper)).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_the_interval_holds_the_true_value_at_its_rate(sign, rng):
    x, new = rng.uniform(0, 10, (2, 3000))
    y, readings = (sign * np.sqrt(1 + at) + rng.normal(0, 0.03, 3000) for at in (x, new))
    model = fitted(column(x), y)
    for level in (0.5, 0.9):
        found = model.solve(readings, interval=level)
        assert np.mean((found.lower <= new) & (new <= found.upper)) == pytest.approx(
            level, abs=0.05
        )


def test_a_reading_that_nothing_gives_is_nan_with_the_reason(formula, monkeypatch):
    model = formula(lambda x: x[:, 0] + (x[:, 0] > 0.4), [0], [1])
    monkeypatch.setattr(Surface, "band", lambda s, x, _: s.predict(x) + column([-0.01, 0.01]))
    found = model.solve([0.2, 0.9, 7, None])
    assert_allclose(found.values, [0.2, np.nan, np.nan, np.nan], atol=0.01)
    assert_allclose([found.lower[:2], found.upper[:2]], [[0.19, 0.4], [0.21, 0.4]], atol=1e-3)
    assert np.isnan([found.lower[2:], found.upper[2:]]).all()
    jump, beyond, missing = found.warnings
    assert "y[1] = 0.9: the curve jumps over it at 0.4" in jump
    assert "from 0 to 1 gives y[2] = 7: predictions there run from" in beyond
    assert "no value" in missing


def test_several_values_are_listed_and_bounds_choose_one(process):
    reading = process.predict([AT | {"heat": 35}])
    found = process.solve(reading, "heat", without("heat"))
    assert found.values[0] == pytest.approx(35) and found.upper[0] > 75
    assert "Several values of 'heat'" in found.warnings[0] and ": 35, 7" in found.warnings[0]
    found = process.solve(reading, at=without("heat"), bounds={"heat": [55, None]})
    assert (found.values[0], found.warnings) == (pytest.approx(75, abs=0.5), [])


def test_a_date_is_solved_for_as_text(process):
    found = process.solve([process.predict([AT])[0], 99], "Day", without("day"))
    assert found.values.tolist() == ["2024-04-10", None]
    assert found.lower[0] < "2024-04-10" < found.upper[0]


def test_a_plateau_says_that_the_interval_is_open(assay):
    found = assay.solve(assay.predict([[900.0]]))
    assert any("cut off" in warning for warning in found.warnings)


def test_many_odd_readings_get_few_warnings(step):
    assert len(step.solve(np.full(MAX_READINGS, 7.0)).warnings) == 11


def test_one_of_several_targets_is_named(rng):
    x = rng.random((40, 1))
    model = fitted(x, np.hstack([x, 10 * x]))
    assert_allclose(model.solve([0.5], target="y1").values, 0.05, atol=1e-3)
    assert "Set target to one of 'y0', 'y1'" in refusal(model.solve, [0.5])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"vary": "heta"}, "Did you mean 'heat'"),
        ({"vary": "site"}, "does not use 'site' (constant"),
        ({"vary": "metal", "at": without("metal")}, "'metal' is a category"),
        ({"vary": None, "at": None}, "Set vary"),
        ({"at": AT}, "both vary and at"),
        ({"at": {"passes": 5}}, "needs a value for 'metal', 'day'"),
        ({"at": without("heat") | {"metal": "tin"}}, "'tin', which training never had"),
        ({"at": without("heat") | {"passes": "many"}}, "at gives 'passes' the value 'many'"),
        ({"at": without("heat") | {"passes": None}}, "None, which training never had"),
        ({"at": [1]}, "at must map"),
        ({"bounds": {"heat": [60, 50]}}, "empty_bounds"),
        ({"bounds": {"heat": [50, 50]}}, "no range"),
        ({"bounds": {"heat": 50}}, "must be [low, high]"),
        ({"bounds": {"heat": [0, np.inf]}}, "not a finite number"),
        ({"bounds": {"heat": [0, 1e300]}}, "the limit is"),
        ({"bounds": {"passes": [2, 3]}}, "both at and bounds"),
        ({"interval": 90}, "invalid_interval"),
        ({"y": []}, "y must be"),
        ({"y": ["high"]}, "y must be"),
        ({"y": [[1, 2]]}, "y must be"),
        ({"y": np.zeros(MAX_READINGS + 1)}, "too_large"),
    ],
)
def test_an_impossible_question_says_why(process, options, words):
    question = {"y": [1], "vary": "heat", "at": without("heat")} | options
    assert words in refusal(process.solve, **question)


def test_a_classifier_is_refused():
    model = AutoELMClassifier().fit(column(range(20)), ["a"] * 10 + ["b"] * 10).model_
    assert "not_for_classifiers" in refusal(solve, model, [1])
