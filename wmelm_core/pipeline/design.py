"""How the design of the data decides what the learners are given.

A small designed experiment gets a model of its own. Otherwise replicates are pooled, and inputs
are put on log axes or have their huge gaps squeezed, before the learners see the rows.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wmelm_core.ensemble import grouped_design, incomplete, noise_free, small_design
from wmelm_core.layers import base
from wmelm_core.layers.warp import Warp, Warped
from wmelm_core.learners.fit import Fit
from wmelm_core.pipeline import planes
from wmelm_core.pipeline.between_lines import fit_by_lines
from wmelm_core.pipeline.choice import FEW_INPUTS, is_default
from wmelm_core.preprocessing.gaps import squeeze
from wmelm_core.preprocessing.log_axes import log_axes
from wmelm_core.preprocessing.standardising import rounded, standardised
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.settings import Recipe
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.replicates import Replicates, find_replicates


class Designed(NamedTuple):
    """`places` are the inputs that the learners saw, after any `squeeze`, and `groups` theirs."""

    algorithm: str
    fit: Fit
    places: Floats
    squeeze: Warp | None
    groups: Ints | None = None


def fit_without_noise(rows: Rows, run: Run) -> Designed | None:
    """The kriged rows, or None if they may have noise."""
    if (fit := noise_free.fit(rows, run)) is None:
        return None
    algorithm, warp = "wm-elm" if rows.x.shape[1] <= FEW_INPUTS else "auto", log_axes(rows)
    return Designed(algorithm, fit, rows.x if warp is None else warp(rows.x), warp)


def fit_design(
    rows: Rows, marks: np.ndarray, codes: np.ndarray, recipe: Recipe, run: Run
) -> Designed:
    """`marks` are the missing-value columns. If the inputs are all counts or `codes`, new rows
    fall on the old settings, so replicates are not held out together. Nor are they pooled
    across given groups."""
    regression = not rows.n_classes and rows.y.any()
    replicates = find_replicates(rows) if regression else None
    if regression and (design := _small_design(rows, replicates, marks, recipe)) is not None:
        small = (small_design if rows.groups is None else grouped_design).fit(design, run)
        if small is not None:
            return Designed("wm-elm", small, design.settings.x, None)
    if regression and (gated := _with_gaps(rows, marks, recipe, run)) is not None:
        return Designed("wm-elm", gated, rows.x, None)
    if replicates is None or codes.all() or rows.groups is not None:
        return _fit_warped(rows, marks, codes, recipe, run)

    if marks.any() and (~marks).sum() == 1:
        # A row without the one input has no setting, and new rows will be just like it.
        own = len(rows) + np.arange(len(rows))
        replicates = Replicates.of(
            rows, np.where(rows.x[:, marks].any(axis=1), own, replicates.labels)
        )
    pooled = replicates.pooled()
    found = _fit_warped(pooled, marks, codes, recipe, run)
    fit, labels = found.fit, replicates.labels
    by_setting = np.full(len(pooled), np.nan)
    by_setting[fit.held_rows] = fit.held_values
    held = np.flatnonzero(~np.isnan(by_setting)[labels])
    predicted, exact, means = by_setting[labels[held]], rows.x[held], pooled.x[labels[held]]
    if (exact != means).any():
        predicted += (base.values(fit.layers, exact) - base.values(fit.layers, means))[:, 0]
    validation = {"held_out": "settings"} | fit.report.get("validation", {})
    report = fit.report | {"validation": validation | {"settings": len(pooled)}}
    return found._replace(fit=replace(fit, held_rows=held, held_values=predicted, report=report))


def is_small_design(rows: Rows, marks: np.ndarray, recipe: Recipe) -> bool:
    return _small_design(rows, find_replicates(rows), marks, recipe) is not None


def _small_design(
    rows: Rows, replicates: Replicates | None, marks: np.ndarray, recipe: Recipe
) -> Replicates | None:
    """The settings of a small designed experiment, if the rows are one."""
    if not is_default(recipe) or len(marks) > FEW_INPUTS or marks.any():
        return None
    singly = len(rows) <= small_design.MAX_GRID and replicates is None
    design = Replicates.of_equal_inputs(rows) if singly else replicates
    return design if design is not None and small_design.applies(design.settings) else None


def _with_gaps(rows: Rows, marks: np.ndarray, recipe: Recipe, run: Run) -> Fit | None:
    """The fit, if the complete rows are a small design and others lack an input."""
    if not marks.any() or rows.groups is not None or (~marks).sum() > FEW_INPUTS:
        return None
    if (whole := incomplete.complete_rows(rows, marks)) is None:
        return None
    if (design := _small_design(whole, find_replicates(whole), marks[~marks], recipe)) is None:
        return None
    main = small_design.fit(design, run.stage(0, 0.6))
    return incomplete.with_the_rest(main, rows, marks, run.stage(0.6, 1))


def _fit_warped(
    rows: Rows, marks: np.ndarray, codes: np.ndarray, recipe: Recipe, run: Run
) -> Designed:
    # Few groups fall back on the linear model, and their sizes spread over decades by chance.
    logarithms = log_axes(rows) if rows.groups is None or len(marks) == 1 else None
    if logarithms and planes.is_spoilt_by(rows, logarithms):
        logarithms = None
    warp = logarithms or squeeze(rows.x, rows.y)
    seen = replace(rows, x=rounded(rows.x.copy() if warp is None else warp(rows.x)))
    if warp is None:
        seen = replace(seen, y=standardised(rows.y, 0, 1))
        algorithm, fit, groups = fit_by_lines(seen, marks, codes, recipe, run)
        return Designed(algorithm, fit, seen.x, None, groups)

    # Squeezing a gap would put a kink in a straight line, so the line across it is taken out.
    lines = [] if rows.n_classes or logarithms else [planes.line_across(rows, warp)]
    origin = None if lines or rows.origin is None else np.r_[-np.ones(len(marks)), rows.origin[-1]]
    trend = base.values(lines, rows.x)[:, 0]
    seen = replace(seen, y=standardised(rows.y - trend, 0, 1), origin=origin)
    algorithm, fit, groups = fit_by_lines(seen, marks, codes, recipe, run)
    predicted = fit.held_values + trend[fit.held_rows] if lines else fit.held_values
    fit = replace(fit, layers=(*lines, Warped(warp, fit.layers)), held_values=predicted)
    return Designed(algorithm, fit, seen.x, warp, groups)
