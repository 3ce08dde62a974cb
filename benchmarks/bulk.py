"""Time to predict 200,000 rows from measured curves and surfaces, beside LightGBM.

    python -m benchmarks.bulk FOLDER

The folder holds CSV files of one to three inputs, with a header and the target last. The rows to
predict are training rows, drawn at random and moved by a thousandth of each input's range. "First"
is the first call after the fit. "Load" is reading the saved model, which makes its look-up tables,
and predicting one row. Both libraries use `WMELM_THREADS` threads.
"""

import argparse
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from lightgbm import LGBMRegressor

from wmelm_core import AutoELMRegressor
from wmelm_core.model.saving import dump_joblib, load_joblib
from wmelm_core.numerics.compiled import n_threads

ROWS, MAX_TRAINING_ROWS = 200_000, 6000


def microseconds(predict, x):
    """For a row, in the first call and in the best of three."""
    times = np.array(timeit.repeat(partial(predict, x), number=1, repeat=3)) * 1e6 / ROWS
    return times[0], times.min()


def compare(path, rng):
    """The table's row, and how many times faster than LightGBM the model is."""
    table = rng.permutation(np.loadtxt(path, delimiter=",", skiprows=1))[:MAX_TRAINING_ROWS]
    x, y = table[:, :-1], table[:, -1]
    new = rng.choice(x, ROWS) + np.ptp(x, axis=0) * rng.normal(0, 1e-3, (ROWS, x.shape[1]))
    model = AutoELMRegressor(random_state=0).fit(x, y)
    (first, own), saved = microseconds(model.predict, new), dump_joblib(model.model_)
    load = timeit.timeit(lambda: load_joblib(saved).predict(new[:1]), number=1)
    peer = microseconds(LGBMRegressor(n_jobs=n_threads(), verbose=-1).fit(x, y).predict, new)[1]
    size = f"{len(x):,} x {x.shape[1]} | {model.model_.n_nodes:,} | {1e3 * load:.0f}"
    times = f"{first:.3f} | {own:.3f} | {peer:.2f} | {peer / own:.0f}x"
    return f"| {path.stem} | {size} | {times} |", peer / own


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.glob("*.csv"))
    warnings.simplefilter("ignore")
    rng, ratios = np.random.default_rng(0), []
    print("| Data | Rows x inputs | Nodes | Load, ms | First, µs | µs a row | LightGBM | Faster |")
    print("|---" + "|--:" * 7 + "|")
    for path in paths:
        row, ratio = compare(path, rng)
        ratios.append(ratio)
        print(row, flush=True)
    print(f"| **Geometric mean** | | | | | | | **{np.exp(np.log(ratios).mean()):.0f}x** |")
