"""Find a leaf's best split from histograms of the loss's gradient and Hessian.

With G and H the sums of those two over a leaf, and over each side of a split, the split gains

    G₋²/(H₋ + λ) + G₊²/(H₊ + λ) − G²/(H + λ).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wmelm_core.learners.trees.ranks import Bytes, Shorts
from wmelm_core.numerics.compiled import inlined, kernel

Singles = NDArray[np.float32]
Derivatives = NDArray[np.complex64]  # gradient + i·Hessian, so that one addition sums both
RowNumbers = NDArray[np.uint32]

SLOTS = 4  # inputs whose histograms are filled in one pass over the rows


@inlined
def _gain(below: complex, total: complex, ridge: float, min_hessian: float) -> Any:
    above = total - below
    gain = below.real**2 / (below.imag + ridge) + above.real**2 / (above.imag + ridge)
    return gain if min(below.imag, above.imag) >= min_hessian else np.float32(0)


@kernel
def fill_histograms(
    binned: Bytes, rows: RowNumbers, derivatives: Derivatives, out: Derivatives
) -> None:
    """The histograms of these rows, (bins, slots)."""
    for bin_ in range(len(out)):
        for slot in range(out.shape[1]):
            out[bin_, slot] = 0
    for slot in range(0, len(binned), SLOTS):
        a, b, c, d = binned[slot], binned[slot + 1], binned[slot + 2], binned[slot + 3]
        first = np.uint64(slot)
        for i in range(len(rows)):
            row = rows[i]
            both = derivatives[row]
            out[a[row], first] += both
            out[b[row], first + np.uint64(1)] += both
            out[c[row], first + np.uint64(2)] += both
            out[d[row], first + np.uint64(3)] += both


@kernel
def best_split(
    histograms: Derivatives, ridge: float, min_hessian: float, scratch: Singles, sums: Derivatives
) -> tuple[float, int, int]:
    """The gain, slot and bin of the best split in one leaf's histograms."""
    slots = histograms.shape[1]
    flat, below = histograms.reshape(-1), sums.reshape(-1)
    for slot in range(slots):
        below[slot] = flat[slot]
    for i in range(len(flat) - slots):
        below[np.uint64(i + slots)] = below[i] + flat[np.uint64(i + slots)]
    total = below[len(flat) - 1]
    unsplit = total.real**2 / (total.imag + ridge)
    for i in range(len(flat)):
        scratch[i] = max(_gain(below[i], total, ridge, min_hessian) - unsplit, np.float32(0))
    bits, best = scratch.view(np.int32), np.int64(0)  # positive floats sort as their bits do
    for i in range(len(flat)):
        best = max(best, (np.int64(bits[i]) << 32) - i)
    at = -best & 0xFFFFFFFF
    return scratch[at], at % slots, at // slots


@kernel
def refined_cut(
    ranks: Shorts, rows: RowNumbers, derivatives: Derivatives, cut: int, reach: int,
    ridge: float, min_hessian: float, margin: float, fine: Derivatives,
) -> int:  # fmt: skip
    """The best cut within `reach` ranks of this one, if it gains `margin` more; else `cut`."""
    low, size = max(cut - reach, 0), 2 * reach + 2
    for i in range(size):
        fine[i] = 0
    for i in range(len(rows)):
        fine[np.uint64(min(max(ranks[rows[i]] - low, 0), size - 1))] += derivatives[rows[i]]
    for i in range(1, size):
        fine[i] += fine[i - 1]
    first, last, most = (
        cut,
        cut,
        _gain(fine[cut - low], fine[size - 1], ridge, min_hessian) + margin,
    )
    for i in range(size - 1):
        gain = _gain(fine[i], fine[size - 1], ridge, min_hessian)
        if gain > most:
            first, last, most = low + i, low + i, gain
        elif gain == most:
            last = low + i
    return (first + last) // 2  # the middle of a stretch with no rows
