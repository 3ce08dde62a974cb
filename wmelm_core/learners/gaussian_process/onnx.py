"""The means of Gaussian processes as ONNX operators."""

from functools import reduce
from operator import add, mul

import numpy as np

from wmelm_core.layers.onnx_graph import Value, total
from wmelm_core.learners.gaussian_process.ard.layer import ARDProcess
from wmelm_core.learners.gaussian_process.bayesian import processes
from wmelm_core.learners.gaussian_process.bayesian.layer import BayesianProcess
from wmelm_core.learners.gaussian_process.kriging.covariance import FAR
from wmelm_core.learners.gaussian_process.kriging.layer import Kriging
from wmelm_core.learners.gaussian_process.kriging.process import Hyperparameters, LogAxes, Process
from wmelm_core.learners.gaussian_process.multiscale.layer import MultiscaleProcess
from wmelm_core.stored import Floats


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
    return (kernel - layer.floor).op("Max", 0.0) @ layer.weights[:, None]


def bayesian(layer: BayesianProcess, x: Value) -> Value:
    """The formula of `bayesian.processes`, for all K of them at once: the shapes are (K, n, ·)."""
    each, d = layer.processes, len(layer.processes.origin)
    (low, span), (middle, height) = each.x_range, each.sigmoid_range
    v = (x - each.origin) / each.x_scales[:, None]
    size = v.op("Abs")
    # Runtimes have no Asinh or Sinh for doubles, and the logarithm loses the digits of a small v.
    log = (size + (size.squared() + 1.0).op("Sqrt")).op("Log") * v.op("Sign")
    warped = (size < 1e-3).where(v - v * v.squared() / 6.0, log)
    u = ((warped - low) / span).clip(-processes.OVERHANG, 1 + processes.OVERHANG)

    scaled, centres = u / each.lengths[:, None], each.centres
    squares = total([(scaled @ np.eye(d)[:, [a]] - centres[:, [a]]).squared() for a in range(d)])
    order = each.orders[:, None, None]
    r = (squares * np.where(order == processes.MATERN_5_2, 5.0, 3.0)).op("Sqrt")
    matern = (r + 1.0 + r.squared() * ((order == processes.MATERN_5_2) / 3)) * r.op("Neg").exp()
    smooth = 1.0 * (order == processes.SQUARED_EXPONENTIAL)
    kernel = (squares * -0.5).exp() * smooth + matern * (1 - smooth)

    alpha, sizes = each.weights[..., None], each.sizes.T[..., None, None]
    trend = centres[:, d:] @ alpha
    t, hinged = (
        u @ each.sigmoids[:, 1:, None] + each.sigmoids[:, :1, None],
        each.hinged[:, None, None],
    )
    sigmoid = t.op("Tanh") * (1.0 - hinged) + (t.squared() + 1.0).op("Sqrt") * (1.0 * hinged)
    z = kernel @ (sizes[0] ** 2 * alpha) + processes.CONSTANT**2 * alpha.sum(axis=1, keepdims=True)
    power = t = u * 2.0 - 1.0
    for degree in range(3):
        z += power @ (sizes[1 + degree] * trend[:, degree * d : (degree + 1) * d])
        power *= t
    z += (sigmoid - middle[..., None]) * (sizes[4] / height[..., None] * trend[:, -1:])
    t = z * each.z[2][..., None] + each.z[1][..., None]
    sinh = (t.op("Abs") < 1e-3).where(
        t + t * t.squared() / 6.0, (t.exp() - t.op("Neg").exp()) * 0.5
    )
    return (sinh * (layer.weights * each.y_scales / len(order))[:, None, None]).sum(axis=0)


def kriging(layer: Kriging, x: Value) -> Value:
    """The formula of `kriging.process`, for each process in turn."""
    v = on_log_axes(layer.axes, x)
    parts = zip(layer.processes, layer.alphas, layer.weights, strict=True)
    return total([_kriging_mean(process, alpha, v) * weight for process, alpha, weight in parts])


def on_log_axes(axes: LogAxes, x: Value) -> Value:
    return ((x - axes.origin.T).op("Max", axes.least.T) / axes.least.T).op("Log") / axes.span.T


def _kriging_mean(process: Process, alpha: Floats, v: Value) -> Value:
    hyper, (_, mean, spread) = process.hyper, process.target
    z = (kriging_kernel(hyper, process.centres, v) @ alpha[:, None]) * spread + mean
    return z if hyper.pole is None else z.exp() * np.sign(process.y[0] - hyper.pole) + hyper.pole


def kriging_kernel(hyper: Hyperparameters, centres: Floats, v: Value) -> Value:
    u = ((v * hyper.powers).exp() - 1.0) / np.expm1(hyper.powers)
    factors = []
    for axis, along in enumerate(centres):
        gap = (u.columns([axis]) - along) * hyper.rates[axis]
        size = (gap.op("Abs") * 5**0.5 if hyper.matern else gap.squared() * 0.5).clip(0.0, FAR)
        decay = size.op("Neg").exp()
        correlation = (size + 1.0 + size.squared() / 3.0) * decay if hyper.matern else decay
        factors.append(correlation * hyper.shares[axis] + (1 - hyper.shares[axis]))
    trend = (u - 0.5) @ (hyper.slope * (centres - 0.5)) + 1.0
    return reduce(mul, factors) + trend
