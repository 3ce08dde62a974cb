from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import BSpline

from tests.core.layers.contract import assert_layer_follows
from wmelm_core.learners.changepoints.layer import ORDER, PiecewisePolynomial


def random_curve(rng):
    return PiecewisePolynomial(
        np.sort(rng.random(30)), rng.normal(size=(30, ORDER)), np.arange(30) // 7, 0.1
    )


def plain_curve(layer, x):
    hats = BSpline(np.r_[layer.knots[0], layer.knots, layer.knots[-1]], np.eye(30), 1)
    powers = (x - layer.knots)[..., None] ** np.arange(ORDER)
    inside = x[:, 0].clip(*layer.knots[[0, -1]])
    return (hats(inside) * (powers * layer.coefs).sum(axis=2)).sum(axis=1)


def test_the_layer_follows_its_formula():
    rng = np.random.default_rng(0)
    assert_layer_follows(random_curve(rng), plain_curve, rng.random((150, 1)))


def test_knots_and_groups_must_rise_in_steps():
    curve = random_curve(np.random.default_rng(0))
    for bad in (
        replace(curve, groups=curve.groups - 1),
        replace(curve, groups=curve.groups * 10**9),
        replace(curve, knots=curve.knots[::-1]),
    ):
        with pytest.raises(ValueError, match="must rise"):
            bad.check(1, 1)
