"""Coverage and width of the 90% interval, beside LightGBM's conformalised quantile interval.

python -m benchmarks.intervals [FOLDER ...]

Each folder holds CSV files of numbers with a header and the target last. Without one, the tables
are generated.
"""

import argparse
from pathlib import Path

import numpy as np
from lightgbm import LGBMRegressor

from wmelm_core import AutoELMRegressor

LEVEL = 0.9
MIN_ROWS = 750  # with fewer, chance alone moves the coverage by several points
MIN_TESTED = 1500  # folds are added until this many rows have been held out


def generated():
    rng = np.random.default_rng(0)
    x = rng.random((4000, 8))
    noise, curve = rng.normal(size=len(x)), np.sin(9 * x[:, 0]) + (x[:, 0] > 0.6)
    table = np.sin(3 * x[:, 0] * x[:, 1]) + x[:, 2] ** 2 + (x[:, 3] > 0.4)
    yield "curve, even noise", x[:, :1], curve + 0.1 * noise
    yield "curve, growing noise", x[:, :1], curve + (0.02 + 0.2 * x[:, 0]) * noise
    yield "surface, heavy tails", x[:, :2], curve * x[:, 1] + 0.05 * rng.standard_t(3, len(x))
    yield "table, uneven noise", x, table + (0.03 + 0.3 * x[:, 4] ** 2) * noise
    yield "table, skewed noise", x, np.exp(table + 0.4 * noise)


def files(folders):
    for path in sorted(path for folder in folders for path in folder.glob("*.csv")):
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        if len(table) >= MIN_ROWS:
            yield path.stem, table[:, :-1], table[:, -1]


def ours(x, y, x_test):
    return AutoELMRegressor().fit(x, y).predict_interval(x_test, LEVEL)


def conformalised_quantiles(x, y, x_test):
    """Romano, Patterson and Candès's interval, calibrated on a quarter of the shuffled rows."""
    cut = len(y) // 4
    low, high = (
        LGBMRegressor(objective="quantile", alpha=share, verbose=-1).fit(x[cut:], y[cut:]).booster_
        for share in ((1 - LEVEL) / 2, (1 + LEVEL) / 2)
    )
    excess = np.maximum(low.predict(x[:cut]) - y[:cut], y[:cut] - high.predict(x[:cut]))
    slack = np.quantile(excess, LEVEL * (cut + 1) / cut, method="higher")
    return low.predict(x_test) - slack, high.predict(x_test) + slack


def measure(method, x, y):
    """The share of held-out rows within the interval, and its mean width."""
    order = np.random.default_rng(0).permutation(len(y))
    held, widths = [], []
    for test in np.array_split(order, 5):
        train = order[~np.isin(order, test)]
        lower, upper = method(x[train], y[train], x[test])
        held += list((lower <= y[test]) & (y[test] <= upper))
        widths += list(upper - lower)
        if len(held) >= MIN_TESTED:
            break
    return np.mean(held), np.mean(widths)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="*")
    folders, ratios = parser.parse_args().folders, []
    print("| Table | Rows held | Rows held by LightGBM | Width ÷ LightGBM's |\n|---|--:|--:|--:|")
    for name, x, y in files(folders) if folders else generated():
        (held, width), (peer_held, peer_width) = (
            measure(method, x, y) for method in (ours, conformalised_quantiles)
        )
        ratios.append(width / peer_width)
        print(f"| {name} | {held:.1%} | {peer_held:.1%} | {ratios[-1]:.2f} |", flush=True)
    print(f"| Geometric mean | | | {np.exp(np.log(ratios).mean()):.2f} |")
