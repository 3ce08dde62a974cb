"""A random forest, grown by the code for boosting.

At a vanishing learning rate no tree changes the residuals, so each is fitted to the target itself.
"""

import numpy as np

from wmelm_core.learners.trees.boosting import PER_ROUND, BinnedInputs, FoldModel, Preset
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.run import Run
from wmelm_core.stored import Floats
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

# Splits that are chosen on few of the rows cannot chase single large events.
FOREST = Preset("random forest", 2, 32, 1e-6, 0.2, 12, min_gain=1e-3, refine_gain=2.0)


def fit(cv: CrossValidation, run: Run) -> Candidate:
    binned, start = BinnedInputs.of(cv.x), np.zeros(cv.targets.shape)
    jobs = zip(cv.left_out, run.rng.spawn(len(cv.left_out)), strict=True)
    models = [FoldModel(cv, binned, FOREST, fold, start, rng) for fold, rng in jobs]
    to_mean = 1 / (FOREST.rate * FOREST.rounds * PER_ROUND)

    def grow(model: FoldModel) -> Floats:
        for _ in range(FOREST.rounds):
            model.advance()
        return (model.outputs.T - cv.intercept) * to_mean

    outputs = in_threads(grow, models)
    layer = models[-1].layer(FOREST.rounds, cv.out_of_fold(outputs), to_mean)
    return cv.candidate(FOREST.name, [layer], outputs)
