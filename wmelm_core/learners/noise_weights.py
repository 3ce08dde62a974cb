"""Noise that varies with the inputs, or with the size of the signal.

The local scale s is a Gaussian-weighted mean of the other rows' absolute errors. Its width, or no
variation at all, is chosen by the Laplace likelihood Σ log s + |e|/s, which wild rows barely sway.
"""

import numpy as np

from wmelm_core.stored import Floats

BINS = (128, 32, 16)  # along each of one, two or three inputs, by rank
PRIOR_ROWS = 3  # of the overall scale, mixed into each local one
CONVINCING = 5, 0.004  # log likelihood gained, and more for each row: slight variation is no use


def precision(x: Floats, fitted: Floats, errors: Floats) -> Floats:
    """1/s² for each row, with mean 1; all ones if the noise is even."""
    scale = np.ones(len(x))
    for places in (x, fitted[:, None]):
        sizes = np.abs(errors) / scale + 1e-12
        sizes = sizes.clip(max=4 * np.quantile(sizes, 0.9))
        scale *= _local_scale(places, sizes / sizes.mean())
    return scale**-2 / np.mean(scale**-2)


def _local_scale(places: Floats, sizes: Floats) -> Floats:
    n, d = places.shape
    bins = BINS[d - 1]
    ranks = np.column_stack([np.searchsorted(np.sort(along), along) for along in places.T])
    cells = (ranks * bins // n) @ bins ** np.arange(d)
    sums = np.array([np.bincount(cells, each, bins**d) for each in (sizes, np.ones(n))])
    best, least = np.ones(n), n - CONVINCING[0] - CONVINCING[1] * n
    for width in bins / 2 ** np.arange(2, min(7, bins.bit_length())):
        bell = np.exp(-0.5 * ((np.arange(bins)[:, None] - np.arange(bins)) / width) ** 2)
        smooth = sums.reshape(2, *[bins] * d)
        for _ in range(d):
            smooth = np.tensordot(smooth, bell, (1, 0))
        total, count = smooth.reshape(2, -1)[:, cells]
        scale = (total - sizes + PRIOR_ROWS) / (count - 1 + PRIOR_ROWS)
        if (loss := (np.log(scale) + sizes / scale).sum()) < least:
            best, least = scale, loss
    return best
