"""The period of a target along an evenly spaced number, where it has a clear one."""

import numpy as np
from scipy import fft

from wmelm_core.stored import Floats

MIN_CYCLES = 3.5
FULL = 0.6  # the least share of the grid's points that have a row
CLEAR = 0.5  # the least share of the detrended variance that earlier cycles explain in later ones
PADDING = 4  # frequencies tried, to each one that the span resolves
SUBHARMONICS = range(1, 7)  # the strongest frequency may be a multiple of the true one


def grid_step(values: Floats) -> float | None:
    """The step of the grid on which these sorted, distinct values lie, if they fill most of one."""
    gaps = np.diff(values)
    counts = np.rint(gaps / np.quantile(gaps, 0.4))
    step = gaps.sum() / counts.sum()
    # The slack is for decimal years, whose months differ in length and which are often rounded.
    even = (abs(gaps / step - counts) < 0.15).mean() > 0.98 and counts.min() > 0
    return float(step) if even and len(gaps) >= FULL * counts.sum() else None


def find_period(times: Floats, y: Floats, step: float) -> float | None:
    """In the units of the sorted `times`."""
    steps = (times - times[0]) / step
    size = round(steps[-1]) + 1
    even = np.interp(np.arange(size), steps, np.log(y) if y.min() > 0.01 * y.max() > 0 else y)
    unit = np.linspace(-1, 1, size)
    even -= np.polynomial.Polynomial.fit(unit, even, 3)(unit)
    length = fft.next_fast_len(PADDING * size)
    taper, lowest = np.hanning(size), int(MIN_CYCLES * length / size)
    power = abs(fft.rfft(even * taper, length)) ** 2
    if lowest + 3 >= len(power) or not power.any():
        return None
    # A wandering level has most power at the lowest frequencies, so the others get a hearing too.
    peaks = {
        lowest + np.argmax(power[lowest:] * np.arange(lowest, len(power)) ** k) for k in (0, 1)
    }
    best, found = CLEAR, None
    for cycle in sorted(
        length / _summit(power, int(peak)) * k for peak in peaks for k in SUBHARMONICS
    ):
        if abs(cycle - round(cycle)) * size / cycle**2 < 0.1:  # a tenth of a turn in the whole span
            cycle = round(cycle)
        if size >= MIN_CYCLES * cycle and (share := _repeated_share(even, cycle)) > best:
            best, found = share + 0.3 * (1 - share), cycle * step
    return found


def _summit(power: Floats, peak: int) -> float:
    """The top of the parabola through the logarithms around a peak."""
    if peak == len(power) - 1:
        return float(peak)
    left, top, right = np.log(power[peak - 1 : peak + 2] + 1e-300)
    return peak + float(np.clip((right - left) / (4 * top - 2 * left - 2 * right + 1e-300), -1, 1))


def _repeated_share(even: Floats, cycle: float) -> float:
    """The share of the later half, less its moving average, that the earlier half predicts."""
    width, half = round(cycle), len(even) // 2
    sums = np.r_[0, np.cumsum(even)]
    middles = np.arange(len(even) - width + 1) + (width - 1) / 2
    rest = even - np.interp(np.arange(len(even)), middles, (sums[width:] - sums[:-width]) / width)
    n_bins = min(width, 24)
    bins = ((np.arange(len(even)) + 0.5) / cycle % 1 * n_bins).astype(np.int64)
    counts = np.bincount(bins[:half], minlength=n_bins).clip(1)
    predicted = (np.bincount(bins[:half], rest[:half], n_bins) / counts)[bins[half:]]
    share = 1 - np.sum((rest[half:] - predicted) ** 2) / (np.sum(rest[half:] ** 2) + 1e-300)
    # A pattern in a few rows, or in what is only a ripple on the curve, is no clear period.
    telling = share > 12 / len(even) ** 0.75 and rest.var() > 0.005 * even.var()
    return float(share) if telling else 0.0
