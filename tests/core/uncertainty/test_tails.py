import numpy as np
import pytest

from wmelm_core.numerics.skewness import l_skewness
from wmelm_core.uncertainty.tails import Tails


def learnt(scores):
    return Tails.learn(scores, np.zeros(len(scores)), np.zeros((2, len(scores)), bool))


def test_the_l_skewness_of_an_exponential_law_is_a_third():
    values = np.random.default_rng(0).exponential(size=50_000)
    assert l_skewness(values) == pytest.approx(1 / 3, abs=0.01)


@pytest.mark.parametrize("level", [0.5, 0.87, 0.99])
def test_the_ends_are_the_quantiles_of_the_scores(level):
    scores = np.random.default_rng(0).exponential(size=6000) - 1
    multiples, pinned = learnt(scores).at(level)
    expected = np.quantile(scores, [(1 - level) / 2, (1 + level) / 2])
    assert multiples[:, 0] * [-1, 1] == pytest.approx(expected, rel=0.03) and pinned is None


def test_few_even_scores_give_equal_ends_that_grow_with_the_level():
    tails = learnt(np.random.default_rng(0).normal(size=25))
    ends = np.array([tails.at(level).multiples[:, 0] for level in (0.1, 0.9, 0.99, 1 - 1e-9)])
    assert (ends[:, 0] == ends[:, 1]).all() and (np.diff(ends[:, 0]) > 0).all()


def test_an_end_is_the_limit_only_where_rows_crowd_it():
    means = np.linspace(0.1, 10, 3000)
    y = np.random.default_rng(0).poisson(means)
    tails = Tails.learn((y - means) / means**0.5, means, np.array([y == 0, y < 0]))
    assert tails.at(0.9).on_limits(np.array([2.0, 4.0])).tolist() == [[True, False], [False, False]]
