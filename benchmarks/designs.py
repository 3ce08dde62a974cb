"""Curves and surfaces as they are collected: few rows, set points, counts, runs and surveys."""

from dataclasses import dataclass

import numpy as np
from numpy import cos, exp, hypot, log, sin, sqrt, tanh

from benchmarks import problems
from benchmarks.problems import TEST_ROWS, Sampled, even, gridded, terrain


def set_points(levels):
    """Replicates at so many levels of each input; test rows fall between them."""

    def inputs(rng, n, d):
        if n == TEST_ROWS:
            return even(rng, n, d)
        return np.resize(np.indices([levels] * d).reshape(d, -1).T / (levels - 1), (n, d))

    return inputs


@dataclass(frozen=True)
class Events:
    """Counts of mean f, times amounts of mean 1 if they have a `shape`. Scored against f."""

    f: object
    n: int
    d: int = 1
    shape: float | None = None

    def __call__(self, seed=0):
        rng = np.random.default_rng(seed)
        x, x_test = even(rng, self.n, self.d), even(rng, TEST_ROWS, self.d)
        y = rng.poisson(self.f(*x.T)).astype(float)
        y *= rng.gamma(self.shape, 1 / self.shape, self.n) if self.shape else 1
        yield x, y, x_test, self.f(*x_test.T)


def ridges(x, y):
    """Ridges of every width, whose direction turns across the map."""
    rates, phases = np.geomspace(3, 400, 40), np.random.default_rng(0).uniform(0, 7, 40)
    across, along = hypot(x - 0.2, y + 0.1)[:, None], (x - y)[:, None]
    return sin(across * rates + phases + 3 * sin(5 * along + phases)) @ rates**-0.8


def cliffs(x, y):
    return tanh(4 * terrain(x, y, roughness=1.2)) + terrain(y, x, roughness=0.9) / 4


def hotspot(x, y):
    return 0.2 + 2 * exp(-12 * ((x - 0.6) ** 2 + (y - 0.3) ** 2))


def resized(suite, name, n):
    return Sampled(**vars(problems.SUITES[suite][name]) | {"n": n})


DESIGNS = {
    "few rows": {
        "saturation": Sampled(lambda x: x / (x + 0.04), 30, snr=20, inputs=problems.skewed),
        "sigmoid": Sampled(lambda x: tanh(9 * x - 5), 25, snr=10),
        "growth": Sampled(lambda x: exp(5 * x), 50, snr=30),
        "kink": Sampled(lambda x: np.maximum(x - 0.4, 0) - x / 4, 60, snr=10),
        "pulse": Sampled(lambda x: x / 2 + exp(-200 * (x - 0.3) ** 2), 100, snr=10),
        "power law": Sampled(lambda x, y: (x + 0.1) ** 1.5 / sqrt(y + 0.2), 45, 2, snr=30),
        "optimum": Sampled(lambda x, y: exp(-4 * (x - 0.6) ** 2 - 6 * (y - x) ** 2), 80, 2, snr=10),
        "yield": Sampled(lambda x, y, z: x * y / (0.3 + z) + sin(3 * z), 90, 3, snr=15),
    },
    "set points": {
        "decay": Sampled(lambda x: exp(-4 * x), 24, snr=100, inputs=set_points(6)),
        "dose": Sampled(lambda x: 1 / (1 + exp(5 - 12 * x)), 24, snr=40, inputs=set_points(8)),
        "bow": Sampled(lambda x: x + 0.1 * x**2, 15, snr=300, inputs=set_points(5)),
        "map": Sampled(lambda x, y: log(1 + 3 * x) * (1 + y**2), 32, 2, 60, set_points(4)),
        "factorial": Sampled(lambda x, y, z: x * exp(y) + z**2, 54, 3, 40, set_points(3)),
    },
    "no noise": {
        "wave": Sampled(lambda x: sin(11 * x) * exp(-2 * x), 24, snr=np.inf),
        "franke": Sampled(problems.franke, 60, 2, snr=np.inf),
        "reactor": Sampled(lambda x, y: 1 - exp(-(0.2 + x) * exp(2 * y - 1)), 30, 2, snr=np.inf),
        "engine": Sampled(problems.engine, 80, 3, snr=np.inf),
    },
    "counts": {
        "rare": Events(lambda x: 0.1 + 0.5 * x**2, 2000),
        "season": Events(lambda x: 1 + 0.8 * cos(9 * x), 500),
        "hotspot": Events(hotspot, 2000, 2),
        "claims": Events(lambda x, y: 0.1 * exp(x - y), 3000, 2, shape=1),
        "rain": Events(lambda x, y, z: 0.5 * x * (1 + sin(4 * y)), 2000, 3, shape=2),
        "many claims": Events(lambda x, y: hotspot(x, y) / 10, 30_000, 2, shape=1),
        "many rare": Events(lambda x: 0.02 + 0.05 * x**2, 30_000),
    },
    "surveys": {
        "ridges": Sampled(ridges, 4000, 2, snr=50),
        "cliffs": Sampled(cliffs, 4000, 2, snr=50),
        "grid": Sampled(cliffs, 2500, 2, snr=100, inputs=gridded),
        "many ridges": Sampled(ridges, 30_000, 2, snr=50),
        "many cliffs": Sampled(cliffs, 30_000, 2, snr=50),
    },
    "many rows": {
        name: resized(suite, name, 100_000)
        for suite, names in (
            ("curves", ["f1_a20", "bumps"]),
            ("more_curves", ["chirp"]),
            ("surfaces", ["f2", "disc", "peaks"]),
            ("more_surfaces", ["checkers", "ball"]),
        )
        for name in names
    },
}
