"""Fewer nodes for nearly the same function.

A process may have a centre at every row, and the wavelets of five folds repeat one another. So each
layer of a blend is replaced by the fewest of its nodes that match it, with new output weights. The
less weight that it has in the blend, the fewer are needed.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.spatial import KDTree

from wmelm_core.ensemble.blender import Blender
from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.layers.warp import Warped
from wmelm_core.learners.gaussian_process.multiscale.layer import (
    MultiscaleProcess,
    covariance,
    scaled,
)
from wmelm_core.learners.splines.layer import SplineLattice
from wmelm_core.learners.wavelets.layer import Wavelets
from wmelm_core.numerics import cholesky
from wmelm_core.stored import Floats, Ints
from wmelm_core.tabulation import grids

# A layer may change by the lesser of these shares of the held-out error and of the curve's own,
# which raises them by 0.3% and 2% at most. Wavelets are few, and are worth only a part of that.
ERROR_SHARE, CURVE_SHARE, WAVELETS_PART = 0.08, 0.2, 0.25
JUDGING_ROWS = 2000  # held-out rows that measure those errors
MIN_PROBES, NEIGHBOURS = 2000, 4
FAR_PROBES, FAR_WEIGHT = 300, 0.1  # anywhere in the box, so that nothing runs wild in a gap
FIRST_CENTRES, GROWTH = 24, 1.6
DECLINE = 2, 1.3  # the most that the difference falls, as a power of the centres: curve, surface
MAX_SHARE, MAX_WORK = 0.7, 2e9  # of the centres, and of the probes times the square of the centres
MIN_LEFT = 0.1  # of 1 − leverage; a centre may serve only the one probe that lies on it
JITTER = 1e-12


@dataclass(frozen=True)
class Probes:
    """Points at which layers are compared. Differences times `root_w` may have a size of 1."""

    x: Floats
    root_w: Floats

    @classmethod
    def among(cls, x: Floats, root_w: Floats, rng: np.random.Generator) -> Self:
        """The rows; then points between each and a neighbour, with its weight; then far ones."""
        rows, d = np.resize(np.arange(len(x)), max(len(x), MIN_PROBES)), x.shape[1]
        near = KDTree(x).query(x, min(NEIGHBOURS * d, len(x)))[1]
        others = near[rows, rng.integers(near.shape[1], size=len(rows))]
        between = x[rows] + rng.random((len(rows), 1)) * (x[others] - x[rows])
        far = np.full(FAR_PROBES, FAR_WEIGHT * np.median(root_w))
        points = np.vstack([x, between, rng.random((FAR_PROBES, d))])
        return cls(points, np.r_[root_w, root_w[rows], far])

    def values(self, layer: Layer) -> Floats:
        return self.root_w * base.values([layer], self.x)[:, 0]


def thinned(blender: Blender, weights: Floats, w: Floats, noise: float) -> Blender:
    """The blender with fewer nodes in the candidates that have `weights`.

    `w` is each row's precision. The curve's own variance is E[e·c], where e is a row's held-out
    residual and c how far its prediction moves once it is fitted. Across lines that is far more
    than on them, so there the `noise` limits it.
    """
    cv, pairs = blender.cv, list(zip(blender.candidates, weights, strict=True))
    held, predicted = cv.held_out[:JUDGING_ROWS], blender.predicted(weights)[:JUDGING_ROWS, 0]
    fitted = sum(share * base.values(c.layers, cv.x[held])[:, 0] for c, share in pairs if share)
    errors, robust = cv.centred[held, 0] - predicted, blender.precision
    assert robust is not None
    whole, curve = (
        max(np.average(errors * each, weights=(cv.w[held] * robust[:JUDGING_ROWS])), 0) ** 0.5
        for each in (errors, fitted - predicted)
    )
    allowed = min(ERROR_SHARE * (noise if cv.rows.on_lines else whole), CURVE_SHARE * curve)
    if not allowed:
        return blender
    root_w = np.sqrt(w * cv.w / np.mean(w * cv.w)) / allowed
    probes = Probes.among(cv.x, root_w, np.random.default_rng(0))

    def fewer(layers: tuple[Layer, ...], share: float) -> tuple[Layer, ...]:
        own = replace(probes, root_w=share * probes.root_w)
        return tuple(with_fewer_nodes(layer, own) for layer in layers)

    found = [replace(c, layers=fewer(tuple(c.layers), share)) if share else c for c, share in pairs]
    return replace(blender, candidates=found)


def with_fewer_nodes(layer: Layer, probes: Probes) -> Layer:
    if isinstance(layer, Warped):
        warped = replace(probes, x=layer.warp(probes.x))
        return replace(layer, layers=tuple(with_fewer_nodes(each, warped) for each in layer.layers))
    if isinstance(layer, MultiscaleProcess):
        return _fewer_centres(layer, probes)
    if isinstance(layer, Wavelets):
        return _fewer_wavelets(layer, replace(probes, root_w=probes.root_w / WAVELETS_PART))
    return _fewer_cells(layer, probes) if isinstance(layer, SplineLattice) else layer


def _fewer_centres(process: MultiscaleProcess, probes: Probes) -> MultiscaleProcess:
    """Centres are added where the difference is largest, and weighted by least squares.

    The difference is judged by leaving out each probe in turn.
    """
    most = int(min(MAX_SHARE * process.n_nodes, (MAX_WORK / len(probes.x)) ** 0.5))
    if most < 2 * FIRST_CENTRES:
        return process
    at, points = scaled(probes.x, process.metric), scaled(process.centres, process.metric)
    nearest, chosen = KDTree(points.T).query(at.T)[1], np.empty(0, np.int64)
    missed = wanted = probes.values(process)
    for count in most // GROWTH ** np.arange(
        np.log(most / FIRST_CENTRES) // np.log(GROWTH), -1, -1
    ):
        misses = np.bincount(nearest, missed**2, process.n_nodes).astype(np.float64)
        chosen = _extended(chosen, int(count), points, misses)
        own = np.ascontiguousarray(points[:, chosen])
        among = covariance(own, own, process.variances)
        whitener = cholesky.whitener(among, JITTER * among.diagonal())
        features = _times(covariance(at, own, process.variances), whitener)
        features *= probes.root_w[:, None]
        gram = features.T @ features
        root = cholesky.whitener(gram, JITTER * gram.diagonal())
        coefs = root @ (wanted @ features @ root)
        missed = wanted - features @ coefs
        if _rms(missed) <= 1:
            scores = _times(features, root)
            left = np.maximum(1 - np.einsum("ij,ij->i", scores, scores), MIN_LEFT)
            if _rms(missed / left) <= 1:
                return replace(process, centres=process.centres[chosen], weights=whitener @ coefs)
        if (
            _rms(missed) > (most / count) ** DECLINE[probes.x.shape[1] > 1]
        ):  # even a hopeful decline would not be enough
            break
    return process


def _times(matrix: Floats, upper: Floats) -> Floats:
    """The product with an upper triangular matrix, written over `matrix`."""
    return dtrmm(1, upper.T, matrix.T, lower=True, overwrite_b=True).T


def _extended(chosen: Ints, count: int, points: Floats, misses: Floats) -> Ints:
    """Each further centre has the largest product of its miss and its distance from the others."""
    gaps = KDTree(points.T[chosen]).query(points.T)[0] if len(chosen) else np.full(len(misses), 1e9)
    for _ in range(count - len(chosen)):
        best = (misses * gaps).argmax()
        gaps = np.minimum(gaps, np.sqrt(((points - points[:, [best]]) ** 2).sum(axis=0)))
        chosen = np.union1d(chosen, best)
    return chosen


def _fewer_wavelets(layer: Wavelets, probes: Probes) -> Wavelets:
    """Backward elimination: the node whose work the others can best take over goes first."""
    columns = probes.root_w[:, None] * layer.hidden(probes.x) * layer.weights
    gram = columns.T @ columns / len(columns)
    gram += np.diag(1e-9 * gram.diagonal() + JITTER)
    kept, factors = np.arange(layer.n_nodes), np.ones(layer.n_nodes)
    while len(kept) > 1:
        losses = factors**2 / np.linalg.inv(gram[np.ix_(kept, kept)]).diagonal()
        fewer, change = np.delete(kept, losses.argmin()), -np.ones(layer.n_nodes)
        trial = np.linalg.solve(gram[np.ix_(fewer, fewer)], gram[fewer].sum(axis=1))
        change[fewer] += trial
        if change @ gram @ change > 1:
            break
        kept, factors = fewer, trial
    shapes = layer.frames[kept], layer.coefs[kept], layer.terms[kept]
    return Wavelets(*shapes, layer.weights[kept] * factors, layer.ridge[kept] / factors**2)


def _fewer_cells(lattice: SplineLattice, probes: Probes) -> SplineLattice:
    """The side that is missed least is halved, again and again."""
    wanted, best = probes.values(lattice), lattice
    while (sides := np.subtract(best.weights.shape, 2)).max() > 1:
        halved = [sides // (1 + unit) for unit in np.eye(len(sides), dtype=np.int64)[sides > 1]]
        trials = [grids.lattice(grids.sampled(lattice, each)) for each in halved]
        excesses = [_rms(probes.values(trial) - wanted) for trial in trials]
        if min(excesses) > 1:
            break
        best = replace(trials[np.argmin(excesses)], ridge=lattice.ridge)
    return best


def _rms(values: Floats) -> float:
    return float(np.mean(values**2) ** 0.5)
