"""Made-up series, and scores of their forecasts."""

import numpy as np
import pandas as pd

from wmelm_core import AutoELMRegressor


def rmse(predicted, actual):
    return float(np.sqrt(np.mean((np.asarray(predicted) - np.asarray(actual)) ** 2)))


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def dated(n, freq="D", start="2021-01-04", **options):
    """A frame with a column `date`, the row numbers, and the dates' calendar."""
    frame = pd.DataFrame({"date": pd.date_range(start, periods=n, freq=freq, **options)})
    return frame, np.arange(n), frame.date.dt


def fitted(frame, y, ahead=0, **settings):
    known = len(frame) - ahead
    return AutoELMRegressor(**settings).fit(frame[:known], np.asarray(y)[:known])


def held(model, frame, y):
    lower, upper = model.predict_interval(frame, 0.9)
    return float(np.mean((lower <= y) & (y <= upper)))
