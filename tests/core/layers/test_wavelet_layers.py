"""The adaptive WM-ELM's layers, each against its formula written plainly."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import BSpline, NdBSpline

from wmelm_core.layers import base
from wmelm_core.learners.changepoints.layer import ORDER, PiecewisePolynomial
from wmelm_core.learners.splines.layer import (
    SplineLattice,
    add_lattices,
    lattice_values,
    transposed_product,
)
from wmelm_core.learners.wavelets import formula
from wmelm_core.learners.wavelets.layer import Wavelets


def atoms(rng, d):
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


def plain_atoms(layer, x):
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


def lattice(rng, d):
    return SplineLattice(rng.normal(size=(34, 66, 6)[:d]), 0.1)


def plain_lattice(layer, x):
    knots = tuple(np.arange(-2, size + 1) / (size - 2) for size in layer.weights.shape)
    return NdBSpline(knots, layer.weights, 2)(x)


def pieces(rng, d):
    return PiecewisePolynomial(
        np.sort(rng.random(30)), rng.normal(size=(30, ORDER)), np.arange(30) // 7, 0.1
    )


def plain_pieces(layer, x):
    hats = BSpline(np.r_[layer.knots[0], layer.knots, layer.knots[-1]], np.eye(30), 1)
    powers = (x - layer.knots)[..., None] ** np.arange(ORDER)
    inside = x[:, 0].clip(*layer.knots[[0, -1]])
    return (hats(inside) * (powers * layer.coefs).sum(axis=2)).sum(axis=1)


PLAIN = {atoms: plain_atoms, lattice: plain_lattice, pieces: plain_pieces}
CASES = [(make, d) for make in (atoms, lattice) for d in (1, 2, 3)] + [(pieces, 1)]


@pytest.fixture(params=CASES, ids=lambda case: f"{case[0].__name__}-{case[1]}")
def case(request):
    (make, d), rng = request.param, np.random.default_rng(0)
    return make(rng, d), rng.random((150, d)), PLAIN[make]


def test_values_follow_the_formula(case):
    layer, x, plain = case
    x[:2] = [[0], [1]]
    np.testing.assert_allclose(base.values([layer], x)[:, 0], plain(layer, x), atol=1e-7)


def test_the_gradient_matches_differences(case):
    layer, x, plain = case
    steps = 1e-7 * np.eye(x.shape[1])
    slopes = [(plain(layer, x + step) - plain(layer, x - step)) / 2e-7 for step in steps]
    np.testing.assert_allclose(base.gradient([layer], x)[:, 0].T, slopes, rtol=1e-4, atol=1e-4)


def test_moving_the_weights_adds_the_hidden_columns(case):
    layer, x, _ = case
    delta = np.random.default_rng(1).normal(size=(len(layer.penalty), 1))
    change = base.values([layer.moved(delta)], x) - base.values([layer], x)
    np.testing.assert_allclose(change, layer.hidden(x) @ delta, atol=1e-6)
    assert (layer.penalty > 0).all()


def test_a_field_of_the_wrong_size_is_refused(case):
    layer, x, _ = case
    layer.check(x.shape[1], 1)
    arrays = {name: a for name, a in layer.__getstate__().items() if isinstance(a, np.ndarray)}
    for name, array in arrays.items():
        with pytest.raises(ValueError):
            replace(layer, **{name: array[:-1]}).check(x.shape[1], 1)
    for n_inputs, n_outputs in ((x.shape[1] + 1, 1), (x.shape[1], 2)):
        with pytest.raises(ValueError):
            layer.check(n_inputs, n_outputs)


def test_indices_out_of_range_are_refused():
    rng = np.random.default_rng(0)
    nodes, curve = atoms(rng, 1), pieces(rng, 1)
    for bad in (
        replace(nodes, terms=nodes.terms + formula.TERMS),
        replace(nodes, terms=nodes.terms - 1),
        replace(curve, groups=curve.groups - 1),
        replace(curve, groups=curve.groups * 10**9),
        replace(curve, knots=curve.knots[::-1]),
    ):
        with pytest.raises(ValueError):
            bad.check(1, 1)


def test_two_lattices_add_up_to_one():
    rng = np.random.default_rng(0)
    first, second, x = rng.normal(size=(4, 18)), rng.normal(size=(10, 3)), rng.random((50, 2))
    np.testing.assert_allclose(
        lattice_values(x, add_lattices(first, second)),
        lattice_values(x, first) + lattice_values(x, second),
    )


def test_spreading_is_the_transpose_of_gathering():
    rng = np.random.default_rng(0)
    weights, x, amounts = rng.normal(size=(6, 10, 4)), rng.random((50, 3)), rng.normal(size=50)
    transposed = np.vdot(transposed_product(x, amounts, weights.shape), weights)
    assert transposed == pytest.approx(amounts @ lattice_values(x, weights))
