"""Adaptive wavelets as ONNX operators."""

import numpy as np

from wmelm_core.layers.onnx_graph import Value, total
from wmelm_core.learners.wavelets import formula
from wmelm_core.learners.wavelets.layer import Wavelets
from wmelm_core.stored import Floats


def wavelets(layer: Wavelets, x: Value) -> Value:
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
