"""Generated tables, each of a kind that some method finds hard, and tables from a folder."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

Table = tuple[np.ndarray, np.ndarray]
Split = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
Rng = np.random.Generator

TEST_ROWS = 4000


def smooth(n: int, rng: Rng, d: int = 10) -> Table:
    """Friedman's first function: five inputs matter."""
    x = rng.random((n, d))
    a, b, c, e, f = x.T[:5]
    return x, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * e + 5 * f + rng.normal(size=n)


def simulator(n: int, rng: Rng) -> Table:
    """The flow of water through a borehole, with no noise."""
    low = np.array([0.05, 100, 63_070, 990, 63.1, 700, 1120, 9855])
    x = rng.uniform(low, [0.15, 50_000, 115_600, 1110, 116, 820, 1680, 12_045], (n, 8))
    well, reach, upper, head, lower, foot, length, conductivity = x.T
    ratio = np.log(reach / well)
    drag = 1 + 2 * length * upper / (ratio * well**2 * conductivity) + upper / lower
    return x, 2 * np.pi * upper * (head - foot) / (ratio * drag)


def rules(n: int, rng: Rng) -> Table:
    x, y = rng.normal(size=(n, 12)), 0.3 * rng.normal(size=n)
    for _ in range(10):
        inputs = rng.choice(8, rng.integers(1, 4), replace=False)
        y += 2 * rng.normal() * (x[:, inputs] > rng.normal(-0.3, 0.5, len(inputs))).all(axis=1)
    return x, y


def mixed(n: int, rng: Rng) -> Table:
    """An oblique wave, with thresholds on top."""
    x = rng.normal(size=(n, 8))
    steps = (x[:, 0] > 0.4) + 1.5 * (x[:, 5] > 0) * (x[:, 6] < 0.7)
    return x, 2 * np.sin(x[:, :5].sum(axis=1) / 1.5) + steps + 0.2 * rng.normal(size=n)


def categories(n: int, rng: Rng) -> Table:
    a, b, x = rng.integers(30, size=n), rng.integers(6, size=n), rng.normal(size=(n, 3))
    y = rng.normal(size=30)[a] + rng.normal(size=6)[b] * x[:, 0] + abs(x[:, 1])
    return np.hstack([x, np.eye(30)[a], np.eye(6)[b]]), y + 0.5 * rng.normal(size=n)


def long_tails(n: int, rng: Rng) -> Table:
    x = np.exp(2 * rng.normal(size=(n, 8)))
    y = np.log(x[:, 0] / x[:, 1]) + 3 * x[:, 2] / (1 + x[:, 2]) * np.log1p(x[:, 3])
    return x, y + 0.5 * rng.standard_t(3, n)


def prices(n: int, rng: Rng) -> Table:
    """A skewed target: effects multiply, and so does the noise."""
    x = rng.normal(size=(n, 10))
    effects = x[:, :4] @ [0.4, 0.3, 0.2, 0.2] + 0.5 * (x[:, 4] > 0.5) + 0.3 * np.sin(2 * x[:, 5])
    return x, np.exp(effects + 0.25 * rng.normal(size=n))


def counts(n: int, rng: Rng) -> Table:
    """Rentals by the hour, with rush hours on working days."""
    hour, day, x = rng.integers(24, size=n), rng.integers(7, size=n), rng.random((n, 5))
    rush = np.exp(-((hour - 8) ** 2)) + np.exp(-((hour - 17.5) ** 2) / 2)
    demand = 0.05 + np.exp(-((hour - 14) ** 2) / 30) + 2 * rush * (day < 5)
    weather = np.sin(2.5 * x[:, 0]) * np.where(x[:, 1] > 0.85, 0.3, 1)
    return np.column_stack([hour, day, x]), rng.poisson(100 * demand * weather).astype(float)


def pure_noise(n: int, rng: Rng) -> Table:
    return rng.normal(size=(n, 20)), rng.normal(size=n)


def wide(n: int, rng: Rng) -> Table:
    x = rng.normal(size=(n, 400))
    return x, x[:, :5] @ [3, -2, 2, 1, 1] + 2 * abs(x[:, 5]) + rng.normal(size=n)


def spectra(n: int, rng: Rng) -> Table:
    """Overlapping peaks in 120 channels; the target is a ratio of two amounts."""
    amounts = rng.uniform(0.2, 1, (n, 8))
    peaks = np.exp(-((np.linspace(0, 1, 120) - rng.random((8, 1))) ** 2) / 0.02)
    x = amounts @ peaks + rng.normal(size=(n, 1)) + 0.003 * rng.normal(size=(n, 120))
    return x, amounts[:, 0] / (0.5 + amounts[:, 1]) + 0.01 * rng.normal(size=n)


def _drawn(logits: np.ndarray, rng: Rng) -> np.ndarray:
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def rare_class(n: int, rng: Rng) -> Table:
    x, y = mixed(n, rng)
    return x, _drawn(np.column_stack([np.full(n, 9.0), 2 * y]), rng)


def class_rules(n: int, rng: Rng) -> Table:
    x, y = rules(n, rng)
    return x, _drawn(np.column_stack([np.zeros(n), 2 * (y - np.median(y))]), rng)


def many_classes(n: int, rng: Rng) -> Table:
    cluster = rng.integers(36, size=n)
    x = 1.5 * rng.normal(size=(36, 8))[cluster] + rng.normal(size=(n, 8))
    return np.hstack([x, rng.normal(size=(n, 6))]), cluster % 12


def parity(n: int, rng: Rng) -> Table:
    x = rng.normal(size=(n, 10))
    return x, _drawn(np.column_stack([np.zeros(n), 3 * np.sign(x[:, :3]).prod(axis=1)]), rng)


Kinds = list[tuple[Callable[[int, Rng], Table], int]]
REGRESSIONS: Kinds = [
    (smooth, 300), (smooth, 5000), (simulator, 400), (simulator, 4000), (rules, 600), (rules, 6000),
    (mixed, 3000), (categories, 1500), (long_tails, 2500), (prices, 1500), (counts, 8000),
    (pure_noise, 300), (wide, 150), (spectra, 200),
]  # fmt: skip
CLASSES: Kinds = [(rare_class, 5000), (class_rules, 2500), (many_classes, 1500), (parity, 1500)]


def generated(seed: int = 0) -> Iterator[tuple[str, list[Split]]]:
    """Each table's name and its one split. Classes have integer targets."""
    for make, n in REGRESSIONS + CLASSES:
        x, y = make(n + TEST_ROWS, np.random.default_rng([seed, n]))
        yield f"{make.__name__.replace('_', ' ')}, {n}", [(x[:n], y[:n], x[n:], y[n:])]


def from_folder(
    folder: Path, classes: bool, splits: Path | None
) -> Iterator[tuple[str, list[Split]]]:
    """CSV files with a header and the target last; a random fifth of each is held out.

    With `splits`, only the tables that have a file there, each line of which lists test rows.
    """
    for path in sorted(folder.glob("*.csv")):
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        x, y = table[:, :-1], table[:, -1].astype(int if classes else float)
        if splits is None:
            tests = [np.random.default_rng(1).permutation(len(y))[::5]]
        elif (listing := splits / f"{path.stem}.txt").exists():
            tests = list(np.loadtxt(listing, dtype=int, ndmin=2))
        else:
            continue
        yield path.stem, [(np.delete(x, t, axis=0), np.delete(y, t), x[t], y[t]) for t in tests]
