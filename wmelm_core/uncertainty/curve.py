"""How much of a network's error is the curve's own, and not the noise of a new reading.

Held-out rows measure the two together. They are told apart, for any kind of network, in two steps.

How much. Let e be a row's held-out residual, and c how far its prediction moves when it is fitted.
For a Gaussian process the curve's share of the variance is E[e·c]/E[e²]. That is near 0 for a
line through many noisy rows, and 1 for an interpolant.

Where. A Gaussian process is fitted to the rows. Its posterior variance is small at the rows, and
grows between them and towards the edges, along the inputs that matter.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wmelm_core.learners.gaussian_process.kriging.likelihood import Likelihood
from wmelm_core.learners.gaussian_process.kriging.prior import Form
from wmelm_core.learners.gaussian_process.kriging.process import LogAxes, Process
from wmelm_core.rows import Rows, subsample
from wmelm_core.stored import Floats

# Held-out predictions come from fold models, which vary more than the final one. On noisy curves,
# surfaces and tables, its variance was about this share of theirs.
FINAL = 0.7
EXACT = 0.9  # with a larger share than this, the rows are taken to have no noise
RATE = 0.8  # the variance of a smooth curve falls as this power of the number of rows
MAX_ROWS = 1000  # of the process, since each variance costs their square
MIN_ROWS, MAX_CELLS = 50, 20_000  # a wide table gives fewer rows


@dataclass(frozen=True)
class CurveShare:
    """The variance of the curve at a point, over that of a typical new row's error.

    It is `factor` times the sum of the process's variance and `floor`.
    """

    axes: LogAxes
    process: Process
    factor: float
    floor: float

    @classmethod
    def of(cls, rows: Rows, n_rows: int, residuals: Floats, changes: Floats) -> Self:
        """`rows` are scaled, and are some or all of `n_rows`. The others are e and c above."""
        count = int(np.clip(MAX_CELLS // rows.x.shape[1], MIN_ROWS, MAX_ROWS))
        rows = rows.take(subsample(np.arange(len(rows)), count))
        share = float(residuals @ changes / (residuals @ residuals + 1e-300))
        likelihood = Likelihood.of(rows, Form(matern=True, powers=False, noisy=share < EXACT))
        process = likelihood.process(likelihood.search().theta)
        total = process.left_out_variances
        own = np.maximum(total - process.hyper.nugget / rows.w, 1e-6 * total)
        # Among many rows each c is too small to measure well, so the process has a say too.
        modelled = own.mean() / total.mean() * (len(rows) / n_rows) ** RATE
        share = np.clip(share, modelled * (1 if n_rows > len(rows) else 1 / 3), 1)
        share *= FINAL + (1 - FINAL) * share
        # Rows that the process was not given lie in its gaps, so those are no less certain.
        typical = np.mean(np.sqrt(own)) ** 2
        floor = typical * (n_rows > len(rows))
        return cls(likelihood.prior.axes, process, share / (typical + floor), floor)

    def __call__(self, unit: Floats) -> Floats:
        return self.factor * (self.process.variance(self.axes(unit)) + self.floor)
