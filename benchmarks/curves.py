"""The default model on curves and surfaces: error beside the best peer, time beside kriging.

python -m benchmarks.curves [SUITE ...] [--data FOLDER] [--all-peers]

Everything runs on one thread. By default only the likeliest winners among the peers take part.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.problems import SUITES, measured
from wmelm_core import WMELMRegressor

TIMED_ROWS = 1000  # smaller problems are left out of the mean time


def wmelm(x, y, x_test):
    return WMELMRegressor(random_state=0).fit(x, y).predict(x_test)


def measure(method, splits):
    """The RMSE over all the splits, and the CPU seconds to fit and predict one."""
    start = time.process_time()
    errors = [np.mean((method(x, y, x_test) - truth) ** 2) for x, y, x_test, truth in splits]
    return np.mean(errors) ** 0.5, (time.process_time() - start) / len(splits)


def compare(suite, problems, all_peers):
    print(f"\n### {suite}\n")
    print("| Problem | Rows | Inputs | Best peer | RMSE ratio | Seconds | Kriging | Time ratio |")
    print("|---|--:|--:|---|--:|--:|--:|--:|")
    errors, times = [], []
    for name, problem in problems.items():
        splits = list(problem())
        n, d = splits[0][0].shape
        rivals = peers.every_peer(d) if all_peers else peers.likely_winners(n, d)
        results = {peer.__name__: measure(peer, splits) for peer in rivals}
        best, kriging = min(results, key=results.get), results["kriging"][1]
        rmse, seconds = measure(wmelm, splits)
        errors.append(rmse / results[best][0])
        times += [seconds / kriging] * (n >= TIMED_ROWS)
        cells = f"{errors[-1]:.2f} | {seconds:.2f} | {kriging:.2f} | {seconds / kriging:.2f}"
        print(f"| {name} | {n} | {d} | {best} | {cells} |", flush=True)
    error, slowness = (np.exp(np.mean(np.log(each or [np.nan]))) for each in (errors, times))
    print(f"| **Geometric mean** | | | | **{error:.3f}** | | | **{slowness:.2f}** |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "suites", nargs="*", help=f"of {', '.join(SUITES)}; the first two by default"
    )
    parser.add_argument(
        "--data", type=Path, help="a folder of CSV files, each with its target last"
    )
    parser.add_argument("--all-peers", action="store_true", help="several times slower")
    args = parser.parse_args()
    chosen = {"measured": measured(args.data)} if args.data else {}
    chosen |= {name: SUITES[name] for name in args.suites or ([] if chosen else list(SUITES)[:2])}

    os.environ["WMELM_THREADS"] = "1"
    for name in ("f1_a5", "franke"):  # compile the kernels
        wmelm(*next((SUITES["curves"] | SUITES["surfaces"])[name]())[:3])
    with threadpool_limits(1):
        for suite, problems in chosen.items():
            compare(suite, problems, args.all_peers)


if __name__ == "__main__":
    main()
