"""Inputs that were worked out from the target, and so will not be known when it is wanted.

Such an input is the target times a constant, to the last digit written. A calibration is never
that exact, however tight it is: its readings have noise.
"""

import numpy as np

from wmelm_core.preprocessing.columns import Schema
from wmelm_core.preprocessing.columns.features import Category
from wmelm_core.rows import Rows, subsample
from wmelm_core.stored import Floats

FEWEST_ROWS, MOST_ROWS = 20, 1000
SET_POINTS = 12  # at so few values, a coarse display can hide all of a reading's noise
PRECISION = 2e-7  # of single-precision numbers
COARSEST = 0.2  # a rounding step, as a share of the standard deviation, that proves anything
IN_LINE = 0.995  # the correlation that is left after rounding so coarsely


def leak_warnings(name: str, rows: Rows, schema: Schema) -> list[str]:
    """A warning for each input that gives away the target, unless no other input is left."""
    if len(rows) < FEWEST_ROWS or len(schema.inputs) < 2:
        return []
    rows = rows.take(subsample(np.arange(len(rows)), MOST_ROWS))
    leaks, n_others = {}, 0
    for index, feature in enumerate(schema.inputs):
        columns = rows.x[:, schema.source == index]
        if isinstance(feature, Category):
            x, y = columns @ np.arange(1, columns.shape[1] + 1), rows.y
        else:
            known = ~columns[:, np.equal(feature.roles, "missing")].any(axis=1)
            x, y = columns[known, 0], rows.y[known]
        if len(x) < FEWEST_ROWS or not (np.ptp(x) and np.ptp(y)):
            n_others += 1
        elif rows.n_classes and _same_classes(x, y):
            leaks[feature.name] = "a copy of"
        elif rows.n_classes or isinstance(feature, Category) or not _in_line(x, y):
            n_others += 1
        elif factor := _factor(x, y):
            leaks[feature.name] = "a copy of" if factor == 1 else f"{factor:.4g} times"
    return [
        f"The input {column!r} is {relation} the target {name!r}. If it is worked out from the "
        "target, the metrics mean nothing: leave it out and train again."
        for column, relation in (leaks.items() if n_others else ())
    ]


def _same_classes(x: Floats, y: Floats) -> bool:
    return len(np.unique(x)) == len(np.unique(y)) == len(np.unique(x + 1j * y))


def _in_line(x: Floats, y: Floats) -> bool:
    return bool(abs(np.corrcoef(x / abs(x).max(), y / abs(y).max())[0, 1]) > IN_LINE)


def _factor(x: Floats, y: Floats) -> float | None:
    """k, if x = k·y but for rounding."""
    if (abs(x - y) <= PRECISION * abs(x)).all():
        return 1
    if len(np.unique(y)) <= SET_POINTS:
        return None
    x_size, y_size = abs(x).max(), abs(y).max()
    u, v = x / x_size, y / y_size
    slope = u @ v / (v @ v)
    residuals = u - slope * v
    largest, spread = abs(residuals).max(), residuals.std()
    steps = _last_digit(x) / x_size, abs(slope) * _last_digit(y) / y_size
    # Rounding errors fill half a step each way evenly, so their spread is 0.29 steps.
    rounded = any(
        largest < 0.65 * step and spread > 0.24 * step and step < COARSEST * u.std()
        for step in steps
    )
    return float(slope * x_size / y_size) if rounded or largest < PRECISION else None


def _last_digit(values: Floats) -> float:
    """The largest power of ten of which every value is a multiple, or 0."""
    first = int(np.log10(abs(values).max()))
    for step in 10.0 ** np.arange(first, max(first - 9, -300), -1):
        if (abs(values / step - np.round(values / step)) < 1e-3).all():
            return float(step)
    return 0.0
