from tests.core.sampling import random_folds
from wmelm_core.learners.paper import rl_elm as rl_elm
from wmelm_core.validation.early_stopping import EarlyStopping


def test_early_stopping_does_not_flatter_the_luckiest_round(rng):
    cv = random_folds(rng)
    stopping = EarlyStopping(cv)
    for _ in range(300):
        stopping.add(rng.normal(size=(60, 1)))
    assert cv.losses(stopping.out_of_fold).mean() > 1.2 * min(stopping.losses)
