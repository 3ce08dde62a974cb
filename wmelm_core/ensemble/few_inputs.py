"""Up to some thousands of rows: a few fits that fail in different ways, weighed on held-out rows.

1. Whole levels alone, which is kriging.
2. For a curve, polynomial segments; for a surface, plateaus.
3. Grown nodes, with whole levels on what they leave if that has a texture.
"""

from dataclasses import replace

import numpy as np

from wmelm_core.ensemble import blending
from wmelm_core.ensemble.blending import FOLDS, Part
from wmelm_core.ensemble.plateaus import plateaus
from wmelm_core.ensemble.reporting import report
from wmelm_core.ensemble.runs import Runs
from wmelm_core.layers.base import Layer
from wmelm_core.learners.changepoints.curve import Curve
from wmelm_core.learners.changepoints.fitting import fit_changepoints
from wmelm_core.learners.changepoints.partition import MIN_DISTINCT_ROWS, Partition
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.multiscale.likelihood import fit_kernel
from wmelm_core.learners.gaussian_process.solvers import Solver, solver_for
from wmelm_core.learners.noise_weights import precision
from wmelm_core.learners.wavelets.probing import Probes
from wmelm_core.learners.wavelets.starts import trend, trend_with_jumps
from wmelm_core.numerics.neighbourhoods import folds
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints


def fit(data: Rows, wavelet: str, run: Run) -> Fit:
    n, d = data.x.shape
    kernel = fit_kernel(data, run.stage(0, 0.15))
    alone = solver_for(kernel, data.x, data.w)
    parts, history = [_levels(alone, data.y, run.stage(0.9, 1))], list[tuple[int, float]]()
    fold, evenness = folds(data.x, FOLDS, run.rng), np.ones(n)

    if len(np.unique(data.x, axis=0)) >= MIN_DISTINCT_ROWS and not run.expired:
        seen, start = replace(data, x=kernel.warped(data.x)), trend(d)
        if d == 1 and wavelet == "auto":
            found, evenness = fit_changepoints(seen, run.stage(0.15, 0.25))
            seen, start = replace(seen, w=data.w * evenness), trend_with_jumps(found.jumps())
            parts.append(_segments(found, seen, fold, alone))
        elif wavelet == "auto" and not kernel.smooth:
            parts += plateaus(data, fold, parts[0].held(fold), run.stage(0.15, 0.25))
        seeds = run.rng.integers(2**62, size=FOLDS)
        runs = Runs(seen, fold, wavelet, start, alone, Probes.around(seen, run.rng), seeds)
        rival = min(parts, key=lambda part: seen.w @ part.held(fold) ** 2).held(fold)
        if not run.expired and (pilot := runs.pilot(rival, run.stage(0.25, 0.45))):
            if d > 1 or wavelet != "auto":
                evenness = precision(seen.x, data.y - rival, pilot.left)
                runs = replace(runs, data=replace(seen, w=data.w * evenness))
            parts += runs.parts(pilot, run.stage(0.45, 0.9))
            history = pilot.history

    n_runs = min(part.errors.shape[1] for part in parts)
    held = np.flatnonzero(fold < n_runs)
    errors = np.stack([part.errors[held, :n_runs] for part in parts], axis=1)
    shares = blending.shares(errors, fold[held], (data.w * evenness**0.5)[held])
    missed = errors[np.arange(len(held)), :, fold[held]] @ shares
    used = [(part, share) for part, share in zip(parts, shares, strict=True) if share]
    layers = [layer for part, share in used for layer in part.layers(share)]

    shown = fold[held] == 0 if history else slice(None)
    before, after = (np.mean(each[shown] ** 2) ** 0.5 for each in (data.y[held], missed))
    noise = min(sum(share * part.noise for part, share in used), np.mean(missed**2) ** 0.5)
    told = report(layers, [(0, before), *history], after, noise)
    return Fit(tuple(layers), held, data.y[held] - missed, told)


def _levels(levels: Solver, y: Floats, run: Run) -> Part:
    errors = np.tile(levels.residuals(y[:, None]), FOLDS)
    return Part(errors, levels.kernel.noise, lambda share: levels.layers(share * y, run))


def _segments(found: Partition, data: Rows, fold: Ints, levels: Solver) -> Part:
    def errors(k: int) -> Floats:
        curve = Curve.of(replace(data, w=data.w * (fold != k)))
        return data.y - replace(found, curve=curve).layer().at(data.x)

    def layers(share: float) -> list[Layer]:
        return [levels.kernel.within(found.layer(share))]

    noise = (found.prior.noise * np.mean(1 / data.w)) ** 0.5
    return Part(np.column_stack([errors(k) for k in range(FOLDS)]), noise, layers)
