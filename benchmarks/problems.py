"""Curves and surfaces with known answers, on which fitters are compared."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy import cos, exp, hypot, log, pi, sin, sqrt, tanh

TEST_ROWS = 20_000


def even(rng, n, d):
    return rng.random((n, d))


def skewed(rng, n, d):
    return rng.random((n, d)) ** 3


def clustered(rng, n, d):
    centres = np.random.default_rng(1).random((8, d))
    return abs(centres[rng.integers(8, size=n)] + 0.07 * rng.normal(size=(n, d)))


def gridded(rng, n, d):
    """A full grid to train on; test rows fall anywhere."""
    if n == TEST_ROWS:
        return even(rng, n, d)
    side = round(n ** (1 / d))
    return rng.permutation(np.indices([side] * d).reshape(d, -1).T / (side - 1))


@dataclass(frozen=True)
class Sampled:
    """Noisy samples of f, scored against noise-free f in units of its spread."""

    f: Callable
    n: int
    d: int = 1
    snr: float = 7
    inputs: Callable = even
    noise: Callable = lambda rng, x: rng.normal(size=len(x))

    def __call__(self, first_seed=0) -> Iterator[tuple]:
        repeats = 8 if self.n < 400 else 3 if self.d == 1 else 1
        for seed in range(first_seed, first_seed + repeats):
            rng = np.random.default_rng(seed)
            x, x_test = self.inputs(rng, self.n, self.d), self.inputs(rng, TEST_ROWS, self.d)
            truth = self.f(*x_test.T)
            y = self.f(*x.T) / truth.std() + self.noise(rng, x) / self.snr
            yield x, y, x_test, truth / truth.std()


def measured(folder: Path, max_rows=6000) -> dict[str, Callable]:
    """Each CSV file, with a header and its target last, held out in fifths."""

    def splits(path, seed=0):
        table = np.random.default_rng(seed).permutation(np.loadtxt(path, delimiter=",", skiprows=1))
        fold = np.arange(len(table)) % 5
        for k in range(5 if len(table) < 1200 else 2 if len(table) < 4500 else 1):
            train, test = table[fold != k][:max_rows], table[fold == k]
            yield train[:, :-1], train[:, -1], test[:, :-1], test[:, -1]

    return {path.stem: partial(splits, path) for path in sorted(folder.glob("*.csv"))}


# The paper's curve, with a jump at 2/3, and its surface, which changes at y = ½.
def f1(x, a):
    left = 0.5 * cos(5 * pi * (x + pi / 2)) + x * sin(a * pi * x) + cos(pi * x)
    return np.where(x < 2 / 3, left, 5 * (1 - x + cos(a * pi * x)) * exp(-2.5 * x**2))


def f2(x, y):
    low = log(1.5 - y) * (x**2 + y**2) * (2 * sin(30 * x) + cos(25 * y))
    return np.where(y < 0.5, low, log(y + 0.5) * (y * sin(5 * pi * x) + x * cos(8 * pi * y)))


# Blocks, bumps, heavisine and doppler are Donoho and Johnstone's (1994) test signals.
PLACES = np.array([0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81])


def blocks(x):
    return (x[:, None] > PLACES) @ np.array([4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2])


def bumps(x):
    widths = np.array([5, 5, 6, 10, 10, 30, 10, 10, 5, 8, 5]) / 1000
    heights = np.array([4, 5, 3, 4, 5, 4.2, 2.1, 4.3, 3.1, 5.1, 4.2])
    return (1 + abs(x[:, None] - PLACES) / widths) ** -4 @ heights


def heavisine(x):
    return 4 * sin(4 * pi * x) - np.sign(x - 0.3) - np.sign(0.72 - x)


def doppler(x):
    return sqrt(x * (1 - x)) * sin(2.1 * pi / (x + 0.05))


def franke(x, y):
    x, y = 9 * x, 9 * y
    return (
        0.75 * exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4)
        + 0.75 * exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
        + 0.5 * exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
        - 0.2 * exp(-((x - 4) ** 2) - (y - 7) ** 2)
    )


def disc(x, y):
    return sin(3 * x + 2 * y) + (hypot(x - 0.45, y - 0.55) < 0.283)


def ripple(x, y):
    r = hypot(x - 0.3, y - 0.35)
    return sqrt(r) * sin(2.1 * pi / (r + 0.18))


def peaks(x, y):
    spots = [(0.2, 0.3, 0.015, 3), (0.7, 0.2, 0.03, 2), (0.55, 0.62, 0.06, 1.5)]
    spots += [(0.85, 0.8, 0.02, -2.5), (0.15, 0.85, 0.12, 1)]
    return sum(h * exp(-((x - a) ** 2 + (y - b) ** 2) / (2 * w**2)) for a, b, w, h in spots)


def front(x, y, z):
    return tanh(40 * (z - 0.3 - 0.3 * x - 0.1 * sin(4 * y))) + x * y


def spectrum(x):
    lines = [(0.12, 0.004, 2), (0.31, 0.01, 1), (0.335, 0.006, 1.6), (0.6, 0.03, 0.8)]
    lines += [(0.77, 0.002, 2.5), (0.9, 0.008, 0.4)]
    return exp(-2 * x) + sum(h / (1 + ((x - at) / w) ** 2) for at, w, h in lines)


def echoes(x):
    after = np.maximum(x[:, None] - [0.08, 0.41, 0.7], 0)
    return (exp(-after * [14, 25, 9]) * sin(after * [170, 310, 90])) @ [1, 1.5, -0.7]


def decays(x):
    after = x[:, None] - [0.1, 0.27, 0.33, 0.62, 0.85]
    return ((after > 0) * exp(-abs(after) * [20, 35, 12, 50, 8])) @ [1, 2, 0.8, 1.5, -1]


def terrain(*x, roughness=1.0):
    """A random field whose waves fall in height as frequency to the power −`roughness`."""
    rng, height = np.random.default_rng(5), 0
    for frequency in np.geomspace(3, 600 / len(x) ** 1.5, 200):
        direction = rng.normal(size=len(x))
        along = np.column_stack(x) @ direction / np.linalg.norm(direction)
        height += rng.normal() * frequency**-roughness * cos(frequency * along + rng.random() * 7)
    return height


def engine(speed, load, height):
    return (1 - 0.6 * height) ** 2.5 * (0.1 + load**1.7) / (1 + 0.8 * speed - 0.5 * speed**2 * load)


def growing(rng, x):
    return rng.normal(size=len(x)) * (0.2 + 2 * x[:, 0] ** 2)


def heavy(rng, x):
    return rng.standard_t(3, len(x)) / sqrt(3)


SUITES = {
    "curves": {
        "f1_a5": Sampled(partial(f1, a=5), 500),
        "f1_a20": Sampled(partial(f1, a=20), 2048),
        "f1_a50": Sampled(partial(f1, a=50), 4000, snr=30),
        "blocks": Sampled(blocks, 2048),
        "bumps": Sampled(bumps, 2048),
        "heavisine": Sampled(heavisine, 2048),
        "doppler": Sampled(doppler, 2048),
        "smooth": Sampled(lambda x: sin(6 * x) + x**2, 1000),
    },
    "surfaces": {
        "f2": Sampled(f2, 5000, 2),
        "f2_quiet": Sampled(f2, 5000, 2, snr=50),
        "disc": Sampled(disc, 5000, 2),
        "ripple": Sampled(ripple, 5000, 2),
        "peaks": Sampled(peaks, 5000, 2),
        "franke": Sampled(franke, 2000, 2),
        "front": Sampled(front, 6000, 3),
    },
    "more_curves": {
        "sawtooth": Sampled(lambda x: (5.3 * x**1.3) % 1 + x, 1500),
        "chirp": Sampled(lambda x: sin(150 * x**2) * (1.2 - x), 2000, snr=5),
        "cusps": Sampled(lambda x: sqrt(abs(x - 0.37)) - 2 * abs(x - 0.75), 1500, snr=15),
        "corners": Sampled(
            partial(np.interp, xp=[0, 0.2, 0.27, 0.6, 0.8, 1], fp=[0, 1, -1, 0, 2, 2]), 1000
        ),
        "spectrum": Sampled(spectrum, 3000, snr=10),
        "echoes": Sampled(echoes, 2500),
        "decays": Sampled(decays, 2048, inputs=gridded),
        "square_wave": Sampled(lambda x: np.sign(sin(40 * x**1.5)) * (1 + x), 1200, snr=4),
        "walk": Sampled(partial(terrain, roughness=0.7), 1500, snr=10),
        "seasons": Sampled(lambda x: 4 * x**2 + exp(sin(120 * x)) / 2, 800, snr=12),
        "logarithm": Sampled(lambda x: log(x + 0.002), 600, snr=20, inputs=skewed),
        "runge": Sampled(lambda x: 1 / (1 + 25 * (2 * x - 1) ** 2), 300),
        "gentle": Sampled(lambda x: exp(1.5 * x) + 0.3 * cos(5 * x), 2000, snr=3),
        "uneven_noise": Sampled(lambda x: sin(14 * x) + (x > 0.3), 1000, snr=4, noise=growing),
        "heavy_tails": Sampled(lambda x: x * sin(20 * x), 1000, snr=4, noise=heavy),
        "forty_rows": Sampled(lambda x: tanh(6 * x - 2) + x, 40, snr=15),
        "exact": Sampled(lambda x: sin(9 * x) / (1.2 - x), 100, snr=np.inf, inputs=gridded),
    },
    "more_surfaces": {
        "fault": Sampled(lambda x, y: cos(4 * x) * y + (y > 0.4 + 0.15 * sin(7 * x)) * x, 4000, 2),
        "square": Sampled(
            lambda x, y: x * y + (np.maximum(abs(x - 0.5), abs(y - 0.45)) < 0.25), 4000, 2
        ),
        "checkers": Sampled(lambda x, y: (np.floor(3.3 * x) + np.floor(2.6 * y)) % 2, 4000, 2),
        "terraces": Sampled(lambda x, y: np.floor(3 * (x**2 + 0.7 * y)), 3600, 2, inputs=gridded),
        "cone": Sampled(lambda x, y: np.maximum(0.35 - hypot(x - 0.5, y - 0.4), 0), 3000, 2),
        "crease": Sampled(lambda x, y: exp(-12 * abs(y - x**2 - 0.1)) + x, 3000, 2, snr=15),
        "sombrero": Sampled(lambda x, y: np.sinc(9 * hypot(x - 0.55, y - 0.5)), 3000, 2),
        "crate": Sampled(lambda x, y: sin(14 * x * y) * cos(9 * x) + y, 3000, 2),
        "valley": Sampled(
            lambda x, y: np.log1p((1 - 3 * x) ** 2 + 30 * (y - x**2) ** 2), 2000, 2, 20
        ),
        "terrain": Sampled(partial(terrain, roughness=0.7), 3000, 2, snr=20),
        "hills": Sampled(partial(terrain, roughness=1.8), 2000, 2, 10, clustered),
        "uneven_noise": Sampled(lambda x, y: sin(7 * x) * exp(-2 * y), 1500, 2, 4, noise=growing),
        "sixty_rows": Sampled(lambda x, y: exp(x) * sin(3 * y), 60, 2, snr=20),
        "ball": Sampled(lambda x, y, z: z + (hypot(hypot(x - 0.5, y - 0.4), z) < 0.6), 5000, 3),
        "ishigami": Sampled(
            lambda x, y, z: sin(6 * x) * (1 + 8 * (2 * z - 1) ** 4) + 7 * sin(6 * y) ** 2, 2000, 3
        ),
        "engine": Sampled(engine, 700, 3, snr=np.inf),
    },
}
