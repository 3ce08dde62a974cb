"""Lines: the grid lines or survey lines along which rows were taken.

A row is easy to predict from its neighbours along a line, but users ask about the places between
the lines. So each line is held out whole.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components
from scipy.spatial import KDTree

from wmelm_core.numerics.neighbourhoods import neighbourhoods
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.groups import members, numbered
from wmelm_core.validation.replicates import counts_or_codes

MIN_ROWS, MAX_INPUTS, MAX_GRID_INPUTS = 60, 3, 6
MIN_LINES = 4  # fewer values of an input are settings or categories, with nothing between them
# With more rows than this, a square grid is so fine that held-out rows show its error. Lines then
# need this many times as many rows each as there are lines.
FINE_GRID_ROWS, DENSER = 20_000, 8
PROBES, MAX_SEARCHED_ROWS = 96, 30_000
NEIGHBOURS = 7  # a row and those nearest to it, which are straight if the row is on a line
STRAIGHT = 0.25  # their spread across their main direction is below this share of that along it
MIN_STRAIGHT, MIN_FLANKED = 0.6, 0.4  # the shares of rows that are on a line, and between two more
MAX_SHARE = 0.35  # a line with more of the rows is a path that doubles back, and is cut up
PIECES = 20


@dataclass(frozen=True)
class Lines:
    """`labels` numbers each row's line, so that lines with close numbers lie close together.

    `places` has a random place between the lines near each of the rows `probes`.
    """

    labels: Ints
    probes: Ints
    places: Floats


def find_lines(x: Floats, codes: np.ndarray, rng: np.random.Generator) -> Lines | None:
    """`codes` marks the inputs that are counts or codes, with nothing between their values."""
    if len(x) < MIN_ROWS or not 1 < x.shape[1] <= MAX_GRID_INPUTS or codes.all():
        return None
    probes = subsample(np.arange(len(x)), PROBES)
    found = _on_levels(x, codes, probes, rng)
    if found is None and x.shape[1] <= MAX_INPUTS and not codes.any():
        return _along_tracks(x, rng)
    return found


def has_dense_lines(x: Floats) -> bool:
    """Whether places between lines lie farther from a row than its neighbours do. `x` is unscaled.

    On a square grid they lie nearer.
    """
    varying = x[:, np.ptp(x, axis=0) > 0]
    unit = varying / np.ptp(varying, axis=0)
    if (lines := find_lines(unit, counts_or_codes(varying), np.random.default_rng(0))) is None:
        return False
    tree = KDTree(unit)
    spacing = tree.query(unit[lines.probes], 2)[0][:, 1]
    return bool(tree.query(lines.places)[0].mean() > spacing.mean())


def _on_levels(
    x: Floats, codes: np.ndarray, probes: Ints, rng: np.random.Generator
) -> Lines | None:
    """Lines, or planes, on which one input is held at a value: that with the fewest values."""
    seen = [np.unique(column, return_counts=True)[1] for column in subsample(x).T]
    sizes = np.array([len(counts) for counts in seen], float)
    even = np.array([2 * np.median(counts) >= counts.max() for counts in seen])
    most = (2 * len(x) if len(x) <= FINE_GRID_ROWS else len(x) / DENSER) ** 0.5
    stepped = even & ~codes & (sizes >= MIN_LINES) & (sizes <= most)
    if not stepped.any() or (len(sizes) > MAX_INPUTS and sizes.prod() > 2 * len(x)):
        return None
    places = x[probes]
    for axis in np.flatnonzero(~codes & (sizes >= MIN_LINES)):
        levels = np.unique(x[:, axis])
        at = abs(np.searchsorted(levels, places[:, axis]) + rng.uniform(-0.5, 0.5, len(probes)))
        at = np.minimum(at, 2 * (len(levels) - 1) - at)
        places[:, axis] = np.interp(at, np.arange(len(levels)), levels)
    axis = np.where(stepped, sizes, np.inf).argmin()
    return Lines(np.unique(x[:, axis], return_inverse=True)[1], probes, places)


def _along_tracks(x: Floats, rng: np.random.Generator) -> Lines | None:
    """Lines in any direction, which may bend and cross. A lone curve has nothing between it."""
    numbers = subsample(np.arange(len(x)), MAX_SEARCHED_ROWS)
    seen, probes = x[numbers], subsample(np.arange(len(numbers)), PROBES)
    tree = KDTree(seen, balanced_tree=False)
    _, straight, directions = _shapes(tree, seen[probes])
    if straight.mean() < MIN_STRAIGHT:
        return None
    probes, directions = probes[straight], directions[straight]
    sides = [_sides(seen, seen[at], along) for at, along in zip(probes, directions, strict=True)]
    if np.mean([len(steps) == 2 for steps in sides]) < MIN_FLANKED:
        return None
    steps = np.array([rng.choice(steps) if steps else np.zeros(x.shape[1]) for steps in sides])
    places = seen[probes] + rng.uniform(0, 0.5, (len(probes), 1)) * steps

    labels, straight = _stretches(tree, seen)
    labels = labels[straight][KDTree(seen[straight]).query(x)[1]]
    labels = numbered(labels)
    if labels.max() + 1 < MIN_LINES:
        return None
    middles = np.array([x[rows].mean(axis=0) for rows in members(labels)])
    ranks = np.argsort(np.concatenate(neighbourhoods(middles, 1)))
    return Lines(ranks[labels], numbers[probes], places)


def _shapes(tree: KDTree, points: Floats) -> tuple[Ints, np.ndarray, Floats]:
    """Each point's nearest rows, whether they are straight, and their main direction."""
    near = tree.query(points, NEIGHBOURS)[1]
    offsets = tree.data[near] - tree.data[near].mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(offsets.swapaxes(1, 2) @ offsets)
    return near, variances[:, -2] < STRAIGHT**2 * variances[:, -1], axes[:, :, -1]


def _sides(x: Floats, point: Floats, along: Floats) -> list[Floats]:
    """The step from a point to the nearest row beside its line, and to one on the other side."""
    offsets = x - point
    squares = np.einsum("ij,ij->i", offsets, offsets)
    own = np.partition(squares, NEIGHBOURS)[NEIGHBOURS - 1]
    beside, steps = (squares > own) & (4 * (offsets @ along) ** 2 < squares), list[Floats]()
    while beside.any() and len(steps) < 2:
        steps.append(offsets[np.where(beside, squares, np.inf).argmin()])
        beside &= offsets @ steps[0] < 0
    return steps


def _stretches(tree: KDTree, x: Floats) -> tuple[Ints, np.ndarray]:
    """A label for each chain of straight rows, which ends at a crossing; and which are straight."""
    near, straight, _ = _shapes(tree, x)
    starts, columns = np.nonzero(straight[:, None] & straight[near])
    graph = coo_array((np.ones(len(starts)), (starts, near[starts, columns])), (len(x), len(x)))
    labels = connected_components(graph, directed=False)[1].astype(np.int64)
    for label in np.flatnonzero(np.bincount(labels) > MAX_SHARE * len(x)):
        path = breadth_first_order(graph.tocsr(), np.argmax(labels == label), directed=False)[0]
        labels[path] = labels.max() + 1 + np.arange(len(path)) * PIECES // len(path)
    return labels, straight
