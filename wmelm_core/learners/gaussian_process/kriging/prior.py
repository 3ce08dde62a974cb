"""The normal prior of a process's hyperparameters θ, and where to start looking for them.

θ holds each input's log rate, then the logits of their shares, then their powers t; and last log b,
the log nugget, and the log of the gap between the targets and the pole.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from wmelm_core.learners.gaussian_process.bayesian.prior import looks_geometric
from wmelm_core.learners.gaussian_process.kriging.process import Hyperparameters, LogAxes
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats

# Means and deviations. They were chosen on 35 standard simulators, where nearby values changed the
# error by a few percent.
RATE, SHARE, SLOPE = (0.5, 1.0), (-1.0, 2.5), (-3.0, 3.0)
NUGGETS = (-22.0, 8.0), (-4.0, 4.0)  # for a form without noise, and with it
GAP_DEVIATION, BEND_DEVIATION = 2.0, 0.5
# With fewer rows than this for each input, powers and the trend could pass through all of them by
# chance. The powers are then fixed, by a tiny deviation.
ROWS_PER_POWER, FIXED = 2.5, 1e-3
COMMON = 4.0  # the inputs' rates also vary together, with this times the variance; so do the shares
# A zero that is this near to the box, or this far from it, says nothing about powers or logarithms.
NEAR, FAR = 0.01, 20.0
NO_ORIGIN = -1.0  # stands in for such a zero, so that a power merely bends the input
LEAST_POWER = 1e-4  # t is kept this far from 0, where the formula for u is 0/0
START_RATES = np.log([2, 5, 12, 30, 75])  # over √d
START_NUGGETS = -14.0, -3.0


class Form(NamedTuple):
    """What is chosen for a process, and not optimised."""

    matern: bool = False
    log_target: bool = False
    powers: bool = True
    noisy: bool = False


@dataclass(frozen=True)
class Prior:
    """The pole of a log target lies beyond the `nearest` target: below if `side` is 1, or above."""

    form: Form
    axes: LogAxes
    mean: Floats
    deviation: Floats
    side: int
    nearest: float

    @classmethod
    def of(cls, rows: Rows, form: Form) -> Self:
        d, y = rows.x.shape[1], rows.y
        origin = np.full(d + 1, np.nan) if rows.origin is None else rows.origin
        axes, powers = _input_axes(rows.x, origin[:-1])
        if not form.powers:
            powers = np.array([axes.span[:, 0], np.full(d, FIXED)])
        elif len(y) < ROWS_PER_POWER * (d + 1):
            powers[1] = FIXED
            powers[0] *= ~(form.log_target & (axes.origin[:, 0] != NO_ORIGIN))  # a power law
        # The pole is expected at the user's zero, or else on the side of the shorter tail.
        beyond = origin[-1] < y.min() or origin[-1] > y.max()
        side = 1 if (-origin[-1] if beyond else np.sum(y**3)) > 0 else -1
        nearest = float(y.min() if side > 0 else y.max())
        gap = np.clip(abs(nearest - origin[-1]), 1e-5, FAR) if beyond else 1.0
        last = SLOPE, NUGGETS[form.noisy], (np.log(gap), GAP_DEVIATION)
        mean, deviation = np.array([*[RATE] * d, *[SHARE] * d, *powers.T, *last]).T.copy()
        return cls(form, axes, mean, deviation, side, nearest)

    def hyperparameters(self, theta: Floats) -> Hyperparameters:
        """Wild values, which a line search may try, are clipped before they overflow."""
        rates, shares, powers = theta[:-3].clip(-20, 20).reshape(3, -1)
        slope, nugget, gap = np.exp(theta[-3:].clip([-40, -40, -14], 10)).tolist()
        powers = np.where(abs(powers) < LEAST_POWER, LEAST_POWER, powers)
        pole = self.nearest - self.side * gap if self.form.log_target else None
        matern = self.form.matern
        return Hyperparameters(powers, np.exp(rates), expit(shares), slope, matern, nugget, pole)

    def cost(self, theta: Floats) -> tuple[float, Floats]:
        """The negative log density, and its gradient."""
        d, scores = len(self.axes.span), (theta - self.mean) / self.deviation
        pulls = scores.copy()
        together = pulls[: 2 * d].reshape(2, d)
        together -= together.sum(axis=1, keepdims=True) / (d + 1 / COMMON)
        return float(scores @ pulls / 2), pulls / self.deviation

    @property
    def starts(self) -> Floats:
        noisy = self.form.noisy
        d, starts = len(self.axes.span), np.tile(self.mean, (len(START_RATES), 1))
        starts[:, :d], starts[:, -2] = START_RATES[:, None] - np.log(d) / 2, START_NUGGETS[noisy]
        return starts[:2] if noisy else starts

    @property
    def units(self) -> Floats:
        """Steps that change the loss about equally, so that L-BFGS needs fewer."""
        d = len(self.axes.span)
        powers = np.minimum(self.deviation[2 * d : -3], 1) / 2
        return np.concatenate([np.ones(d), np.full(d, 2.0), powers, [3, 3, 0.7]])


def _input_axes(x: Floats, zeros: Floats) -> tuple[LogAxes, Floats]:
    """The axes, and the mean and deviation of each input's power, (2, d).

    The mean is the logarithm for values that are spread geometrically, the square root for other
    positive ones, and otherwise the input itself.
    """
    low = x.min(axis=0)
    geometric = (zeros > -NEAR) & (zeros < low)
    geometric[geometric] = [looks_geometric(column) for column in (x - zeros).T[geometric]]
    positive = geometric | ((zeros <= -NEAR) & (zeros > -FAR))
    origin = np.where(positive, zeros, NO_ORIGIN)
    least = np.where(geometric, np.maximum(-origin, (low - origin) / 2), -origin)
    span = np.log((1 - origin) / least)
    mean = span * np.where(geometric, 0, np.where(positive, 0.5, 1))
    deviation = np.where(positive, np.hypot(np.minimum(span, 2), 0.2), BEND_DEVIATION)
    return LogAxes(origin[:, None], least[:, None], span[:, None]), np.array([mean, deviation])
