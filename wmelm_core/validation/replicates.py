"""Replicates: rows that were taken at the same setting of the inputs.

A row is easy to predict from its replicates, but users ask about new settings. So replicates are
pooled before any learner sees them, and each is then held out together with the others.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from wmelm_core.preprocessing.duplicates import row_hashes
from wmelm_core.rows import MAX_SET_POINTS, Rows, subsample
from wmelm_core.stored import Floats, Ints

MIN_SETTINGS = 3
MIN_REPLICATED = 0.1  # the share of rows that must repeat an earlier one
FEW_SETTINGS = 150  # up to here, equal inputs are always pooled
# Otherwise replicates are pooled if their variance is below this share of that between
# neighbouring settings. Inputs that are only nearly equal need stronger evidence.
ALIKE, ALIKE_IF_NEAR = 0.5, 0.1
ISOLATED = 4.0  # the next setting is this many times as far as a row's farthest replicate
SEPARATED = 3.0  # and its mean reading is this many times the sum of their deviations away
# The share of the steps that must be so. The readings of a few set points, all replicated, may
# overlap where a sensor saturates.
CLEAR, CLEAR_IF_DESIGNED = 0.5, 0.24
PROBES, MAX_SEARCHED_ROWS = 48, 30_000


@dataclass(frozen=True)
class Replicates:
    """`labels` numbers each row's setting. `settings` has their mean x and y and total weight."""

    rows: Rows
    labels: Ints
    settings: Rows

    @classmethod
    def of(cls, rows: Rows, keys: np.ndarray) -> Self:
        _, first, labels = np.unique(keys, return_index=True, return_inverse=True)
        labels = np.argsort(np.argsort(first))[labels]  # in order of appearance, in any units
        first, w = np.sort(first), np.bincount(labels, rows.w).astype(float)
        x, y = rows.x[first], rows.y[first]
        for mean, values in (*zip(x.T, rows.x.T, strict=True), (y, rows.y)):
            mean += np.bincount(labels, rows.w * (values - mean[labels])) / w  # exact if equal
        return cls(rows, labels, replace(rows.take(first), x=x, y=y, w=w))

    @classmethod
    def of_equal_inputs(cls, rows: Rows) -> Self:
        return cls.of(rows, np.unique(rows.x, axis=0, return_inverse=True)[1])

    @property
    def counts(self) -> Ints:
        return np.bincount(self.labels)

    def scatter(self, residuals: Floats) -> Floats:
        """Each setting's weighted sum of squares of these values about their mean."""
        w = self.rows.w
        means = np.bincount(self.labels, w * residuals) / self.settings.w
        return np.bincount(self.labels, w * (residuals - means[self.labels]) ** 2).astype(float)

    def variances(self) -> tuple[float, float]:
        """That of a reading about its setting's mean, and of one about a neighbouring setting."""
        within = self.scatter(self.rows.y).sum() / max(len(self.rows) - len(self.settings), 1)
        x, y, w = self.settings.x, self.settings.y, self.settings.w
        probes = subsample(np.arange(len(x)), int(np.clip(3e7 // x.size, 50, 1000)))
        distances = cdist(x[probes], x)
        distances[np.arange(len(probes)), probes] = np.inf
        nearest = distances.argmin(axis=1)
        between = (y[probes] - y[nearest]) ** 2 - within * (1 / w[probes] + 1 / w[nearest])
        return within, within + max(between.mean() / 2, 0)

    def pooled(self) -> Rows:
        """The settings, weighted as a random effect for each setting would weigh them."""
        within, total = self.variances()
        w = 1 / (total - within + within / self.settings.w + 1e-300)
        return replace(self.settings, w=w / w.mean())


def find_replicates(rows: Rows) -> Replicates | None:
    """The rows' replicates, if there are enough of them to flatter a held-out row."""
    for find, alike in (_equal_inputs, ALIKE), (_equal_targets, 1), (_near_inputs, ALIKE_IF_NEAR):
        if (keys := find(rows)) is None:
            continue
        found = Replicates.of(rows, keys)
        count = len(found.settings)
        if not MIN_SETTINGS <= count <= (1 - MIN_REPLICATED) * len(rows):
            continue
        within, total = found.variances()
        few = find is _equal_inputs and count <= FEW_SETTINGS and rows.x.shape[1] <= 3
        if np.ptp(found.settings.y) and (few or within < alike * total):
            return found
    return None


def counts_or_codes(x: Floats) -> np.ndarray:
    """Whether each input holds whole numbers, mostly one apart, so that nothing lies between."""
    seen = subsample(x, 2000)
    found = (seen == seen.round()).all(axis=0)
    steps = (np.diff(np.unique(column)) for column in seen.T[found])
    found[found] = [len(step) < 2 or np.median(step) == 1 for step in steps]
    return found


def _repeated(x: Floats) -> np.ndarray | None:
    """A hash of each row, unless a slice of the hashes' range shows that few are equal."""
    keys = row_hashes(np.ascontiguousarray(x), np.zeros(len(x)))
    some = keys[keys <= np.uint64(min(5000 * 2**64 // len(x), 2**64 - 1))]
    return keys if len(np.unique(some)) <= (1 - MIN_REPLICATED) * len(some) else None


def _equal_inputs(rows: Rows) -> np.ndarray | None:
    return _repeated(rows.x)


def _equal_targets(rows: Rows) -> np.ndarray | None:
    """An inverse calibration: the target was set, and one input is a noisy reading of it."""
    (n, d), x = rows.x.shape, rows.x
    if d > 3 or n > MAX_SEARCHED_ROWS or len(np.unique(rows.y)) > n / 2:
        return None
    for axis in range(d):
        others = np.delete(x, axis, axis=1)
        if (keys := _repeated(np.column_stack([others, rows.y]))) is None:
            continue
        reading = Replicates.of(replace(rows, y=x[:, axis].copy()), keys)
        means, counts = reading.settings.y, reading.counts
        if len(means) < MIN_SETTINGS or np.mean(counts > 1) < 0.5:
            continue
        # The readings of one setting must be close, beside the step to the next along the curve.
        curve = np.unique(np.delete(reading.settings.x, axis, 1), axis=0, return_inverse=True)[1]
        order = np.lexsort((means, curve))
        same = np.diff(curve[order]) == 0
        spread = np.sqrt(reading.scatter(reading.rows.y) / reading.settings.w)[order]
        clear = np.diff(means[order]) > SEPARATED * (spread[1:] + spread[:-1])
        # Lone readings, such as a spectrum's highest counts, have no spread and prove nothing.
        clear &= np.maximum(counts[order][1:], counts[order][:-1]) > 1
        designed = counts.min() > 1 and len(np.unique(rows.y)) <= MAX_SET_POINTS
        share = CLEAR_IF_DESIGNED if designed else CLEAR
        if clear[same].sum() > max(MIN_SETTINGS - 2, share * same.sum()):
            return keys
    return None


def _near_inputs(rows: Rows) -> Ints | None:
    """Tight clusters, as when the inputs are measured too. Positive ones may be on a log axis."""
    if not 2 * MIN_SETTINGS <= len(rows) <= MAX_SEARCHED_ROWS or rows.x.size > 1e6:
        return None
    axes = [rows.x]
    if rows.origin is not None and rows.x.shape[1] <= 3 and (rows.x > rows.origin[:-1]).all():
        logs = np.log(rows.x - rows.origin[:-1])
        axes.append(logs / (np.ptp(logs, axis=0) + 1e-300))
    for x in axes:
        distances = np.sort(cdist(subsample(x, PROBES), x))[:, 1 : len(x) // MIN_SETTINGS + 1]
        jumps = distances[:, 1:] > ISOLATED * distances[:, :-1] + 1e-12
        last = (jumps * np.arange(1, distances.shape[1])).argmax(axis=1)[:, None]
        inner, outer = (np.take_along_axis(distances, last + step, 1) for step in (0, 1))
        radius = max(np.sqrt(np.median(inner) * np.median(outer)), np.median(outer) / 20)
        if np.mean(jumps.any(axis=1) & ((inner < radius) & (outer > radius))[:, 0]) < 0.7:
            continue
        labels, tree = np.full(len(x), -1), KDTree(x)
        for row in range(len(x)):
            if labels[row] < 0:
                labels[tree.query_ball_point(x[row], radius)] = row
        return labels
    return None
