"""The one place that deals rows into folds."""

import numpy as np

from wmelm_core.numerics.neighbourhoods import neighbourhoods
from wmelm_core.rows import Rows
from wmelm_core.stored import Ints
from wmelm_core.validation.groups import members

N_FOLDS = 5
# Beyond this many rows, one tenth held out tells learners apart as well as five folds would.
CROSS_FITTED_ROWS, MAX_HELD_OUT_ROWS = 30_000, 30_000
MIN_HELD_OUT_GROUPS = 100  # but only if that tenth has this many groups
# Up to this many groups and rows, each group is a fold, since how they were paired would matter.
SINGLE_GROUPS, SINGLE_GROUP_ROWS = 10, 1000
MANY_LINES = 20  # from here on, one fold of a large table's lines will do
SPATIAL_INPUTS = 3  # with more inputs, no rows are near enough for a fold to leave a hole


def make_folds(rows: Rows, rng: np.random.Generator) -> tuple[Ints, ...]:
    """The row numbers of each fold: five that cover the rows, or one for a large table.

    Rows are put in an order and then dealt out like cards, so that every fold gets its share of
    each class, or of each neighbourhood of a curve or surface. Groups are dealt whole.
    """
    if rows.groups is not None and np.ptp(rows.groups):
        groups = np.unique(rows.groups, return_inverse=True)[1]
        return (
            _of_lines(groups)
            if rows.on_lines and groups.max() > 2
            else _of_groups(rows, groups, rng)
        )
    n, large = len(rows), len(rows) > CROSS_FITTED_ROWS
    if rows.n_classes or large or rows.x.shape[1] > SPATIAL_INPUTS:
        order = rng.permutation(n)
        order = order[np.argsort(rows.y[order], kind="stable")] if rows.n_classes else order
    else:
        order = np.concatenate(neighbourhoods(rows.x, max(N_FOLDS, n // 200)))
        order = order[np.argsort(np.arange(n) // N_FOLDS + rng.random(n))]
    if large:
        return (np.sort(order[5 :: max(10, n // MAX_HELD_OUT_ROWS)]),)
    return tuple(np.sort(order[fold::N_FOLDS]) for fold in range(min(N_FOLDS, n)))


def has_few_groups(rows: Rows) -> bool:
    """Whether there are too few groups for one or two folds to stand for them all."""
    groups = rows.given_groups
    return groups is not None and len(np.unique(groups)) < N_FOLDS * MIN_HELD_OUT_GROUPS


def _of_groups(rows: Rows, groups: Ints, rng: np.random.Generator) -> tuple[Ints, ...]:
    """The groups are ordered by their size, after the rarest class that they hold."""
    sizes = np.bincount(groups)
    if len(sizes) <= SINGLE_GROUPS and len(rows) <= SINGLE_GROUP_ROWS:
        return tuple(members(groups))
    rarest = np.full(len(sizes), np.inf)
    if rows.n_classes:
        codes = rows.y.astype(np.int64)
        np.minimum.at(rarest, groups, np.bincount(codes)[codes] + codes / rows.n_classes)
    places = np.argsort(np.lexsort((rng.random(len(sizes)), -sizes, rarest)))
    step = max(10, len(rows) // MAX_HELD_OUT_ROWS)
    if len(rows) > CROSS_FITTED_ROWS and len(sizes) >= step * MIN_HELD_OUT_GROUPS:
        held = np.flatnonzero((places % step == 5)[groups])
        return (held[np.argsort(groups[held], kind="stable")],)  # so that its halves share few
    return tuple(members((places % N_FOLDS)[groups]))


def _of_lines(lines: Ints) -> tuple[Ints, ...]:
    """Lines are dealt in their order, so that a held-out line keeps both its neighbours.

    The outermost two stay in, since predicting them would be extrapolation.
    """
    inner = np.flatnonzero((lines > 0) & (lines < lines.max()))
    folds = tuple(inner[rows] for rows in members(lines[inner] % N_FOLDS))
    return folds[1:2] if len(lines) > CROSS_FITTED_ROWS and lines.max() >= MANY_LINES else folds
