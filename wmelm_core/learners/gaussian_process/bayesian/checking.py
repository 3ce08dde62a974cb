"""Where a small design's model will be used, and whether its posterior can be believed there."""

import numpy as np

from wmelm_core.learners.gaussian_process.bayesian.processes import Processes
from wmelm_core.stored import Floats

# The error between the levels of a grid is taken to be at least this share of that at a level which
# is left out, where the gap is twice as wide. Smooth functions give less, and corners more.
HALVED_GAP = 0.3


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


def inflation(processes: Processes, probes: Floats) -> float:
    """The factor, at least 1, by which held-out settings show the curve's variance to be too small.

    With several inputs the posterior grows too sure of the hyperparameters, since the lines of a
    grid repeat one shape and are counted as independent evidence for it.
    """
    if probes.shape[1] == 1:
        return 1.0
    precisions, alpha = processes.whiteners.mT @ processes.whiteners, processes.weights
    stretch, noise = processes.stretch(processes.y), processes.setting_variance.mean(axis=0)
    at_least = 0.0
    for column in processes.x.T:
        squares = []
        for level in np.unique(column)[1:-1]:
            if len(rows := np.flatnonzero(column == level)) > 1:
                residuals = np.linalg.solve(precisions[:, rows][:, :, rows], alpha[:, rows, None])
                errors = (residuals[..., 0] * stretch[:, rows]).mean(axis=0)
                squares.append(np.mean(errors**2 - noise[rows]))
        at_least += HALVED_GAP**2 * max(float(np.mean(squares or [0])), 0)
    standardised = np.mean(alpha**2 / precisions.diagonal(0, 1, 2))  # leaving one setting out
    return float(max(1, standardised, at_least / processes.variances(probes)[0].mean()))
