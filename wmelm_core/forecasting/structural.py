"""Structural models of one series on one scale: a level, a trend, a transient, terms and noise."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from wmelm_core.forecasting import estimating, kalman
from wmelm_core.forecasting.kalman import LEVEL, N_STATES, NOISE, SLOPE, SLOPE_LIFE
from wmelm_core.forecasting.proposing import Proposal
from wmelm_core.forecasting.relevance import Prior, relevance
from wmelm_core.forecasting.timeline import Timeline
from wmelm_core.stored import Floats, Ints

REFIT = 1.5  # the change in the logarithm of a weight that is worth a new estimate
DRIFT_PRIOR = 100.0  # the variance of the rise over the whole span: almost no opinion


class Member(NamedTuple):
    """One fitted model.

    `level` is on the timeline's grid, and the terms' `weights` are at its knots. `left_out`
    predicts each row from all the others, and `tested` the backtest's rows from their origins.
    `growth` is a forecast's variance at the timeline's horizons, and `noise` that of a reading,
    both over the variance of the leave-one-out errors.
    """

    level: Floats
    weights: Floats
    left_out: Floats
    tested: Floats
    growth: Floats
    noise: float


@dataclass(frozen=True)
class Structure:
    """A standardised target `y` with its terms `h`, (n, p), and a first estimate of its model."""

    line: Timeline
    y: Floats
    w: Floats
    h: Floats
    proposal: Proposal
    dynamics: Floats
    prior: Prior

    @classmethod
    def of(cls, line: Timeline, y: Floats, w: Floats, h: Floats, proposal: Proposal) -> Self:
        """The terms' weights and the dynamics are estimated in turn."""
        dynamics, columns = estimating.first_guess(line), np.column_stack([h, y])
        rest = y - h @ estimating.least_squares(
            estimating.moments(line.steps, w, columns, dynamics)
        )
        dynamics = estimating.fit_dynamics(line.steps, w, rest, dynamics, estimating.ALL)
        return cls.given(line, y, w, h, proposal, dynamics)

    @classmethod
    def given(
        cls, line: Timeline, y: Floats, w: Floats, h: Floats, proposal: Proposal, dynamics: Floats
    ) -> Self:
        gram = estimating.moments(line.steps, w, np.column_stack([h, y]), dynamics)
        prior = relevance(gram, proposal.groups, proposal.names)
        return cls(line, y, w, h, proposal, dynamics, prior)

    @cached_property
    def rest(self) -> Floats:
        return self.y - self.h @ self.prior.means

    @cached_property
    def residuals(self) -> Floats:
        """Leave-one-out residuals, with the terms' weights held fixed."""
        h, none = np.empty((len(self.y), 0)), np.empty(0)
        fixed = self.line.steps, self.w, self.rest, h
        return _smooth(*fixed, self.dynamics, none, none, np.empty(0, np.int64))[1]

    def reweighted(self, w: Floats) -> Self:
        """The model with other weights, estimated afresh if any differs much."""
        if (abs(np.log(w / self.w)) < REFIT).all():
            return replace(self, w=w)
        return self.of(self.line, self.y, w, self.h, self.proposal)

    def member(self, steady: bool) -> Member:
        """With a `steady` trend, the average of the whole span; or else with one that wanders."""
        line, kept = self.line, self.prior.variances > 0
        trend = (line.steps - line.steps.mean()) / line.span
        h = np.column_stack([self.h[:, kept], trend])
        prior = np.r_[self.prior.variances[kept], DRIFT_PRIOR * steady]
        # The stronger a periodic node is, the faster its weight wanders.
        periodic = np.arange(len(kept)) < len(self.proposal.terms.waves)
        wander = np.r_[(periodic * np.sqrt(self.prior.variances))[kept], 0.0]
        if steady:
            dynamics = estimating.with_drift(line, self.w, self.rest, self.dynamics)
        else:
            dynamics = estimating.with_slope(line, self.w, self.rest, self.dynamics)
        if wander.any():
            wander /= wander.sum()
            dynamics = estimating.with_seasons(line, self.w, self.y, h, dynamics, prior, wander)

        (w, y), on_grid = np.zeros((2, len(line.grid))), np.zeros((len(line.grid), h.shape[1]))
        w[line.rows], y[line.rows], on_grid[line.rows] = self.w, self.y, h
        states, residuals, known = _smooth(
            line.grid, w, y, on_grid, dynamics, prior, wander, line.rows[line.origins]
        )
        residuals = residuals[line.rows]
        damped = np.minimum(line.grid, 0) + line.span * np.tanh(line.grid.clip(0) / line.span)
        rise = states[:, -1] * (damped - line.steps.mean()) / line.span
        weights = np.zeros((len(line.knots), len(kept)))
        weights[:, kept] = states[line.knots, N_STATES:-1]
        origin, row, horizon = line.trials
        push, left, _ = kalman.ahead(dynamics, horizon)
        tested = (h @ known[:, N_STATES:].T)[row, origin] + known[origin, 0]
        tested += push * known[origin, 1] + left * known[origin, 2]
        spread = np.average(residuals**2, weights=self.w) + estimating.LEAST_NOISE
        return Member(
            states[:, 0] + states[:, 2] + rise,
            weights,
            self.y - residuals,
            tested,
            1 + _added_variance(line, dynamics, spread, steady) / spread,
            min(dynamics[NOISE] / spread, 1.0),
        )


def _added_variance(line: Timeline, dynamics: Floats, spread: float, steady: bool) -> Floats:
    """At each horizon: from what will yet happen, and from not knowing the present trend."""
    push, _, grown = kalman.ahead(dynamics, line.horizons)
    if steady:
        unsure = dynamics[LEVEL] / line.span + 12 * spread / len(line.steps) / line.span**2
        return grown + unsure * line.horizons**2
    a_step = 2 * dynamics[SLOPE] / dynamics[SLOPE_LIFE]
    return grown + push**2 * min(dynamics[SLOPE], np.sqrt(a_step * dynamics[LEVEL]) + a_step)


def _smooth(
    steps: Floats,
    w: Floats,
    y: Floats,
    h: Floats,
    dynamics: Floats,
    prior: Floats,
    wander: Floats,
    origins: Ints,
) -> tuple[Floats, Floats, Floats]:
    """The smoothed states, the leave-one-out residuals, and the filtered states at the origins."""
    start = kalman.first_variances(dynamics, prior)
    states = np.empty((len(y), len(start)))
    *errors, known = kalman.forward(steps, w, y, h, dynamics, start, wander, origins, states)
    return states, kalman.backward(steps, w, h, dynamics, start, wander, *errors, states), known
