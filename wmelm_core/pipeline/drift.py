"""The drift test: whether new rows are what a network expects, or need nodes that it lacks."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from wmelm_core.model.network import Network
from wmelm_core.model.statistics import probabilities
from wmelm_core.rows import SUBSAMPLE_ROWS, Rows, subsample
from wmelm_core.stored import Floats

CAP = 8.0  # no row counts as an error of more than this many σ
OUTLIER = 3.0  # an outlier is this many times as far off as the 99.9% interval reaches
OUTLIER_SHARE = 0.1  # if more of the rows are that far off, the target has drifted
NEIGHBOURS = 7  # and so it has where most of so many rows are, in a run or side by side
FILL_VALUE = 10.0  # times the target's spread and the rows' median error: no drift, but a -9999
TOLERANCE = 1.25  # a loss this many times the expected one is worth new nodes
STANDARD_ERRORS = 4.0
REMOTE_SHARE = 0.01  # of the rows may be outside, besides those expected past the range
NEAR_BOX = 0.02  # rows no farther out than this still count towards the weights

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class DriftTest:
    """Sums over new rows. `loss`, what it should be (`expected`, `variance`) and `remote` are
    taken over `n_judged` of them. Rows `set_aside` are outliers, or far beyond the box."""

    n_rows: int
    set_aside: int
    n_judged: int
    remote: int
    loss: float
    expected: float
    variance: float

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def verdict(self, network: Network, grown_on: int) -> str | None:
        """Why the network needs new nodes, if it does."""
        by_chance = self.n_judged * (REMOTE_SHARE + 2 * len(network.box.columns) / grown_on)
        if self.remote > by_chance + STANDARD_ERRORS * np.sqrt(by_chance):
            share = self.remote / self.n_judged
            return f"{share:.0%} of the new rows lie outside the data that the nodes were grown on."
        if self.loses_too_much():
            ratio = self.loss / self.expected
            return f"The loss on the new rows is at least {ratio:.1f} times what the model expects."
        return None

    def loses_too_much(self, slack: float = 1.0) -> bool:
        chance = STANDARD_ERRORS * np.sqrt(self.variance)
        return bool(self.loss > slack * (TOLERANCE * self.expected + chance))


def measure_drift(
    network: Network, rows: Rows, outputs: Floats, coded: Mask, suspect: Mask
) -> tuple[DriftTest, Mask, Mask]:
    """The test's sums over these rows, which may move the weights, and which are no outliers.

    `coded` rows are outliers, and `suspect` ones may be.
    """
    box = network.box
    margin = max(box.reach[0].max(), 1 - box.reach[1].min())
    trusted = box.enter(rows.x, network.slopes, 1)[2] <= margin + NEAR_BOX
    judged = np.arange(0, len(rows), 1 + len(rows) // SUBSAMPLE_ROWS)
    x, y = rows.x[judged], rows.y[judged]
    if network.noise is None:
        chances = probabilities(outputs[judged]).clip(1e-6)
        loss = -np.log(chances[np.arange(len(y)), y.astype(np.int64)]).sum()
        expected = -(chances * np.log(chances)).sum()
        variance = (chances * np.log(chances) ** 2).sum()
        sound = np.ones(len(rows), bool)
    else:
        link = network.link
        errors = abs(link.fitted(rows.y) - link.centres(outputs[:, 0]))
        size = network.error_size(x, outputs[judged, 0])
        usual = np.minimum(network.noise.scores, CAP) ** 2
        limit = OUTLIER * network.noise.multiple(0.999)
        if link.is_log and (no_log := (rows.y <= 0) & ~coded).any():
            trusted &= ~no_log
            suspect = np.where(no_log, no_log.mean() <= OUTLIER_SHARE, suspect)
        far = suspect & (errors > limit * size.min(initial=np.inf))
        far[far] = errors[far] > limit * network.error_size(rows.x[far], outputs[far, 0])
        sound = ~coded & ~_outliers(network, rows.x, errors, far)
        trusted &= sound
        losses = (np.minimum(errors[judged] / size, CAP) ** 2)[sound[judged]]
        loss = losses.sum()
        expected, variance = len(losses) * usual.mean(), len(losses) * usual.var()
    remote = np.count_nonzero(network.assess(x)[1])
    counts = len(rows), int((~trusted).sum()), len(y), int(remote)
    return DriftTest(*counts, float(loss), float(expected), float(variance)), trusted, sound


def _outliers(network: Network, x: Floats, errors: Floats, far: Mask) -> Mask:
    """Which of the `far` rows are outliers. Rows that are off together have drifted."""
    if far.sum() <= 2:
        return far
    filled = far & (errors > FILL_VALUE * max(network.scale, np.median(errors)))
    off = far & ~filled
    if off.sum() > OUTLIER_SHARE * len(off):
        return filled
    half = NEIGHBOURS // 2
    together = np.convolve(np.pad(off, half), np.ones(NEIGHBOURS), "valid") > half
    if len(network.box.columns) <= 3 and off.any():  # among more inputs, no rows are close
        some = subsample(np.arange(len(x)))
        near = some[KDTree(network.box(x[some])).query(network.box(x[off]), NEIGHBOURS)[1]]
        together[off] |= off[near].sum(axis=1) > half
        for _ in range(half):  # out to the rim of a region that has drifted
            together[off] |= together[near].any(axis=1)
    return filled | (off & ~together)
