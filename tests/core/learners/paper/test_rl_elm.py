import numpy as np
import pytest
from numpy.testing import assert_allclose

from wmelm_core.learners.linear import ridge_path
from wmelm_core.learners.paper import rl_elm
from wmelm_core.learners.ridgelets.layer import wavelet


def test_angles_give_the_papers_unit_vectors(rng):
    a, b = angles = rng.uniform(0, 6, 2)
    expected = [np.cos(a), np.sin(a) * np.cos(b), np.sin(a) * np.sin(b)]
    assert_allclose(rl_elm.directions(angles), expected)
    assert_allclose(np.linalg.norm(rl_elm.directions(rng.random((4, 7, 9))), axis=-1), 1)


def test_the_swarms_fitness_is_each_particles_own(rng):
    positions, x, y = rng.normal(size=(3, 5, 4)), rng.normal(size=(50, 3)), rng.normal(size=(50, 1))
    scores = rl_elm.fitness(positions, x, y, np.ones(50), 0.1)[0]
    for nodes, score in zip(positions, scores, strict=True):
        hidden = wavelet(
            (x @ rl_elm.directions(nodes[:, :2]).T - nodes[:, 2]) / np.exp(nodes[:, 3])
        )
        (weights,), _ = ridge_path(hidden, y, np.ones(50), np.array([rl_elm.RIDGE]))
        error = np.sqrt(np.mean((weights[0] + hidden @ weights[1:] - y) ** 2))
        assert score == pytest.approx(error + 0.1 * np.sqrt(abs(weights[1:])).sum())
