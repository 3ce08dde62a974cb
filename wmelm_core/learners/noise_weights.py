"""Row weights for heteroscedastic noise, which varies with the inputs or with the signal's size.

The local scale s is a Gaussian-weighted mean of the other rows' absolute errors e. Its bandwidth,
or a constant s, is chosen by the Laplace loss Σ log s + |e|/s, which is robust to outliers.

Under lopsided noise a stretch with no large event has both small errors and a low mean. Weights
would then pull the whole fit down, so there are none.
"""

import numpy as np

from wmelm_core.numerics.skewness import l_skewness
from wmelm_core.stored import Floats, Ints

BINS = (128, 32, 16)  # along each of one, two or three inputs, by rank
PRIOR_ROWS = 3  # of the overall scale, mixed into each local one
MIN_GAIN = 5, 0.004  # the fall in loss that a varying s needs: a constant, and more for each row
MAX_SKEW = 0.15  # the L-skewness of the scaled errors; that of Poisson counts of mean 1 is more


def precision(x: Floats, fitted: Floats, errors: Floats, unseen: Ints | None = None) -> Floats:
    """1/s² for each row, with mean 1; all ones if the noise is constant, or lopsided.

    The errors of the `unseen` rows play no part.
    """
    scale, seen = np.ones(len(x)), np.ones(len(x), bool)
    seen[[] if unseen is None else unseen] = False
    for coordinates in (x, fitted[:, None]):
        sizes = np.abs(errors) / scale + 1e-12
        sizes = sizes.clip(max=4 * np.quantile(sizes[seen], 0.9))
        scale *= _local_scale(coordinates, seen * sizes / sizes[seen].mean(), seen)
    if abs(l_skewness((errors / scale)[seen])) > MAX_SKEW:
        return np.ones(len(x))
    return scale**-2 / np.mean(scale**-2)


def _local_scale(coordinates: Floats, sizes: Floats, seen: np.ndarray) -> Floats:
    n, d = coordinates.shape
    bins = BINS[d - 1]
    ranks = np.column_stack([np.searchsorted(np.sort(along), along) for along in coordinates.T])
    index = (ranks * bins // n) @ bins ** np.arange(d)
    sums = np.array([np.bincount(index, each, bins**d) for each in (sizes, seen)])
    best, best_loss = np.ones(n), (1 - MIN_GAIN[1]) * seen.sum() - MIN_GAIN[0]
    for width in bins / 2 ** np.arange(2, min(7, bins.bit_length())):
        smoother = np.exp(-0.5 * ((np.arange(bins)[:, None] - np.arange(bins)) / width) ** 2)
        smooth = sums.reshape(2, *[bins] * d)
        for _ in range(d):
            smooth = np.tensordot(smooth, smoother, (1, 0))
        total, count = smooth.reshape(2, -1)[:, index]
        scale = (total - sizes + PRIOR_ROWS) / (count - seen + PRIOR_ROWS)
        if (loss := (np.log(scale) + sizes / scale)[seen].sum()) < best_loss:
            best, best_loss = scale, loss
    return best
