"""The default model on a million rows beside LightGBM's, and its growth to ten million.

python -m benchmarks.curves_large [--threads N]
"""

import argparse
import os
import time
import tracemalloc
from functools import partial

import numpy as np
from lightgbm import LGBMRegressor

from benchmarks import problems
from benchmarks.designs import resized
from wmelm_core import WMELMRegressor
from wmelm_core.numerics.compiled import n_threads

MILLION = 1_000_000
FUNCTIONS = {
    "f1_a20": (partial(problems.f1, a=20), 1),
    "blocks": (problems.blocks, 1),
    "doppler": (problems.doppler, 1),
    "f2": (problems.f2, 2),
    "disc": (problems.disc, 2),
    "ripple": (problems.ripple, 2),
}
HANDOVER_ROWS = 20_000, 20_001, 40_000, 79_999, 80_000
HANDOVER = [
    *(("more_curves", name) for name in ("chirp", "spectrum")),
    *(("surfaces", name) for name in ("f2", "peaks")),
    *(("more_surfaces", name) for name in ("terrain", "ishigami")),
]


def rows(name, n):
    """Rows with noise of a seventh of the spread, and a million noise-free ones to predict."""
    (f, d), rng = FUNCTIONS[name], np.random.default_rng(0)
    x, x_test = rng.random((n, d)), rng.random((MILLION, d))
    truth = f(*x_test.T)
    return x, f(*x.T) / truth.std() + rng.normal(size=n) / 7, x_test, truth / truth.std()


def timed(function, *args, repeats=1):
    """The result, and the least seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*args)
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def measure(model, x, y, x_test, truth, repeats):
    fit = timed(model.fit, x, y)[1]
    predicted, predict = timed(model.predict, x_test, repeats=repeats)
    return np.mean((predicted - truth) ** 2) ** 0.5, fit, predict


def beside_lightgbm(threads):
    print(f"\n### A million rows, {threads} thread(s); LightGBM in brackets\n")
    print("| Problem | RMSE | Fit, s | Faster | Predict, ms | Faster | Times a copy |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in FUNCTIONS:
        split = rows(name, MILLION)
        rmse, fit, predict = measure(WMELMRegressor(random_state=0), *split, repeats=3)
        peer = measure(LGBMRegressor(n_jobs=threads, verbose=-1), *split, repeats=1)
        copy = sum(timed(np.copy, array, repeats=5)[1] for array in split[2:])
        print(
            f"| {name} | {rmse:.4f} ({peer[0]:.4f}) | {fit:.2f} ({peer[1]:.2f}) | "
            f"{peer[1] / fit:.1f}x | {1e3 * predict:.0f} ({1e3 * peer[2]:.0f}) | "
            f"{peer[2] / predict:.0f}x | {predict / copy:.0f} |",
            flush=True,
        )


def scaling():
    print("\n### Growth with the rows; memory is the fit's peak, beyond the table itself\n")
    print("| Problem | Rows | RMSE | Fit, s | Memory, MB |\n|---|--:|--:|--:|--:|")
    for name in ("f1_a20", "f2"):
        for n in (MILLION // 10, MILLION, 10 * MILLION):
            split = rows(name, n)
            rmse, fit, _ = measure(WMELMRegressor(random_state=0), *split, repeats=1)
            tracemalloc.start()
            WMELMRegressor(random_state=0).fit(*split[:2])
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"| {name} | {n:,} | {rmse:.4f} | {fit:.2f} | {peak / 1e6:.0f} |", flush=True)


def handover():
    """Each table is the first rows of the next."""
    print("\n### RMSE, and seconds to fit, round the switch to the model for many rows\n")
    print("| Problem |", " | ".join(f"{n:,}" for n in HANDOVER_ROWS), "|")
    print("|---" + "|--:" * len(HANDOVER_ROWS) + "|")
    for suite, name in HANDOVER:
        x, y, *test = next(resized(suite, name, HANDOVER_ROWS[-1])())
        found = [
            measure(WMELMRegressor(random_state=0), x[:n], y[:n], *test, 1) for n in HANDOVER_ROWS
        ]
        print(f"| {name} |", " | ".join(f"{e:.4f} ({s:.1f})" for e, s, _ in found), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=n_threads())
    threads = parser.parse_args().threads
    os.environ["WMELM_THREADS"] = str(threads)
    for name in ("blocks", "disc"):  # compile the kernels
        measure(WMELMRegressor(), *rows(name, 30_000), repeats=1)
    beside_lightgbm(threads)
    scaling()
    handover()


if __name__ == "__main__":
    main()
