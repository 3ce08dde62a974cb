"""The means of Gaussian processes as ONNX operators."""

from operator import add, mul

from wmelm_core.layers.onnx_graph import Value, total
from wmelm_core.learners.gaussian_process.ard.layer import ARDProcess
from wmelm_core.learners.gaussian_process.multiscale.layer import MultiscaleProcess


def ard(layer: ARDProcess, x: Value) -> Value:
    """The formula of `ard.covariance`."""
    sums: list[Value] = []
    for axis, along in enumerate(layer.centres):
        gap = (x.columns([axis]) - along).op("Abs")
        square = gap.squared()
        terms = list(map(mul, (square, square, gap), layer.scales[:, axis]))
        sums = list(map(add, sums, terms)) if sums else terms
    r = sums[1].op("Sqrt")
    p = [(z * 0.125 + 1.0).op("Reciprocal") for z in (sums[0], r, sums[2])]
    smooth, rough, kinked = (each.squared().squared().squared() for each in p)
    parts = map(mul, (smooth, rough * (r * p[1] + 1.0), kinked), layer.heights)
    return total(list(parts)) @ layer.weights


def multiscale(layer: MultiscaleProcess, x: Value) -> Value:
    """The formula of `multiscale.layer`."""
    at, points = x @ layer.metric, layer.centres @ layer.metric
    squares = total([(at.columns([axis]) - along).squared() for axis, along in enumerate(points.T)])
    kernel = squares * 0.0
    for level, variance in enumerate(layer.variances):
        kernel += (squares * -(4.0**level)).exp() * variance
    return kernel @ layer.weights[:, None]
