"""Time to predict 200,000 rows from measured curves and surfaces, beside LightGBM.

    python -m benchmarks.bulk FOLDER

The folder holds CSV files of one to three inputs, with a header and the target last. The rows to
predict are training rows, drawn at random and moved by a thousandth of each input's range.
"""

import argparse
import timeit
import warnings
from pathlib import Path

import numpy as np
from lightgbm import LGBMRegressor

from wmelm_core import AutoELMRegressor

ROWS, MAX_TRAINING_ROWS = 200_000, 6000


def microseconds(predict, x):
    return min(timeit.repeat(lambda: predict(x), number=1, repeat=3)) * 1e6 / ROWS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    warnings.simplefilter("ignore")
    rng, ratios = np.random.default_rng(0), []
    print("| Data | Rows x inputs | µs a row | LightGBM | Faster |")
    print("|---|--:|--:|--:|--:|")
    for path in sorted(parser.parse_args().folder.glob("*.csv")):
        table = rng.permutation(np.loadtxt(path, delimiter=",", skiprows=1))[:MAX_TRAINING_ROWS]
        x, y = table[:, :-1], table[:, -1]
        new = rng.choice(x, ROWS) + np.ptp(x, axis=0) * rng.normal(0, 1e-3, (ROWS, x.shape[1]))
        own = microseconds(AutoELMRegressor().fit(x, y).predict, new)
        peer = microseconds(LGBMRegressor(verbose=-1).fit(x, y).booster_.predict, new)
        ratios.append(peer / own)
        cells = f"{own:.3f} | {peer:.2f} | {peer / own:.0f}x"
        print(f"| {path.stem} | {len(x):,} x {x.shape[1]} | {cells} |", flush=True)
    print(f"| **Geometric mean** | | | | **{np.exp(np.log(ratios).mean()):.0f}x** |")
