"""The layers of WM-ELM."""

from collections.abc import Callable

import numpy as np

from wmelm_core.export.graph import Value, total
from wmelm_core.layers import atom_formula as formula
from wmelm_core.layers.atoms import Atoms
from wmelm_core.layers.dyadic import BSPLINE_WINDOW, MORLET_FREQUENCY, WINDOW, Dyadic
from wmelm_core.layers.lattice import Lattice
from wmelm_core.layers.pieces import Pieces
from wmelm_core.layers.radial import Radial
from wmelm_core.stored import Floats


def gaussian(t: Value) -> Value:
    return t.op("Neg") * (t.squared() * -0.5).exp()


def _morlet(t: Value) -> Value:
    return (t * MORLET_FREQUENCY).cos() * (t.squared() * -0.5).exp()


def _bspline(t: Value) -> Value:
    """Quadratic, on [−1, 2]."""
    outer, inner = ((reach - (t - 0.5).op("Abs")).op("Max", 0.0) for reach in (1.5, 0.5))
    return outer.squared() * 0.5 - inner.squared() * 1.5


def dyadic(layer: Dyadic, x: Value) -> Value:
    weights = np.squeeze(layer.weights)
    wavelet = {"gaussian": gaussian, "morlet": _morlet, "bspline": _bspline}[layer.wavelet]
    window = min(len(weights), BSPLINE_WINDOW if wavelet is _bspline else WINDOW)
    return _grid_sum(weights, x * float(len(weights)), wavelet, window)


def lattice(layer: Lattice, x: Value) -> Value:
    sides = np.subtract(layer.weights.shape, 2.0)
    return _grid_sum(layer.weights, x * sides + 1.0, _bspline, BSPLINE_WINDOW)


def _grid_sum(weights: Floats, at: Value, wavelet: Callable[[Value], Value], window: int) -> Value:
    """Σₖ weights[k] Πₐ wavelet(atₐ − kₐ), over the `window` nearest shifts along each input."""
    factors, places = [], []
    for axis, size in enumerate(weights.shape):
        along = at.columns([axis])
        first = (along - float((window - 1) // 2)).clip(0.0, float(size - window))
        shifts = first.astype(np.int64) + np.arange(window)
        shape = [-1, *(window if other == axis else 1 for other in range(weights.ndim))]
        factors.append(wavelet(along - shifts.astype(float)).op("Reshape", shape))
        places.append((shifts * int(np.prod(weights.shape[axis + 1 :]))).op("Reshape", shape))
    terms = total(places).look_up(weights.ravel())
    for factor in factors:
        terms *= factor
    return terms.op("Flatten").sum(keepdims=True)


def pieces(layer: Pieces, x: Value) -> Value:
    knots, last = layer.knots, len(layer.knots) - 1
    left = (x * 0.0).astype(np.int64)
    for power in reversed(range(last.bit_length())):  # bisection, for the last knot below x
        further = (left + 2**power).op("Min", last - 1)
        left = (x > further.look_up(knots)).where(further, left)

    def polynomial(knot: Value) -> Value:
        gap, (value, *lower) = x - knot.look_up(knots), map(knot.look_up, layer.coefs.T[::-1])
        for coefficient in lower:
            value = value * gap + coefficient
        return value

    widths = np.append(np.diff(knots), 1)
    t = ((x - left.look_up(knots)) / left.look_up(widths)).clip(0.0, 1.0)
    return (1.0 - t) * polynomial(left) + t * polynomial((left + 1).op("Min", last))


def radial(layer: Radial, x: Value) -> Value:
    at, points = x @ layer.metric, layer.centres @ layer.metric
    squares = total([(at.columns([axis]) - along).squared() for axis, along in enumerate(points.T)])
    kernel = squares * 0.0
    for level, variance in enumerate(layer.variances):
        kernel += (squares * -(4.0**level)).exp() * variance
    return kernel @ layer.weights[:, None]


def atoms(layer: Atoms, x: Value) -> Value:
    d, terms = layer.frames.shape[2] - 1, layer.terms
    coefs = layer.coefs * (np.arange(formula.TERMS) < np.maximum(terms, 1)[..., None])
    constants = coefs[..., 0]
    u, v = (_monomials(x, layer.frames[:, frame], terms.max()) for frame in (0, 1))

    def polynomial(role: int, monomials: list[Value]) -> Value:
        used = monomials[: max(terms[:, role].max(), 1)]
        return total([monomial * coefs[:, role, term] for term, monomial in enumerate(used)])

    squares = total([polynomial(formula.WINDOW + axis, u).squared() for axis in range(d)])
    power = np.exp(constants[:, formula.POWER].clip(-8, 5) * (terms[:, formula.POWER] > 0))
    rounding = formula.ROUNDING * np.exp(constants[:, formula.ROUND].clip(-20, 4))
    window = ((rounding**power - (squares + rounding).op("Pow", power)) / power).exp()
    wave = (polynomial(formula.PHASE, u) * (terms[:, formula.PHASE] > 0).astype(float)).cos()
    turn = constants[:, formula.TURN] * (terms[:, formula.TURN] > 0)
    sharpness = np.exp(np.minimum(constants[:, formula.SHARPNESS], 30))
    gate = (polynomial(formula.EDGE, v) * sharpness).op("Tanh") * np.sin(turn) + np.cos(turn)
    return (polynomial(formula.AMPLITUDE, u) * window * wave * gate) @ layer.weights[:, None]


def _monomials(x: Value, frames: Floats, count: int) -> list[Value]:
    """Those of each node's (x − origin) / scale, each (n, m)."""
    d = frames.shape[1] - 1
    axes = [(x.columns([axis]) - frames[:, axis]) / frames[:, d] for axis in range(d)]
    monomials = [axes[0] * 0.0 + 1.0]
    for term in range(1, count):
        axis = formula.EXPONENTS[d - 1, term].argmax()
        monomials.append(monomials[formula.LOWERED[d - 1, term, axis]] * axes[axis])
    return monomials
