import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.core.asked import column, fitted, refusal


def test_numbers_counts_categories_and_dates_are_chosen_together(process):
    best = process.optimize("max")
    assert best.x["heat"] == pytest.approx(55, abs=1)
    assert (best.x["passes"], best.x["metal"], best.x["day"][:7]) == (5, "brass", "2024-10")
    assert isinstance(best.x["passes"], int) and len(best.x["day"]) == 10
    assert best.lower < best.prediction < best.upper
    assert best.prediction == pytest.approx(process.predict([best.x])[0])


def test_bounds_at_and_whole_are_kept_to(process):
    bounds = {"heat": [None, 40], "metal": ["steel", "zinc"]}
    x = process.optimize("max", bounds, {"day": "2024-03-01"}, whole=[]).x
    assert x == {
        "heat": 40,
        "passes": pytest.approx(5.3, abs=0.15),
        "metal": "zinc",
        "day": "2024-03-01",
    }
    assert process.optimize("max", {"heat": [40.5, 43.5]}, whole=["heat"]).x["heat"] == 43
    assert "No whole number" in refusal(
        process.optimize, bounds={"heat": [1.2, 1.8]}, whole=["heat"]
    )


def test_a_setting_beyond_the_data_is_flagged(process):
    best = process.optimize("min", {"heat": [20, 200]})
    assert best.x["heat"] == 200 and "outside the data" in best.warnings[0]


def test_a_peak_at_the_small_end_of_six_decades_is_found():
    doses = np.logspace(-3, 3, 120)
    model = fitted(column(doses), np.exp(-(np.log(doses / 0.02) ** 2)))
    assert model.optimize("max").x["x0"] == pytest.approx(0.02, rel=0.05)


def rosenbrock(x):
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


def rastrigin(x):
    return ((x - 1) ** 2 - 10 * np.cos(2 * np.pi * (x - 1))).sum(axis=1)


def bowl(x):
    return ((x - 1) ** 2 * np.arange(1, x.shape[1] + 1)).sum(axis=1)


@pytest.mark.parametrize(("function", "n_inputs"), [(rosenbrock, 3), (rastrigin, 3), (bowl, 30)])
def test_known_minima_are_found(formula, function, n_inputs):
    best = formula(function, [-3] * n_inputs, [4] * n_inputs).optimize()
    assert_allclose(list(best.x.values()), 1, atol=1e-3)


def test_a_large_table_keeps_its_range(monkeypatch, rng):
    monkeypatch.setattr("wmelm_core.model.statistics.MAX_ROWS", 100)
    monkeypatch.setattr("wmelm_core.model.sample.MAX_ROWS", 20)
    x = np.r_[0.25, 7.5, rng.uniform(0.25, 7.5, 300)]
    model = fitted(column(x), x)
    assert [model.optimize(goal).x["x0"] for goal in ("min", "max")] == [0.25, 7.5]


def test_impossible_questions_say_why(process, assay, monkeypatch):
    assert "goal must be 'min' or 'max'" in refusal(process.optimize, "best")
    assert "none is left to vary" in refusal(assay.optimize, at={"dose": 1})
    assert "must list the levels" in refusal(process.optimize, bounds={"metal": []})
    monkeypatch.setattr("wmelm_core.queries.surface.MAX_FREE", 3)
    assert "too_large: 4 inputs vary" in refusal(process.optimize)
