"""The model for up to a thousand rows that have no noise, such as the runs of a simulator.

A pilot fit looks for noise. If it finds none, the rows are kriged. Where kriging has clearly
suited them, nothing else is tried; otherwise the usual ensemble is its rival.
"""

from dataclasses import replace

import numpy as np

from wmelm_core.ensemble.reporting import describe_nodes
from wmelm_core.layers.linear import Linear
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.bayesian.checking import places_of_use
from wmelm_core.learners.gaussian_process.kriging import fitting as kriging
from wmelm_core.learners.gaussian_process.kriging.layer import MAX_ROWS, Kriging
from wmelm_core.preprocessing.log_axes import log_axes
from wmelm_core.preprocessing.scaling import is_latin
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats
from wmelm_core.validation.lines import has_dense_lines

MIN_ROWS, ROWS_PER_INPUT, MAX_INPUTS = 10, 2, 40
SET_POINTS = 20  # fewer values of one input are a calibration's, unless they were drawn in strata
DISTINCT = 0.9  # with a smaller share of distinct values, they were rounded or set
# Errors are leave-one-out RMSEs, over the target's spread. Noise may make up this share of the
# pilot's error variance; or of a tiny error's, since its prior expects some noise.
NOISE_SHARE, NOISE_SHARE_IF_TINY, TINY_ERROR = 0.2, 0.5, 0.01
# Noise can hide in a larger error than this. It is then ruled out only if most inputs never repeat,
# as in a computed design and unlike in measurements.
SMALL_ERROR, MAX_ERROR, UNTIED_INPUTS = 0.1, 0.8, 0.75
UNBEATEN_ERROR = 0.005  # no other learner came near this on a smooth function
FEW_ROWS = 50  # nor beat kriging on a curve or surface with fewer rows than this
MAX_KURTOSIS = 6.0  # of the standardised errors; a jump or a kink gives far more
MAX_HANDICAP = 1.8  # of kriging's optimism, in a comparison; with few rows its rivals have some too
PROBES = 200


def is_possible(rows: Rows) -> bool:
    """Whether the rows, in any units, are few enough, and do not repeat as readings do.

    Kriging is judged by leaving out one row, which dense lines would flatter.
    """
    n, d = rows.x.shape
    if rows.n_classes or rows.groups is not None:
        return False
    if not (max(MIN_ROWS, ROWS_PER_INPUT * d) <= n <= MAX_ROWS and d <= MAX_INPUTS):
        return False
    if d == 1 and n < SET_POINTS and not is_latin(np.sort(rows.x, axis=0)):
        return False
    return (
        _is_untied(rows.y) and len(np.unique(rows.x, axis=0)) == n and not has_dense_lines(rows.x)
    )


def fit(rows: Rows, run: Run) -> Fit | None:
    """The kriged rows, or None if they may have noise."""
    if not looks_exact(rows):
        return None
    layer, predicted = kriging.fit(rows, run)
    left_out = np.sqrt(np.mean(rows.w * (rows.y - predicted) ** 2))
    # Few rows can be interpolated whatever their noise. That gains little over a plane, so the
    # better a plane fits, the further below its error kriging must get.
    if left_out * _handicap(rows) > _plane_error(rows) ** 1.5:
        return None
    # On a grid, a row that is left out still has neighbours along its lines, and a new one has not.
    between, noise = layer.variances(_between_levels(rows.x, run.rng)).mean(axis=1)
    layers = Linear.constant(np.zeros(1), rows.x.shape[1]), layer
    rmse = float(max(left_out * kriging.optimism(rows), np.sqrt(between)))
    found = Fit(layers, np.arange(len(rows)), predicted, posterior=layer, rmse=rmse)
    parts = [{"name": kriging.NAME, "weight": 1.0, "nodes": layer.n_nodes, "history": []}]
    validation = {"held_out": "rows", "method": "leave one out"}
    report = describe_nodes(found, rows, [], noise**0.5)
    return replace(found, report=report | {"parts": parts, "validation": validation})


def _between_levels(x: Floats, rng: np.random.Generator) -> Floats:
    """The rows, with each input that was set to three or more levels moved to between them."""
    probes = x[np.resize(rng.permutation(len(x)), PROBES)]
    levelled = [2 < len(np.unique(column)) <= len(x) / 2 for column in x.T]
    if any(levelled):
        probes[:, levelled] = places_of_use(x[:, levelled], PROBES, rng)
    return probes


def looks_exact(rows: Rows) -> bool:
    """Whether a pilot fit finds no noise. An exact plane is left to the linear model."""
    if _plane_error(rows) < 1e-7:
        return False
    warp = log_axes(rows)
    error, share = kriging.pilot(rows if warp is None else replace(rows, x=warp(rows.x)))
    if share > (NOISE_SHARE_IF_TINY if error < TINY_ERROR else NOISE_SHARE):
        return False
    untied = np.mean([_is_untied(column) for column in rows.x.T]) >= UNTIED_INPUTS
    return error < (MAX_ERROR if untied else SMALL_ERROR)


def _is_untied(values: Floats) -> bool:
    """Whether hardly any values repeat, but at the ends of their range."""
    inner = values[(values > values.min()) & (values < values.max())]
    return len(np.unique(inner)) >= DISTINCT * max(len(inner), len(values) / 2)


def _plane_error(rows: Rows) -> float:
    """The leave-one-out RMSE of least squares."""
    design = np.column_stack([np.ones(len(rows)), rows.x])
    inverse = np.linalg.pinv(design, rcond=1e-10)
    leverages = np.minimum((design * inverse.T).sum(axis=1), 0.99)
    return float(np.sqrt(np.mean(((rows.y - design @ (inverse @ rows.y)) / (1 - leverages)) ** 2)))


def is_unrivalled(layer: Kriging) -> bool:
    """Whether the ensemble is not worth trying."""
    process, (n, d) = layer.processes[layer.weights.argmax()], layer.x.shape
    scores = process.weights**2 * process.left_out_variances
    if np.mean(scores**2) > MAX_KURTOSIS * np.mean(scores) ** 2:
        return False
    return (n < FEW_ROWS and d <= 3) or bool(np.std(layer.y - process.left_out()) < UNBEATEN_ERROR)


def beats(own: float, rival: float, rows: Rows) -> bool:
    """By their held-out squared errors.

    The rival's is too large, since its folds leave out more rows, so the handicap is not squared.
    """
    return bool(own * _handicap(rows) <= rival)


def _handicap(rows: Rows) -> float:
    return min(kriging.optimism(rows), MAX_HANDICAP)
