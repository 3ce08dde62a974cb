"""Where the residual is large: a windowed Fourier transform on every dyadic level.

Level j tiles the box with patches of side 2⁻ʲ, a few times over at different shifts. With t the
patch's taper, the best wave of frequency ω on it takes about |Σ w t r e^(−iωx)|² / Σ w t² off the
squared error, and twice that if ω is not zero.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft, sparse

from wmelm_core.stored import Floats, Ints

FEWEST_ROWS = 5  # distinct rows in a patch; fewer cannot pin a node down
MOST_BINS = (128, 32, 16)  # along a patch's side, by inputs; refining carries a wave further
BINS_PER_ROW = 0.4  # with more, waves too fine for the rows to resolve would lead
FINEST_LEVEL = 18  # patches a millionth of the box wide
TAPER_WIDTHS = 2.6  # the taper is close to exp(−u²) when the patch is this many units of u wide


@dataclass(frozen=True)
class Lead:
    """Near `centre`, the residual looks like Re(amplitude·e^(i·frequency·u))·exp(−u²)."""

    patch: int
    gain: float
    rows: int
    centre: Floats
    scale: float
    frequency: Floats
    amplitude: complex


class Scanner:
    def __init__(self, x: Floats, w: Floats, rng: np.random.Generator) -> None:
        n, d = x.shape
        distinct = np.zeros(n, bool)
        distinct[np.unique(x @ rng.random(d), return_index=True)[1]] = True
        self._levels: list[tuple[slice, tuple[int, ...]]] = []
        patches, entries, n_cells = [], [], 0
        side = rng.uniform(1.2, 2.4)
        shifts = np.full((1, 1, d), (1 - 1 / side) / 2)
        for _ in range(FINEST_LEVEL):
            corner, within = np.divmod((x / side + shifts).reshape(-1, d), 1)
            key = corner @ (2 + 1 // side) ** np.arange(d) * len(shifts)
            key += np.repeat(np.arange(len(shifts)), n)
            _, first, patch = np.unique(key, return_index=True, return_inverse=True)
            row = np.tile(np.arange(n), len(shifts))
            count = np.bincount(patch, distinct[row]).astype(int)
            if not (full := count >= FEWEST_ROWS).any():
                break
            centres = x[row[first[full]]] + (0.5 - within[first[full]]) * side
            kept = full[patch]
            patch, row, within = full.cumsum()[patch[kept]] - 1, row[kept], within[kept]
            bins = int(
                np.clip(
                    2 ** np.ceil(np.log2(count[full].mean() * BINS_PER_ROW) / d),
                    4,
                    MOST_BINS[d - 1],
                )
            )
            cell = patch * bins**d + (within * bins).astype(int) @ bins ** np.arange(d)[::-1]
            taper = np.sin(np.pi * within).prod(axis=1)
            energy = np.bincount(patch, w[row] * taper**2) + 1e-9
            entries.append((w[row] * taper / energy[patch] ** 0.5, n_cells + cell, row))
            patches.append((centres, np.full(len(centres), side), energy, count[full]))
            cells = slice(n_cells, n_cells := n_cells + len(centres) * bins**d)
            self._levels.append((cells, (len(centres), *[bins] * d)))
            side /= 2
            shifts = rng.random(d) + np.arange(d + 1)[:, None, None] / (d + 1)
            shifts %= 1
        if patches:
            self._centres, self._sides, self._energy, self._rows = _joined(patches)
            weights, cell, row = _joined(entries)
            self._binning = sparse.coo_array((weights.astype("f"), (cell, row)), (n_cells, n))
            self._refused = np.zeros(len(self._sides))

    def leads(self, residuals: Floats, least: float) -> Iterator[Lead]:
        """The best wave of each patch, best first, while it gains `least`; one for each spot."""
        if not self._levels:
            return
        binned = self._binning @ residuals.astype("f")
        found = [_strongest(binned[cells].reshape(shape)) for cells, shape in self._levels]
        gains, cycles, sums = _joined(found)
        open_ = np.flatnonzero((gains > least) & (gains > self._refused))
        open_ = open_[np.argsort(-gains[open_], kind="stable")]
        while len(open_):
            patch = open_[0]
            centre, side = self._centres[patch], self._sides[patch]
            amplitude = sums[patch] / self._energy[patch] ** 0.5 * (1 + cycles[patch].any())
            frequency = 2 * np.pi * cycles[patch] / TAPER_WIDTHS
            scale = side / TAPER_WIDTHS
            yield Lead(patch, gains[patch], self._rows[patch], centre, scale, frequency, amplitude)
            near = np.abs(self._centres[open_] - centre).max(axis=1) < side / 2
            alike = np.abs(np.log2(self._sides[open_] / side)) < 1.5
            open_ = open_[~(near & alike)]

    def refuse(self, lead: Lead) -> None:
        """Offer this patch again only if it comes to promise clearly more."""
        self._refused[lead.patch] = 1.5 * lead.gain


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
