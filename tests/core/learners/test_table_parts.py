"""The fast paths of the machines for tables, each against a plain one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from wmelm_core.layers import base
from wmelm_core.learners.linear import ridge_path
from wmelm_core.learners.paper import rl_elm as swarm
from wmelm_core.learners.ridgelets import pruning
from wmelm_core.learners.ridgelets.adam import backpropagate
from wmelm_core.learners.ridgelets.fold_model import AdamModel, Schedule
from wmelm_core.learners.ridgelets.inputs import ScaledInputs
from wmelm_core.learners.ridgelets.layer import wavelet
from wmelm_core.learners.trees import boosting
from wmelm_core.learners.trees.layer import Trees
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.validation.cross_validation import CrossValidation
from wmelm_core.validation.early_stopping import EarlyStopping


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def some_task(rng, n_classes=0, n=60):
    y = rng.integers(n_classes, size=n).astype(float) if n_classes else rng.normal(size=n)
    return CrossValidation.of(Rows(rng.random((n, 3)), y, rng.uniform(0.5, 1.5, n), n_classes), rng)


@pytest.mark.parametrize("shape", [(40, 5), (8, 30)])
def test_the_ridge_path_solves_each_penalty(rng, shape):
    x, y, w = rng.normal(size=shape), rng.normal(size=(shape[0], 2)), rng.random(shape[0])
    design = np.c_[np.ones(len(x)), x]
    weighted, ridges = design.T * w / w.sum(), np.array([1, 1e-3])
    for ridge, found in zip(ridges, ridge_path(x, y, w, ridges)[0], strict=True):
        penalty = np.diag([0, *[ridge] * shape[1]])
        assert_allclose(found, np.linalg.solve(weighted @ design + penalty, weighted @ y))


@pytest.mark.parametrize("shape", [(40, 5), (8, 30)])
def test_the_ridge_evidence_is_that_of_a_gaussian(rng, shape):
    x, y, ridges = rng.normal(size=shape), rng.normal(size=(shape[0], 1)), np.array([1, 0.01])
    x, y, n = x - x.mean(axis=0), y - y.mean(), len(x)
    for ridge, found in zip(ridges, ridge_path(x, y, np.ones(n), ridges)[1], strict=True):
        covariance = np.eye(n) + x @ x.T / (n * ridge)
        misfit = np.vdot(y, np.linalg.solve(covariance, y)) / n
        assert -2 * found == pytest.approx(
            (n - 1) * np.log(misfit) + np.linalg.slogdet(covariance)[1]
        )


@pytest.mark.parametrize(("widths", "n_classes"), [((4,), 0), ((4, 3), 0), ((4, 3), 3)])
def test_backpropagation_matches_finite_differences(rng, widths, n_classes):
    cv = some_task(rng, n_classes)
    member = AdamModel(cv, ScaledInputs.ranked(cv), Schedule(widths, 1, 1), cv.left_out[-1], rng)
    x, theta = member.inputs.standard, rng.normal(size=member.state.shape[1]).astype(np.float32)

    def loss(theta):
        first, *later, out = member.matrices(theta)
        units = np.c_[x, np.ones(len(x))]
        units = np.c_[units, wavelet(units * theta[:4] @ first.T)]
        for second in later:
            units = np.c_[units, wavelet(units[:, 3:] @ second.T)]
        f = units @ out.T
        if n_classes:
            return cv.w @ (np.log(np.exp(f).sum(axis=1)) - (f * cv.targets).sum(axis=1))
        return cv.w @ (f - cv.targets)[:, 0] ** 2 / 2

    room, slope = np.zeros((4, member.stages[-1, 3], len(x)), np.float32), np.empty_like(theta)
    backpropagate(x, member.targets, member.w, member.rows, member.stages, theta, room, slope)
    assert_allclose(slope, approx_fprime(theta.astype(float), loss), atol=2e-3, rtol=1e-3)


def test_angles_give_the_papers_unit_vectors(rng):
    a, b = angles = rng.uniform(0, 6, 2)
    expected = [np.cos(a), np.sin(a) * np.cos(b), np.sin(a) * np.sin(b)]
    assert_allclose(swarm.directions(angles), expected)
    assert_allclose(np.linalg.norm(swarm.directions(rng.random((4, 7, 9))), axis=-1), 1)


def test_the_swarms_fitness_is_each_particles_own(rng):
    places, x, y = rng.normal(size=(3, 5, 4)), rng.normal(size=(50, 3)), rng.normal(size=(50, 1))
    scores = swarm.fitness(places, x, y, np.ones(50), 0.1)[0]
    for nodes, score in zip(places, scores, strict=True):
        hidden = wavelet((x @ swarm.directions(nodes[:, :2]).T - nodes[:, 2]) / np.exp(nodes[:, 3]))
        (weights,), _ = ridge_path(hidden, y, np.ones(50), np.array([swarm.RIDGE]))
        error = np.sqrt(np.mean((weights[0] + hidden @ weights[1:] - y) ** 2))
        assert score == pytest.approx(error + 0.1 * np.sqrt(abs(weights[1:])).sum())


def test_crisp_steps_find_the_exact_thresholds(rng):
    def truth(x):
        return 1.0 * (x[:, 1] > 0.3137) * (x[:, 2] < 0.777)

    x = rng.random((900, 3))
    cv = CrossValidation.of(Rows(x, truth(x), np.ones(900)), rng)
    nothing, places = [np.zeros((900, 1))] * 6, boosting.BinnedInputs.of(x)
    part = boosting.fit(boosting.CRISP, cv, places, nothing, nothing[0], Run(rng))
    assert isinstance(part.layers[0], Trees)
    assert_allclose(base.values(part.layers, x)[:, 0] + cv.intercept, truth(x), atol=0.01)


def test_a_contest_does_not_flatter_the_luckiest_candidate(rng):
    cv = some_task(rng)
    stopping = EarlyStopping(cv)
    for _ in range(300):
        stopping.add(rng.normal(size=(60, 1)))
    assert cv.losses(stopping.out_of_fold).mean() > 1.2 * min(stopping.losses)


def test_pruning_drops_a_twin_and_a_tiny_node(rng):
    nodes = rng.normal(size=(200, 4))[:, [0, 0, 1, 2, 3]]
    kept = pruning.survivors(nodes.T @ nodes / 200, np.c_[[1, 0.3, -0.5, 1e-3, 0.2]], 0.02**1.5)
    assert kept.tolist() == [True, False, True, False, True]
