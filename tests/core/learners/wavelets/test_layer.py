from dataclasses import replace

import numpy as np
import pytest

from tests.core.layers.contract import assert_layer_follows
from wmelm_core.learners.wavelets import formula
from wmelm_core.learners.wavelets.layer import Wavelets


def random_wavelets(rng, d):
    terms = np.zeros((6, formula.ROLES), np.int64)
    terms[:, formula.AMPLITUDE] = formula.n_terms(d, 2)
    terms[1:, formula.WINDOW : formula.WINDOW + d] = 1 + d
    terms[2::2, formula.PHASE] = formula.n_terms(d, 2)
    terms[3:, formula.EDGE : formula.TURN + 1] = formula.n_terms(d, 3), 1, 1
    terms[4:, formula.POWER : formula.WINDOW] = 1
    coefs = 0.6 * rng.normal(size=(*terms.shape, formula.TERMS))
    coefs *= np.arange(formula.TERMS) < terms[..., None]
    return Wavelets(
        rng.uniform(0.3, 0.7, (6, 2, d + 1)), coefs, terms, rng.normal(size=6), np.ones(6)
    )


def plain_wavelets(layer, x):
    d, total = x.shape[1], 0
    for frames, coefs, weight in zip(layer.frames, layer.coefs, layer.weights, strict=True):
        u, v = (
            (((x - frame[:d]) / frame[d])[:, None] ** formula.EXPONENTS[d - 1, :, :d]).prod(axis=2)
            for frame in frames
        )
        a, p, _, k, turn, log_power, log_round, *z = coefs @ u.T
        power, floor = np.exp(log_power), formula.ROUNDING * np.exp(log_round)
        window = np.exp(-((floor + np.square(z).sum(axis=0)) ** power - floor**power) / power)
        gate = np.cos(turn) + np.sin(turn) * np.tanh(np.exp(k) * (v @ coefs[formula.EDGE]))
        total += weight * a * window * np.cos(p) * gate
    return total


@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_layer_follows_its_formula(d):
    rng = np.random.default_rng(0)
    assert_layer_follows(random_wavelets(rng, d), plain_wavelets, rng.random((150, d)))


@pytest.mark.parametrize("change", [formula.TERMS, -1])
def test_terms_out_of_range_are_refused(change):
    layer = random_wavelets(np.random.default_rng(0), 1)
    with pytest.raises(ValueError, match="out of range"):
        replace(layer, terms=layer.terms + change).check(1, 1)
