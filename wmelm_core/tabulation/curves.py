"""Any curve as one piecewise polynomial, whose knots are as close as the curve needs."""

from collections.abc import Sequence

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.learners.changepoints.layer import ORDER, PiecewisePolynomial
from wmelm_core.stored import Floats

FIRST_KNOTS, MAX_KNOTS = 1025, 300_000
NARROWEST = 1e-12  # an interval that still misses at this width holds a jump


def piecewise(layers: Sequence[Layer], probes: Floats, errors: Floats) -> PiecewisePolynomial:
    """Intervals are cut in three until both cuts are within the `errors` of the nearest probes."""

    def values(x: Floats) -> Floats:
        return base.values(layers, x.reshape(-1, 1))[:, 0].reshape(x.shape)

    order = np.argsort(probes)
    probes, errors = probes[order], errors[order]
    knots = np.r_[np.linspace(0, 1, FIRST_KNOTS), probes]
    if (places := base.places(layers)) is not None:  # so that no narrow node is missed
        knots = np.r_[knots, (places[0] + places[1] * [-1, 0, 1]).clip(0, 1).ravel()]
    knots = np.unique(knots.round(12))
    heights = values(knots)
    while True:
        table = through(knots, heights)
        cuts = knots[:-1, None] + np.diff(knots)[:, None] * [1 / 3, 2 / 3]
        wanted, after = values(cuts), np.searchsorted(probes, cuts[:, 0])
        allowed = np.minimum(errors[(after - 1).clip(0)], errors[after.clip(max=len(errors) - 1)])
        missed = (
            abs(table.at(cuts.reshape(-1, 1)).reshape(cuts.shape) - wanted).max(axis=1) > allowed
        )
        missed &= np.diff(knots) > NARROWEST
        if not missed.any() or len(knots) > MAX_KNOTS:
            return table
        knots, heights = np.r_[knots, cuts[missed].ravel()], np.r_[heights, wanted[missed].ravel()]
        order = np.argsort(knots)
        knots, heights = knots[order], heights[order]


def through(knots: Floats, heights: Floats) -> PiecewisePolynomial:
    """Each knot has the parabola through itself and its two neighbours."""
    coefs, chords = np.zeros((len(knots), ORDER)), np.diff(heights) / np.diff(knots)
    coefs[:, 0], coefs[:, 1] = heights, np.gradient(heights, knots, edge_order=2)
    coefs[:, 2] = np.pad(np.diff(chords) / (knots[2:] - knots[:-2]), 1, "edge")
    return PiecewisePolynomial(knots, coefs, np.zeros(len(knots), np.int64), 1e-8)
