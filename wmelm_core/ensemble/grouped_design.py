"""A small designed experiment whose rows are in groups, such as the runs of one calibration.

Held-out groups that share their set points cannot show what happens between those, so the model is
that of `small_design`. They do show how far a new group lies from it.
"""

from dataclasses import replace

import numpy as np

from wmelm_core.ensemble import small_design
from wmelm_core.layers import base
from wmelm_core.learners.fit import Fit
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.folds import make_folds
from wmelm_core.validation.replicates import MIN_SETTINGS, Replicates

MIN_SHARED = 0.8  # the share of rows whose setting must also be in another fold


def fit(design: Replicates, run: Run) -> Fit | None:
    """None if the groups have settings of their own, so that holding them out shows it all."""
    rows, labels = design.rows, design.labels
    assert rows.groups is not None
    n_groups = len(np.unique(rows.groups))
    validation = {"held_out": "groups", "groups": n_groups}
    if np.unique([rows.groups, labels], axis=1).shape[1] == n_groups == len(design.settings):
        found = small_design.fit(design, run)  # the groups are the settings
        return replace(
            found, report=found.report | {"validation": found.report["validation"] | validation}
        )

    folds = make_folds(rows, run.rng)
    rests = [Replicates.of(rows.take(rest), labels[rest]) for rest in _others(len(rows), folds)]
    shared = [np.isin(labels[fold], np.delete(labels, fold)) for fold in folds]
    if np.concatenate(shared).mean() < MIN_SHARED or not all(map(_can_be_fitted, rests)):
        return None

    def predict(job: tuple[Ints, Replicates, np.random.Generator]) -> Floats:
        layers = small_design.fit(job[1], replace(run.stage(0, 0), rng=job[2])).layers
        return base.values(layers, rows.x[job[0]])[:, 0]

    jobs = zip(folds, rests, run.rng.spawn(len(folds)), strict=True)
    held, predicted = np.concatenate(folds), np.concatenate(in_threads(predict, jobs))
    found, residuals = small_design.fit(design, run), rows.y[held] - predicted
    if found.posterior is not None and found.rmse is not None:
        between = found.rmse**2 - found.posterior.variances(design.settings.x).sum(axis=0).mean()
        residuals *= np.sqrt(1 + max(between, 0) / (np.mean(residuals**2) + 1e-300))
    return Fit(
        found.layers, held, rows.y[held] - residuals, found.report | {"validation": validation}
    )


def _others(n_rows: int, folds: tuple[Ints, ...]) -> list[Ints]:
    return [np.delete(np.arange(n_rows), fold) for fold in folds]


def _can_be_fitted(design: Replicates) -> bool:
    settings = design.settings
    return bool(
        len(settings) >= MIN_SETTINGS and np.ptp(settings.x, axis=0).all() and np.ptp(settings.y)
    )
