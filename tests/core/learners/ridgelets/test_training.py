import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from tests.core.sampling import random_folds
from wmelm_core.learners.paper import rl_elm as rl_elm
from wmelm_core.learners.ridgelets import pruning
from wmelm_core.learners.ridgelets.adam import backpropagate
from wmelm_core.learners.ridgelets.fold_model import AdamModel, Schedule
from wmelm_core.learners.ridgelets.inputs import ScaledInputs
from wmelm_core.learners.ridgelets.layer import wavelet


@pytest.mark.parametrize(("widths", "n_classes"), [((4,), 0), ((4, 3), 0), ((4, 3), 3)])
def test_backpropagation_matches_finite_differences(rng, widths, n_classes):
    cv = random_folds(rng, n_classes)
    model = AdamModel(cv, ScaledInputs.ranked(cv), Schedule(widths, 1, 1, 0), cv.left_out[-1], rng)
    x, theta = model.inputs.standard, rng.normal(size=model.state.shape[1]).astype(np.float32)

    def loss(theta):
        first, *later, out = model.matrices(theta)
        units = np.c_[x, np.ones(len(x))]
        units = np.c_[units, wavelet(units * theta[:4] @ first.T)]
        for second in later:
            units = np.c_[units, wavelet(units[:, 3:] @ second.T)]
        f = units @ out.T
        if n_classes:
            return cv.w @ (np.log(np.exp(f).sum(axis=1)) - (f * cv.targets).sum(axis=1))
        return cv.w @ (f - cv.targets)[:, 0] ** 2 / 2

    scratch, gradient = np.zeros((4, model.stages[-1, 3], len(x)), np.float32), np.empty_like(theta)
    backpropagate(x, model.targets, model.w, model.rows, model.stages, theta, scratch, gradient)
    assert_allclose(gradient, approx_fprime(theta.astype(float), loss), atol=2e-3, rtol=1e-3)


def test_pruning_drops_a_twin_and_a_tiny_node(rng):
    nodes = rng.normal(size=(200, 4))[:, [0, 0, 1, 2, 3]]
    kept = pruning.survivors(nodes.T @ nodes / 200, np.c_[[1, 0.3, -0.5, 1e-3, 0.2]], 0.02**1.5)
    assert kept.tolist() == [True, False, True, False, True]
