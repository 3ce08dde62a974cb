"""Find where the residual is large, by a windowed Fourier transform at every dyadic scale.

Level j covers the unit box with patches of side about 2⁻ʲ, several times over at different shifts.
With t a patch's taper and w the row weights, a wave of frequency ω lowers the squared error by
about |Σ w t r e^(−iωx)|² / Σ w t², and by twice that if ω is not zero.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft, sparse

from wmelm_core.stored import Floats, Ints

MIN_ROWS = 5  # distinct rows in a patch; fewer cannot determine a node
MAX_BINS = (128, 32, 16)  # along a patch's side, for one, two and three inputs
BINS_PER_ROW = 0.4  # more would detect waves too fine for the rows to resolve
FINEST_LEVEL = 18  # patches a millionth of the box wide
TAPER_WIDTHS = 2.6  # the taper is close to exp(−u²) when the patch is this many units of u wide


@dataclass(frozen=True)
class Detection:
    """Near `centre`, the residual looks like Re(amplitude·e^(i·frequency·u))·exp(−u²).

    Here u = (x − centre) / scale. `rows` counts the distinct rows in the patch.
    """

    patch: int
    gain: float
    rows: int
    centre: Floats
    scale: float
    frequency: Floats
    amplitude: complex


class Scanner:
    """Lays out the patches once, as a sparse matrix that tapers and bins any residual."""

    def __init__(self, x: Floats, w: Floats, rng: np.random.Generator) -> None:
        n, d = x.shape
        distinct = np.zeros(n, bool)
        distinct[np.unique(x @ rng.random(d), return_index=True)[1]] = True
        self._levels: list[tuple[slice, tuple[int, ...]]] = []
        patches, entries, n_bins = [], [], 0
        side = rng.uniform(1.2, 2.4)
        shifts = np.full((1, 1, d), (1 - 1 / side) / 2)
        for _ in range(FINEST_LEVEL):
            # Each row's patch under each shift, and its position within the patch, from 0 to 1.
            corner, within = np.divmod((x / side + shifts).reshape(-1, d), 1)
            key = corner @ (2 + 1 // side) ** np.arange(d) * len(shifts)
            key += np.repeat(np.arange(len(shifts)), n)
            _, first, patch = np.unique(key, return_index=True, return_inverse=True)
            row = np.tile(np.arange(n), len(shifts))
            count = np.bincount(patch, distinct[row]).astype(int)
            if not (enough := count >= MIN_ROWS).any():
                break
            centres = x[row[first[enough]]] + (0.5 - within[first[enough]]) * side
            kept = enough[patch]
            patch, row, within = enough.cumsum()[patch[kept]] - 1, row[kept], within[kept]
            bins = 2 ** np.ceil(np.log2(count[enough].mean() * BINS_PER_ROW) / d)
            bins = int(np.clip(bins, 4, MAX_BINS[d - 1]))
            bin_ = patch * bins**d + (within * bins).astype(int) @ bins ** np.arange(d)[::-1]
            taper = np.sin(np.pi * within).prod(axis=1)
            energy = np.bincount(patch, w[row] * taper**2) + 1e-9
            entries.append((w[row] * taper / energy[patch] ** 0.5, n_bins + bin_, row))
            patches.append((centres, np.full(len(centres), side), energy, count[enough]))
            span = slice(n_bins, n_bins := n_bins + len(centres) * bins**d)
            self._levels.append((span, (len(centres), *[bins] * d)))
            side /= 2
            shifts = rng.random(d) + np.arange(d + 1)[:, None, None] / (d + 1)
            shifts %= 1
        if patches:
            self._centres, self._sides, self._energy, self._rows = _joined(patches)
            weights, bin_, row = _joined(entries)
            self._binning = sparse.coo_array((weights.astype("f"), (bin_, row)), (n_bins, n))
            self._rejected = np.zeros(len(self._sides))

    def detections(self, residuals: Floats, min_gain: float) -> Iterator[Detection]:
        """Each patch's best wave above `min_gain`, best first, skipping overlaps of like size."""
        if not self._levels:
            return
        binned = self._binning @ residuals.astype("f")
        found = [_strongest(binned[span].reshape(shape)) for span, shape in self._levels]
        gains, cycles, sums = _joined(found)
        candidates = np.flatnonzero((gains > min_gain) & (gains > self._rejected))
        candidates = candidates[np.argsort(-gains[candidates], kind="stable")]
        while len(candidates):
            patch = candidates[0]
            centre, side = self._centres[patch], self._sides[patch]
            amplitude = sums[patch] / self._energy[patch] ** 0.5 * (1 + cycles[patch].any())
            frequency = 2 * np.pi * cycles[patch] / TAPER_WIDTHS
            scale = side / TAPER_WIDTHS
            yield Detection(
                patch, gains[patch], self._rows[patch], centre, scale, frequency, amplitude
            )
            near = np.abs(self._centres[candidates] - centre).max(axis=1) < side / 2
            alike = np.abs(np.log2(self._sides[candidates] / side)) < 1.5
            candidates = candidates[~(near & alike)]

    def reject(self, detection: Detection) -> None:
        """Report this patch again only if its gain rises by half."""
        self._rejected[detection.patch] = 1.5 * detection.gain


def _strongest(binned: Floats) -> tuple[Floats, Ints, Floats]:
    """For each patch, its best wave's gain, cycles along each input, and sum about the centre."""
    n_patches, bins, d = len(binned), binned.shape[1], binned.ndim - 1
    spectrum = fft.rfftn(binned, axes=range(1, d + 1))
    flat = spectrum.reshape(n_patches, -1)
    size = np.abs(flat)
    size[:, 0] *= 0.5**0.5
    best = size.argmax(axis=1)
    cycles = np.column_stack(np.unravel_index(best, spectrum.shape[1:]))
    cycles[cycles > bins // 2] -= bins
    each = np.arange(n_patches)
    sums = flat[each, best] * np.exp(1j * np.pi * (1 - 1 / bins) * cycles.sum(axis=1))
    return 2 * size[each, best].astype(float) ** 2, cycles, sums


def _joined(parts: list) -> list:
    return [np.concatenate(column) for column in zip(*parts, strict=True)]
