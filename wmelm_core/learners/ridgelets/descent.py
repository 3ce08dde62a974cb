"""Minibatch Adam for one member's ridgelets, in float32.

A batch's units are stacked as [x, 1, g, h, outputs], one column a row. Each stage is a matrix from
one run of units to a later one, and is described by five numbers: where its inputs start and end,
where its outputs start and end, and where the matrix starts among the parameters. The first d + 1
parameters scale the first stage's inputs, so that one number can switch an input off.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wmelm_core.numerics.compiled import float_from_bits, inlined, kernel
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
    return (series * r + f32(1)) * float_from_bits(np.int32((np.int32(k) + 127) << 23))


@kernel
def _activate(z: Singles, slopes: Singles) -> None:
    for i in range(len(z)):
        square = z[i] * z[i]
        bell = _exp2(square * f32(-_LOG2_E / 2))
        z[i], slopes[i] = -z[i] * bell, (square - f32(1)) * bell


@kernel
def _product(a: Any, b: Any, out: Singles) -> None:
    np.dot(a, b, out)


@kernel
def _matrix(flat: Singles, stage: Ints) -> Singles:
    shape = stage[3] - stage[2], stage[1] - stage[0]
    return flat[stage[4] : stage[4] + shape[0] * shape[1]].reshape(shape)


@kernel
def _errors(outputs: Singles, targets: Singles, w: Singles, rows: Ints, out: Singles) -> Any:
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
            missed = outputs[output, i] - targets[rows[i], output]
            out[output, i] = missed * w[rows[i]]
            squares += missed * out[output, i]
    return squares / len(rows)


@kernel
def backpropagate(
    x: Singles, targets: Singles, w: Singles, rows: Ints, stages: Ints, theta: Singles,
    room: Singles, slope: Singles,
) -> float:  # fmt: skip
    """The gradient of half the squared error, or of the log loss, of some rows, into `slope`.

    `room` is (4, units, rows). Returns the mean squared error.
    """
    d, last = x.shape[1], len(stages) - 1
    units, gains, back, extra = room[0], room[1], room[2], room[3]
    for i in range(len(rows)):
        for axis in range(d):
            units[axis, i] = x[rows[i], axis]
        units[d, i] = 1
    unscaled, first = _matrix(theta, stages[0]), _matrix(slope, stages[0])
    for node in range(len(first)):
        for axis in range(d + 1):
            first[node, axis] = unscaled[node, axis] * theta[axis]
    for index in range(last + 1):
        s = stages[index]
        _product(_matrix(theta, s) if index else first, units[s[0] : s[1]], units[s[2] : s[3]])
        if index < last:
            _activate(units[s[2] : s[3]].reshape(-1), gains[s[2] : s[3]].reshape(-1))

    error = _errors(units[stages[last, 2] :], targets, w, rows, back[stages[last, 2] :])
    for index in range(last, -1, -1):
        s = stages[index]
        mine = back[s[2] : s[3]]
        if index < last:
            flat, gain = mine.reshape(-1), gains[s[2] : s[3]].reshape(-1)
            onward = extra[s[2] : s[3]].reshape(-1)  # what came back through a second stage
            for i in range(len(flat)):
                flat[i] = (flat[i] + onward[i]) * gain[i]
        _product(mine, units[s[0] : s[1]].T, _matrix(slope, s))
        if index:
            _product(_matrix(theta, s).T, mine, (back if index == last else extra)[s[0] : s[1]])
    for axis in range(d + 1):
        slope[axis] = 0
    for node in range(len(first)):
        for axis in range(d + 1):
            slope[axis] += first[node, axis] * unscaled[node, axis]
            first[node, axis] *= theta[axis]
    return error


@kernel
def descend(
    x: Singles, targets: Singles, w: Singles, batches: Ints, rates: Singles, stages: Ints,
    state: Singles, done: int, noise: float,
) -> float:  # fmt: skip
    """One step for each of `batches`, after `done` steps. Returns the running squared error.

    The rows of `state` are the parameters, their running mean, each one's prior precision per row
    and relative speed, and Adam's two moments. For a regression the prior counts in proportion to
    the running squared error, `noise`, so it fades as the fit improves.
    """
    theta, mean, prior, speed, first, second = (
        state[0],
        state[1],
        state[2],
        state[3],
        state[4],
        state[5],
    )
    room = np.zeros((4, stages[-1, 3], batches.shape[1]), f32)
    slope = np.empty(len(theta), f32)
    for step in range(len(batches)):
        error = backpropagate(x, targets, w, batches[step], stages, theta, room, slope)
        noise += 0.05 * (error - noise)
        weight = f32((noise if targets.shape[1] == 1 else 1) * batches.shape[1])
        rate = f32(rates[step] * np.sqrt(1 - 0.99 ** (done + step + 1.0)))
        pull = f32(max(_AVERAGING, 4 / (4 + done + step)))
        for i in range(len(theta)):
            total = slope[i] + weight * prior[i] * theta[i]
            first[i] += f32(0.1) * (total - first[i])
            second[i] += f32(0.01) * (total * total + f32(1e-16) - second[i])
            moved = theta[i] - rate * speed[i] * first[i] / np.sqrt(second[i])
            theta[i] = moved if abs(moved) > _TINY else _TINY
            mean[i] += pull * (theta[i] - mean[i])
    return noise
