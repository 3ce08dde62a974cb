"""What each learner, step and switch of the table model buys.

python -m benchmarks.tables_ablation               # generated tables
python -m benchmarks.tables_ablation DIR DIR ...   # and a family for each folder of CSV files

A file's target is its last column, and is classes if it is text. Each seed holds out a quarter of
its own. Without a part, the learners that it bears on are fitted again, and the others are reused.
"""

import argparse
import time
import warnings
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.tables_problems import generated
from wmelm_core import AutoELMClassifier, AutoELMRegressor, RLELMRegressor
from wmelm_core.ensemble import blender, log_target, many_inputs, table_thinning
from wmelm_core.learners.gaussian_process.ard import fitting as process
from wmelm_core.learners.ridgelets import fitting as ridgelets
from wmelm_core.learners.ridgelets import inputs
from wmelm_core.learners.trees import boosting
from wmelm_core.uncertainty import extrapolation
from wmelm_core.validation.candidate import Candidate

RIDGELETS, PROCESS = "ridgelets", "gaussian process"
CRISP, RESIDUAL = TREES = "crisp trees", "residual trees"
LEARNERS = "linear", RIDGELETS, "principal ridgelets", PROCESS, *TREES
SCHEDULE = ridgelets.schedule_for


def presets(**changes):
    names = "CRISP", "CRISP_FOR_CLASSES", "RESIDUAL"
    changed = {name: replace(getattr(boosting, name), **changes) for name in names}
    return patch.multiple(boosting, **changed)


def one_stage(cv, stages, width=None):
    return SCHEDULE(cv, 1, width)


def rows_between(low, high=np.inf):
    return lambda x, y: low < len(y) <= high


def regression(x, y):
    return y.dtype.kind == "f"


STEPS = {
    "second stage": (patch.object(ridgelets, "schedule_for", one_stage), [RIDGELETS], None),
    "ridgelets' ranks": (patch.object(inputs, "RANK_SHARE", 0), [RIDGELETS], None),
    "log gaussian process": (patch.object(log_target, "MIN_GAIN", np.inf), [RESIDUAL], regression),
    "exact process": (patch.object(process, "EXACT_ROWS", 512), [PROCESS], rows_between(600, 2000)),
    "512 centres": (patch.object(process, "RANKS", (128,)), [PROCESS], rows_between(2000)),
    "exact thresholds": (presets(refine_gain=1e9), TREES, None),
    "smooth enough": (patch.object(many_inputs, "SMOOTH_ENOUGH", ()), TREES, regression),
    "fewer folds": (patch.object(many_inputs, "MIN_FOLDS", 5), LEARNERS, rows_between(2500)),
    "dropping learners": (patch.object(blender, "MIN_GAIN", -1), [], None),
    "constant for chance": (patch.object(blender, "CHANCE", -np.inf), [], None),
    "thinning": (patch.object(table_thinning, "thinned", lambda blend: blend), [], None),
    "fading slopes": (patch.object(extrapolation, "CHANCE", 0), [], regression),
}
RL_ELM_STEPS = {
    "RL-ELM's polishing": patch.object(ridgelets, "polished", lambda cv, inputs, nets, *_: nets),
    "RL-ELM's pruning": patch.object(ridgelets, "pruned", lambda net, **_: net),
}


class Fits:
    """Fits one split again and again. Each learner has a seed of its own, and is remembered."""

    def __init__(self, split, seed):
        self.split, self.seed, self.known = split, seed, {}
        self.afresh, self.without, self.saved = (), "", 0.0

    def _remembering(self, owner, name_of):
        fit = owner.fit

        def remembered(*arguments, **named):
            arguments = *arguments, *named.values()
            name, cv = name_of(*arguments)
            key = name, cv.x.shape, cv.rows.y.tobytes(), cv.held_out.tobytes()
            if key in self.known and name not in self.afresh:
                found, seconds = self.known[key]
                self.saved += seconds
            else:
                start, found = time.process_time(), fit(*map(self._seeded, arguments))
                self.known.setdefault(key, (found, time.process_time() - start))
            if name != self.without:
                return found
            nothing = [0 * each for each in found.outputs]
            return Candidate(name, (), 0 * found.out_of_fold, nothing, fits_residuals=True)

        return patch.object(owner, "fit", remembered)

    def _seeded(self, argument):
        has_seed = hasattr(argument, "rng")
        return replace(argument, rng=np.random.default_rng(self.seed)) if has_seed else argument

    def measure(self, regressor=AutoELMRegressor):
        """The RMSE or root Brier score, the CPU seconds of the fit, and the nodes."""
        x, y, new, truth = self.split
        estimator = regressor if regression(x, y) else AutoELMClassifier
        start, self.saved = time.process_time(), 0.0
        model = estimator(random_state=self.seed).fit(x, y)
        seconds = time.process_time() - start + self.saved
        self.parts = {part["name"] for part in model.report_.get("parts", ())}
        if regression(x, y):
            errors = model.predict(new) - truth
        else:
            errors = model.predict_proba(new) - (truth[:, None] == model.classes_)
        return np.array([np.sqrt(np.mean(errors**2)), seconds, 1 + model.n_nodes_])

    def ablations(self):
        """Each part that the split reaches, and the measures without it over those with it."""
        with ExitStack() as stack:
            for owner, name_of in (
                (many_inputs.linear, lambda cv: ("linear", cv)),
                (ridgelets, lambda cv, u, *_: ("principal " * (u.scales.ndim - 1) + RIDGELETS, cv)),
                (process, lambda cv, *_: (PROCESS, cv)),
                (boosting, lambda preset, cv, *_: (preset.name, cv)),
            ):
                stack.enter_context(self._remembering(owner, name_of))
            whole = self.measure()
            for name in self.parts.intersection(LEARNERS):
                self.without, self.afresh = name, () if name in TREES else [RESIDUAL]
                yield name, self.measure() / whole * [1, np.nan, 1]
            self.without = ""
            for name, (change, learners, reaches) in STEPS.items():
                if reaches is None or reaches(*self.split[:2]):
                    self.afresh = [*learners, RESIDUAL] if learners else ()
                    with change:
                        yield name, self.measure() / whole
        if regression(*self.split[:2]):
            whole = self.measure(RLELMRegressor)
            for name, change in RL_ELM_STEPS.items():
                with change:
                    yield name, self.measure(RLELMRegressor) / whole


def from_folder(folder, seed):
    for path in sorted(folder.glob("*.csv")):
        table = pl.read_csv(path, infer_schema_length=None)
        table = table.sample(fraction=1, shuffle=True, seed=seed)
        x, target, held = table[:, :-1], table[:, -1], len(table) // 4
        y = target.to_numpy().astype(float if target.dtype.is_numeric() else str)
        yield path.stem, [(x[held:], y[held:], x[:held], y[:held])]


def show(ratios, families):
    """`ratios[part][family][table]` lists the measures of each seed."""
    print("| Without |", " | ".join(families), "| Fit time | Nodes |")
    print("|---" * (len(families) + 3) + "|")
    for part in filter(ratios.get, [*LEARNERS, *STEPS, *RL_ELM_STEPS]):
        logs = [
            np.array([np.log(seeds).mean(axis=0) for seeds in ratios[part][family].values()])
            for family in families
        ]
        cells = [
            f"{np.exp(e[:, 0].mean()):.3f} ({np.exp(e[:, 0].max()):.2f})" if len(e) else ""
            for e in logs
        ]
        costs = np.exp(np.vstack([each for each in logs if len(each)]).mean(axis=0))
        cells += ["" if np.isnan(cost) else f"{cost:.2f}" for cost in costs[1:]]
        print(f"| {part} |", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    Fits(next(generated())[1][0], 0).measure()  # load the kernels
    ratios = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for seed in range(args.seeds):
        families = {"generated": generated(seed)}
        families |= {folder.name: from_folder(folder, seed) for folder in args.folders}
        for family, tables in families.items():
            for table, (split,) in tables:
                for part, ratio in Fits(split, seed).ablations():
                    ratios[part][family][table].append(ratio)
        print(f"\nAfter {seed + 1} seeds, the error without each part over that with it:\n")
        show(ratios, list(families))


if __name__ == "__main__":
    main()
