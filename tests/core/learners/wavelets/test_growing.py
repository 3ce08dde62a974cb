from dataclasses import replace

import numpy as np
import pytest

from tests.core.learners.wavelets.test_layer import random_wavelets
from tests.core.sampling import error, sample
from wmelm_core.learners.wavelets.formula import PHASE, TERMS, TURN
from wmelm_core.learners.wavelets.growing import Grower
from wmelm_core.learners.wavelets.network import NO_EDGE, WaveletNetwork, prior_precision
from wmelm_core.learners.wavelets.starts import trend
from wmelm_core.learners.wavelets.tiles import Tiles


def grown(data, run, wavelet="auto"):
    grower = Grower(data, wavelet, run)
    *_, last = grower.rounds(trend(data.x.shape[1]), background=True)
    return grower.without_background(last)[-1].network


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_normal_equations_match_a_jacobian_by_differences(run, d, background):
    layer, data = random_wavelets(run.rng, d), sample(lambda x, *_: np.sin(40 * x), 150, d)
    edges = np.where(layer.terms[:, TURN], np.arange(6), NO_EDGE)
    network = WaveletNetwork(layer.frames, layer.coefs, layer.terms, layer.weights, edges)
    tiles = Tiles.of(data, background)
    tiles = tiles.noise_model(tiles.y, 0).tiles

    def white(coefs):
        fitted = replace(network, coefs=coefs).at(tiles.points).reshape(tiles.y.shape)
        return tiles.with_target(tiles.y - fitted).whitened.ravel()

    used = np.arange(TERMS) < layer.terms[..., None]
    steps = 1e-6 * np.eye(used.size)[used.ravel()].reshape(-1, *used.shape)
    slopes = [(white(layer.coefs - step) - white(layer.coefs + step)) / 2e-6 for step in steps]
    root = np.broadcast_to(prior_precision(d), used.shape)[used] ** 0.5
    rows = np.block(
        [[np.array(slopes), np.diag(root)], [white(layer.coefs), -root * layer.coefs[used]]]
    )
    expected = rows @ rows.T
    np.testing.assert_allclose(network.linearised(tiles)[1], expected, atol=1e-4 * expected.max())


def test_a_chirp_takes_one_wave(run):
    def f(x):
        return np.sin(60 * x**2) * np.exp(-x)

    network = grown(sample(f, 800), run)
    assert len(network) <= 3
    assert network.terms[:, PHASE].any()
    assert error([network.layer()], f) < 0.02


def test_a_curved_edge_is_followed(run):
    def f(x, y):
        return x + (y > 0.3 + x**2 / 2)

    assert error([grown(sample(f, 1500, 2), run).layer()], f, 2) < 0.06


def test_noise_grows_no_nodes(run):
    assert len(grown(sample(lambda x, y: 0 * x, 1000, 2, noise=1), run)) == 1


def test_the_wavelet_setting_limits_the_nodes(run):
    data = sample(lambda x: np.sin(50 * x) + (x > 0.5), 300)
    assert not grown(data, run, "gaussian").terms[:, [PHASE, TURN]].any()
    assert not grown(data, run, "morlet").terms[:, TURN].any()
