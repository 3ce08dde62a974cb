"""The tables against the layers that they stand for."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.core.learners.local_kriging.test_local_kriging import terrain
from wmelm_core import AutoELMRegressor
from wmelm_core.layers import base
from wmelm_core.learners.gaussian_process.multiscale.layer import (
    MultiscaleProcess,
    covariance,
    scaled,
)
from wmelm_core.learners.splines.layer import SplineLattice
from wmelm_core.tabulation import grids
from wmelm_core.tabulation.nearby import NearbyProcess
from wmelm_core.tabulation.tables import tabulated
from wmelm_core.tabulation.tolerance import Tolerance


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_process_is_tabulated_within_its_tolerance(rng, d):
    metric = 2 * np.eye(d) + np.triu(rng.normal(size=(d, d)) / 3)
    process = MultiscaleProcess(
        metric, 0.1 ** np.arange(3), rng.random((200, d)), rng.normal(size=200)
    )
    (table,) = tabulated([process], Tolerance(rng.random((400, d)), np.full(400, 0.003)))
    x = np.vstack([rng.random((2000, d)), np.zeros(d), np.ones(d)])
    errors = base.values([table], x) - base.values([process], x)
    assert table is not process and errors.std() < 0.004 and abs(errors).max() < 0.03


def test_a_layer_that_no_table_can_match_is_kept(rng):
    process = MultiscaleProcess(2 * np.eye(3), np.ones(1), rng.random((99, 3)), np.ones(99))
    x = rng.random((99, 3))
    quick = tabulated([process], Tolerance(x, np.full(99, 1e-11)))
    assert_allclose(base.values(quick, x), base.values([process], x), atol=1e-9)


def test_a_refined_grid_and_its_lattice_reproduce_a_quadratic(rng):
    def f(a, b):
        return 1 + a * b**2 - 3 * a**2

    values = f(grids.points(1)[:, None], grids.points(13))
    x = rng.random((50, 2))
    table = grids.lattice(grids.refined(values, np.array([4, 16])))
    assert_allclose(base.values([table], x)[:, 0], f(*x.T), atol=1e-12)


@pytest.mark.parametrize("d", [1, 2])
def test_a_table_of_runs_without_noise_still_passes_through_them(rng, d):
    x = rng.random((40, d))
    y = np.sin(5 * x[:, 0]) * np.exp(x[:, -1])
    model = AutoELMRegressor().fit(x, y)
    assert model.model_.networks[0].quick_layers[-1].kind == SplineLattice.kind
    lower, upper = model.predict_interval(x, 0.9)
    assert abs(model.predict(x) - y).max() < 1e-5 and np.mean((lower <= y) & (y <= upper)) > 0.9


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_sum_over_nearby_centres_is_the_dense_sum_of_its_cut_off_kernel(rng, d):
    metric = 9 * np.eye(d) + np.triu(rng.normal(size=(d, d)))
    whole = metric, 0.5 ** np.arange(4), rng.random((300, d)), rng.normal(size=300)
    nearby, x = NearbyProcess(*whole, 2.0), rng.random((200, d))
    kernel = covariance(scaled(x, metric), scaled(nearby.centres, metric), nearby.variances)
    dense = np.maximum(kernel - nearby.floor, 0) @ nearby.weights
    assert_allclose(base.values([nearby], x)[:, 0], dense, atol=1e-9)


@pytest.mark.parametrize("d", [1, 2])
def test_tables_keep_jumps_and_do_not_depend_on_the_batch(rng, d):
    x, new = rng.random((1000, d)), rng.random((5000, d))
    y = np.sin(25 * x[:, 0]) * np.sqrt(abs(x[:, -1] - 0.3)) + 2 * (x.mean(axis=1) > 0.6)
    y += terrain(x) if d > 1 else 0
    model = AutoELMRegressor().fit(x, y + 0.05 * rng.normal(size=1000))
    (network,) = model.model_.networks
    kinds = [layer.kind for layer in network.quick_layers]
    assert kinds == ["pieces"] if d == 1 else SplineLattice.kind in kinds
    errors = network.predict(new) - replace(network, tolerance=None).predict(new)
    assert (
        abs(errors).max() < 0.5 * model.metrics_["rmse"]
        and errors.std() < 0.1 * model.metrics_["rmse"]
    )
    assert_array_equal(model.predict(new[:1]), model.predict(new)[:1])


@pytest.mark.parametrize("d", [2, 3])
def test_levels_too_fine_for_a_lattice_are_summed_over_nearby_centres(rng, d):
    centres = rng.random((300, d))
    process = MultiscaleProcess(np.eye(d), 0.8 ** np.arange(16), centres, rng.normal(size=300))
    x = (centres.repeat(3, axis=0) + rng.normal(0, 3e-4, (900, d))).clip(0, 1)
    quick = tabulated([process], Tolerance(x[:400], np.full(400, 0.01)))
    assert [type(layer) for layer in quick] == [NearbyProcess, SplineLattice]
    assert (base.values(quick, x) - base.values([process], x)).std() < 0.015
