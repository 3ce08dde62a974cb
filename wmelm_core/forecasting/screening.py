"""Quick tests for what residuals still depend on, so that only what helps is fitted."""

from itertools import combinations

import numpy as np

from wmelm_core.preprocessing.calendar import PERIODS, YEAR, CalendarInput
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.preprocessing.columns.features import Quantity
from wmelm_core.rows import Rows, subsample
from wmelm_core.stored import Floats, Ints

SCREENED_ROWS = 10_000
PHASES = {"day": (6, 24), "week": (7,), "year": (4, 12)}  # the bins that each cycle is cut into
STANDARD_ERRORS = 3.0
WORTH_INPUTS = 0.01  # of the residuals' variance


def explained(residuals: Floats, cells: Ints, halves: Ints) -> float:
    """The share of the variance of `residuals`, (n, k), that the other half's cell means explain.

    It is 0 if it could be chance.
    """
    centred = residuals - residuals.mean(axis=0)
    own, other, size = 2 * cells + halves, 2 * cells + 1 - halves, 2 * cells.max() + 2
    counts = np.bincount(own, minlength=size)[other]
    sums = np.column_stack([np.bincount(own, column, size)[other] for column in centred.T])
    predicted = sums / (counts[:, None] + 1)
    agreement = (centred * predicted).sum(axis=1)
    # Each pair of rows counts twice, once from each half.
    if agreement.sum() <= STANDARD_ERRORS * np.sqrt(2) * np.linalg.norm(agreement):
        return 0.0
    return max(1 - np.sum((centred - predicted) ** 2) / np.sum(centred**2), 0.0)


def possible_calendar(x: Floats, schema: Schema) -> list[CalendarInput]:
    """The cycles that each date goes through more than once, and is seen at several phases of."""
    found = []
    for index, feature in enumerate(schema.inputs):
        if isinstance(feature, Quantity) and feature.holds == "date":
            for cycle in PERIODS:
                part = CalendarInput(int(schema.source.searchsorted(index)), cycle, feature.zone)
                turns = part.turns(subsample(x))
                if np.ptp(turns) > 1.4 and np.ptp(_phases(turns, PHASES[cycle][-1])) > 1:
                    found.append(part)
    return found


def helpful_calendar(rows: Rows, schema: Schema) -> tuple[CalendarInput, ...]:
    """The cycles whose pattern, in what a linear model leaves, recurs from one turn to the next."""
    if not (parts := possible_calendar(rows.x, schema)):
        return ()
    rows = rows.take(subsample(np.arange(len(rows)), SCREENED_ROWS))
    targets = rows.y[:, None]
    if rows.n_classes:
        targets = 1.0 * (targets == np.argsort(-np.bincount(rows.y.astype(np.int64)))[:10])
    else:
        targets = targets.clip(*np.quantile(targets, [0.005, 0.995]))
    columns = [rows.x]
    for dates in rows.x.T[sorted({part.column for part in parts})]:  # a trend that bends yearly
        knots = np.linspace(dates.min(), dates.max(), min(int(np.ptp(dates) / YEAR), 20) + 1)
        columns.append(np.maximum(dates[:, None], knots[1:-1]))
    design = np.hstack(columns)
    design = (design - design.mean(axis=0)) / (design.std(axis=0) + 1e-300)
    gram, centred = design.T @ design + np.eye(design.shape[1]), targets - targets.mean(axis=0)
    residuals = centred - design @ np.linalg.solve(gram, design.T @ centred)
    least = 0 if rows.n_classes else WORTH_INPUTS  # a rare class has little variance to explain
    return tuple(
        part
        for part, turns in ((part, part.turns(rows.x)) for part in parts)
        if any(
            explained(residuals, _phases(turns, n_bins), (turns // 1 % 2).astype(np.int64)) > least
            for n_bins in PHASES[part.cycle]
        )
    )


def dependence(
    x: Floats, residuals: Floats, blocks: Ints, inputs: Ints, parts: list[CalendarInput]
) -> float:
    """The most of the residuals' variance that an input explains: alone, with another, or with a
    cycle. Rows in odd `blocks` are predicted from those in even ones, and the other way round."""
    some = subsample(np.arange(len(x)), SCREENED_ROWS)
    x, residuals = x[some], residuals[some, None].clip(*np.quantile(residuals, [0.01, 0.99]))
    coarse = [_bins(x[:, column], 4) for column in inputs]
    phases = [_phases(part.turns(x), PHASES[part.cycle][0]) for part in parts]
    trials = [_bins(x[:, column], min(len(x) // 20 + 2, 64)) for column in inputs]
    trials += [a * 8 + b for a, b in combinations(coarse[:12], 2)]
    trials += [a * 8 + b for a in coarse for b in phases]
    return max(explained(residuals, cells, blocks[some] % 2) for cells in trials)


def _phases(turns: Floats, n_bins: int) -> Ints:
    return ((turns + 1e-9) % 1 * n_bins).astype(np.int64)


def _bins(values: Floats, count: int) -> Ints:
    edges = np.unique(np.quantile(values, np.linspace(0, 1, count + 1)[:-1], method="lower"))
    return edges.searchsorted(values)
