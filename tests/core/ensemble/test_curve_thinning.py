"""Fewer nodes for nearly the same function."""

from dataclasses import replace

import numpy as np
import pytest

from tests.core.learners.wavelets.test_layer import random_wavelets
from wmelm_core import AutoELMRegressor
from wmelm_core.ensemble.curve_thinning import Probes, with_fewer_nodes
from wmelm_core.layers import base
from wmelm_core.learners.gaussian_process.multiscale.layer import MultiscaleProcess
from wmelm_core.learners.splines.layer import SplineLattice, add_lattices
from wmelm_core.learners.wavelets.layer import Wavelets


def thin(layer, x, error, rng):
    """The thinner layer, and how far it strays at new points, in units of the allowed error."""
    fewer = with_fewer_nodes(layer, Probes.among(x, np.full(len(x), 1 / error), rng))
    fewer.check(x.shape[1], 1)
    new = rng.random((3000, x.shape[1]))
    return fewer, (base.values([fewer], new) - base.values([layer], new)).std() / error


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_smooth_process_needs_few_of_its_centres(rng, d):
    x = rng.random((600, d))
    process = MultiscaleProcess(np.eye(d), 0.01 ** np.arange(3), x, rng.normal(size=600))
    fewer, excess = thin(process, x, 0.01, rng)
    assert fewer.n_nodes < 200 and excess < 1.5


def test_a_process_whose_centres_all_matter_is_kept(rng):
    x = rng.random((300, 2))
    process = MultiscaleProcess(200 * np.eye(2), np.ones(1), x, rng.normal(size=300))
    assert thin(process, x, 0.01, rng)[0] is process


def test_copies_of_a_wavelet_become_one(rng):
    layer = random_wavelets(rng, 1)
    twice = Wavelets(*(np.concatenate([each, each]) for each in vars(layer).values()))
    fewer, excess = thin(twice, rng.random((500, 1)), 0.001, rng)
    assert fewer.n_nodes <= layer.n_nodes and excess < 0.5


def test_a_lattice_loses_only_the_cells_that_it_does_not_need(rng):
    coarse = SplineLattice(rng.normal(size=(6, 18)), 0.5)
    fine = replace(coarse, weights=add_lattices(coarse.weights, np.zeros((66, 66))))
    fewer, excess = thin(fine, rng.random((500, 2)), 0.001, rng)
    assert fewer.weights.shape == (6, 18) and fewer.ridge == 0.5 and excess < 0.01


def test_a_jump_that_wavelets_fit_does_not_bring_a_centre_for_every_row(rng):
    x = rng.random((1000, 2))
    y = np.sin(3 * x[:, 1]) + 2 * (x[:, 0] + x[:, 1] / 3 > 0.7) + 0.05 * rng.normal(size=1000)
    model = AutoELMRegressor(random_state=0).fit(x, y).model_
    assert model.n_nodes == sum(part["nodes"] for part in model.report["parts"]) < 300
