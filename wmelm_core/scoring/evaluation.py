"""A model's metrics on new rows, which may come in any number of batches."""

from typing import Any

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.model.model import Answer, Model
from wmelm_core.pipeline import metrics
from wmelm_core.pipeline.examples import examples_of, targets_for, usable
from wmelm_core.preprocessing.columns.names import listed
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats

LEVEL = 0.9  # of the interval whose coverage is measured
# Ranking metrics need all their rows at once. Past so many probabilities they use a random sample.
SAMPLE_CELLS = 2_000_000
LEAST_CHANCE = 1e-15  # as in the metrics of a fit
_MOST_WARNINGS = 20


class Evaluation:
    """`add` each batch, and then read the `result`. Its memory does not grow with the rows."""

    def __init__(self, model: Model) -> None:
        self._model = model
        kind = _ClassSums if model.classes else _NumberSums
        self._sums = [kind(model, target) for target in range(len(model.targets))]
        self._n_rows = self._n_skipped = self._n_outside = 0
        self._warnings: dict[str, None] = {}

    def add(self, X: Any, y: Any, weights: Any = None) -> None:
        model = self._model
        values, unknown = targets_for(model, y)
        answer = model.answer(X, None if model.classes else LEVEL)
        examples = examples_of(np.empty((len(answer.predictions), 0)), values, weights)
        counted = usable(examples)
        for target, sums in enumerate(self._sums):
            if (rows := counted[:, target]).any():
                sums.add(answer, rows, values[rows, target], examples.w[rows])
        used = counted.sum(axis=1) > 0
        start = self._n_rows + self._n_skipped
        self._n_rows += int(used.sum())
        self._n_outside += int(used[answer.outside].sum())
        self.skip(int((~used).sum()))
        where = f"Counting from row {start:,} as row 0: " if start else ""
        found = [where + warning for warning in answer.warnings]
        if labels := listed(list(map(str, unknown))):
            found.append(f"The model has no class {labels}. Such rows count as wrong.")
        if len(self._warnings) < _MOST_WARNINGS:
            self._warnings |= dict.fromkeys(found)

    def skip(self, n_rows: int) -> None:
        """Count rows that have no target or no weight."""
        self._n_skipped += n_rows

    def result(self) -> dict[str, Any]:
        if not self._n_rows:
            raise InputError("None of the rows has a target and a weight above zero.", "no_rows")
        scores, baselines = zip(*(sums.metrics() for sums in self._sums), strict=True)
        names = self._model.targets
        return {
            "n_rows": self._n_rows,
            "n_skipped": self._n_skipped,
            "n_outside": self._n_outside,
            "metrics": metrics.averaged(dict(zip(names, scores, strict=True))),
            "baseline": metrics.averaged(dict(zip(names, baselines, strict=True))),
            "warnings": list(self._warnings),
        }


def _training_targets(model: Model, target: int) -> tuple[Floats, Floats]:
    """The values and their weights: all of them, or the sample that a large model keeps."""
    if isinstance(past := model.memories[target].past, Rows):
        return past.y, past.w
    values = model.held.actual[:, target]
    values = values[~np.isnan(values)]
    return values, np.ones(len(values))


class _NumberSums:
    """Weighted sums of one target's errors, and of those of its training mean, the baseline."""

    def __init__(self, model: Model, target: int) -> None:
        values, w = _training_targets(model, target)
        self._mean = (
            float(np.average(values, weights=w)) if len(w) else model.networks[target].offset
        )
        # Errors are summed in this unit, so that their squares neither overflow nor vanish.
        self._unit = float(np.abs(values - self._mean).max(initial=0)) or 1.0
        self._target, self._weight, self._covered = target, 0.0, 0.0
        self._moments = np.zeros((2, 3))  # of e, e² and |e|, for the model and the baseline
        self._low, self._high = np.inf, -np.inf

    def add(self, answer: Answer, rows: np.ndarray, y: Floats, w: Floats) -> None:
        predicted, lower, upper = (
            np.reshape(part, (len(rows), -1))[rows, self._target]  # type: ignore[arg-type]
            for part in (answer.predictions, answer.lower, answer.upper)
        )
        for moments, guess in zip(self._moments, (predicted, self._mean), strict=True):
            errors = (y - guess) / self._unit
            moments += w @ errors, w @ errors**2, w @ np.abs(errors)
        self._weight += w.sum()
        self._covered += w[(lower <= y) & (y <= upper)].sum()
        self._low, self._high = min(self._low, y.min()), max(self._high, y.max())

    def metrics(self) -> tuple[dict[str, Any], dict[str, Any]]:
        if not self._weight:
            blank = dict.fromkeys(["rmse", "mae", "r2"])
            return blank | {"coverage": None}, blank
        means = self._moments / self._weight
        variance = means[1, 1] - means[1, 0] ** 2 if self._low < self._high else 0
        model, baseline = (
            {
                "rmse": float(np.sqrt(square) * self._unit),
                "mae": float(size * self._unit),
                "r2": float(1 - square / variance) if variance > 0 else None,
            }
            for _, square, size in means
        )
        return model | {"coverage": float(self._covered / self._weight)}, baseline


class _ClassSums:
    """Weighted sums of hits and log losses. The baseline gives each class its training share."""

    def __init__(self, model: Model, target: int) -> None:
        codes, w = _training_targets(model, target)
        counts = np.bincount(codes.astype(np.int64), w, len(model.labels))
        self._shares = counts / counts.sum()
        self._weight, self._sums = 0.0, np.zeros((2, 2))
        self._rng = np.random.default_rng(0)
        self._sample = np.empty((0, 3 + len(counts)))  # a random key, the class, w and the chances

    def add(self, answer: Answer, rows: np.ndarray, y: Floats, w: Floats) -> None:
        assert answer.probabilities is not None
        chances, codes = answer.probabilities[rows], y.astype(np.int64)
        guesses = chances, np.broadcast_to(self._shares, chances.shape)
        for sums, guess in zip(self._sums, guesses, strict=True):
            given = np.where(codes < 0, 0, guess[np.arange(len(codes)), codes])
            sums += w[guess.argmax(axis=1) == codes].sum(), -w @ np.log(given.clip(LEAST_CHANCE))
        self._weight += w.sum()
        new = np.column_stack([self._rng.random(len(y)), y, w, chances])[codes >= 0]
        sample, room = np.vstack([self._sample, new]), SAMPLE_CELLS // new.shape[1]
        full = len(sample) > room
        self._sample = sample[np.argpartition(sample[:, 0], room)[:room]] if full else sample

    def metrics(self) -> tuple[dict[str, Any], dict[str, Any]]:
        codes, w, chances = self._sample[:, 1], self._sample[:, 2], self._sample[:, 3:]
        guesses = chances, np.broadcast_to(self._shares, chances.shape)
        model, baseline = (
            (metrics.class_metrics(codes, np.log(guess.clip(1e-300)), w) if len(w) else {})
            | {"accuracy": float(hits), "log_loss": float(loss)}
            for guess, (hits, loss) in zip(guesses, self._sums / self._weight, strict=True)
        )
        return model, baseline
