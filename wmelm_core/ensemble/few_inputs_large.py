"""Many rows: a sparse fit first, and then whole levels of B-splines on all that it leaves.

For a curve, the sparse fit is polynomial segments on the means of fine cells. Otherwise it is nodes
grown on a sample. Every node that a lattice can hold is folded into it, so most of a prediction is
one look-up.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from wmelm_core.ensemble.blending import FOLDS
from wmelm_core.ensemble.plateaus import plateaus
from wmelm_core.ensemble.reporting import report
from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.layers.linear import Linear
from wmelm_core.learners.changepoints.fitting import fit_changepoints
from wmelm_core.learners.changepoints.partition import MIN_DISTINCT_ROWS
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.multiscale.likelihood import fit_kernel
from wmelm_core.learners.splines import fitting as cascade
from wmelm_core.learners.splines.bins import Bins
from wmelm_core.learners.splines.layer import SplineLattice, add_lattices, lattice_values
from wmelm_core.learners.wavelets.edges import edge_sensitivity
from wmelm_core.learners.wavelets.growing import Grower, WaveletFit, refit
from wmelm_core.learners.wavelets.probing import Probes
from wmelm_core.learners.wavelets.starts import trend
from wmelm_core.learners.wavelets.tabulating import MOST_SHARP, tabulated
from wmelm_core.numerics.compiled import in_blocks
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats

GROWING_ROWS, REFINING_ROWS, HELD_ROWS = 4000, 12_000, 20_000
ROUNDS = 5  # for each stage; with this many rows, whole levels pick up what more rounds would
SEARCHED_ROWS, EDGE_ROWS = 500_000, 4000
STEP_ROWS = 300_000  # with more, the lattice is fine enough for corners, and far quicker
MOST_COEFS = 100  # likewise
JUDGED_ROWS = 600  # enough evidence for the warp and the inputs' scales
CURVE_CELLS = 2**17


def fit(data: Rows, wavelet: str, run: Run) -> Fit:
    n, d = data.x.shape
    drawn = run.rng.choice(n, min(n, HELD_ROWS + REFINING_ROWS), replace=False)
    held, drawn = np.split(drawn, [min(max(n // 10, 1), HELD_ROWS)])
    kernel = fit_kernel(data.take(drawn[:GROWING_ROWS]), run.stage(0, 0.1), most_rows=JUDGED_ROWS)
    seen = replace(data, x=kernel.warped(data.x))
    unseen, w = seen.take(held), data.w.copy()
    w[held] = 0

    table, sharp, history = np.zeros([3] * d), list[Layer](), [(0, _rms(unseen.y))]
    if d == 1 and wavelet == "auto":
        cells = Bins.of(seen.x, w, data.y, np.array([CURVE_CELLS]))
        means = Rows(cells.x, cells.total / cells.w, cells.w)
        if len(means) >= MIN_DISTINCT_ROWS:
            sharp = [fit_changepoints(means, run.stage(0.1, 0.6))[0].layer()]
            history += [(sharp[0].n_nodes, _rms(unseen.y - _values(sharp, unseen.x)))]
    elif wavelet != "bspline":
        sample, shown = seen.take(drawn), unseen.take(slice(GROWING_ROWS))
        rounds = list(_rounds(sample.take(slice(GROWING_ROWS)), wavelet, run.stage(0.1, 0.45)))
        missed = [shown.y - grown.network.at(shown.x) for grown in rounds]
        history += [(len(g.network), _rms(each)) for g, each in zip(rounds, missed, strict=True)]
        if wavelet == "auto" and not kernel.smooth and n < STEP_ROWS:
            sharp = _plateaus(sample, shown, missed[-1], run.stage(0.45, 0.6))
        if not sharp:
            grown = _refitted(rounds[-1], sample, replace(seen, w=w), run.stage(0.45, 0.6))
            table, sharp = tabulated(grown.finished, shown.x, grown.noise_model.noise)

    left = data.y - _values([SplineLattice(table, 1.0), *sharp], seen.x)
    line = _line(data.x[drawn], left[drawn], data.w[drawn])
    left -= _values([line], data.x)
    scales = np.linalg.norm(kernel.metric, axis=1)
    levels = cascade.fit(Rows(seen.x, left, w), scales, run.stage(0.6, 0.8))
    errors = left[held] - lattice_values(unseen.x, levels)
    if len(held) > n / 20:
        levels = cascade.fit(replace(seen, y=left), scales, run.stage(0.8, 1))

    rmse = _rms(errors)
    lattice = SplineLattice(add_lattices(table, levels), max(rmse**2, 1e-8))
    layers = [line, *map(kernel.within, [lattice, *sharp])]
    return Fit(tuple(layers), held, unseen.y - errors, report(layers, history, rmse, rmse))


def _rounds(few: Rows, wavelet: str, run: Run) -> Iterator[WaveletFit]:
    grower, network = Grower(few, wavelet, run), trend(few.x.shape[1])
    for background in (True, False):
        for grown in islice(grower.rounds(network, background), ROUNDS + 1):
            yield grown
            if grown.network.n_coefs > MOST_COEFS:
                return
        network = grown.network
        if grown.noise_model.rough or not grown.has_background:
            return


def _refitted(grown: WaveletFit, sample: Rows, data: Rows, run: Run) -> WaveletFit:
    """Refined on the sample, and again with the rows of the whole table that lie on an edge."""
    textured = grown.noise_model.rough
    probes = Probes.around(sample, run.rng)
    grown = refit(sample, grown.network, textured, probes, run)
    if textured or not 0 < len(grown.network.edge_groups()) <= MOST_SHARP or run.expired:
        return grown
    searched = data.take(slice(None, None, -(-len(data) // SEARCHED_ROWS)))
    stakes = edge_sensitivity(grown.network, np.ascontiguousarray(searched.x)) * (searched.w > 0)
    count = min(EDGE_ROWS, len(stakes) // 20)
    near = searched.take(np.argpartition(-stakes, count)[:count])
    x, y, w = np.vstack([sample.x, near.x]), np.r_[sample.y, near.y], np.r_[sample.w, near.w]
    return next(Grower(Rows(x, y, w), "auto", run).rounds(grown.network, False, steps=8))


def _plateaus(sample: Rows, shown: Rows, missed: Floats, run: Run) -> list[Layer]:
    """Steps on the sample if, on as few rows as the nodes had, they beat what those `missed`."""
    if not plateaus(shown, np.arange(len(shown)) % FOLDS, missed, run):
        return []
    found = plateaus(sample, np.arange(len(sample)) % FOLDS, sample.y, run)
    return [layer for part in found for layer in part.layers(1.0)]


def _rms(errors: Floats) -> float:
    return float(np.mean(errors**2) ** 0.5)


def _values(layers: list[Layer], x: Floats) -> Floats:
    return np.concatenate(in_blocks(lambda rows: base.values(layers, x[rows])[:, 0], len(x)))


def _line(x: Floats, y: Floats, w: Floats) -> Linear:
    design = np.column_stack([np.ones(len(x)), x]) * w[:, None] ** 0.5
    return Linear(np.linalg.lstsq(design, y * w**0.5)[0][:, None])
