import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from wmelm_core.ensemble import weights
from wmelm_core.ensemble.blender import Blender
from wmelm_core.rows import Rows
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation


def folds_of(y, rng, n_classes=0):
    return CrossValidation.of(Rows(rng.random((len(y), 4)), y, np.ones(len(y)), n_classes), rng)


def test_class_weights_minimise_the_penalised_log_loss():
    rng = np.random.default_rng(0)
    cv = folds_of(rng.integers(3, size=60) * 1.0, rng, 3)
    logits = [size * cv.targets[cv.held_out] + rng.normal(size=(60, 3)) for size in (1, 0.5, -1)]
    blender = Blender(cv, [Candidate("", (), each) for each in logits])

    def loss(a):
        return cv.losses(blender.predicted(a)).sum() + weights.CLASS_PRIOR * a @ a / 2

    expected = minimize(loss, np.ones(3), bounds=[(0, None)] * 3).x
    assert_allclose(blender.weights(), expected, atol=0.005)


def test_least_squares_weights_minimise_their_stated_loss():
    rng = np.random.default_rng(0)
    signal, w = rng.normal(size=200), rng.uniform(0.5, 1.5, 200)
    predicted, y = signal[:, None] + rng.normal(size=(200, 3)), signal + rng.normal(size=200)
    in_sum, variances, bounds = np.array([20.0, 20, 0]), np.array([0.3, 0, 0]), [(0, None)] * 3
    noise = minimize(lambda a: np.mean(w * (y - predicted @ a) ** 2), np.ones(3), bounds=bounds).fun

    def loss(a):
        prior = noise * (weights.PRIOR * a @ a + (in_sum @ a - 20) ** 2)
        return w @ (y - predicted @ a) ** 2 - w.sum() * variances @ a**2 + prior

    expected = minimize(loss, np.ones(3), bounds=bounds).x
    assert_allclose(weights.least_squares(predicted, y, w, in_sum, variances), expected, atol=1e-3)


def test_an_average_goes_to_the_best_candidate_or_to_errors_that_cancel():
    rng = np.random.default_rng(0)
    signal, errors = rng.normal(size=(2000, 1)), rng.normal(size=(2000, 3))
    cv = folds_of(signal[:, 0] + rng.normal(size=2000), rng)

    def shares(sizes):
        predicted = (signal + errors * sizes)[cv.held_out] - cv.intercept
        found = [Candidate("", (), column[:, None]) for column in predicted.T]
        return [p["weight"] for p in Blender.averaging(cv, found, cv.w).fit().report["parts"]]

    assert shares([0, 1, 1]) == [1, 0, 0]
    assert_allclose(shares([0.5, 0.5, 9]), [0.5, 0.5, 0], atol=0.1)
