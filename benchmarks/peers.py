"""What a user would pick instead, each tuned on its training rows alone.

A peer maps (x, y, x_test) to predictions.
"""

from itertools import product

import catboost
import lightgbm
import numpy as np
import pywt
from scipy.interpolate import make_smoothing_spline
from scipy.linalg import cholesky, solve, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV


def standardised(x, x_test):
    varies = np.ptp(x, axis=0) > 0
    mean, spread = x[:, varies].mean(0), x[:, varies].std(0)
    return (x[:, varies] - mean) / spread, (x_test[:, varies] - mean) / spread


def lgbm(x, y, x_test):
    """Leaves and rounds chosen on a validation fifth, then refitted on every row."""
    cut, tried = len(y) * 4 // 5, []
    for leaves in (7, 31):
        params = {
            "learning_rate": 0.05,
            "num_leaves": leaves,
            "min_data_in_leaf": 3,
            "max_bin": 1023,
        }
        params |= {"min_data_in_bin": 1, "bagging_fraction": 0.8, "bagging_freq": 1, "verbose": -1}
        model = lightgbm.train(
            params,
            lightgbm.Dataset(x[:cut], y[:cut]),
            3000,
            valid_sets=[lightgbm.Dataset(x[cut:], y[cut:])],
            callbacks=[lightgbm.early_stopping(50, verbose=False)],
        )
        tried.append((*model.best_score["valid_0"].values(), model.best_iteration, params))
    _, rounds, params = min(tried, key=lambda t: t[0])
    return lightgbm.train(params, lightgbm.Dataset(x, y), rounds).predict(x_test)


def cat(x, y, x_test):
    model = catboost.CatBoostRegressor(verbose=0, allow_writing_files=False, thread_count=1)
    return model.fit(x, y).predict(x_test)


def extra_trees(x, y, x_test):
    """The smallest split chosen out of bag."""
    sizes = (2, 5, 10, 20)
    options = {"bootstrap": True, "oob_score": True, "random_state": 0}
    forests = (ExtraTreesRegressor(min_samples_split=k, **options).fit(x, y) for k in sizes)
    return max(forests, key=lambda forest: forest.oob_score_).predict(x_test)


def spline(x, y, x_test):
    """SciPy's smoothing spline, its penalty chosen by five-fold cross-validation."""

    def fit(t, v, penalty):
        knots, group, count = np.unique(t.round(6), return_inverse=True, return_counts=True)
        curve = make_smoothing_spline(knots, np.bincount(group, v) / count, count, lam=penalty)
        return lambda s: curve(s.clip(knots[0], knots[-1]))

    def error(penalty):
        folds = (np.arange(len(y)) % 5 == k for k in range(5))
        return sum(((fit(t[~f], y[~f], penalty)(t[f]) - y[f]) ** 2).sum() for f in folds)

    t, t_test = ((v[:, 0] - x.min()) / np.ptp(x) for v in (x, x_test))
    return fit(t, y, min(10 ** np.arange(-12, 1, 0.5), key=error))(t_test)


def shrinkage(x, y, x_test):
    """Shift-invariant wavelet thresholding of the sorted rows. Five-fold cross-validation picks
    the wavelet and the threshold."""

    def fit(t, v, wavelet, threshold):
        order = t.argsort()
        noise = np.median(abs(np.diff(v[order]))) / 0.954
        padded = np.pad(v[order], (256, 256 + -len(v) % 128), mode="symmetric")
        coarse, *details = pywt.swt(padded, wavelet, level=7, trim_approx=True)
        kept = [d * (abs(d) > threshold * noise) for d in details]
        smooth = pywt.iswt([coarse, *kept], wavelet)[256 : 256 + len(v)]
        return lambda s: np.interp(s, t[order], smooth)

    def error(setting):
        folds = (np.arange(len(y)) % 5 == k for k in range(5))
        return sum(((fit(t[~f], y[~f], *setting)(t[f]) - y[f]) ** 2).sum() for f in folds)

    t = x[:, 0]
    settings = product(("haar", "db2", "sym4", "sym8"), (1, 2, 2.7, 3.4, 4))
    return fit(t, y, *min(settings, key=error))(x_test[:, 0])


KERNELS = (lambda r: np.exp(-r), lambda r: (1 + r) * np.exp(-r), lambda r: np.exp(-r * r / 2))


def kriging(x, y, x_test):
    """An exact Gaussian process. Kernel, length scales and noise maximise the likelihood of
    one random block of rows plus a tiling of all rows into neighbourhoods."""
    x, x_test = standardised(x, x_test)
    centred = y - y.mean()

    def tiles(rows):
        if len(rows) <= 200:
            return [rows]
        ordered = rows[x[rows, x[rows].std(0).argmax()].argsort()]
        return [tile for half in np.array_split(ordered, 2) for tile in tiles(half)]

    groups = [np.arange(min(len(y), 500))] + (tiles(np.arange(len(y))) if len(y) > 500 else [])

    def covariance(kernel, theta, a, b):
        return kernel(cdist(a / np.exp(theta[1:]), b / np.exp(theta[1:])).clip(max=30))

    def deviance(theta, kernel):
        squares = log_det = 0
        for rows in groups:
            k = covariance(kernel, theta, x[rows], x[rows]) + np.exp(theta[0]) * np.eye(len(rows))
            factor = cholesky(k, lower=True, check_finite=False)
            squares += (solve_triangular(factor, centred[rows], lower=True) ** 2).sum()
            log_det += 2 * np.log(factor.diagonal()).sum()
        return sum(map(len, groups)) * np.log(squares) + log_det

    def tune(kernel):
        starts = [np.r_[g, np.full(d, s)] for g, s in product((-6, -2), (-5, -3, -1, 1))]
        start = min(starts, key=lambda theta: deviance(theta, kernel))
        options = {"maxfev": 30 * (d + 1), "initial_simplex": start + np.eye(d + 2, d + 1)}
        bounds = [(-18, 5)] + [(-9, 7)] * d
        best = minimize(deviance, start, (kernel,), "Nelder-Mead", bounds=bounds, options=options)
        return best.fun, kernel, best.x

    d = x.shape[1]
    _, kernel, theta = min(map(tune, KERNELS), key=lambda t: t[0])
    k = covariance(kernel, theta, x, x) + np.exp(theta[0]) * np.eye(len(y))
    weights = solve(k, centred, assume_a="pos")
    parts = [covariance(kernel, theta, part, x) @ weights for part in np.array_split(x_test, 20)]
    return y.mean() + np.concatenate(parts)


def elm(x, y, x_test):
    """500 random tanh nodes; weight scale and ridge penalty chosen by leave-one-out."""
    x, x_test = standardised(x, x_test)
    rng, tried = np.random.default_rng(0), []
    for scale in (1, 4, 16, 50):
        weights = rng.normal(size=(x.shape[1], 500)) * scale / np.sqrt(x.shape[1])
        bias = -(x[rng.integers(len(x), size=500)] * weights.T).sum(1)
        ridge = RidgeCV(10.0 ** np.arange(-6, 3)).fit(np.tanh(x @ weights + bias), y)
        tried.append((ridge.best_score_, ridge.predict(np.tanh(x_test @ weights + bias))))
    return max(tried, key=lambda t: t[0])[1]


def every_peer(n_inputs):
    special = [spline, shrinkage] if n_inputs == 1 else [cat]
    return [kriging, lgbm, extra_trees, elm, *special]


def likely_winners(n_rows, n_inputs):
    """A quicker field: on generated problems the others win seldom, and then by a few per cent."""
    return [kriging, shrinkage if n_inputs == 1 else extra_trees] + [elm] * (n_rows < 400)
