"""Ordinary kriging of many small tiles, each from its own neighbours, under several kernels.

With r = |(x − x′)·M|, the kernel is k = (1 + s·r)·exp(−r): exponential at s = 0, and Matérn 3/2
at s = 1. A row of weight w has noise τ/w. Each tile has its own mean and variance.
"""

from typing import NamedTuple

import numpy as np

from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.numerics.elementary import exp
from wmelm_core.stored import Floats, Ints

MEAN_VARIANCE = 10.0  # the prior variance of a tile's mean about that of its rows
SCORED = 0.6  # a kernel is scored on this share of the neighbours, the nearest, given the others
TEMPERATURE = 2.0  # of the likelihood, since no kernel is quite right and their errors cancel
MIN_SHARE = 0.15  # of the best kernel's weight; less is not worth predicting with


class Kernels(NamedTuple):
    """`metrics` holds each M, (count, 3, 3), `smoothness` each s and `noise` each τ."""

    metrics: Floats
    smoothness: Floats
    noise: Floats

    def take(self, which: Ints | list[int]) -> "Kernels":
        return Kernels(self.metrics[which], self.smoothness[which], self.noise[which])


@inlined
def _transform(x: Floats, metric: Floats, out: Floats) -> None:
    """(x·M)ᵀ, for `x` of shape (3, n)."""
    for axis in range(3):
        a, b, c = metric[0, axis], metric[1, axis], metric[2, axis]
        for i in range(x.shape[1]):
            out[axis, i] = a * x[0, i] + b * x[1, i] + c * x[2, i]


@inlined
def _covariance(points: Floats, i: int, a: float, b: float, c: float, smoothness: float) -> float:
    r = np.sqrt((points[0, i] - a) ** 2 + (points[1, i] - b) ** 2 + (points[2, i] - c) ** 2)
    return (1 + smoothness * r) * exp(-r)


@kernel
def _solve(
    points: Floats, y: Floats, noise: Floats, smoothness: float, upper: Floats, alpha: Floats
) -> float:
    """Put K⁻¹y in `alpha`, and return the log likelihood of the last rows given the first.

    K = UᵀDU is factorised in `upper`, which has one more column for y.
    """
    k = len(y)
    for i in range(k):
        row, start = upper[i], i & -4  # whole vectors
        for j in range(start, k):
            row[j] = _covariance(points, j, points[0, i], points[1, i], points[2, i], smoothness)
            row[j] += MEAN_VARIANCE
        row[i] += noise[i]
        row[k] = y[i]
        for earlier in range(0, i - 1, 2):  # two rows a pass halve the stores
            one, two = upper[earlier, start:], upper[earlier + 1, start:]
            a, b = upper[earlier, i] * alpha[earlier], upper[earlier + 1, i] * alpha[earlier + 1]
            part = row[start:]
            for j in range(len(part)):
                part[j] -= a * one[j] + b * two[j]
        if i % 2:
            a = upper[i - 1, i] * alpha[i - 1]
            for j in range(i, k + 1):
                row[j] -= a * upper[i - 1, j]
        alpha[i] = 1 / max(row[i], 1e-12)  # 1/D for now
    first, squares, log_det = int((1 - SCORED) * k), 1e-20, 0.0
    for i in range(first, k):
        squares += upper[i, k] ** 2 * alpha[i]
        log_det -= np.log(alpha[i])
    for i in range(k - 1, -1, -1):
        rest = upper[i, k]
        for j in range(i + 1, k):
            rest -= upper[i, j] * alpha[j]
        alpha[i] *= rest
    return -((k - first) * np.log(squares) + log_det) / 2


@kernel
def krige(
    x: Floats, y: Floats, w: Floats, neighbours: Ints, origins: Floats, offsets: Floats,
    kernels: Kernels, average: bool,
) -> tuple[Floats, Floats]:  # fmt: skip
    """Predict each tile at its origin plus each of the `offsets`, (3, q). `x` is (n, 3).

    `neighbours` lists each tile's rows, the nearest first. Returns the predictions under each
    kernel, (tiles, kernels, q), or only their `average`, (tiles, 1, q), and the log likelihoods.
    """
    (n_tiles, k), count, q = neighbours.shape, len(kernels.noise), offsets.shape[1]
    out, scores = np.zeros((n_tiles, 1 if average else count, q)), np.empty((n_tiles, count))
    near, values, noise = np.empty((3, k)), np.empty(k), np.empty(k)
    points, alphas, upper = np.empty((count, 3, k)), np.empty((count, k)), np.zeros((k, k + 4))
    queries = np.empty((count, 3, q))
    for index in range(count):
        _transform(offsets, kernels.metrics[index], queries[index])
    for tile in range(n_tiles):
        rows = neighbours[tile, ::-1]
        for i in range(k):
            values[i] = y[rows[i]]
            for axis in range(3):
                near[axis, i] = x[rows[i], axis] - origins[tile, axis]
        mean = values.mean()
        values -= mean
        for index in range(count):
            for i in range(k):
                noise[i] = kernels.noise[index] / w[rows[i]]
            _transform(near, kernels.metrics[index], points[index])
            smoothness = kernels.smoothness[index]
            scores[tile, index] = _solve(
                points[index], values, noise, smoothness, upper, alphas[index]
            )
        shares = np.exp((scores[tile] - scores[tile].max()) / TEMPERATURE)
        shares *= shares >= MIN_SHARE
        for index in range(count):
            share = shares[index] / shares.sum() if average else 1.0
            if share:
                total, at, own = out[tile, 0 if average else index], queries[index], points[index]
                total += share * (mean + MEAN_VARIANCE * alphas[index].sum())
                for i in range(k):
                    alpha, smoothness = share * alphas[index, i], kernels.smoothness[index]
                    a, b, c = own[0, i], own[1, i], own[2, i]
                    for j in range(q):
                        total[j] += alpha * _covariance(at, j, a, b, c, smoothness)
    return out, scores


def averaged(predictions: Floats, scores: Floats) -> Floats:
    """What `krige` averages, from the predictions and scores, both (tiles, kernels)."""
    shares = np.exp((scores - scores.max(axis=1, keepdims=True)) / TEMPERATURE)
    shares *= shares >= MIN_SHARE
    return (shares * predictions).sum(axis=1) / shares.sum(axis=1)
