"""What each learner, step and switch of the table model buys.

python -m benchmarks.tables_ablation               # generated tables
python -m benchmarks.tables_ablation DIR DIR ...   # and a family for each folder of CSV files

A file's target is its last column, and is classes if it is text. A random quarter is held out.
Learners are fitted once for each table, and blended again without each. Steps need a new fit.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.tables_problems import generated
from wmelm_core import AutoELMClassifier, AutoELMRegressor, RLELMRegressor
from wmelm_core.ensemble import lopsided, many_inputs
from wmelm_core.learners.gaussian_process.ard import fitting as gaussian_process
from wmelm_core.learners.ridgelets import fitting as ridgelets
from wmelm_core.validation.candidate import Candidate

Split = tuple[Any, np.ndarray, Any, np.ndarray]
Change = AbstractContextManager[Any]

LEARNERS = ["linear", "ridgelets", "principal ridgelets", "gaussian process"]
LEARNERS += ["soft trees", "crisp trees", "residual trees"]
SWITCHES: dict[str, Change] = {
    "exact Gaussian process": patch.object(gaussian_process, "EXACT_ROWS", 512),
    "fewer folds": patch.object(many_inputs, "MIN_FOLDS", 5),
}
RIDGELET_STEPS: dict[str, Change] = {
    "RL-ELM's polishing": patch.object(ridgelets, "polished", lambda cv, inputs, nets, *_: nets),
    "RL-ELM's pruning": patch.object(ridgelets, "pruned", lambda net, **_: net),
    "RL-ELM's solve": patch.object(ridgelets, "_with_solved_weights", lambda *given: given[-1]),
}


def measure(split: Split, regressor: Any = AutoELMRegressor) -> np.ndarray:
    """The RMSE or root Brier score, the CPU seconds of the fit, and the nodes."""
    x, y, new, truth = split
    classes, start = y.dtype.kind != "f", time.process_time()
    model = (AutoELMClassifier if classes else regressor)().fit(x, y)
    seconds = time.process_time() - start
    if classes:
        errors = model.predict_proba(new) - (truth[:, None] == model.classes_)
    else:
        errors = model.predict(new) - truth
    return np.array([np.sqrt(np.mean(errors**2)), seconds, 1 + model.n_nodes_])


def ablate(split: Split) -> Iterator[tuple[str, np.ndarray]]:
    """Each part's name, and the measures without it over those with it."""
    fitted: dict[bytes, list[Candidate]] = {}
    fit_candidates, left_out = many_inputs.candidates, ""

    def remembered(cv: Any, run: Any) -> list[Candidate]:
        if (key := cv.rows.y.tobytes() + cv.held_out.tobytes()) not in fitted:
            fitted[key] = fit_candidates(cv, run)
        return [each for each in fitted[key] if each.name != left_out] or fitted[key]

    with patch.object(many_inputs, "candidates", remembered):
        whole, refitted = measure(split), np.array([1, np.nan, 1])
        for left_out in LEARNERS:
            yield left_out, measure(split) / whole * refitted
        left_out = ""
        with patch.object(lopsided, "steadied", lambda blender: blender):
            yield "even weights", measure(split) / whole * refitted
    for name, change in SWITCHES.items():
        with change:
            yield name, measure(split) / whole
    if split[1].dtype.kind == "f":
        whole = measure(split, RLELMRegressor)
        for name, change in RIDGELET_STEPS.items():
            with change:
                yield name, measure(split, RLELMRegressor) / whole


def from_folder(folder: Path) -> Iterator[Split]:
    for path in sorted(folder.glob("*.csv")):
        table = pl.read_csv(path, infer_schema_length=None).sample(fraction=1, shuffle=True, seed=0)
        x, target, held = table[:, :-1], table[:, -1], len(table) // 4
        y = target.to_numpy().astype(float if target.dtype.is_numeric() else str)
        yield x[held:], y[held:], x[:held], y[:held]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="of the generated tables")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    families: dict[str, Any] = {"generated": [splits[0] for _, splits in generated(args.seed)]}
    measure(families["generated"][0])  # load the kernels
    families |= {folder.name: from_folder(folder) for folder in args.folders}
    ratios: dict[str, dict[str, list[np.ndarray]]] = {}
    for family, splits in families.items():
        for split in splits:
            for part, ratio in ablate(split):
                ratios.setdefault(part, {name: [] for name in families})[family].append(ratio)

    print("The error without the part, over that with it: geometric mean (and worst).\n")
    print("| Without |", " | ".join(families), "| Fit time | Nodes |")
    print("|---" * (len(families) + 3) + "|")
    for part, by_family in ratios.items():
        errors = [np.array([ratio[0] for ratio in each]) for each in by_family.values()]
        cells = [
            f"{np.exp(np.log(e).mean()):.3f} ({e.max():.2f})" if len(e) else "" for e in errors
        ]
        costs = np.exp(np.log([each for some in by_family.values() for each in some]).mean(axis=0))
        cells += ["" if np.isnan(cost) else f"{cost:.2f}" for cost in costs[1:]]
        print(f"| {part} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
