"""A few rows with a missing input have an error scale of their own."""

import numpy as np

from wmelm_core import AutoELMRegressor
from wmelm_core.model.saving import dump_npz, load_npz


def test_one_blank_cell_does_not_widen_the_intervals_of_a_calibration():
    rng = np.random.default_rng(0)
    x = np.repeat(np.arange(0.0, 12, 2), 5)[:, None]
    y = 1 + 2 * x[:, 0] + 0.05 * rng.normal(size=len(x))
    x[7] = np.nan
    model = load_npz(dump_npz(AutoELMRegressor().fit(x, y).model_))
    answer = model.answer([[3.0], [7.0], [np.nan]], 0.9)
    widths = answer.upper - answer.lower
    assert (widths[:2] < 0.5).all() and widths[2] > 5
