"""Smoothing of noisy loadings from one target to the next, as far as the data supports it.

Neighbouring channels of a spectrum load alike. Stein's unbiased estimate of the risk chooses each
component's bandwidth, so targets whose order means nothing are left as they are.
"""

import numpy as np
from scipy.ndimage import correlate1d

from wmelm_core.stored import Floats

HALF_WIDTHS = (2, 4, 8, 16, 32, 64)  # in targets
MAX_MISFIT = 12.0  # squared standard errors


def smoothed(loadings: Floats, deviations: Floats) -> Floats:
    """Both are (components, targets), and `deviations` are the loadings' standard errors."""
    best, risks = loadings.copy(), np.full(len(loadings), float(loadings.shape[1]))
    for half in HALF_WIDTHS:
        if 4 * half > loadings.shape[1]:
            break
        window = _local_quadratic(half)
        fitted = correlate1d(loadings, window, mode="reflect")
        misfits = ((loadings - fitted) / deviations) ** 2
        # Where smoothing moves a loading by more than chance, as at a jump, it is not smoothed.
        moved = misfits < MAX_MISFIT
        risk = np.where(moved, misfits + 2 * window[half] - 1, MAX_MISFIT / 2).sum(axis=1)
        better = risk < risks
        best[better], risks[better] = np.where(moved, fitted, loadings)[better], risk[better]
    return best


def _local_quadratic(half: int) -> Floats:
    """The Savitzky-Golay weights, which keep the height of a peak."""
    return np.linalg.pinv(np.vander(np.arange(-half, half + 1.0), 3))[-1]
