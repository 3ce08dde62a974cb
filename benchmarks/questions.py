"""How often `solve`'s interval holds, and how long each question takes.

python -m benchmarks.questions --studies 20
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np

from wmelm_core import AutoELMRegressor

EVEN, DECADES = (lambda u: 10 * u), (lambda u: 10 ** (6 * u - 3))
# The scale of the input, the true curve, and the noise's standard deviation at a true value.
CURVES = {
    "line": (EVEN, lambda x: 2 + 3 * x, lambda y: 0.2),
    "saturating": (EVEN, lambda x: x / (x + 3), lambda y: 0.01),
    "falling, 3% noise": (EVEN, lambda x: np.exp(-x / 5), lambda y: 0.03 * y),
    "logistic over six decades": (DECADES, lambda x: 1 / (1 + x**-0.7), lambda y: 0.01),
}
DESIGNS = {
    "8 standards, 3 times": lambda rng: np.linspace(0, 1, 8).repeat(3),
    "200 scattered": lambda rng: rng.random(200),
}


def coverage(curve: str, design: str, seed: int) -> float:
    """The share of 200 unknowns that lie within their 90% intervals."""
    (scale, truth, noise), rng = CURVES[curve], np.random.default_rng(seed)
    x, unknown = scale(DESIGNS[design](rng)), scale(rng.uniform(0.05, 0.95, 200))
    y, readings = (rng.normal(truth(at), noise(truth(at))) for at in (x, unknown))
    found = AutoELMRegressor(random_state=0).fit(x[:, None], y).solve(readings)
    return float(np.mean((found.lower <= unknown) & (unknown <= found.upper)))


def seconds(n_inputs: int) -> dict[str, float]:
    """The CPU time of each question on a new model of 500 noise-free runs."""
    x = np.random.default_rng(0).random((500, n_inputs))
    y = np.sin(3 * x[:, 0] * x[:, -1]) + np.exp(-x @ np.linspace(1, 0, n_inputs))
    model, at = (
        AutoELMRegressor(random_state=0).fit(x, y),
        {f"x{i}": 0.5 for i in range(1, n_inputs)},
    )
    questions = {
        "solve 100": partial(model.solve, y[:100], at=at),
        "optimize": model.optimize,
        "suggest 10": partial(model.suggest, 10, "min"),
        "sensitivity": model.sensitivity,
    }
    found = {}
    for name, ask in questions.items():
        start = time.process_time()
        ask()
        found[name] = round(time.process_time() - start, 2)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=20, help="for each curve and design")
    studies = range(parser.parse_args().studies)
    warnings.simplefilter("ignore")
    for curve in CURVES if studies else ():
        for design in DESIGNS:
            held = np.mean([coverage(curve, design, seed) for seed in studies])
            print(f"{curve}; {design}: {held:.1%}", flush=True)
    seconds(1)  # imports and compiled kernels load once
    for n_inputs in (1, 3, 8, 20):
        print(f"{n_inputs} inputs: {seconds(n_inputs)}", flush=True)
