"""Accuracy and speed on tables, beside CatBoost and LightGBM.

python -m benchmarks.tables                        # generated tables
python -m benchmarks.tables --data DIR             # CSV files, with the target last
python -m benchmarks.tables --data DIR --classes
python -m benchmarks.tables --data DIR --splits DIR --only Auto RL-ELM
python -m benchmarks.tables --large 100000x50 1000000x10
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np

from benchmarks.tables_problems import TEST_ROWS, Split, from_folder, generated, smooth
from wmelm_core import AutoELMClassifier, AutoELMRegressor, RLELMRegressor
from wmelm_core.numerics.compiled import n_threads

Fitter = Callable[[np.ndarray, np.ndarray], Callable[[np.ndarray], np.ndarray]]
PEERS = ("CatBoost", "LightGBM")
BULK_ROWS, BULK_CELLS = 200_000, 20_000_000  # on which prediction is timed


def _is_classes(y: np.ndarray) -> bool:
    return y.dtype.kind == "i"


def _auto(x: np.ndarray, y: np.ndarray) -> Any:
    if _is_classes(y):
        return AutoELMClassifier().fit(x, y).predict_proba
    return AutoELMRegressor().fit(x, y).predict


def _catboost(x: np.ndarray, y: np.ndarray) -> Any:
    kind = catboost.CatBoostClassifier if _is_classes(y) else catboost.CatBoostRegressor
    model = kind(verbose=0, allow_writing_files=False, thread_count=n_threads()).fit(x, y)
    return partial(
        model.predict_proba if _is_classes(y) else model.predict, thread_count=n_threads()
    )


def _lightgbm(x: np.ndarray, y: np.ndarray) -> Any:
    """Its rounds are chosen on a fifth of the rows, and then it is refitted to them all."""
    params = {"learning_rate": 0.05, "min_data_in_leaf": 5, "verbose": -1, "n_jobs": n_threads()}
    if _is_classes(y):
        params |= {"objective": "multiclass", "num_class": int(y.max()) + 1}
    held = np.arange(len(y)) % 5 == 0
    trial = lightgbm.train(
        params,
        lightgbm.Dataset(x[~held], y[~held]),
        2000,
        valid_sets=[lightgbm.Dataset(x[held], y[held])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    return lightgbm.train(params, lightgbm.Dataset(x, y), trial.best_iteration).predict


FITTERS: dict[str, Fitter] = {
    "Auto": _auto,
    "RL-ELM": lambda x, y: RLELMRegressor().fit(x, y).predict,
    "CatBoost": _catboost,
    "LightGBM": _lightgbm,
}


def measure(fit: Fitter, splits: list[Split], clock: Callable[[], float]) -> np.ndarray:
    """Means over the splits: RMSE or root Brier score, seconds to fit, and µs a row to predict."""
    results = []
    for x, y, new, truth in splits:
        start = clock()
        predict = fit(x, y)
        seconds, predicted = clock() - start, predict(new)
        bulk = np.resize(new, (min(BULK_ROWS, BULK_CELLS // new.shape[1]), new.shape[1]))
        start = clock()
        predict(bulk)
        per_row = (clock() - start) / len(bulk)
        wanted = np.eye(predicted.shape[1])[truth] if _is_classes(y) else truth
        error = np.sqrt(np.mean((predicted - wanted) ** 2))
        results.append([error, seconds, per_row * 1e6])
    return np.mean(results, axis=0)


def _row(*cells: Any) -> None:
    print("|", " | ".join(c if isinstance(c, str) else f"{c:.4g}" for c in cells), "|", flush=True)


def compare(tables: Iterable[tuple[str, list[Split]]], names: list[str], clock: Any) -> None:
    print("Each cell: error / seconds to fit / µs a row to predict.\n")
    _row("Table", *names)
    _row(*["---"] * (1 + len(names)))
    ratios: dict[str, list[np.ndarray]] = {}
    for table, splits in tables:
        classes = _is_classes(splits[0][1])
        able = [name for name in names if not (classes and name == "RL-ELM")]
        found = {name: measure(FITTERS[name], splits, clock) for name in able}
        cells = {name: "{:.4g} / {:.2f} / {:.2f}".format(*each) for name, each in found.items()}
        _row(table, *(cells.get(name, "") for name in names))
        if "CatBoost" in found:
            peer = np.r_[
                min(found[name][0] for name in PEERS if name in found), found["CatBoost"][1:]
            ]
            for name in found.keys() - PEERS:
                ratios.setdefault(name + ", classes" * classes, []).append(found[name] / peer)
    if ratios:
        print("\nGeometric means: error over the better peer's, and times over CatBoost's.\n")
        _row("Model", "Error", "Worst error", "Fit", "Predict")
        _row(*["---"] * 5)
    for name, rows in sorted(ratios.items()):
        error, *times = np.exp(np.log(rows).mean(axis=0))
        _row(name, error, max(row[0] for row in rows), *times)


def large(shapes: list[str], names: list[str], clock: Any) -> None:
    """Friedman's function. Memory is the peak of NumPy's arrays, which the peers do not use."""
    _row("Table", "Model", "RMSE (noise 1)", "Fit, s", "Predict, µs a row", "Memory, MB")
    _row(*["---"] * 6)
    for shape in shapes:
        n, d = map(int, shape.split("x"))
        x, y = smooth(n + 10 * TEST_ROWS, np.random.default_rng(0), d)
        for name in names:
            tracemalloc.start()
            found = measure(FITTERS[name], [(x[:n], y[:n], x[n:], y[n:])], clock)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            _row(shape, name, *found, "" if name in PEERS else peak)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="a folder of CSV files")
    parser.add_argument(
        "--classes", action="store_true", help="their targets are classes 0, 1, ..."
    )
    parser.add_argument(
        "--splits", type=Path, help="a folder of NAME.txt: test rows, a split a line"
    )
    parser.add_argument("--large", nargs="+", metavar="ROWSxINPUTS", help="time these sizes")
    parser.add_argument("--only", nargs="+", choices=FITTERS, default=list(FITTERS))
    parser.add_argument("--seed", type=int, default=0, help="of the generated tables")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    args = parser.parse_args()
    clock = time.process_time if args.cpu else time.perf_counter

    x, y = smooth(200, np.random.default_rng(0))
    _auto(x, y)(x)  # load the kernels
    print(f"Threads: {n_threads()}\n")
    if args.large:
        large(args.large, [name for name in args.only if name != "LightGBM"], clock)
    elif args.data:
        compare(from_folder(args.data, args.classes, args.splits), args.only, clock)
    else:
        compare(generated(args.seed), args.only, clock)


if __name__ == "__main__":
    main()
