"""Error and time on noise-free runs of simulators, as ratios to those of SMT's kriging.

python -m benchmarks.simulators [NAME ...]

It needs `pip install smt`. SMT is given the better of two kernels, in hindsight. `held` is the
share of new points in the 90% interval, and `rank` the rank correlation between the standard
deviation and the real error, for wmelm and for SMT.
"""

import argparse
import time
from functools import partial

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt
from scipy.stats import gmean, qmc, spearmanr
from smt.surrogate_models import KRG

from wmelm_core import AutoELMRegressor
from wmelm_core.model.confidence import multiple

DESIGNS, TESTED = 3, 2000


def borehole(radius, reach, upper, head, lower, floor, length, conductivity):
    ratio = log(reach / radius)
    well = 2 * length * upper / (ratio * radius**2 * conductivity)
    return 2 * pi * upper * (head - floor) / (ratio * (1 + well + upper / lower))


def steel_column(stress, dead, live, wind, breadth, thickness, height, deflection, modulus):
    load, area = dead + live + wind, breadth * thickness
    euler = pi**2 * modulus * area * height**2 / (2 * 7500**2)
    return stress - load * (1 / (2 * area) + deflection * euler / (area * height * (euler - load)))


def pipe_loss(flow, diameter, roughness, viscosity):
    """Haaland's friction factor."""
    reynolds = 4 * flow / (pi * diameter * viscosity)
    friction = (1.8 * np.log10((roughness / diameter / 3.7) ** 1.11 + 6.9 / reynolds)) ** -2
    return 8 * friction * flow**2 / (9.81 * pi**2 * diameter**5)


def resonance(frequency, mass, stiffness, damping):
    return 1 / np.hypot(stiffness - mass * frequency**2, damping * frequency)


def reactor(kelvin, seconds, first, second):
    """The yield of the middle one of three species, which turn into each other in turn."""
    k1, k2 = first * exp(4000 * (1 / 350 - 1 / kelvin)), second * exp(6000 * (1 / 350 - 1 / kelvin))
    return k1 * (exp(-k1 * seconds) - exp(-k2 * seconds)) / (k2 - k1)


def gramacy_lee(a, b, c, d, *_idle):
    return exp(sin((0.9 * (a + 0.48)) ** 10)) + b * c + d


def styblinski_tang(*x):
    return sum(v**4 - 16 * v**2 + 5 * v for v in x) / 2


def corner_peak(*x):
    return (1 + np.linspace(0.2, 0.8, len(x)) @ x) ** -(len(x) + 1.0)


def himmelblau(a, b):
    return (a**2 + b - 11) ** 2 + (a + b**2 - 7) ** 2


def lim(a, b):
    return ((30 + 5 * a * sin(5 * a)) * (4 + exp(-5 * b)) - 100) / 6


def mystery(a, b):
    bowl = 2 + 0.01 * (b - a**2) ** 2 + (1 - a) ** 2 + 2 * (2 - b) ** 2
    return bowl + 7 * sin(a / 2) * sin(0.7 * a * b)


def damped_wave(t):
    return exp(-1.4 * t) * cos(3.5 * pi * t)


# The function, each input's least and largest value, and the numbers of runs.
PROBLEMS = [
    (damped_wave, [0], [1], [12]),
    (lim, [0, 0], [1, 1], [15, 30]),
    (himmelblau, [-5, -5], [5, 5], [30]),
    (mystery, [0, 0], [5, 5], [30, 80]),
    (styblinski_tang, [-5] * 4, [5] * 4, [60]),
    (resonance, [0.2, 0.8, 1, 0.4], [2, 1.2, 1.5, 0.8], [40, 120]),
    (reactor, [330, 1, 0.1, 0.02], [370, 10, 0.5, 0.08], [40]),
    (pipe_loss, [0.01, 0.1, 1e-5, 5e-7], [0.1, 0.3, 1e-3, 2e-6], [30, 100]),
    (corner_peak, [0] * 5, [1] * 5, [50]),
    (gramacy_lee, [0] * 6, [1] * 6, [100]),
    (
        borehole,
        [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855],
        [0.15, 50000, 115600, 1110, 116, 820, 1680, 12045],
        [25, 80],
    ),
    (
        steel_column,
        [330, 4e5, 4.5e5, 4.5e5, 200, 10, 200, 10, 1.9e5],
        [470, 6e5, 7.5e5, 7.5e5, 400, 30, 500, 50, 2.3e5],
        [50],
    ),
]


def ours(x, y):
    return partial(AutoELMRegressor(random_state=0).fit(x, y).predict, return_std=True)


def smt(kernel, x, y):
    model = KRG(print_global=False, theta0=[0.1] * x.shape[1], n_start=5, corr=kernel)
    model.set_training_values(x, y)
    model.train()
    return lambda new: (model.predict_values(new)[:, 0], sqrt(model.predict_variances(new)[:, 0]))


def measure(method, function, low, high, n_runs):
    """The RMSE, the CPU seconds of a fit, `held` and `rank`."""
    rows = []
    for seed in range(DESIGNS):
        x, new = (
            qmc.scale(qmc.LatinHypercube(len(low), seed=own).random(count), low, high)
            for count, own in ((n_runs, seed), (TESTED, 99))
        )
        start = time.process_time()
        predict = method(x, function(*x.T))
        seconds = time.process_time() - start
        predicted, std = predict(new)
        errors = abs(predicted - function(*new.T))
        held = np.mean(errors < multiple(0.9) * std)
        rows.append([np.mean(errors**2), seconds, held, spearmanr(std, errors).statistic])
    squares, *rest = np.mean(rows, axis=0)
    return sqrt(squares), *rest


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*")
    names, results = parser.parse_args().names, []
    measure(ours, mystery, [0, 0], [5, 5], 60)  # loads the compiled kernels
    print(f"{'':22}{'error':>7}{'time':>7}{'held':>7}{'SMT':>7}{'rank':>7}{'SMT':>7}")
    for function, low, high, sizes in PROBLEMS:
        for n_runs in sizes if not names or function.__name__ in names else []:
            problem = function, low, high, n_runs
            own = measure(ours, *problem)
            peer = min(measure(partial(smt, k), *problem) for k in ("squar_exp", "matern52"))
            results.append([own[0] / peer[0], own[1] / peer[1], own[2], peer[2], own[3], peer[3]])
            print(f"{function.__name__:17}{n_runs:5}" + "".join(f"{v:7.2f}" for v in results[-1]))
    means = *gmean(np.array(results)[:, :2]), *np.mean(results, axis=0)[2:]
    print(f"{'mean':22}" + "".join(f"{v:7.2f}" for v in means))


if __name__ == "__main__":
    main()
