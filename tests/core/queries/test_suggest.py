import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from tests.core.asked import column, fitted, refusal
from wmelm_core.queries.suggest import MAX_RUNS, log_expected_improvement


def test_expected_improvement_is_the_plain_formula_and_stays_in_order_beyond_it():
    z = np.linspace(-6, 6, 25)
    plain = 2 * (norm.pdf(z) + z * norm.cdf(z))
    assert_allclose(np.exp(log_expected_improvement(2 * z, np.full(25, 2.0))), plain, rtol=1e-9)
    far = log_expected_improvement(-np.logspace(1, 9, 25), np.ones(25))
    assert (np.diff(far) < 0).all()


@pytest.mark.parametrize(("goal", "sign"), [("min", 1), ("max", -1)])
def test_a_loop_leaves_a_local_optimum_for_the_global_one(goal, sign):
    def forrester(x):
        return (6 * x - 2) ** 2 * np.sin(12 * x - 4)

    x = np.array([0, 0.15, 0.3, 0.5, 1])
    while forrester(x).min() > -6 and len(x) < 15:
        x = np.r_[x, fitted(column(x), sign * forrester(x)).suggest(goal=goal).X[0]["x0"]]
    assert forrester(x).min() < -6


def test_without_a_goal_runs_fill_the_gap():
    x = np.r_[np.linspace(0, 0.3, 12), np.linspace(0.7, 1, 12)]
    runs = [run["x0"] for run in fitted(column(x), np.sin(20 * x)).suggest(3).X]
    assert min(runs) > 0.3 and max(runs) < 0.7 and np.diff(np.sort(runs)).min() > 0.04


@pytest.mark.parametrize("goal", [None, "max"])
def test_a_batch_has_no_repeats_and_keeps_to_its_bounds(process, goal):
    bounds = {"heat": [30, 60], "metal": ["zinc", "brass"]}
    runs = process.suggest(MAX_RUNS, goal, bounds, {"day": "2024-05-01"}).X
    assert len({tuple(run.values()) for run in runs}) == MAX_RUNS
    assert all(30 <= run["heat"] <= 60 and run["passes"] in range(2, 9) for run in runs)
    assert {run["day"] for run in runs} == {"2024-05-01"}
    assert {run["metal"] for run in runs} <= {"zinc", "brass"}
    assert len(process.predict(runs)) == MAX_RUNS


def test_runs_are_spread_over_the_decades(assay):
    doses = [run["dose"] for run in assay.suggest(8).X]
    assert len(set(np.floor(np.log10(doses)))) >= 4


@pytest.mark.parametrize("goal", [None, "min"])
def test_a_small_space_runs_out_with_a_warning(goal):
    x = np.array([1, 2, 3, 5, 6])
    found = fitted(column(x), np.sin(x)).suggest(8, goal)
    counts = [run["x0"] for run in found.X]
    assert counts[0] == 4 and sorted(counts) == [1, 2, 3, 4, 5, 6]
    assert "5 of these runs repeat" in found.warnings[0] and "Only 6" in found.warnings[1]


@pytest.mark.parametrize("n", [0, 1.5, True, MAX_RUNS + 1])
def test_a_bad_count_is_refused(assay, n):
    assert "n must be a whole number from 1" in refusal(assay.suggest, n)
