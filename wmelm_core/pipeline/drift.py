"""The drift test: whether new rows are what a network expects, or need nodes that it lacks."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wmelm_core.model.network import Network
from wmelm_core.model.statistics import probabilities
from wmelm_core.rows import SUBSAMPLE_ROWS, Rows
from wmelm_core.stored import Floats

CAP = 8.0  # an outlier counts as an error of no more than this many σ
OUTLIER = 3.0  # an outlier is this many times as far off as the 99.9% interval reaches
TOLERANCE = 1.25  # a loss this many times the expected one is worth new nodes
STANDARD_ERRORS = 4.0
REMOTE_SHARE = 0.01  # of the rows may be outside, besides those expected past the range
NEAR_BOX = 0.02  # rows no farther out than this still count towards the weights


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
        if self.loss > TOLERANCE * self.expected + STANDARD_ERRORS * np.sqrt(self.variance):
            ratio = self.loss / self.expected
            return f"The loss on the new rows is {ratio:.1f} times what the model expects."
        return None


def measure_drift(
    network: Network, rows: Rows, outputs: Floats
) -> tuple[DriftTest, NDArray[np.bool_]]:
    """The test's sums over these rows, and which of them may move the weights."""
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
    else:
        errors = abs(rows.y - outputs[:, 0])
        size = network.error_size(x, outputs[judged, 0])
        usual = np.minimum(network.noise.scores, CAP) ** 2
        loss = (np.minimum(errors[judged] / size, CAP) ** 2).sum()
        expected, variance = len(y) * usual.mean(), len(y) * usual.var()
        limit = OUTLIER * network.noise.multiple(0.999)
        suspects = np.flatnonzero(errors > limit * size.min(initial=np.inf))
        size = network.error_size(rows.x[suspects], outputs[suspects, 0])
        trusted[suspects] &= errors[suspects] <= limit * size
    remote = np.count_nonzero(network.assess(x)[1])
    counts = len(rows), int((~trusted).sum()), len(y), int(remote)
    return DriftTest(*counts, float(loss), float(expected), float(variance)), trusted
