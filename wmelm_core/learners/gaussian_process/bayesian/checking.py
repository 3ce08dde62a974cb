"""Where a small design's model will be used, and whether its posterior can be believed there."""

import numpy as np

from wmelm_core.learners.gaussian_process.bayesian.prior import looks_geometric
from wmelm_core.learners.gaussian_process.bayesian.processes import Processes
from wmelm_core.stored import Floats

# The error between the levels of a grid is taken to be at least this share of that at a level which
# is left out, where the gap is twice as wide. Smooth functions give less, and corners more.
HALVED_GAP = 0.3
SPLINE_DOUBT = 0.7  # and at least this share of the model's distance from a spline through them


def places_of_use(x: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Random points whose inputs lie evenly between the values that each was given.

    An input with two values is taken to be a switch, with nothing between them. Inputs that are
    not correlated are drawn independently.
    """
    rows = np.resize(rng.permutation(len(x)), count)
    correlated = abs(np.triu(np.atleast_2d(np.corrcoef(x.T)), 1)).max() > 0.7
    probes = np.empty((count, x.shape[1]))
    for probe, column in zip(probes.T, x.T, strict=True):
        probe[:] = column[rows if correlated else rng.permutation(rows)]
        if len(levels := np.unique(column)) > 2:
            place = abs(np.searchsorted(levels, probe) + rng.uniform(-0.5, 0.5, count))
            place = np.minimum(place, 2 * (len(levels) - 1) - place)
            probe[:] = np.interp(place, np.arange(len(levels)), levels)
    return probes


def corrections(processes: Processes, probes: Floats) -> tuple[float, Floats]:
    """A factor for the curve's variance, and the mean variance to add between each input's levels.

    With several inputs the posterior grows too sure of the hyperparameters, since the lines of a
    grid repeat one shape and are counted as independent evidence for it.
    """
    if probes.shape[1] == 1:
        return 1.0, np.zeros(1)
    precisions = processes.whiteners.mT @ processes.whiteners
    factor = max(1, np.mean(processes.weights**2 / precisions.diagonal(0, 1, 2)))  # leave one out
    doubts = np.array(
        [
            max(
                HALVED_GAP**2 * _without_a_level(processes, precisions, axis),
                SPLINE_DOUBT**2 * _from_spline(processes, probes, axis),
            )
            for axis in range(probes.shape[1])
        ]
    )
    known = factor * processes.variances(probes)[0].mean()
    return float(factor), doubts * max(1 - known / (doubts.sum() + 1e-300), 0)


def _without_a_level(processes: Processes, precisions: Floats, axis: int) -> float:
    """The curve's mean squared error at an inner level of the input, if that level is left out."""
    stretch, noise = processes.stretch(processes.y), processes.setting_variance.mean(axis=0)
    column, alpha, squares = processes.x[:, axis], processes.weights, []
    for level in np.unique(column)[1:-1]:
        if len(rows := np.flatnonzero(column == level)) > 1:
            residuals = np.linalg.solve(precisions[:, rows][:, :, rows], alpha[:, rows, None])
            errors = (residuals[..., 0] * stretch[:, rows]).mean(axis=0)
            squares.append(np.mean(errors**2 - noise[rows]))
    return max(float(np.mean(squares or [0])), 0)


def _from_spline(processes: Processes, probes: Floats, axis: int) -> float:
    """The mean square by which the model departs from a spline through the input's levels.

    A sigmoid or a corner can be placed to pass through a few levels exactly, whatever lies between
    them. Leaving out a level does not show this, since the level helped to place it.
    """
    from scipy.interpolate import CubicSpline  # slow to import

    if not 2 < len(levels := np.unique(processes.x[:, axis])) <= len(processes.x) / 2:
        return 0.0
    lines = probes.repeat(len(levels), axis=0)
    lines[:, axis] = np.tile(levels, len(probes))
    values = processes.means(lines).mean(axis=0).reshape(len(probes), -1)
    knots, at = levels - processes.origin[axis], probes[:, axis] - processes.origin[axis]
    if looks_geometric(knots):
        scale = max(knots[0] / 10, knots[1] / 100)
        knots, at = np.arcsinh(knots / scale), np.arcsinh(at / scale)
    splined = CubicSpline(knots, values, axis=1)(at).diagonal()
    return float(np.mean((splined - processes.means(probes).mean(axis=0)) ** 2))
