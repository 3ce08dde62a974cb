"""What each learner and step of the model for curves and surfaces buys.

python -m benchmarks.curves_ablation [--data FOLDER] [--seed N]

Each problem is fitted whole, and again without each part that its fit reached.
"""

import argparse
import time
import warnings
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.problems import SUITES, measured
from wmelm_core import WMELMRegressor
from wmelm_core.ensemble import candidates, few_inputs, wavelet_folds
from wmelm_core.ensemble.blender import Blender
from wmelm_core.ensemble.wavelet_folds import WaveletFolds

WITHOUT = {  # what is replaced, and by what
    "wavelets": (few_inputs, "_try_wavelets", lambda *_: ({}, [])),
    "trees": (candidates, "trees", lambda *_: None),
    "local kriging": (candidates, "local_kriging", lambda *_: []),
    "Bayesian process": (few_inputs, "MAX_SETTINGS", 0),
    "wavelets' third to fifth folds": (wavelet_folds, "BUDGET", 0),
    "weights by noise": (WaveletFolds, "weighted", lambda folds, _: folds),
}
LEFT_OUT_OF_BLEND = ("change points", "gaussian process")
AVERAGING = Blender.averaging


def blending_without(name):
    def averaging(cv, found, w):
        return AVERAGING(cv, [each for each in found if each.name != name] or found, w)

    return Blender, "averaging", averaging


def measure(split, seed):
    """The RMSE, the CPU seconds of the fit, and the names of the learners that it tried."""
    x, y, new, truth = split
    start = time.process_time()
    model = WMELMRegressor(random_state=seed).fit(x, y)
    seconds = time.process_time() - start
    tried = " ".join(part["name"] for part in model.report_["parts"])
    return np.array([np.sqrt(np.mean((model.predict(new) - truth) ** 2)), seconds]), tried


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="a folder of CSV files with the target last")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    suites = {name: SUITES[name] for name in ("curves", "more_surfaces")}
    suites |= {"measured": measured(args.data)} if args.data else {}
    changes = WITHOUT | {name: blending_without(name) for name in LEFT_OUT_OF_BLEND}
    ratios = {part: defaultdict(list) for part in changes}
    measure(next(SUITES["curves"]["f1_a5"]()), 0)  # load the kernels
    for suite, problems in suites.items():
        for problem in problems.values():
            whole, tried = measure(split := next(iter(problem())), args.seed)
            for part, change in changes.items():
                learner = "wavelets" if part.startswith(("wavelets", "weights")) else part
                with patch.object(*change):
                    reached = learner.split()[0].lower() in tried
                    ratio = measure(split, args.seed)[0] / whole if reached else np.ones(2)
                ratios[part][suite].append(ratio)

    print("| Without |", " | ".join(suites), "| Fit time |\n" + "|---" * (len(suites) + 2) + "|")
    for part, by_suite in ratios.items():
        logs = [np.log(each) for each in by_suite.values()]
        cells = [f"{np.exp(e[:, 0].mean()):.3f} ({np.exp(e[:, 0].max()):.2f})" for e in logs]
        print(f"| {part} |", " | ".join(cells), f"| {np.exp(np.vstack(logs)[:, 1].mean()):.2f} |")


if __name__ == "__main__":
    main()
