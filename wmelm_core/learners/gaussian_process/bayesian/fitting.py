"""Sample the hyperparameters from their posterior."""

from dataclasses import replace

import numpy as np

from wmelm_core.learners.gaussian_process.bayesian.layer import BayesianProcess
from wmelm_core.learners.gaussian_process.bayesian.prior import Prior, n_dimensions
from wmelm_core.numerics import smc
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats

NAME = "bayesian gaussian process"
FAR = 1000.0  # an origin farther away than this gives the same straight axis
MAX_SETTINGS = 150  # a likelihood costs their cube, and thousands are needed
# The particles times the square of the settings, and the limits on the particles.
BUDGET, PARTICLES = 40_000, (24, 160)
MOVES = 5
KEPT_BUDGET, KEPT = 400, (6, 24)  # likewise for the samples that the model keeps, times settings
# Noise that depends on the target is judged by the measured one, which is fair up to this share.
MAX_RELATIVE_NOISE = 0.2


def fit(settings: Rows, scatter: Floats, freedom: Floats, run: Run) -> BayesianProcess:
    """For the mean target at each setting. The layer predicts it as measured from its `origin`.

    `scatter` is the weighted sum of squares of a setting's replicates about their mean, which has
    `freedom` degrees of freedom.
    """
    assert settings.origin is not None
    origin, y = _rounded(settings.origin[:-1].clip(-FAR, FAR)), settings.y - settings.origin[-1]
    settings = replace(
        settings, x=_rounded(settings.x), y=np.ldexp(_rounded(np.frexp(y)[0]), np.frexp(y)[1])
    )
    prior, (m, d) = Prior(settings, origin), settings.x.shape

    def log_likelihood(normal: Floats) -> Floats:
        each = prior(normal)
        variance, y = each.reading_variance(each.u, each.y), each.y
        replicates = (scatter / variance + freedom * np.log(variance)).sum(axis=1) / 2
        relative = np.sqrt(each.setting_variance) * np.maximum(
            each.noise[:, 2:3] / np.hypot(y, each.noise[:, 1:2]),
            1 / np.hypot(y, each.y_scales[:, None]),
        )
        excess = np.maximum(relative / MAX_RELATIVE_NOISE - 1, 0).sum(axis=1)
        return np.nan_to_num(
            each.log_evidence() - replicates - excess**2, nan=-1e100, neginf=-1e100
        )

    shape = int(np.clip(BUDGET // m**2, *PARTICLES)), n_dimensions(d)
    with np.errstate(all="ignore"):  # the prior's far corners overflow, and are never accepted
        particles = smc.sample(log_likelihood, shape, MOVES, run)
    kept = prior(particles[: int(np.clip(KEPT_BUDGET // m, *KEPT))])
    return BayesianProcess(kept, np.ones(1))


def _rounded(values: Floats) -> Floats:
    """To 36 bits, so that the last ones, which depend on the units, cannot sway the sampler."""
    return np.rint(values * 2.0**36) / 2.0**36
