import numpy as np
from numpy.testing import assert_allclose

from wmelm_core.layers import base
from wmelm_core.learners.paper import rl_elm as rl_elm
from wmelm_core.learners.trees import boosting
from wmelm_core.learners.trees.layer import Trees
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.validation.cross_validation import CrossValidation


def test_crisp_trees_find_the_exact_thresholds(rng):
    def truth(x):
        return 1.0 * (x[:, 1] > 0.3137) * (x[:, 2] < 0.777)

    x = rng.random((900, 3))
    cv = CrossValidation.of(Rows(x, truth(x), np.ones(900)), rng)
    nothing, binned = [np.zeros((900, 1))] * 6, boosting.BinnedInputs.of(x)
    candidate = boosting.fit(boosting.CRISP, cv, binned, nothing, nothing[0], Run(rng))
    assert isinstance(candidate.layers[0], Trees)
    assert_allclose(base.values(candidate.layers, x)[:, 0] + cv.intercept, truth(x), atol=0.03)
