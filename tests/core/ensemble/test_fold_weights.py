import numpy as np

from wmelm_core.ensemble.fold_weights import NoiseWeights


def test_a_folds_own_errors_do_not_change_its_weights():
    rng, folds = np.random.default_rng(0), tuple(np.arange(500).reshape(-1, 5).T)
    x = np.linspace(0, 1, 500)
    errors = rng.normal(0, 0.1 + x)
    changed = np.where(np.isin(np.arange(500), folds[0]), 2 * errors, errors)
    first, second = (NoiseWeights.learn(x[:, None], x, each, folds) for each in (errors, changed))
    assert first.by_fold[0][:100].mean() > 5 * first.by_fold[0][-100:].mean()
    assert np.array_equal(first.by_fold[0], second.by_fold[0])
    assert not np.array_equal(first.final, second.final)
