"""Backpropagation and minibatch Adam for one ridgelet network, in float32.

A batch's units are stacked as [x, 1, g, h, outputs], with a column for each row of the batch. Each
stage is a matrix from one range of units to a later one. Five numbers describe it: where its inputs
start and end, where its outputs start and end, and where the matrix starts among the parameters.
The first d + 1 parameters scale the first stage's inputs, so one number can switch an input off.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.stored import Ints

Singles = NDArray[np.float32]
f32 = np.float32

_LOG2_E = float(np.log2(np.e))
_AVERAGING = 0.01  # the running mean of the parameters spans about a hundred steps
_TINY = f32(1e-7)  # parameters stay this far from 0, since subnormal products are slow


@inlined
def _exp2(x: Any) -> Any:
    """2ˣ for x ≤ 0, to 4e-6, in float32."""
    x = x if x > f32(-40) else f32(-40)
    k = np.floor(x + f32(0.5))
    r = x - k
    series = ((f32(0.00967077) * r + f32(0.0558755)) * r + f32(0.24022212)) * r + f32(0.69312726)
    return (series * r + f32(1)) * np.int32((np.int32(k) + 127) << 23).view(np.float32)


@kernel
def _activate(z: Singles, derivatives: Singles) -> None:
    """Replace z by ψ(z), and put ψ′(z) in `derivatives`."""
    for i in range(len(z)):
        square = z[i] * z[i]
        gaussian = _exp2(square * f32(-_LOG2_E / 2))
        z[i], derivatives[i] = -z[i] * gaussian, (square - f32(1)) * gaussian


@kernel
def _product(a: Any, b: Any, out: Singles) -> None:
    np.dot(a, b, out)


@kernel
def _matrix(flat: Singles, stage: Ints) -> Singles:
    shape = stage[3] - stage[2], stage[1] - stage[0]
    return flat[stage[4] : stage[4] + shape[0] * shape[1]].reshape(shape)


@kernel
def _output_gradient(
    outputs: Singles, targets: Singles, w: Singles, rows: Ints, out: Singles
) -> Any:
    """∂loss/∂outputs into `out`. Returns the mean squared error."""
    if len(outputs) > 1:
        for i in range(len(rows)):
            most, total = outputs[0, i], f32(0)
            for output in range(len(outputs)):
                most = max(most, outputs[output, i])
            for output in range(len(outputs)):
                outputs[output, i] = _exp2((outputs[output, i] - most) * f32(_LOG2_E))
                total += outputs[output, i]
            for output in range(len(outputs)):
                outputs[output, i] /= total
    squares = f32(0)
    for output in range(len(outputs)):
        for i in range(len(rows)):
            residual = outputs[output, i] - targets[rows[i], output]
            out[output, i] = residual * w[rows[i]]
            squares += residual * out[output, i]
    return squares / len(rows)


@kernel
def backpropagate(
    x: Singles, targets: Singles, w: Singles, rows: Ints, stages: Ints, theta: Singles,
    scratch: Singles, gradient: Singles,
) -> float:  # fmt: skip
    """Put in `gradient` that of half the squared error, or of the log loss, on some rows.

    `scratch` is (4, units, rows). Returns the mean squared error.
    """
    d, last = x.shape[1], len(stages) - 1
    units, derivatives, back, extra = scratch[0], scratch[1], scratch[2], scratch[3]
    for i in range(len(rows)):
        for axis in range(d):
            units[axis, i] = x[rows[i], axis]
        units[d, i] = 1
    unscaled, first = _matrix(theta, stages[0]), _matrix(gradient, stages[0])
    for node in range(len(first)):
        for axis in range(d + 1):
            first[node, axis] = unscaled[node, axis] * theta[axis]
    for index in range(last + 1):
        s = stages[index]
        _product(_matrix(theta, s) if index else first, units[s[0] : s[1]], units[s[2] : s[3]])
        if index < last:
            _activate(units[s[2] : s[3]].reshape(-1), derivatives[s[2] : s[3]].reshape(-1))

    error = _output_gradient(units[stages[last, 2] :], targets, w, rows, back[stages[last, 2] :])
    for index in range(last, -1, -1):
        s = stages[index]
        delta = back[s[2] : s[3]]
        if index < last:
            flat, derivative = delta.reshape(-1), derivatives[s[2] : s[3]].reshape(-1)
            onward = extra[s[2] : s[3]].reshape(-1)  # what came back through a second stage
            for i in range(len(flat)):
                flat[i] = (flat[i] + onward[i]) * derivative[i]
        _product(delta, units[s[0] : s[1]].T, _matrix(gradient, s))
        if index:
            _product(_matrix(theta, s).T, delta, (back if index == last else extra)[s[0] : s[1]])
    for axis in range(d + 1):
        gradient[axis] = 0
    for node in range(len(first)):
        for axis in range(d + 1):
            gradient[axis] += first[node, axis] * unscaled[node, axis]
            first[node, axis] *= theta[axis]
    return error


@kernel
def adam_steps(
    x: Singles, targets: Singles, w: Singles, batches: Ints, rates: Singles, stages: Ints,
    state: Singles, done: int, noise: float,
) -> float:  # fmt: skip
    """One step for each of `batches`, after `done` steps. Returns the running squared error.

    The six rows of `state` hold, for each parameter: its value, its running mean, its prior
    precision per row, its relative learning rate, and Adam's two moments. For a regression the
    prior is weighted by the running squared error, `noise`, so it fades as the fit improves.
    """
    theta, mean, prior = state[0], state[1], state[2]
    speed, first, second = state[3], state[4], state[5]
    scratch = np.zeros((4, stages[-1, 3], batches.shape[1]), f32)
    gradient = np.empty(len(theta), f32)
    for step in range(len(batches)):
        error = backpropagate(x, targets, w, batches[step], stages, theta, scratch, gradient)
        noise += 0.05 * (error - noise)
        weight = f32((noise if targets.shape[1] == 1 else 1) * batches.shape[1])
        rate = f32(rates[step] * np.sqrt(1 - 0.99 ** (done + step + 1.0)))
        averaging = f32(max(_AVERAGING, 4 / (4 + done + step)))
        for i in range(len(theta)):
            total = gradient[i] + weight * prior[i] * theta[i]
            first[i] += f32(0.1) * (total - first[i])
            second[i] += f32(0.01) * (total * total + f32(1e-16) - second[i])
            moved = theta[i] - rate * speed[i] * first[i] / np.sqrt(second[i])
            theta[i] = moved if abs(moved) > _TINY else _TINY
            mean[i] += averaging * (theta[i] - mean[i])
    return noise
