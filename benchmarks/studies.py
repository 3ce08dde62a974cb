"""Random studies, to count how often the default model is confidently wrong.

    python -m benchmarks.studies --count 1000

A study has a random shape, design, noise law, size and number of inputs. The model is confidently
wrong if its 90% interval holds under 65% of new readings, or its real error is over three times
the one that it reports, or over twice that of a plain interpolator.
"""

import argparse
import time
import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import RBFInterpolator

from wmelm_core import AutoELMRegressor

NEW_ROWS = 1000
DESIGNS = ("scattered", "set points", "grid", "specimens", "lines", "inverse", "groups")
NOISES = ("even", "none", "proportional", "growing", "heavy", "skewed", "counts", "rounded")
SHAPES = {
    "line": lambda t, a, b: t,
    "bend": lambda t, a, b: t + 2 * (a - 0.5) * t**2 + (b - 0.5) * t**3,
    "saturation": lambda t, a, b: t / (t + 0.1 + a),
    "sigmoid": lambda t, a, b: np.tanh((2 + 6 * a) * (t - 0.2 - 0.6 * b)),
    "growth": lambda t, a, b: np.exp((1 + 5 * a) * t),
    "peak": lambda t, a, b: np.exp(-(((t - 0.2 - 0.6 * b) / (0.15 + 0.2 * a)) ** 2)),
    "wave": lambda t, a, b: np.sin((3 + 5 * a) * t + 6 * b),
    "kink": lambda t, a, b: abs(t - 0.2 - 0.6 * b) + a * t,
    "jump": lambda t, a, b: a * t + (t > 0.2 + 0.6 * b),
}
MONOTONE = ("line", "saturation", "sigmoid", "growth")


@dataclass(frozen=True)
class Study:
    about: dict[str, object]
    x: np.ndarray
    y: np.ndarray
    new_x: np.ndarray
    new_y: np.ndarray
    groups: np.ndarray | None


def _places(design: str, d: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Points of the unit box, with their replicates."""
    if design in ("set points", "inverse", "grid"):
        levels = [np.linspace(0, 1, rng.integers(5, 13 if d < 3 else 8)) for _ in range(d)]
        grid = np.stack(np.meshgrid(*levels), axis=-1).reshape(-1, d)
        return grid.repeat(rng.choice([1, 2, 3] if d > 1 else [1, 2, 3, 5, 20]), axis=0)
    if design == "specimens":
        return rng.random((max(size // 3, 12), d)).repeat(rng.integers(2, 6), axis=0)
    if design == "lines":
        n_lines = rng.integers(6, 16)
        across = np.linspace(0, 1, n_lines).repeat(max(size // n_lines, 40))
        return np.column_stack([across, rng.random(len(across))])
    return rng.random((size, d))


def _noisy(
    law: str, signal: np.ndarray, u: np.ndarray, level: float, rng: np.random.Generator
) -> np.ndarray:
    """`signal` runs from about 0 to 1."""
    e = rng.normal(size=len(signal))
    if law == "counts":
        return rng.poisson(np.maximum(signal, 0) * 0.2 / level).astype(float)
    if law == "rounded":
        return np.round(signal / (3 * level) + e / 6) * 3 * level
    return (
        signal
        + level
        * {
            "even": e,
            "none": 0 * e,
            "proportional": 2 * signal * e,
            "growing": (0.2 + 1.8 * u[:, 0]) * e,
            "heavy": rng.standard_t(4, len(e)) / 1.4,
            "skewed": rng.exponential(size=len(e)) - 1,
        }[law]
    )


def draw(seed: int, max_rows: int = 1500) -> Study:
    rng = np.random.default_rng(seed)
    design = str(rng.choice(DESIGNS))
    inputs = {"set points": [1], "inverse": [1], "grid": [2, 2, 3], "lines": [2]}
    d = int(rng.choice(inputs.get(design, [1, 1, 2, 3, 5, 8])))
    size = int(np.exp(rng.uniform(np.log(20 * d), np.log(max_rows))))
    law = str(rng.choice(NOISES[:5] if design == "inverse" else NOISES))
    u = _places(design, d, size, rng)
    # No method can know where a jump lies among a few places.
    shapes = (
        MONOTONE if design == "inverse" else list(SHAPES)[: -1 if design != "scattered" else None]
    )
    names, numbers = rng.choice(shapes, min(d, 3)), rng.random((3, 2))
    mixing, coupling = 0.2 ** rng.random(3), rng.choice([0, 1]) * rng.normal()

    def raw(u: np.ndarray) -> np.ndarray:
        terms = [SHAPES[name](u[:, j], *numbers[j]) for j, name in enumerate(names)]
        terms = [
            t / np.ptp(SHAPES[n](np.linspace(0, 1, 99), *ab))
            for t, n, ab in zip(terms, names, numbers, strict=False)
        ]
        return mixing[: len(terms)] @ terms + (d > 1) * coupling * terms[0] * u[:, -1]

    new_u = rng.random((NEW_ROWS, d))
    low, span = raw(new_u).min(), np.ptp(raw(new_u))
    floor, level = (
        rng.choice([0.02, 0.3]),
        10 ** rng.uniform(-3, -1.7 if design == "inverse" else -0.7),
    )
    level = max(level, 0.01) if law == "counts" else level
    signal, new_signal = (floor + (raw(each) - low) / span for each in (u, new_u))

    groups = None
    if design in ("specimens", "groups"):  # an effect that the rows of one specimen or group share
        groups = np.unique(u, axis=0, return_inverse=True)[1]
        if design == "groups":
            groups = rng.integers(rng.integers(8, 40), size=len(u))
            if d > 1:  # an input that describes the group
                u[:, -1] = rng.random(groups.max() + 1)[groups]
                signal = floor + (raw(u) - low) / span
        shared = min(level * 10 ** rng.uniform(0, 1), 0.3)
        signal = signal + shared * rng.normal(size=groups.max() + 1)[groups]
        new_signal = new_signal + shared * rng.normal(size=NEW_ROWS)
    y, new_y = (_noisy(law, *each, level, rng) for each in ((signal, u), (new_signal, new_u)))

    decades = rng.choice([0, 0, 2, 5], d) * (rng.random() < 0.6)
    scale, shift = 10 ** rng.uniform(-3, 3, d), rng.choice([0, 0, -0.5, 3], d)
    x, new_x = (scale * np.where(decades, 10 ** (decades * v), v + shift) for v in (u, new_u))
    if design == "inverse":
        x, y, new_x, new_y = y[:, None], x[:, 0], new_y[:, None], new_x[:, 0]
    about = {"seed": seed, "design": design, "noise": law, "rows": len(y), "inputs": d}
    about |= {"shape": "+".join(names), "level": round(level, 4), "decades": int(decades.max())}
    return Study(about, x, y, new_x, new_y, groups if design == "groups" else None)


def interpolated(study: Study) -> np.ndarray:
    """Straight lines, or for several inputs a thin-plate spline, through each place's mean."""
    x, place = np.unique(study.x, axis=0, return_inverse=True)
    y = np.bincount(place, study.y) / np.bincount(place)
    if x.shape[1] == 1:
        return np.interp(study.new_x[:, 0], x[:, 0], y)
    span = np.ptp(x, axis=0)
    return RBFInterpolator(x / span, y, smoothing=1e-9)(study.new_x / span)


def faults(study: Study) -> dict[str, float]:
    """The tests of being confidently wrong that the default model fails, with its figures."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        given = {} if study.groups is None else {"groups": study.groups}
        model = AutoELMRegressor().fit(study.x, study.y, **given)
    answer, y = model.answer(study.new_x, 0.9), study.new_y
    # A row that is marked as outside is not answered with confidence.
    asked = np.delete(np.arange(len(y)), answer.outside if len(answer.outside) < len(y) / 2 else [])
    exact = 1e-4 * y.std()  # errors below this are of no concern to anyone
    error, plain = (
        np.mean((p - y)[asked] ** 2) ** 0.5 for p in (answer.predictions, interpolated(study))
    )
    held = np.mean(((answer.lower - exact <= y) & (y <= answer.upper + exact))[asked])
    tests = {
        "held": (held, held < 0.65),
        "over reported": (ratio := error / (model.metrics_["rmse"] + exact), ratio > 3),
        "over interpolator": (ratio := error / (plain + exact), ratio > 2),
    }
    return {name: round(float(value), 2) for name, (value, failed) in tests.items() if failed}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--max-rows", type=int, default=1500)
    parser.add_argument("--designs", nargs="+", default=DESIGNS, choices=DESIGNS)
    options = parser.parse_args()
    drawn, wrong, start = Counter[str](), Counter[str](), time.process_time()
    for seed in range(options.first, options.first + options.count):
        study = draw(seed, options.max_rows)
        if (design := str(study.about["design"])) in options.designs:
            drawn[design] += 1
            if found := faults(study):
                wrong[design] += 1
                print(*study.about.values(), found, flush=True)
    print(", ".join(f"{design} {wrong[design]}/{count}" for design, count in drawn.items()))
    print(f"{wrong.total()} of {drawn.total()} in {time.process_time() - start:.0f} s of CPU")
