"""The `suggest` loop beside SMT's EGO: how many runs each needs to find a minimum.

    python -m benchmarks.suggest --seeds 3

Both start from the same Latin hypercube of five runs an input, and add one run at a time. A search
ends once a run is within 1% of the minimum, and counts as the budget if it never is.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from wmelm_core import AutoELMRegressor

WITHIN = 0.01


class Problem(NamedTuple):
    function: Callable[..., np.ndarray]
    bounds: list[tuple[float, float]]
    minimum: float
    budget: int


def forrester(x: np.ndarray) -> np.ndarray:
    return (6 * x - 2) ** 2 * np.sin(12 * x - 4)


def branin(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    valley = y - 5.1 * x**2 / (4 * np.pi**2) + 5 * x / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10


def camel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (4 - 2.1 * x**2 + x**4 / 3) * x**2 + x * y + 4 * (y**2 - 1) * y**2


def hartmann(*inputs: np.ndarray) -> np.ndarray:
    widths = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    offsets = np.column_stack(inputs)[:, None] - np.array(centres) / 1e4
    return -np.exp(-(widths * offsets**2).sum(axis=2)) @ [1, 1.2, 3, 3.2]


def trid(*inputs: np.ndarray) -> np.ndarray:
    x = np.array(inputs)
    return ((x - 1) ** 2).sum(axis=0) - (x[1:] * x[:-1]).sum(axis=0)


PROBLEMS = {
    "Forrester": Problem(forrester, [(0, 1)], -6.02074, 25),
    "Branin": Problem(branin, [(-5, 10), (0, 15)], 0.397887, 50),
    "Six-hump camel": Problem(camel, [(-2, 2), (-1, 1)], -1.031628, 50),
    "Hartmann 3": Problem(hartmann, [(0, 1)] * 3, -3.86278, 50),
    "Trid 4": Problem(trid, [(-16, 16)] * 4, -16, 50),
}


class Finished(Exception):
    """The minimum was found, or the budget spent."""


class Simulator:
    """Counts its runs, and ends the search."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.n_runs, self.found = problem, 0, False

    def __call__(self, x: np.ndarray) -> np.ndarray:
        y, least = self.problem.function(*x.T), self.problem.minimum
        self.n_runs += len(x)
        self.found = y.min() <= least + WITHIN * abs(least)
        if self.found or self.n_runs >= self.problem.budget:
            raise Finished
        return y[:, None]


def by_wmelm(simulate: Simulator, x: np.ndarray, seed: int) -> None:
    bounds = {f"x{i}": ends for i, ends in enumerate(simulate.problem.bounds)}
    y = simulate(x)
    while True:
        model = AutoELMRegressor(random_state=seed).fit(x, y[:, 0])
        new = np.array([list(run.values()) for run in model.suggest(1, "min", bounds).X])
        x, y = np.vstack([x, new]), np.vstack([y, simulate(new)])


def by_ego(simulate: Simulator, x: np.ndarray, seed: int) -> None:
    from smt.applications import EGO
    from smt.design_space import DesignSpace
    from smt.surrogate_models import KRG

    space = DesignSpace(np.array(simulate.problem.bounds, float), seed=seed)
    surrogate = KRG(design_space=space, print_global=False)
    EGO(n_iter=simulate.problem.budget, xdoe=x, surrogate=surrogate, seed=seed).optimize(simulate)


METHODS = {"wmelm": by_wmelm, "EGO": by_ego}


def runs_needed(method: str, problem: Problem, seed: int) -> tuple[int, bool]:
    n_inputs, simulate = len(problem.bounds), Simulator(problem)
    design = qmc.LatinHypercube(n_inputs, rng=seed).random(5 * n_inputs)
    with suppress(Finished), warnings.catch_warnings(action="ignore"):
        METHODS[method](simulate, qmc.scale(design, *np.transpose(problem.bounds)), seed)
    return simulate.n_runs, simulate.found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    parser.add_argument("--problems", nargs="+", default=list(PROBLEMS), choices=PROBLEMS)
    options = parser.parse_args()
    for name in options.problems:
        for method in options.methods:
            start = time.process_time()
            found = [runs_needed(method, PROBLEMS[name], seed) for seed in range(options.seeds)]
            each = " ".join(f"{count}{'' if done else '+'}" for count, done in found)
            mean, seconds = np.mean([count for count, _ in found]), time.process_time() - start
            print(f"{name:15} {method:6} {mean:5.1f} runs ({each}) {seconds:.0f} s", flush=True)
