"""The standard deviation of a network's curve, from what its model holds.

Nothing is stored for it. It is derived when first asked for, so it follows updates, and models
that were saved by any version have it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wmelm_core.model.network import Network
from wmelm_core.model.sample import HeldRows
from wmelm_core.model.statistics import Memory
from wmelm_core.numerics.compiled import serial_blas
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats

FREEDOM = 10  # of Student's t for a band, since the deviation is itself an estimate
LEVEL = 0.9  # at which the band of an interpolant is as wide as its prediction interval


def multiple(level: float) -> float:
    """How many standard deviations hold the true curve at this rate."""
    from scipy.special import stdtrit

    return float(stdtrit(FREEDOM, (1 + level) / 2))


@dataclass(frozen=True)
class Curve:
    """One target's network, with its rows and its column of the held-out sample."""

    network: Network
    memory: Memory
    held: HeldRows
    target: int

    def std(self, x: Floats, distance: Floats) -> Floats:
        """(n,), for encoded rows that are taken to be at least `distance` from the data."""
        network = self.network
        assert network.noise is not None
        link, predicted = network.link, network.predict(x)[:, 0]
        size = network.error_size(x, predicted, distance, self.share)
        size *= link.stretch(link.centres(predicted))
        return size * (network.noise.multiple(LEVEL) / multiple(LEVEL))

    @cached_property
    def share(self) -> Callable[[Floats], Floats]:
        from wmelm_core.uncertainty.curve import CurveShare  # so that predicting needs no SciPy

        network, past = self.network, self.memory.past
        if (posterior := network.posterior) is not None:
            return lambda unit: (parts := posterior.variances(unit))[0] / parts.sum(axis=0)
        actual, predicted = self.held.actual[:, self.target], self.held.predicted[:, self.target]
        known = ~np.isnan(actual + predicted)
        x, actual, predicted = self.held.x[known], actual[known], predicted[known]
        rows = past if isinstance(past, Rows) else Rows(x, actual, np.ones(len(x)))
        if len(rows) < 2 or not np.ptp(rows.y):
            return lambda unit: np.ones(len(unit))
        link = network.link
        y = (link.fitted(rows.y) - network.offset) / network.scale
        others = np.array([link.fitted(actual), link.centres(network.predict(x)[:, 0])])
        errors = (others - link.centres(predicted)) / network.scale
        assert network.noise is not None
        # The process sees the rows as the learners did: on their axes, and with their noise.
        unit, warp = network.box(rows.x), network.support.squeeze or (lambda unit: unit)
        w = rows.w / network.noise.size(unit, network.standardised(network.predict(rows.x))[:, 0])
        with serial_blas():
            share = CurveShare.of(Rows(warp(unit), y, w / w.mean()), self.memory.n_rows, *errors)
        return lambda unit: share(warp(unit))
