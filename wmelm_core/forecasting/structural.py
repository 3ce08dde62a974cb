"""Structural models of one series on one scale: a level, a trend, a transient, terms and noise."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from wmelm_core.forecasting import estimating, kalman
from wmelm_core.forecasting.kalman import LEVEL, N_STATES, NOISE, SLOPE, SLOPE_LIFE, TRANSIENT
from wmelm_core.forecasting.layout import MIN_DATES
from wmelm_core.forecasting.proposing import Proposal
from wmelm_core.forecasting.relevance import Prior, relevance
from wmelm_core.forecasting.timeline import Timeline
from wmelm_core.stored import Floats

REFIT = 1.5  # the change in the logarithm of a weight that is worth a new estimate
NONE = np.empty(0)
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
        return self._smooth(self.rest, self.h[:, :0], self.dynamics, NONE, NONE)[1]

    def reweighted(self, w: Floats) -> Self:
        """The model with other weights, estimated afresh if any differs much."""
        if (abs(np.log(w / self.w)) < REFIT).all():
            return replace(self, w=w)
        return self.of(self.line, self.y, w, self.h, self.proposal)

    def members(self) -> dict[str, Member]:
        """A model for each kind of trend. A steady one is the average of the whole span, a turning
        one leaves that for a while and comes back, and a wandering one has no such average."""
        series = self.line, self.w, self.rest, self.dynamics
        if len(self.y) < MIN_DATES:  # a newcomer among longer series
            return {"no": self._member(estimating.without_trend(self.rest), steady=False)}
        found = {
            "steady": self._member(estimating.with_drift(*series, turning=False), steady=True),
            "wandering": self._member(estimating.with_slope(*series), steady=False),
        }
        if not estimating.is_fine(self.line):
            found["turning"] = self._member(estimating.with_drift(*series, turning=True), True)
        return found

    def _member(self, whole: Floats, steady: bool) -> Member:
        line, kept, dynamics = self.line, self.prior.variances > 0, whole
        trend = (line.steps - line.steps.mean()) / line.span
        h = np.column_stack([self.h[:, kept], trend])
        prior = np.r_[self.prior.variances[kept], DRIFT_PRIOR * steady]
        # The stronger a periodic node is, the faster its weight wanders.
        periodic = np.arange(len(kept)) < len(self.proposal.terms.waves)
        wander = np.r_[(periodic * np.sqrt(self.prior.variances))[kept], 0.0]
        # A model that follows each step of a fine series learns only short-term effects.
        if stiff := not steady and estimating.is_fine(line):
            dynamics = estimating.without_transient(line, whole)
        if wander.any():
            wander /= wander.sum()
            dynamics = estimating.with_seasons(line, self.w, self.y, h, dynamics, prior, wander)

        states, residuals, known = self._smooth(self.y, h, dynamics, prior, wander)
        damped = line.grid - _damping(line, line.grid.clip(0))
        rise = states[:, -1] * (damped - line.steps.mean()) / line.span
        level, weights = states[:, 0] + states[:, 2] + rise, np.zeros((len(line.knots), len(kept)))
        weights[:, kept] = states[line.knots, N_STATES:-1]
        origin, row, horizon = line.trials
        push, left, _ = kalman.ahead(dynamics, horizon)
        from_origins = h @ known[:, N_STATES:].T + known[:, 0]
        tested = from_origins[row, origin] + push * known[origin, 1] + left * known[origin, 2]
        tested -= known[origin, -1] * _damping(line, horizon) / line.span
        if stiff:  # the transient is then fitted to what is left
            dynamics, at_rows = whole, states[line.rows]
            missed = self.y - at_rows[:, 0] - np.einsum("ij,ij->i", h, at_rows[:, N_STATES:])
            only_transient = whole * ~np.isin(np.arange(len(whole)), [LEVEL, SLOPE])
            states, residuals, _ = self._smooth(missed, h[:, :0], only_transient, NONE, NONE)
            level += states[:, 0] + states[:, 2]
            last = self.y[line.origins] - from_origins[line.origins].diagonal()
            share = whole[TRANSIENT] / (whole[TRANSIENT] + whole[NOISE])
            tested += share * kalman.ahead(whole, horizon)[1] * last[origin]
        spread = np.average(residuals**2, weights=self.w) + estimating.LEAST_NOISE
        growth = 1 + _added_variance(line, dynamics, spread, steady) / spread
        noise = min(dynamics[NOISE] / spread, 1.0)
        return Member(level, weights, self.y - residuals, tested, growth, noise)

    def _smooth(
        self, y: Floats, h: Floats, dynamics: Floats, prior: Floats, wander: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The smoothed states, leave-one-out residuals, and the filtered states at the origins."""
        line, start = self.line, kalman.first_variances(dynamics, prior)
        (w, target), terms = np.zeros((2, len(line.grid))), np.zeros((len(line.grid), h.shape[1]))
        w[line.rows], target[line.rows], terms[line.rows] = self.w, y, h
        states, origins = np.empty((len(w), len(start))), line.rows[line.origins]
        model = terms, dynamics, start, wander
        *errors, known = kalman.forward(line.grid, w, target, *model, origins, states)
        return states, kalman.backward(line.grid, w, *model, *errors, states)[line.rows], known


def _damping(line: Timeline, horizons: Floats) -> Floats:
    """The steps of a steady trend that are lost by each horizon. At most a span's are left."""
    return horizons - line.span * np.tanh(horizons / line.span)


def _added_variance(line: Timeline, dynamics: Floats, spread: float, steady: bool) -> Floats:
    """At each horizon: from what will yet happen, and from not knowing the present trend."""
    push, _, grown = kalman.ahead(dynamics, line.horizons)
    if steady:
        wandered = kalman.ahead(dynamics, np.array([line.span]))[2, 0]
        grown += (wandered + 12 * spread / len(line.steps)) * (line.horizons / line.span) ** 2
    a_step = 2 * dynamics[SLOPE] / dynamics[SLOPE_LIFE]
    return grown + push**2 * min(dynamics[SLOPE], np.sqrt(a_step * dynamics[LEVEL]) + a_step)
