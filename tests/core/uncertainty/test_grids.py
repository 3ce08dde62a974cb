import numpy as np

from wmelm_core import WMELMRegressor


def test_intervals_hold_between_the_lines_of_a_noise_free_grid():
    def f(x):
        return np.exp(x[:, 0] * x[:, 1]) / (1 + 3 * x[:, 2])

    grid = np.indices((7, 7, 7)).reshape(3, -1).T / 6
    new = np.random.default_rng(0).random((1000, 3))
    lower, upper = WMELMRegressor().fit(grid, f(grid)).predict_interval(new)
    assert np.mean((lower <= f(new)) & (f(new) <= upper)) > 0.75
    assert np.mean(upper - lower) < 0.01
