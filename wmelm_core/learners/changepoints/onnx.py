"""Piecewise polynomials as ONNX operators."""

import numpy as np

from wmelm_core.layers.onnx_graph import Value
from wmelm_core.learners.changepoints.layer import PiecewisePolynomial


def pieces(layer: PiecewisePolynomial, x: Value) -> Value:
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
