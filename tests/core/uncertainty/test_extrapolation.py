import numpy as np
from numpy.testing import assert_allclose

from wmelm_core.layers.linear import Linear
from wmelm_core.uncertainty.extrapolation import face_slopes


def test_only_an_effect_that_could_be_chance_loses_its_slope(rng):
    x, slopes = rng.random((200, 30)), np.r_[5, -3, np.full(28, 0.2)]
    found = face_slopes([Linear(np.r_[0, slopes][:, None])], x, 1.0)
    assert_allclose(found[:, :2], [[5, -3]] * 2, rtol=0.02)
    assert abs(found[:, 2:]).max() < 0.01


def test_a_single_input_keeps_even_a_faint_slope(rng):
    assert_allclose(face_slopes([Linear(np.c_[[0, 0.2]])], rng.random((200, 1)), 1.0), 0.2)
