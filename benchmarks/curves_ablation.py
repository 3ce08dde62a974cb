"""What each learner, step and switch of the model for curves and surfaces buys.

python -m benchmarks.curves_ablation [--data FOLDER ...] [--seeds 3] [--only PART ...]

For each seed, every problem is drawn afresh and fitted whole, and again without each part that its
fit reached. A cell is the per cent by which the error rises without the part, as a geometric mean
over a family. The time is that without it over that with it, in the fits that reached the part.
"""

import argparse
import os
import time
import warnings
from collections import defaultdict
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.curves_parts import PARTS
from benchmarks.designs import DESIGNS
from benchmarks.problems import SUITES, measured
from wmelm_core import WMELMRegressor

FEW_ROWS, DRAWS = 400, 3  # a smaller problem is drawn this many times for each seed
MAX_MEASURED_ROWS = 3000


def families(folders):
    found = {name: SUITES[name] | SUITES[f"more_{name}"] for name in ("curves", "surfaces")}
    return found | DESIGNS | {path.name: measured(path, MAX_MEASURED_ROWS) for path in folders}


def draws(problem, seed):
    """Each seed and split."""
    for own in range(DRAWS * seed, DRAWS * (seed + 1)):
        yield own, (split := next(problem(own)))
        if len(split[1]) >= FEW_ROWS:
            return


def measure(split, seed):
    """The RMSE and the CPU seconds of the fit; and the learners in its blend."""
    x, y, new, truth = split
    start = time.process_time()
    model = WMELMRegressor(random_state=seed).fit(x, y)
    seconds = time.process_time() - start
    blended = [part["name"] for part in model.report_.get("parts", []) if part["weight"]]
    return np.array([np.sqrt(np.mean((model.predict(new) - truth) ** 2)), seconds]), blended


def measure_whole(split, seed, parts):
    """As `measure`, but with the names of the parts that the fit reached."""
    reached = set()

    def watched(name, part, function):
        @wraps(function)
        def call(*args, **options):
            if part.matters(result := function(*args, **options)):
                reached.add(name)
            return result

        return call

    with ExitStack() as stack:
        for name, part in parts.items():
            if not part.learner:
                where = part.via or part[:2]
                stack.enter_context(patch.object(*where, watched(name, part, getattr(*where))))
        figures, blended = measure(split, seed)
    for name, part in parts.items():
        if part.learner and any(each.startswith(part.learner) for each in blended):
            reached.add(name)
    return figures, reached


def log_ratios(split, seed, parts):
    """For each part that is reached, the logs of the error and the time without it, over with."""
    whole, reached = measure_whole(split, seed, parts)
    for name in sorted(reached):
        with patch.object(*parts[name][:3]):
            yield name, np.log(measure(split, seed)[0] / whole)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, nargs="+", default=[], help="folders of CSV files")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    os.environ["WMELM_THREADS"] = "1"
    measure(next(SUITES["curves"]["f1_a5"]()), 0)  # load the kernels
    parts, chosen = {name: PARTS[name] for name in args.only}, families(args.data)
    errors, times = defaultdict(float), defaultdict(list)
    for family, problems in chosen.items():
        for problem in problems.values():
            splits = [each for seed in range(args.seeds) for each in draws(problem, seed)]
            for seed, split in splits:
                for name, (error, seconds) in log_ratios(split, seed, parts):
                    errors[name, family] += error / len(splits) / len(problems)
                    times[name].append(seconds)

    print(
        "| Without |", " | ".join(chosen), "| Fit time |\n|---" + "|--:" * (len(chosen) + 1) + "|"
    )
    for name in times:
        cells = [
            f"{100 * np.expm1(errors[name, f]):.1f}" if (name, f) in errors else "" for f in chosen
        ]
        print(f"| {name} |", " | ".join(cells), f"| {np.exp(np.mean(times[name])):.2f} |")


if __name__ == "__main__":
    main()
