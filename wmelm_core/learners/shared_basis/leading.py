"""Let a rival, such as the whole ensemble, improve on the kernels along the leading components.

Kernels suit smooth responses. Steps, rules and categories need trees, which cannot be shared.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wmelm_core.learners.fit import Fit
from wmelm_core.learners.shared_basis.fitting import SharedFit, principal
from wmelm_core.learners.shared_basis.layer import Components
from wmelm_core.rows import Rows
from wmelm_core.run import Run

MAX_COMPONENTS = 5
UNBEATEN_ERROR = 0.01  # of a component's spread
ONLY_NOISE = 1.5  # times the squared error that independent noise in the targets would give it
WORTHWHILE = 0.1  # the share of a component's squared error that the rival must remove


def improved(
    found: SharedFit, rows: Rows, rival: Callable[[Rows, Run], Fit], run: Run
) -> SharedFit:
    """The components with the largest errors go first, until two in a row gain too little."""
    axes, variances = principal(found.filled - found.residuals, MAX_COMPONENTS)
    errors, failures = np.mean((found.residuals @ axes.T) ** 2, axis=0), 0
    for turn, index in enumerate(np.argsort(-errors)):
        axis, spread = axes[index], float(np.sqrt(variances[index]))
        if run.expired or failures == 2 or not 0 < UNBEATEN_ERROR * spread < errors[index] ** 0.5:
            break
        if errors[index] < ONLY_NOISE * axis**2 @ np.mean(found.residuals**2, axis=0):
            continue
        scores, own = found.filled @ axis, found.residuals @ axis
        fit = rival(
            replace(rows, y=scores / spread), run.stage(turn / len(axes), (turn + 1) / len(axes))
        )
        held = fit.held_rows
        gaps = own[held] - (scores[held] - spread * fit.held_values)
        share = float(np.clip(own[held] @ gaps / (gaps @ gaps + 1e-300), 0, 1))
        if np.sum((own[held] - share * gaps) ** 2) >= (1 - WORTHWHILE) * np.sum(own[held] ** 2):
            failures += 1
            continue
        residuals, failures = found.residuals.copy(), 0
        residuals[held] -= share * np.outer(gaps, axis)
        new = Components(fit.layers, share * spread * axis[None], np.arange(len(axis)))
        parts = (*(_without(part, axis, share) for part in found.parts), new)
        found = replace(found, parts=parts, residuals=residuals)
    return found


def _without(part: Components, axis: np.ndarray, share: float) -> Components:
    """The part with this share of its values along an axis taken out."""
    loadings = part.spread(len(axis))
    loadings -= share * np.outer(loadings @ axis, axis)
    return Components(part.layers, loadings, np.arange(len(axis)))
