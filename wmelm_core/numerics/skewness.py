"""How lopsided a sample is, by L-moments, which one huge value cannot dominate."""

import numpy as np

from wmelm_core.stored import Floats

LOPSIDED = 0.08, 3.0  # the least L-skewness of lopsided noise, and its least standard errors


def l_skewness(values: Floats) -> float:
    """Hosking's τ₃, from −1 to 1: 0 for a normal law, and 1/3 for an exponential one."""
    if len(values) < 3:
        return 0.0
    place = (2 * np.arange(len(values)) + 1) / len(values) - 1
    centred = np.sort(values) - values.mean()
    return float(centred @ (1.5 * place**2 - 0.5) / (centred @ place + 1e-300))


def skew_in_errors(values: Floats) -> float:
    """The L-skewness over its standard error for a normal law."""
    return l_skewness(values) / (0.1866 / len(values) + 0.8 / len(values) ** 2) ** 0.5


def is_lopsided(residuals: Floats) -> bool:
    return abs(l_skewness(residuals)) > LOPSIDED[0] and abs(skew_in_errors(residuals)) > LOPSIDED[1]
