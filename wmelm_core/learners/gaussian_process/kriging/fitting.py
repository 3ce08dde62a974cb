"""Tell whether rows are free of noise, and fit an average of a few processes to them."""

from dataclasses import replace

import numpy as np

from wmelm_core.learners.gaussian_process.kriging.layer import Kriging
from wmelm_core.learners.gaussian_process.kriging.likelihood import SEARCH_ROWS, Likelihood
from wmelm_core.learners.gaussian_process.kriging.prior import Form
from wmelm_core.learners.gaussian_process.kriging.process import Process
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.rows import Rows, subsample
from wmelm_core.run import Run
from wmelm_core.stored import Floats

NAME = "kriging"
FORMS = (
    Form(),
    Form(log_target=True),
    Form(powers=False),  # which keeps a polynomial a polynomial
    Form(matern=True),
    Form(matern=True, log_target=True),
)
MIN_WEIGHT = 0.05  # a lighter process is not worth its time in every prediction
PILOT_ROWS = 100
# A wave that few rows barely resolve passes for noise, so a small table is also tried without any,
# and that counts if it leaves this share of the squared error.
SECOND_PILOT_CELLS, CLEARLY = 120, 0.6
REFINING_ROWS, REFINING_EVALUATIONS = 500, 20
CONTENDER = 2.0  # a form is refined if its error is within this factor of the best
# Hyperparameters are chosen on the same rows that are then left out, so the errors are too small.
# On standard simulators the factor was about this polynomial in the inputs per row, up to a limit.
OPTIMISM, MAX_OPTIMISM = (18, 2.5, 1), 4.0


def pilot(rows: Rows) -> tuple[float, float]:
    """A quick fit that allows for noise: its leave-one-out RMSE, and the noise's share of that.

    It is not told where the user's zeros are, so its verdict does not depend on the units.
    """
    rows = replace(rows.take(subsample(np.arange(len(rows)), PILOT_ROWS)), origin=None)
    forms = [Form(noisy=True)] + [Form()] * (rows.x.size <= SECOND_PILOT_CELLS)
    noisy, *exact = (
        each.process(each.search().theta) for each in (Likelihood.of(rows, form) for form in forms)
    )
    better = [each for each in exact if _squared_error(each) < CLEARLY * _squared_error(noisy)]
    process = better[0] if better else noisy
    share = process.hyper.nugget / np.median(process.left_out_variances * rows.w)
    return _squared_error(process) ** 0.5, float(share)


def fit(rows: Rows, run: Run) -> tuple[Kriging, Floats]:
    """The layer, and its leave-one-out predictions.

    Each process weighs the inverse square of its mean squared error. That did better than weights
    from the likelihood, which favours a log target even where its largest values are far out.
    """
    likelihoods = [Likelihood.of(rows, form) for form in FORMS]

    def searched(likelihood: Likelihood) -> tuple[Likelihood, Floats] | None:
        run.progress(0.0)
        late = run.expired and likelihood is not likelihoods[0]
        return None if late else (likelihood, likelihood.search().theta)

    found = list(filter(None, in_threads(searched, likelihoods)))
    processes = [likelihood.process(theta) for likelihood, theta in found]
    errors = np.array([_squared_error(process) for process in processes])
    if len(rows) > SEARCH_ROWS and not run.expired:
        contenders = np.flatnonzero(errors <= CONTENDER**2 * errors.min())
        processes = in_threads(lambda index: _refined(*found[index]), contenders)
        errors = np.array([_squared_error(process) for process in processes])

    weights = (errors.min() / errors) ** 2
    kept = weights >= MIN_WEIGHT * weights.sum()
    processes = [process for process, keep in zip(processes, kept, strict=True) if keep]
    weights = weights[kept] / weights[kept].sum()
    layer = Kriging(
        rows.x,
        rows.y,
        rows.w,
        likelihoods[0].prior.axes,
        tuple(process.hyper for process in processes),
        np.array([process.weights for process in processes]),
        weights,
        inflation=optimism(rows) ** 2,
    )
    return layer, weights @ [process.left_out() for process in processes]


def optimism(rows: Rows) -> float:
    """The error at new rows over the leave-one-out error."""
    return min(float(np.polyval(OPTIMISM, rows.x.shape[1] / len(rows))), MAX_OPTIMISM)


def _refined(likelihood: Likelihood, theta: Floats) -> Process:
    more = likelihood.take(subsample(np.arange(len(likelihood.y)), REFINING_ROWS))
    return likelihood.process(more.optimised(theta, REFINING_EVALUATIONS).theta)


def _squared_error(process: Process) -> float:
    return float(np.mean(process.w * (process.y - process.left_out()) ** 2)) + 1e-30
