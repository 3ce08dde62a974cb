"""Sample the hyperparameters from their posterior."""

from dataclasses import replace

import numpy as np

from wmelm_core.learners.gaussian_process.bayesian.checking import corrections, places_of_use
from wmelm_core.learners.gaussian_process.bayesian.layer import BayesianProcess
from wmelm_core.learners.gaussian_process.bayesian.prior import Prior, n_dimensions
from wmelm_core.learners.gaussian_process.bayesian.processes import Processes
from wmelm_core.numerics import smc
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats

NAME = "bayesian gaussian process"
FAR = 1000.0  # an origin farther away than this gives the same straight axis
MAX_SETTINGS = 150  # a likelihood costs their cube, and thousands are needed
# The particles times the square of the settings, and the limits on the particles.
BUDGET, PARTICLES = 40_000, (24, 160)
MOVES = 6
QUICK_SETTINGS, QUICK_MOVES = 60, 3  # a fifth of the time, and as good in a blend
CENTRAL = 0.85  # the share of the samples that are used
KEPT_BUDGET, KEPT = 400, (6, 24)  # likewise for the samples that the model keeps, times settings
# Noise that depends on the target is judged by the measured one, which is fair up to this share.
MAX_RELATIVE_NOISE = 0.2


def fit(
    settings: Rows, scatter: Floats, freedom: Floats, run: Run, quick: bool = False
) -> BayesianProcess:
    """For the mean target at each setting. The layer predicts it as measured from its `origin`.

    `scatter` is the weighted sum of squares of a setting's replicates about their mean, which has
    `freedom` degrees of freedom. A `quick` fit is for a blend, and does not check its variances.
    """
    assert settings.origin is not None
    digits, exponents = np.frexp(settings.y - settings.origin[-1])
    x, y = _rounded(settings.x), np.ldexp(_rounded(digits), exponents)
    # Hyperparameters are learnt from some of the settings, among them the outermost.
    outermost = np.r_[x.argmin(axis=0), x.argmax(axis=0), y.argmin(), y.argmax()]
    some = np.union1d(
        run.rng.permutation(len(y))[: QUICK_SETTINGS if quick else MAX_SETTINGS], outermost
    )
    origin = _rounded(settings.origin[:-1].clip(-FAR, FAR))
    prior = Prior(Rows(x, y, settings.w).take(some), origin)

    probes = places_of_use(x, 64, run.rng)
    shape = (
        PARTICLES[0] if quick else int(np.clip(BUDGET // len(y) ** 2, *PARTICLES)),
        n_dimensions(len(origin)),
    )
    with np.errstate(all="ignore"):  # the prior's far corners overflow, and are never accepted
        particles = smc.sample(
            lambda normal: _log_likelihood(prior(normal), scatter[some], freedom[some]),
            shape,
            QUICK_MOVES if quick else MOVES,
            run,
        )
        predictions = prior(particles).means(probes)
    kept = _representatives(predictions, int(np.clip(KEPT_BUDGET // len(y), *KEPT)))
    processes = replace(prior(particles[kept]), x=x, y=y, w=settings.w)
    inflation, doubts = (1.0, np.zeros(len(origin))) if quick else corrections(processes, probes)
    return BayesianProcess(processes, np.ones(1), inflation, doubts)


def _log_likelihood(each: Processes, scatter: Floats, freedom: Floats) -> Floats:
    variance, (_, floor, power) = each.reading_variance(each.u, each.y), each.noise.T[:3, :, None]
    replicates = (scatter / variance + freedom * np.log(variance)).sum(axis=1) / 2
    per_unit = np.maximum(
        power / np.hypot(each.y, floor), 1 / np.hypot(each.y, each.y_scales[:, None])
    )
    excess = np.maximum(np.sqrt(each.setting_variance) * per_unit / MAX_RELATIVE_NOISE - 1, 0)
    logs = each.log_evidence() - replicates - excess.sum(axis=1) ** 2
    return np.nan_to_num(logs, nan=-1e100, neginf=-1e100)


def _representatives(predictions: Floats, count: int) -> list[int]:
    """A few samples whose mean is nearly that of them all, chosen one by one (herding).

    The samples farthest from the median are left out first: a rare wild one would dominate.
    """
    apart = abs(predictions - np.median(predictions, axis=0))
    distances = (apart / (np.median(apart, axis=0) + 1e-300)).mean(axis=1)
    central = np.argsort(distances)[: int(CENTRAL * len(distances))]
    errors = predictions[central] - predictions[central].mean(axis=0)
    errors /= errors.std(axis=0) + 1e-300
    chosen, total = [], np.zeros(errors.shape[1])
    for step in range(count):
        # Every other one is taken as it comes, so that the few keep the spread of the many.
        costs = ((total + errors) ** 2).sum(axis=1)
        chosen.append(int(costs.argmin() if step % 2 else central.argsort()[step // 2]))
        total += errors[chosen[-1]]
    return central[chosen].tolist()


def _rounded(values: Floats) -> Floats:
    """To 36 bits, so that the last ones, which depend on the units, cannot sway the sampler."""
    return np.rint(values * 2.0**36) / 2.0**36
