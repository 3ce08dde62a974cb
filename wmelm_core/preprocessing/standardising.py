"""Standardised targets, and the rounding that makes a fit the same in any units.

A change of units alters the last bits of the scaled data, and a search would amplify that. So
learners see inputs to 26 significant bits, and targets to 2⁻³⁰ of their spread.
"""

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.numerics.compiled import kernel
from wmelm_core.preprocessing.scaling import LARGEST
from wmelm_core.stored import Floats

DROPPED_BITS, TARGET_GRID = 26, 2.0**30


def mean_and_spread(y: Floats, w: Floats) -> tuple[float, float]:
    """The mean and the standard deviation; for a constant, itself and its size."""
    least, most = y.min(), y.max()
    if max(-least, most) > LARGEST:
        raise InputError(f"The target exceeds {LARGEST:g} in size; rescale it.")
    if most - least <= 4 * np.spacing(abs(most)):
        return float(least), float(abs(least) or 1)
    mean, variance = _moments(y, w, least, most - least)
    return float(least + mean * (most - least)), float(np.sqrt(variance) * (most - least))


@kernel
def _moments(y: Floats, w: Floats, origin: float, unit: float) -> tuple[float, float]:
    mean, variance = 0.0, 0.0
    for row in range(len(y)):
        mean += w[row] * ((y[row] - origin) / unit)
    mean /= len(y)
    for row in range(len(y)):
        variance += w[row] * ((y[row] - origin) / unit - mean) ** 2
    return mean, variance / len(y)


def rounded(array: Floats) -> Floats:
    """Rounds in place."""
    bits = array.view(np.int64)
    bits += 1 << (DROPPED_BITS - 1)
    bits &= -1 << DROPPED_BITS
    return array


def standardised(y: Floats, offset: float, scale: float) -> Floats:
    steps = y - offset
    steps *= TARGET_GRID / scale
    return np.divide(np.rint(steps, out=steps), TARGET_GRID, out=steps)
